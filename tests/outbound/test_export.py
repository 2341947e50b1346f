import pytest

from tests.support.api import ok, review, score, score_all
from tests.support.files import counts, exported, imported

AWKWARD = [
    "=1+1",
    "+a",
    "-5",
    "@x",
    "'=q",
    "'tis",
    "12.0",
    "007",
    " pad ",
    "NA",
    'a,"b"\r\nc',
    "e\u0301",
    "नेपाल",
]


def test_an_export_imports_to_the_same_ids_text_and_verdicts(client):
    score_all(client, [{"id": text, "observer": text, "value": 2, "event": text} for text in AWKWARD])
    ok(client.post("/reviews", json={"ids": AWKWARD[:2], "verdict": "rejected", "note": "=cmd()"}))
    score(client, -9999, id="odd")
    score(client, "T", id="full", latitude=-1.5, longitude=30, prior={"mean": 1.125, "sd": 2})
    review(client, "odd", "corrected", true_value=0.125)
    review(client, "full", "cannot_tell")
    text = client.get("/export").text
    again = imported(client, text)
    assert (counts(again), again["verdicts"]) == ({"duplicate": len(AWKWARD) + 2}, 0)

    ok(client.put("/programs/copy", json={"kind": "reading", "unit": "mm", "minimum": 0, "maximum": 200}))
    imported(client, text, program="copy")
    kept = text.partition(",best_value")[0].split(",")
    assert exported(client, *kept, program="copy") == exported(client, *kept)
    copied = ok(client.get("/observations", params={"program": "copy"}))["items"]
    assert {one["observer"] for one in copied} == {*AWKWARD, "asha"}


def test_text_is_never_a_formula_and_negative_numbers_stay_numbers(client):
    score(client, -2.5, observer="=SUM(A1)", id="-1", latitude=-1.5, longitude=-30)
    assert exported(client, "id", "observer", "value", "longitude") == [("'-1", "'=SUM(A1)", "-2.5", "-30")]


def test_the_best_value_says_where_it_came_from(client):
    values = {"right": 15, "also": 15, "third": 15, "slip": 1.5, "wild": 900, "checked": 1.5, "gone": 15}
    score_all(
        client, [{"id": id, "observer": id, "value": value, "event": "e"} for id, value in values.items()]
    )
    review(client, "checked", "corrected", true_value=15)
    ok(client.delete("/observations/gone"))
    rows = {row["id"]: row for row in exported(client)}
    assert {
        id: (row["best_value_source"], row["qartod_flag"], row["true_value"]) for id, row in rows.items()
    } == {
        **dict.fromkeys(("right", "also", "third"), ("submitted", "1", "")),
        "slip": ("model", "3", ""),
        "wild": ("model", "4", ""),
        "checked": ("reviewer", "4", "15"),
    }
    assert [float(row["best_value"]) for row in rows.values()] == pytest.approx([15] * 6, abs=0.5)


def test_a_reading_that_was_corrected_within_the_tolerance_passes(client):
    ok(client.put("/programs/rainfall", json={"tolerance": 1}))
    imported(client, "id,observer,value,true_value\nnear,a,12,12.5\nfar,a,12,15\n")
    review(client, score(client, 100, id="half", qualifier="at_least")["id"], "corrected", true_value=150)
    flags = dict(exported(client, "id", "qartod_flag"))
    assert (flags["near"], flags["far"], flags["half"]) == ("1", "4", "1")
    assert ok(client.get("/observers/asha"))["counts"]["errors"] == 0
