import json

import pytest

from app.demo import readings as simulated
from tests.support.processes import run_command


@pytest.fixture
def rain_file(tmp_path):
    readings = simulated.rain(observers=6, days=70).readings[:300]
    rows = zip(readings.observer, readings.value, readings.true_value, strict=True)
    path = tmp_path / "rain.csv"
    path.write_text(
        "observer,value,true_value\n" + "".join(f"p{a},{b},{c}\n" for a, b, c in rows) + "p1,wet,\n"
    )
    return path


def test_a_file_is_evaluated_and_not_stored(sqlite_url, rain_file):
    done = run_command(sqlite_url, "evaluate", rain_file, "--review-share", "0.15")
    assert done.returncode == 0, done.stderr
    for words in ("Verdicts: 300", "adaptive", "eisma2023", "errors caught by reviewing 15%", "Replayed"):
        assert words in done.stdout
    assert "1 refused" in done.stderr

    after = run_command(sqlite_url, "evaluate")
    assert after.returncode == 1
    assert "at least 30 verdicts, and there are 0" in after.stderr


def test_a_programs_own_verdicts_are_evaluated(sqlite_url, rain_file):
    rain_file.write_text("\n".join(rain_file.read_text().splitlines()[:61]))
    run_command(sqlite_url, "import", rain_file)
    result = json.loads(run_command(sqlite_url, "evaluate", "--json").stdout)
    assert result["verified"] == 60
    assert result["methods"]["eisma2023"]["log_loss"] > 0


def test_a_percentage_is_refused_as_a_review_share(sqlite_url):
    done = run_command(sqlite_url, "evaluate", "--review-share", "10")
    assert done.returncode == 1
    assert "from 0 to 1" in done.stderr
