from datetime import datetime

import pytest

from app.kinds.readings import files as readings
from tests.support.api import listed, ok, refused, review, score, score_all
from tests.support.files import counts, exported, imported, rows_of, send, workbook


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def scored(client, content, **query):
    return rows_of(client.post("/score/file", content=content, params=query))


def test_the_column_or_else_the_file_shows_the_decimal_mark(client):
    imported(client, "observer;value\na;12,5\nb;1,250\nc;1.250\n")
    imported(client, 'observer,value\nd,12.5\ne,"1,250"\n')
    imported(client, "observer;value;latitude;longitude\nf;1,250;27,712;85,3\n")
    assert exported(client, "value") == ["12.5", "1.25", "1250", "12.5", "1250", "1.25"]


@pytest.mark.parametrize(("value", "meant"), [("1,250", "1.25"), ("1.250", "1250")])
def test_an_unshown_decimal_mark_is_asked_for(client, value, meant):
    content = f"observer;value\na;3\nb;{value}\n"
    assert f"Row 3, column 'value': '{value}' is ambiguous" in refused(send(client, content), 422)
    assert exported(client) == []
    imported(client, content, decimal="comma")
    assert exported(client, "value") == ["3", meant]


@pytest.mark.parametrize(
    "content",
    [
        "observer,value,true_value\na,1.2 cm,1.3 cm\n",
        "observer,value (cm),true_value\na,1.2,1.3\n",
        "observer,value,true_value\n,[cm],\na,1.2,1.3\n",
        "Rain in May, in cm\nobserver,value,true_value\na,1.2,1.3\n",
        "observer,value,unit,true_value\na,1.2,cm,1.3\n",
    ],
)
def test_a_unit_is_converted_wherever_it_is_written(client, content):
    assert counts(imported(client, content)) == {"stored": 1}
    assert exported(client, "value", "true_value") == [("12", "13")]


def test_a_unit_that_cannot_be_converted_is_named(client):
    assert "'litres'" in refused(send(client, "observer,value (litres)\na,1\n"), 422)


def test_a_trace_needs_no_value_beside_its_qualifier(client):
    assert counts(imported(client, "observer,value,qualifier\na,,Trace\nb,,\n")) == {
        "stored": 1,
        "missing": 1,
    }
    assert exported(client, "value", "qualifier") == [("0", "trace")]


def test_a_code_of_nines_is_missing_only_where_the_range_rules_it_out(client):
    values = ("-99", "-99.9", "-99.009", "-9.99", "-99999", "-98", "-99.5", "9999", "3")
    content = "observer,value,true_value\n" + "".join(f"a,{value},\n" for value in values) + "b,4,-99\n"
    assert counts(imported(client, content)) == {"stored": 5, "missing": 5}
    assert exported(client, "best_value") == ["", "", "", "3", "4"]
    ok(client.put("/programs/deep", json={"kind": "reading", "unit": "m", "minimum": -100, "maximum": 0}))
    imported(client, content, program="deep")
    assert exported(client, "best_value", program="deep")[:4] == list(values[:4])


def test_a_scored_file_keeps_a_column_that_is_named_like_a_score(client):
    [row] = scored(client, "observer,value,estimate\na,12,rough\n")
    assert (row["submitted_estimate"], row["estimate"]) == ("rough", "12")


def test_a_trace_is_stored_and_missing_values_are_counted(client):
    report = imported(
        client, "observer,value,true_value\na,T,NA\nb,,1\nc,NA,\nd,NaN,\ne,-9999,\nf,2,-9999\n", unit="in"
    )
    assert counts(report) == {"stored": 2, "missing": 4}
    assert exported(client, "value", "qualifier", "verdict") == [("0", "trace", ""), ("50.8", "", "")]


@pytest.mark.parametrize("value", ["NaN", "Infinity", "true", "1_0", "1,250"])
def test_a_request_reads_text_as_a_file_does(client, value):
    assert value in refused(client.post("/score", json={"observer": "a", "value": value}), 422)


def test_ids_are_text(client):
    imported(client, "observer,value,event\n007,1,NA\n7,1,NA\n12.0,1,\nNA,1,\n")
    imported(client, workbook(Rain=[["observer", "value"], [12.0, 2]]))
    assert [one["id"] for one in ok(client.get("/observers"))["items"]] == ["007", "7", "12", "NA"]
    assert set(exported(client, "event")) == {""}


def test_a_time_with_no_offset_is_the_programs(client):
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    imported(client, "observer,value,date,time\na,1,2026-07-14,12:30 AM\nb,1,2026-07-14T07:00Z,\n")
    imported(client, "observer,value,date\nc,1,\n")
    imported(
        client, workbook(Rain=[["observer", "value", "observed_at"], ["d", 1, datetime(2026, 7, 14, 7)]])
    )
    times = ["2026-07-14T00:30:00+05:45", "2026-07-14T12:45:00+05:45", "", "2026-07-14T07:00:00+05:45"]
    assert exported(client, "observed_at") == times


def test_the_rest_of_the_column_orders_day_and_month(client):
    start = "observer,value,observed_at\na,1,03/04/2026\n"
    assert "ambiguous" in refused(send(client, start), 422)
    assert "both orders" in refused(send(client, start + "b,1,13/04/2026\nc,1,04/13/2026\n"), 422)
    imported(client, start + "b,1,13/04/2026\n")
    imported(client, start, dates="month-first")
    assert [time[:10] for time in exported(client, "observed_at")] == [
        "2026-04-03",
        "2026-04-13",
        "2026-03-04",
    ]


def test_a_reading_after_days_of_silence_says_so(client):
    rows = scored(client, "observer,value,observed_at\na,5,2026-07-01\na,6,2026-07-02\na,40,2026-07-07\n")
    assert ["days" in row["reasons"] for row in rows] == [False, False, True]


def test_other_column_names_are_mapped_once(client):
    content = "Who,Rain,Day\nasha,1,2026-07-14\n"
    assert "'Who', 'Rain', 'Day'" in refused(send(client, content), 422)
    assert ok(client.post("/imports/preview", content=content))["lacking"] == ["observer", "value"]
    imported(client, content, column=["observer=who", "value=Rain", "observed_at=Day"], unit="cm")
    imported(client, content.replace("07-14", "07-15"))
    imported(client, "observer,value\nbir,1\n")
    assert exported(client, "observer", "value") == [("asha", "10"), ("asha", "10"), ("bir", "1")]


def test_what_a_file_says_outranks_what_is_remembered(client):
    imported(client, "id,Rain (24 h)\nasha,1\n", column=["observer=id", "value=Rain"], unit="in")
    imported(client, "id,Rain (cm)\nbir,1\n")
    assert counts(imported(client, client.get("/export").text)) == {"duplicate": 2}
    assert exported(client, "observer", "value") == [("asha", "25.4"), ("bir", "10")]


def test_nothing_doubles(client):
    timed = "observer,value,observed_at\na,1,2026-07-14\n"
    assert not imported(client, timed)["notes"]
    assert counts(imported(client, timed.replace("1,", "1.0,") + "a,1,2026-07-15\n")) == {
        "stored": 1,
        "duplicate": 1,
    }
    bare = "observer,value\na,1\na,1\n"
    assert "overlaps cannot be seen" in imported(client, bare)["notes"][0]
    assert counts(imported(client, bare.replace(",", ";").encode("utf-16"))) == {"duplicate": 2}
    assert len(exported(client)) == 4


def test_a_later_file_adds_true_values_but_never_overrules_a_reviewer(client):
    imported(client, "id,observer,value,event\na,o,1,e1\nb,o,2,e2\nc,o,3,e3\n")
    review(client, "c", "corrected", true_value=30)
    assert imported(client, "id,observer,value,true_value\na,o,1,10\n")["verdicts"] == 1
    report = imported(client, "id,true_value\na,10\nb,2\nc,3\nz,1\n")
    assert (report["verdicts"], [one["row"] for one in report["refusals"]]) == (1, [4, 5])
    assert exported(client, "verdict", "true_value") == [
        ("corrected", "10"),
        ("correct", "2"),
        ("corrected", "30"),
    ]


def test_a_cocorahs_export_needs_no_options(client):
    header = "ObservationDate,ObservationTime,EntryDateTime,StationNumber,StationName,"
    header += "Latitude,Longitude,TotalPrecipAmt\n"
    rows = [
        f"2026-03-04, 07:00 PM, x, CO-{n}, Hill 1.0 N, 39.75, -104.99, {rain}\n"
        for n, rain in enumerate(["0.50", "T", "NA"])
    ]
    assert counts(imported(client, header + "".join(rows))) == {"stored": 2, "missing": 1}
    assert exported(client, "observer", "value", "qualifier") == [
        ("CO-0", "12.7", ""),
        ("CO-1", "0", "trace"),
    ]
    resaved = header + rows[0].replace("2026-03-04, 07:00 PM", "3/4/26,7:00 PM")
    assert counts(imported(client, resaved)) == {"duplicate": 1}


def test_a_kobo_export_needs_no_options(client):
    header = "start;who/observer;gauge/depth;gauge/_gps_latitude;gauge/_gps_longitude;"
    header += "_id;_uuid;_submission_time;meta/rootUuid\n"
    rows = "2026-07-14 07:00:00.000+05:45;asha;1.250;27.7;85.3;1;new;2026-07-14T03:00:00;uuid:root\n"
    rows += "2026-07-14 07:00:00.000+05:45;bir;3;0;0;2;old;2026-07-14T03:00:00;\n"
    assert imported(client, header + rows)["format"] == "KoboToolbox"
    assert exported(client, "id", "observer", "value", "latitude", "observed_at") == [
        ("root", "asha", "1.25", "27.7", "2026-07-14T01:15:00+00:00"),
        ("old", "bir", "3", "", "2026-07-14T01:15:00+00:00"),
    ]


def test_an_observers_file_adds_characteristics(client):
    score(client, observer="007", characteristics={"sex": "f"})
    content = "Volunteers\n\nObserver;Age Group;Trained\n007;2.0;TRUE\n7;;NA\n;1;\n007;3;\n"
    report = ok(client.post("/imports/observers", content=content))
    assert (report["observers"], [one["row"] for one in report["refusals"]]) == (2, [6, 7])
    assert ok(client.get("/observers/007"))["characteristics"] == {
        "sex": "f",
        "age_group": "2",
        "trained": "true",
    }


def test_a_scored_file_keeps_its_rows_and_stores_nothing(client):
    content = (
        "observer,value,event,true_value,remark\na,154,e,{},=1+1\nb,NA,e,,-2\nc,x,e,,\nd,15,e,,\ne,15,e,,\n"
    )
    rows = scored(client, content.format(154))
    assert [row["observer"] for row in rows] == list("abcde")
    assert [row["remark"] for row in rows[:2]] == ["'=1+1", "-2"]
    assert [row["problem"] for row in rows[:3]] == ["", "missing", "value: 'x' is not a number"]
    assert (rows[0]["best_value"], rows[0]["estimate"]) == ("154", "15")
    assert rows[0]["error_probability"] == scored(client, content.format("?"))[0]["error_probability"]
    assert listed(client) == []


def test_a_file_scores_as_a_batch_does(client):
    sent = [
        {"id": f"r{n}", "observer": f"o{n}", "value": value, "event": "e"}
        for n, value in enumerate([2, 20, 21])
    ]
    content = "id,observer,value,event\n" + "".join(",".join(map(str, one.values())) + "\n" for one in sent)
    expected = [one["error_probability"] for one in score_all(client, sent, dry_run=True)]
    assert [float(row["error_probability"]) for row in scored(client, content)] == expected


def test_a_file_too_large_for_one_batch_gets_the_same_scores(client, monkeypatch):
    content = "id,observer,value,observed_at,event,latitude,longitude\n" + "".join(
        f"r{who}-{day},o{who},{(day * 7) % 30 * (10 if who == day % 5 else 1)},2026-07-{day:02} 07:0{who},"
        f"{f'e{day}' if who < 2 else ''},27.7{who},85.3\n"
        for who in range(5)
        for day in range(1, 13)
    )
    whole = [float(row["error_probability"]) for row in scored(client, content)]
    monkeypatch.setattr(readings, "SCORED_AT_ONCE", 7)
    assert [float(row["error_probability"]) for row in scored(client, content)] == pytest.approx(
        whole, abs=1e-4
    )
    monkeypatch.setattr(readings, "SORTED_ABOVE", 7)
    assert counts(imported(client, content)) == {"stored": 60}
    assert (times := exported(client, "observed_at")) == sorted(times)
