"""Real programs' files, imported, trained and exported with no verdict."""

import csv

import pytest

from app.files.writing import csv_text
from tests.support.api import ok
from tests.support.files import assert_estimate_agrees, exported, imported


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def trained_export(client, settings, content, **query):
    ok(client.put("/programs/real", json=settings))
    report = imported(client, content, program="real", **query)
    assert ok(client.get(f"/trainings/{report['training']}"))["activated"]
    rows = exported(client, program="real")
    assert len(rows) == report["stored"] > 2000
    for row in rows:
        assert "untrained" not in row["reasons"]
        if row["best_value"] and float(row["error_probability"]) >= 0.1:
            assert not row["reasons"].startswith("Probably right")
    return report, rows


def assert_readings_are_as_sent(rows, settings):
    possible = [row for row in rows if settings["minimum"] <= float(row["value"]) <= settings["maximum"]]
    assert [row for row in rows if row["best_value"] or row["estimate"] or row["interval_low"]] == possible
    assert all("no verdicts yet" in row["reasons"] for row in rows)
    decimals = max(len(row["value"].partition(".")[2]) for row in possible)
    for row in possible:
        assert (row["best_value"], row["best_value_source"]) == (row["value"], "submitted")
        assert_estimate_agrees(row, row["value"])
        for name in ("estimate", "interval_low", "interval_high"):
            assert len(row[name].partition(".")[2]) <= decimals, row


def test_rain_is_exported_as_it_was_sent(client, shared):
    path = shared / "readings/vermont-rain/export.csv"
    settings = {"kind": "reading", "unit": "in", "minimum": 0, "maximum": 12, "accumulates": True}
    _, rows = trained_export(client, settings, path.read_bytes())
    assert_readings_are_as_sent(rows, settings)
    sent = [row["TotalPrecipAmt"].strip() for row in table(path)]
    total = sum(float(text) for text in sent if text[:1].isdigit())
    assert sum(float(row["best_value"]) for row in rows) == pytest.approx(total)


@pytest.mark.parametrize(("column", "unit", "maximum"), [("COND", "uS/cm", 2000), ("PH", "pH", 14)])
def test_water_chemistry_is_exported_as_it_was_sent(client, shared, column, unit, maximum):
    path = shared / "readings/sunapee-water/chemistry.csv"
    settings = {"kind": "reading", "unit": unit, "minimum": 0, "maximum": maximum}
    columns = ["id=ROW", "observer=STATION", "observed_at=DATE", f"value={column}"]
    report, rows = trained_export(client, settings, path.read_bytes(), column=columns)
    assert_readings_are_as_sent(rows, settings)
    sent = {row["ROW"]: float(row[column]) for row in table(path) if row[column] and row[column][:3] != "-99"}
    assert {row["id"]: float(row["value"]) for row in rows} == sent
    assert report["missing"] == len(table(path)) - len(sent)


def test_no_bird_is_renamed(client, shared):
    folder = shared / "checklists/kerala-atlas"
    visits = {row["checklist_id"]: row for row in table(folder / "visits.csv")[:1000]}
    fields = ("checklist_id", "observer", "observed_at", "site", "latitude", "longitude", "duration_minutes")
    records = [
        [*map(visits[row["checklist_id"]].get, fields), row["scientific_name"]]
        for row in table(folder / "observations.csv")
        if row["checklist_id"] in visits
    ]
    content = csv_text([["checklist", *fields[1:], "species"], *records])
    _, rows = trained_export(client, {"kind": "checklist"}, content)
    assert sorted(row["best_value"] for row in rows) == sorted(record[-1] for record in records)
    assert all(row["best_value"] == row["species"] for row in rows)
    assert sum(assert_estimate_agrees(row, row["species"]) for row in rows) > 0
