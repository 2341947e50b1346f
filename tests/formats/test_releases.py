import gzip
import json

import pytest

from tests.formats.make import HERE, answers, serving


def assert_holds(found, expected, where=""):
    """A later release may say more, but nothing else."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{where}/{name}")
    elif isinstance(expected, list):
        for number, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_holds(one, other, f"{where}/{number}")
    else:
        assert found == (pytest.approx(expected, 1e-4, 1e-5) if isinstance(expected, float) else expected), (
            where
        )


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_releases_database_opens_whole_and_its_models_score_the_same(release, tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((HERE / release / "simulated.sqlite.gz").read_bytes()))
    expected = json.loads(gzip.decompress((HERE / release / "expected.json.gz").read_bytes()))
    with serving(path) as client:
        assert_holds(answers(client, expected["checklist"]), expected["answers"])
