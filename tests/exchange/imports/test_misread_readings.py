"""Files of readings that are easy to misread. Programs are in America/Los_Angeles."""

import pytest

from app.exchange.imports import run
from tests.support.api import listed, ok, refused, review, score
from tests.support.files import counts, exported, imported, mended, send, workbook, zipped

STATION = (
    "ObservationDate,ObservationTime,StationNumber,TotalPrecipAmt,DateTimeStamp\n2026-03-04, 07:00 AM, CO-1,"
)
FIRST, CORRECTED = f"{STATION} 3.00, 2026-03-04 02:10 PM\n", f"{STATION} 0.30, 2026-03-05 09:00 AM\n"
KOBO = (
    "start;Your name;Date of the reading;How much fell "
    "(cm)?;_uuid;_submission_time;_validation_status;_submitted_by\n"
)
KOBO += "2026-07-15T09:00:00-07:00;Asha;2026-07-14;1.2;u1;2026-07-15T16:00:00;;shared\n"


def preview(client, content, **query):
    return ok(client.post("/imports/preview", content=content, params=query))


@pytest.mark.parametrize("title", ["Hill gauges, May 2026;;", "Gauges, hill, May, 2026", "Gauges;May;\n;;"])
def test_a_title_is_not_the_header_though_no_name_is_known(rain, title):
    content = f"{title}\nWho;When;Rain mm\no1;13.05.2026;2,5\no2;14.05.2026;0\n"
    assert preview(rain, content)["header"] == ["Who", "When", "Rain mm"]


def test_the_header_row_can_be_picked_and_the_preview_is_in_words(rain):
    content = "observer,value,date,comes,below\nWho,Rain,When\no1,0.5 in,13/05/2026\no2,wet,14/05/2026\n"
    shown = preview(rain, content, header_row=2, column=["observer=Who", "value=Rain", "observed_at=When"])[
        "stored"
    ]
    assert shown[0] == {
        "row": "3",
        "observer": "o1",
        "observed_at": "Wednesday 13 May 2026, 00:00",
        "value": "12.7 mm",
    }
    assert shown[1]["outcome"] == "refused: Rain 'wet' is not a number"


def test_totals_and_undated_rows_are_no_readings(rain):
    rows = (
        "o;2026-05-30;20\nTotal;;20\no;2026-06-01;4\nMean;;12\nJune total;2026-06-30;4\no;;7\nFrom the "
        "hill group;;\n"
    )
    assert counts(imported(rain, "observer;date;value\n" + rows)) == {"stored": 2, "refused": 4, "missing": 1}
    assert counts(imported(rain, "value,observer\n1,o\n1,Sum\n1,Average\n")) == {"stored": 1, "refused": 2}
    assert set(exported(rain, "observer")) == {"o"}


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("station", "weir", "ford"),
        ("pond", "A", "B"),
        ("lat,lon", "1,2", "3,4"),
        ("qualifier", "<", ""),
        ("depth", 1, 2),
    ],
)
def test_rows_that_differ_in_any_column_are_two_readings(rain, column, one, other):
    header, rows = (
        f"observer,date,value,{column}\n",
        [f"o,2026-05-01,7,{cell}\n" for cell in (one, other, one)],
    )
    assert counts(imported(rain, header + "".join(rows))) == {"stored": 2, "duplicate": 1}
    assert counts(imported(rain, header + rows[1] + rows[0])) == {"duplicate": 2}


def test_a_file_with_other_columns_speaks_of_the_same_readings(rain):
    imported(rain, "observer,date,value,lat,lon\no,2026-05-01 07:00,7,1,2\n")
    assert counts(imported(rain, "observer,date,value\no,2026-05-01T14:00Z,7\n")) == {"duplicate": 1}
    assert counts(imported(rain, "observer,date,value,lat,lon\no,2026-05-01 07:00,7,3,4\n")) == {"stored": 1}
    assert "another value" in imported(rain, "observer,date,value\no,2026-05-01 07:00,8\n")["notes"][0]


def test_codes_of_nines_are_missing(rain):
    assert counts(imported(rain, "observer,value\no,-99.9\no,-99\no,5\n")) == {"stored": 1, "missing": 2}


def test_results_below_the_limit_of_detection_are_kept(rain):
    content = "observer,date,value,qualifier\na,2026-05-01,BDL,\nb,2026-05-01,<0.2,\nc,2026-05-01,0.2,<\n"
    report = imported(rain, content + "d,2026-05-01,0.2,\ne,2026-05-01,<1,>\n")
    assert [(one["row"], one["column"]) for one in report["refusals"]] == [(2, "value"), (6, "qualifier")]
    ok(rain.put(rain.program, json={"detection_limit": 0.1}))
    imported(rain, content)
    score(rain, "ND")
    bounds = [("0.2", "at_most")] * 2 + [("0.2", "")] + [("0.1", "at_most")] * 2
    assert exported(rain, "value", "qualifier") == bounds


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("Parameter", "NO3", "SO4"),
        ("Test", "DO", "pH"),
        ("sign", "<", ""),
        ("rain units", "in", ""),
        ("zone", "UTC", ""),
    ],
)
def test_a_column_that_changes_the_meaning_stops_the_file(rain, column, one, other):
    content = f"observer,date,{column},value\no,2026-05-01,{one},7\no,2026-05-02,{other},3\n"
    assert repr(column) in refused(send(rain, content), 422)
    left_out = [f"{field}=" for field in ("quantity", "qualifier", "unit", "timezone")]
    assert counts(imported(rain, content, column=left_out)) == {"stored": 2}


def test_one_quantity_under_two_names_in_two_files_is_asked_about(rain):
    imported(rain, "observer,parameter,value\no,Rain,1\n")
    assert "'Snow'" in refused(send(rain, "observer,parameter,value\no,Snow,1\n"), 422)


@pytest.mark.parametrize(
    ("columns", "cells", "stored"),
    [
        ("date,time", "2026-05-01,0645", "01T06:45"),
        ("date,time", "2026-05-01,645", "01T06:45"),
        ("date,time", "2026-05-01,24:00", "02T00:00"),
        ("date,time", "2026-05-01,6.45 pm", "01T18:45"),
        ("date,time", "2026-05-01,1899-12-31 06:45:00", "01T06:45"),
        ("date", "2026-05-01 06.45", "01T06:45"),
        ("date", "2026-05-01T24:00", "02T00:00"),
        ("date,time", "2026-05-01,2026-05-02 03:00:00 UTC", "01T20:00"),
        ("date,time", "2026-05-01T16:00,16:00:00-06:00", "01T15:00"),
        ("date,time,time_zone", "2026-05-01,16:00,America/Denver", "01T15:00"),
        ("date,tz", "2026-05-01 16:00,PST", "01T17:00"),
        ("date,time (UTC)", "2026-05-01,16:00", "01T09:00"),
        ("datetime_utc", "2026-05-01 16:00", "01T09:00"),
        ("date,tz", "2026-05-01,UTC", "01T00:00"),
        ("Timestamp,Date,Time", "2026-05-03 12:00,2026-05-01,06:45", "01T06:45"),
    ],
)
def test_a_time_is_read_from_all_that_the_row_says(rain, columns, cells, stored):
    imported(rain, f"observer,value,{columns}\no,1,{cells}\n")
    assert exported(rain, "observed_at") == [f"2026-05-{stored}:00-07:00"]


def test_a_time_that_is_not_understood_whole_blames_its_own_column(rain):
    clocks = ("25:00", "7.3", "07:00-08:00", "5/23/2026", "0.5", "07:00 CST")
    rows = [*(f"o,1,2026-05-01,{clock}\n" for clock in clocks), "o,1,2026-05-01 09:00,07:00\n"]
    assert [
        one["column"] for one in imported(rain, "observer,value,date,time\n" + "".join(rows))["refusals"]
    ] == ["time"] * 7
    imported(rain, "All times are UTC\nobserver,value,date\no,1,2026-05-01 16:00\n")
    assert exported(rain, "observed_at") == ["2026-05-01T09:00:00-07:00"]


def test_a_stations_correction_is_a_revision_in_whatever_order_it_comes(new_program):
    client = new_program()
    imported(client, FIRST)
    assert counts(imported(client, CORRECTED)) == {"updated": 1}
    assert counts(imported(client, FIRST)) == {"duplicate": 1}
    [reading] = listed(client)
    assert (reading["value"], reading["revision"]) == (7.62, 2)
    assert "76.2" in client.get(f"/observations/{reading['id']}/history").text
    for files in ([CORRECTED, FIRST], [FIRST + CORRECTED], [CORRECTED + FIRST]):
        client = new_program()
        assert not any(imported(client, content)["refused"] for content in files)
        assert exported(client, "value") == ["7.62"]


def test_an_undone_correction_leaves_no_observer_that_only_it_named(rain):
    text = "id,observer,value,observed_at\na,{},5,2026-07-14\n"
    first, second = (imported(rain, text.format(name)) for name in ("asha", "gauge 3"))
    assert counts(second) == {"updated": 1}
    for report, left in ((second, ["asha"]), (first, [])):
        ok(rain.delete(f"/imports/{report['id']}"))
        assert [one["id"] for one in ok(rain.get("/observers"))["items"]] == left


def test_an_undone_correction_gives_back_the_value_and_its_verdict(rain):
    imported(rain, "id,observer,date,value\na,o,2026-05-01,50\n")
    review(rain, "a", "rejected")
    report = imported(rain, "id,observer,date,value\na,o,2026-05-01,5\n")
    assert exported(rain, "value", "verdict") == [("5", "")]
    ok(rain.delete(f"/imports/{report['id']}"))
    assert exported(rain, "value", "verdict") == [("50", "rejected")]
    assert counts(imported(rain, "id,observer,date,value\na,o,2026-05-01,5\n")) == {"updated": 1}


@pytest.mark.parametrize(("later", "left"), [(5, "5"), (50, "50")])
def test_a_correction_that_a_later_file_repeats_stays_until_that_is_undone_too(rain, later, left):
    _, correction, last = (
        imported(rain, f"id,observer,date,value,remark\na,o,2026-05-01,{value},{number}\n")["id"]
        for number, value in enumerate((50, 5, later))
    )
    ok(rain.delete(f"/imports/{correction}"))
    assert exported(rain, "value") == [left]
    ok(rain.delete(f"/imports/{last}"))
    assert exported(rain, "value") == ["50"]


def test_a_date_may_have_a_column_for_each_part(rain):
    rows = "o,2026,5,1,7,30,1\no,2026,May,2,,,2\no,2026,13,5,7,0,3\no,26,5,4,7,0,4\no,2026,,5,7,0,5\n"
    report = imported(rain, f"observer,Year,Month,Day,Hour,Minute,value\n{rows}o,2026,5,6,7,0,wet\n")
    assert (counts(report), report["unused_columns"]) == ({"stored": 2, "refused": 4}, [])
    imported(rain, rain.get(f"/imports/{report['id']}/refused").text.replace("wet", "6"))
    assert exported(rain, "observed_at") == [
        f"2026-05-{when}:00-07:00" for when in ("01T07:30", "02T00:00", "06T07:00")
    ]


@pytest.mark.parametrize("heading", ["雨量（cm）", "雨量【cm】", "雨量［ cm ］"])
def test_a_unit_may_stand_in_full_width_brackets(rain, heading):
    imported(rain, f"observer,{heading}\no,1.2\n", column=f"value={heading}")
    assert exported(rain, "value") == ["12"]


@pytest.mark.parametrize(("name", "encoding"), [("Иван", "cp1251"), ("李明", "gbk"), ("Wałęsa", "cp1250")])
def test_a_code_page_that_garbles_names_is_asked_for(rain, name, encoding):
    content = f"observer,value\n{name},1\n".encode(encoding)
    assert "encoding" in refused(send(rain, content), 422)
    imported(rain, content, encoding=encoding)
    imported(rain, "observer,value,flow m³/s\nÞórður Conceição,2,————\n".encode("cp1252"))
    assert exported(rain, "observer") == [name, "Þórður Conceição"]


def test_another_files_row_of_the_same_number_is_no_correction(rain):
    imported(rain, "id,observer,date,value\n1,o,2026-05-01,50\n")
    assert (
        "time and value"
        in imported(rain, "id,observer,date,value\n1,o,2026-06-01,5\n")["refusals"][0]["cause"]
    )


def test_correcting_the_zone_and_importing_again_leaves_one_copy(new_program):
    client, content = (
        new_program(timezone="UTC"),
        "observer,date,value\no,2026-05-01,0\no,2026-05-01 07:00,0\n",
    )
    imported(client, content)
    ok(client.put(client.program, json={"timezone": "America/Los_Angeles"}))
    assert counts(imported(client, content)) == {"updated": 2}
    assert exported(client, "observed_at") == ["2026-05-01T00:00:00-07:00", "2026-05-01T07:00:00-07:00"]


@pytest.mark.parametrize(
    ("content", "query", "old", "new"),
    [
        ("observer;date;value\n;;cm\na;13/05/2026;2,5\nb;03/05/2026;1,3x\n", {}, "3x", "300"),
        ("observer,date,value\na,2026-05-01,2\nb,2026-05-01,1,3\n", {}, "1,3", "1.3"),
        (
            "Times in UTC\nRain,date\n-1x cm,2026-05-01 09:00\n",
            {"observer": "o", "column": "value=Rain"},
            "1x",
            "1",
        ),
        ("observer,date,value\na,2026-05-01,2x\nb,,3\n", {"unit": "in"}, "2x", "2"),
        ("id,observer,value\na,o,1\na,o,2x\n", {}, "2x", "2"),
    ],
)
def test_the_mended_refused_rows_give_what_the_mended_file_gives(new_program, content, query, old, new):
    shown, client = ("observer", "observed_at", "value"), new_program()
    imported(client, mended(client, imported(client, content, **query), old, new))
    by_parts, client = exported(client, *shown), new_program()
    imported(client, content.replace(old, new), **query)
    assert by_parts == exported(client, *shown) != []


def test_another_code_page_shows_its_doubt_and_an_option_settles_it(rain):
    content = "observer,value\nDvořák,1\n".encode("cp1250")
    assert "'Dvoøák'" in imported(rain, content, dry_run=True)["notes"][0]
    imported(rain, content, encoding="cp1250")
    assert exported(rain, "observer") == ["Dvořák"]
    assert "not an encoding" in refused(send(rain, content, encoding="zip"), 422)


def test_a_zip_is_read_as_a_workbook_is(rain):
    table = "observer,value\no,1\n"
    assert counts(imported(rain, zipped(rain_csv=table, terms_txt="Use it well."))) == {"stored": 1}
    two = zipped(may_csv=table, june_csv=table.replace("1", "2"))
    assert "'june.csv'" in refused(send(rain, two), 422)
    assert counts(imported(rain, two, sheet="june.csv")) == {"stored": 1}
    assert "archive" in refused(send(rain, two[:-30]), 422)


def test_kobos_export_with_labels_is_read_by_its_questions(rain):
    report = imported(
        rain, KOBO + "2026-07-15T09:00:00-07:00;Bir;2026-07-14;3;u2;2026-07-15T16:00:00;Not Approved;shared\n"
    )
    assert counts(report) == {"stored": 1, "refused": 1}
    assert exported(rain, "observer", "observed_at", "value") == [("Asha", "2026-07-14T00:00:00-07:00", "12")]
    assert "observer" in refused(send(rain, KOBO.replace("Your name", "Tapaiko naam")), 422)
    sheet = workbook(Data=[line.split(";") for line in KOBO.splitlines()])
    assert "offsets" in imported(rain, sheet)["notes"][-1]
    score(rain)
    assert "XML values" in refused(send(rain, KOBO), 422)


def test_a_large_first_import_scores_each_value_as_it_would_be_scored_alone(rain, monkeypatch):
    monkeypatch.setattr(run, "LARGE", 4)
    rows = enumerate([3, 0, 900, 3, "T"])
    imported(rain, "id,observer,value\n" + "".join(f"r{n},o{n},{value}\n" for n, value in rows), train=False)
    for one in listed(rain):
        alone = ok(
            rain.post(
                "/score?dry_run=true",
                json={"observer": "new", "value": one["value"], "qualifier": one["qualifier"]},
            )
        )
        assert (one["score"]["id"], one["score"]["error_probability"]) == (
            one["id"],
            alone["error_probability"],
        )
