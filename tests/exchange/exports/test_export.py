import gzip

import pytest

from app.kinds.checklists.export import Estimates
from app.storage.tables.observations import Observation, observations
from tests.formats.make import HERE, serving
from tests.support.api import ok, refused, review, score, score_all
from tests.support.files import assert_estimate_agrees, counts, exported, imported, rows_of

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
    score(client, -99.009, id="code")
    score(client, "T", id="full", latitude=-1.5, longitude=30, prior={"mean": 1.125, "sd": 2})
    review(client, "odd", "corrected", true_value=0.125)
    review(client, "full", "cannot_tell")
    text = client.get("/export").text
    again = imported(client, text)
    assert (counts(again), again["verdicts"]) == ({"duplicate": len(AWKWARD) + 3}, 0)

    ok(client.put("/programs/copy", json={"kind": "reading", "unit": "mm", "minimum": 0, "maximum": 200}))
    imported(client, text, program="copy")
    kept = text.partition(",best_value")[0].split(",")
    kept.remove("revision")  # it counts the changes in one program
    assert exported(client, *kept, program="copy") == exported(client, *kept)
    copied = ok(client.get("/observations", params={"program": "copy"}))["items"]
    assert {one["observer"] for one in copied} == {*AWKWARD, "asha"}


def test_text_is_never_a_formula_and_negative_numbers_stay_numbers(client):
    score(client, -2.5, observer="=SUM(A1)", id="-1", latitude=-1.5, longitude=-30)
    assert exported(client, "id", "observer", "value", "longitude") == [("'-1", "'=SUM(A1)", "-2.5", "-30")]


def test_only_a_person_changes_a_value_unless_estimates_are_asked_for(client):
    values = dict.fromkeys(("right", "also", "third", "gone"), 15) | {"wild": 900}
    values |= dict.fromkeys(("slip", "checked", "refused", "unclear"), 1.5)
    sent = [{"id": id, "observer": id, "value": value, "event": "e"} for id, value in values.items()]
    score_all(client, sent)
    review(client, "checked", "corrected", true_value=15)
    review(client, "refused", "rejected")
    review(client, "unclear", "cannot_tell")
    ok(client.delete("/observations/gone"))

    def cells(**query):
        columns = ("id", "best_value", "best_value_source", "estimate", "qartod_flag")
        return {id: tuple(rest) for id, *rest in exported(client, *columns, **query)}

    plain = {
        **dict.fromkeys(("right", "also", "third"), ("15", "submitted", "15", "1")),
        **dict.fromkeys(("slip", "unclear"), ("1.5", "submitted", "15", "3")),
        "wild": ("", "", "", "4"),
        "checked": ("15", "reviewer", "15", "4"),
        "refused": ("", "", "15", "4"),
    }
    assert cells() == plain
    taken = dict.fromkeys(("slip", "unclear"), ("15", "model", "15", "3"))
    assert cells(estimates_above=0.5) == plain | taken
    rows = {row["id"]: row for row in exported(client)}
    assert (rows["slip"]["flag_reason"], rows["wild"]["flag_reason"]) == ("likely_error", "out_of_range")
    assert int(rows["checked"]["revision"]) == ok(client.get("/observations/checked"))["revision"]


def test_a_correction_is_taken_from_its_own_probability_on(client):
    content = "observer,value,prior_mean,prior_sd\na,2.5,24,8\n"

    def scored(**query):
        return rows_of(client.post("/score/file", content=content, params=query))[0]

    row = scored()
    chance = float(row["estimate_probability"])
    assert (row["best_value"], row["estimate"]) == ("2.5", "25")
    assert chance + 1e-6 < float(row["error_probability"])
    assert scored(estimates_above=chance)["best_value"] == "25"
    assert scored(estimates_above=chance + 1e-6)["best_value"] == "2.5"
    for bad in (0, 95, "nan"):
        assert "estimates_above" in refused(client.get("/export", params={"estimates_above": bad}), 422)


def test_an_impossible_value_or_a_code_never_becomes_a_number(client):
    ok(client.put("/programs/rainfall", json={"maximum": 1000}))
    codes = (-99, -99.99, -9999, 9999, 1500, 999)
    pairs = [*((code, code) for code in codes), *((100, code) for code in codes * 2)]
    sent = [{"observer": f"o{n}", "value": v, "event": f"e{code}"} for n, (v, code) in enumerate(pairs)]
    score_all(client, sent)
    with client.app.state.database.write() as connection:  # as release 0.1.0 allowed
        stored = observations.update().where(observations.c.value == 9999)
        connection.execute(stored.values(verdict="correct", true_value=9999))
    *impossible, possible = exported(client, estimates_above=0.01)[: len(codes)]
    for row in impossible:
        assert {row[name] for name in ("best_value", "estimate", "interval_low", "interval_high")} == {""}
        assert row["qartod_flag"] == "4" and "true value" not in row["reasons"]
    assert (possible["best_value"], possible["estimate"], possible["qartod_flag"]) == ("999", "", "3")
    assert "true value" not in possible["reasons"]


@pytest.mark.parametrize(
    ("reason", "error", "flag"),
    [
        *((reason, 0.2, 3) for reason in ("likely_error", "future_time")),
        *((reason, 0.2, 1) for reason in ("audit", "reopened", "unusual", None)),
        *((reason, 0.5, 3) for reason in ("audit", None)),
    ],
)
def test_a_record_is_suspect_only_if_doubted_and_renamed_only_on_request(reason, error, flag):
    row = Observation(species="Willow Tit")
    answer = {"flag_reason": reason, "error_probability": error, "needs_verification": bool(reason)}
    answer |= {"frequency": 0.1, "likely_instead": [], "model_version": 1, "reasons": []}
    answer["correction"] = {"value": "Marsh Tit", "probability": 0.15}
    for above, best in ((None, "Willow Tit"), (0.16, "Willow Tit"), (0.15, "Marsh Tit")):
        estimates = Estimates(None, None, above)
        cells = dict(zip(estimates.names, estimates.cells(row, answer), strict=True))
        assert (cells["best_value"], cells["estimate"], cells["qartod_flag"]) == (best, "Marsh Tit", flag)


def test_answers_that_the_first_release_stored_are_exported_by_the_same_rules(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((HERE / "0.1.0/simulated.sqlite.gz").read_bytes()))
    with serving(path) as client:
        for program, sent in (("rainfall", "value"), ("birds", "species")):
            rows = exported(client, program=program)
            assert len(rows) > 100
            for row in rows:
                assert_estimate_agrees(row, row[sent])
                assert row["verdict"] or row["best_value"] == row[sent]


def test_a_reading_that_was_corrected_within_the_tolerance_passes(client):
    ok(client.put("/programs/rainfall", json={"tolerance": 1}))
    imported(client, "id,observer,value,true_value\nnear,a,12,12.5\nfar,a,12,15\n")
    review(client, score(client, 100, id="half", qualifier="at_least")["id"], "corrected", true_value=150)
    flags = dict(exported(client, "id", "qartod_flag"))
    assert (flags["near"], flags["far"], flags["half"]) == ("1", "4", "1")
    assert ok(client.get("/observers/asha"))["counts"]["errors"] == 0
