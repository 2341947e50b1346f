from urllib.parse import quote

import pytest

from app.core.observations import refreshing, store
from app.core.programs import service as programs
from app.kinds.checklists import insights
from tests.support.api import ok, queue


def try_out(client, checklist):
    return ok(client.post("/checklists", json=checklist, params={"dry_run": True}))


def judge(client, id, verdict, **fields):
    ok(client.post(f"/observations/{quote(id, safe='')}/review", json={"verdict": verdict, **fields}))


def with_bird(checklist, name, **fields):
    return checklist | {"species": [*checklist["species"], {"name": name}]} | fields


def test_a_trained_program_flags_a_stray_and_learns_from_its_verdicts(birds, trained, database):
    lowland = min(trained, key=lambda one: one["covariates"]["elevation"])
    answer = ok(birds.post("/checklists", json=with_bird(lowland, "Alpine Chough", id="new")))
    stray = answer["species"][-1]
    assert answer["model_version"] == 2 and stray["needs_verification"]
    assert stray["id"] in [item["id"] for item in queue(birds)]

    # Its own verdict leaves its score alone, but counts for its observer and for later visits.
    again, later = (with_bird(lowland, "Alpine Chough", id=id) for id in ("new", "later"))
    scores = {}
    for verdict in ("correct", "rejected"):
        judge(birds, stray["id"], verdict)
        own, other = try_out(birds, again), try_out(birds, later)
        scores[verdict] = own["species"][-1]["error_probability"], other["species"][-1]["error_probability"]
        scores[verdict] += (own["expertise"],)
    assert scores["correct"][0] == pytest.approx(scores["rejected"][0])
    assert scores["correct"][1] < scores["rejected"][1]
    assert scores["correct"][2] > scores["rejected"][2]

    judge(birds, stray["id"], "corrected", true_species="Carrion Crow")
    observer = ok(birds.get(f"/observers/{lowland['observer']}"))
    assert "Your Alpine Chough was corrected to Carrion Crow once." in observer["message"]

    with database.read() as connection:
        program = programs.find(connection, "birds")
        record = store.find(connection, program, f"new/{lowland['species'][0]['name']}")
        assert len(insights.season(connection, program, record)["frequency"]) == 52
        assert insights.nearby(connection, program, record)[0]["kilometres"] == 0
        assert insights.record(connection, program, record.observer_key)["over_time"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("site", ["the moor", None])
def test_later_visits_to_a_place_change_the_scores_of_earlier_ones(birds, trained, database, site):
    lowland = min(trained, key=lambda one: one["covariates"]["elevation"]) | {"site": site}
    first = ok(birds.post("/checklists", json=with_bird(lowland, "Alpine Chough", id="first")))["species"][-1]

    def current():
        refreshing.catch_up(database, 2)
        return ok(birds.get(f"/observations/{quote(first['id'], safe='')}"))["score"]["error_probability"]

    nearby = {"observer": "someone else", "latitude": lowland["latitude"] + 0.01}
    ok(birds.post("/checklists", json=with_bird(lowland, "Alpine Chough", id="second", **nearby)))
    supported = current()
    assert supported < first["error_probability"]
    birds.delete("/checklists/second")
    assert current() > supported


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_published_rule_flags_an_unusual_record_from_a_novice_only(birds, trained, train):
    ok(birds.put("/programs/birds", json={"method": "yu2013", "audit_share": 0}))
    train()
    for label, flagged in (("expert", []), ("novice", ["Dodo"])):
        common = trained[100] | {"species": [{"name": "Common Chaffinch"}], "observer": label}
        answer = try_out(birds, with_bird(common, "Dodo", id=label, characteristics={"expertise": label}))
        assert [one["name"] for one in answer["species"] if one["needs_verification"]] == flagged
