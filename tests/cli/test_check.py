"""`fieldcheck check`, and what it assumes of a file."""

import csv
import io

import pytest

from app.common.problems import Refusal
from app.exchange.imports.assuming import assume
from app.files.options import Options
from tests.support.processes import run_command

WATER = "Site,Date,pH,Water temp (°F),Year\nmill,2026-07-14,7.1,59,2026\nmill,2026-07-21,7.3,61,2026\n"
RAIN = "Volunteer,Date,Rain (cm)\nasha,2026-07-14,1.2\nbir,2026-07-14,0.4\n"
COCORAHS = "ObservationDate,StationNumber,TotalPrecipAmt,NewSnowDepth\n12/31/16,VT-1,0.12,5.5\n"


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def assumed(database, tmp_path):
    def assumed(text, columns=(), **settings):
        (path := tmp_path / "file.csv").write_text(text)
        found = assume(database, "check", path, settings, Options(columns=dict(columns)))
        found.layout.require()
        return found

    return assumed


def units(found):
    return {name: (one.unit, one.accumulates) for name, one in found.program.quantities.items()}


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        (WATER, {}, {"ph": ("pH", False), "water_temp": ("°F", False)}),
        (WATER, {"columns": {"acid": "pH"}}, {"acid": ("pH", False)}),
        (WATER, {"columns": {"ph": ""}}, {"water_temp": ("°F", False)}),
        (WATER, {"columns": {"value": "Water temp (°F)"}, "unit": "°C"}, {"value": ("°C", False)}),
        (WATER, {"quantities": {"ph": {"unit": "pH", "minimum": 4, "maximum": 9}}}, {"ph": ("pH", False)}),
        (WATER, {"quantities": {"ph": {"unit": "SU"}}}, {"ph": ("SU", False), "water_temp": ("°F", False)}),
        (RAIN, {}, {"rain": ("cm", True)}),
        (RAIN.upper(), {}, {"rain": ("cm", True)}),
        (RAIN, {"unit": "mm", "accumulates": False}, {"rain": ("mm", False)}),
        (COCORAHS, {}, {"value": ("in", True)}),
        (COCORAHS, {"unit": "mm", "minimum": 0, "maximum": 300}, {"value": ("mm", True)}),
        ("id,value\na,3\nb,4\n", {}, {"value": ("units", False)}),
        ("observer,value\na,T\nb,NA\n", {"unit": "mm", "minimum": 0, "maximum": 9}, {"value": ("mm", False)}),
        (
            "site,parameter,result,unit\na,DO,8,mg/L\na,pH,7,\n",
            {},
            {"do": ("mg/L", False), "ph": ("pH", False)},
        ),
        ("observer,date,species,count\nmina,2026-05-02,Robin,3\n", {}, {}),
    ],
)
def test_what_is_not_said_is_assumed(assumed, text, given, expected):
    assert units(assumed(text, **given)) == expected


def test_a_range_is_assumed_in_the_unit_that_was_asked_for(assumed):
    found = assumed(RAIN.replace("Rain", "Stage"), unit="mm")
    assert 12 < found.program.quantity().maximum < 100 and "'Stage (cm)': from 0 to" in found.notes[0]


def test_a_dry_spell_leaves_room_for_a_storm(assumed):
    assert assumed(COCORAHS).program.quantity().maximum == 12


def test_one_range_for_several_columns_is_a_question(assumed):
    with pytest.raises(Refusal, match="not clear which column"):
        assumed(WATER, minimum=0, maximum=14)


def test_it_finds_a_planted_error_leads_with_it_and_leaves_nothing_behind(tmp_path, monkeypatch):
    lines = ["Gauge,Date,Rain (mm)"]
    for day in range(1, 29):
        for gauge in range(6):
            rain = (day * 7 % 11) * (2.5 + gauge / 10) * (0.1 if (day, gauge) == (14, 2) else 1)
            lines.append(f"g{gauge},2026-02-{day:02},{rain:.1f}")
    (tmp_path / "rain.csv").write_text("\n".join([*lines, "g1,2026-03-01,wet"]))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    arguments = "check", "rain.csv", "--column", "observer=Gauge", "--report", "out.html"
    done = run_command(f"sqlite:///{tmp_path}/untouched.db", *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Assumed for 'Rain (mm)'" in done.stderr and "Row 170, column 'Rain (mm)'" in done.stderr
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    worst = max(rows, key=lambda row: float(row["error_probability"]))
    assert (len(rows), worst["observer"], worst["observed_at"][:10]) == (168, "g2", "2026-02-14")
    first = (tmp_path / "out.html").read_text().split("<article")[1]
    assert "Row 82" in first and "<svg" in first and "Probably" in first
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out.html", "rain.csv", "scratch"]


def test_its_report_never_replaces_the_file(tmp_path):
    (path := tmp_path / "rain.csv").write_text(RAIN)
    done = run_command(None, "check", path, "--report", path)
    assert (done.returncode, path.read_text()) == (1, RAIN) and "--report" in done.stderr


def test_a_stored_programs_report_is_printed(client, sqlite_url):
    client.post("/score", json={"observer": "asha", "value": 3, "observed_at": "2026-07-14"})
    done = run_command(sqlite_url, "report", "--since", "2026-07-01", "--until", "2026-07-31")
    assert done.stdout.lstrip().startswith("<!doctype html>") and "1 of 31" in done.stdout, done.stderr
