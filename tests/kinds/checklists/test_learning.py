from urllib.parse import quote

import numpy as np
import pytest

from app.core.models import versions
from app.core.observations import refreshing, store
from app.core.observers import profiles
from app.core.programs import service as programs
from app.inference.species.judging import EVIDENCE
from app.kinds.checklists import context, insights
from tests.support.api import ok, queue
from tests.support.pages import Person, words
from tests.support.processes import ADMIN_KEY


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


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_rarity_is_flagged_as_unusual_until_a_reviewer_confirms_it_at_that_site(birds, trained):
    ok(birds.put("/programs/birds", json={"audit_share": 0, "minimum_probability": 0.5}))
    first = ok(birds.post("/checklists", json=with_bird(trained[50], "Wallcreeper", id="first")))["species"][
        -1
    ]
    assert first["flag_reason"] == "unusual" and first["error_probability"] < 0.5

    judge(birds, first["id"], "correct")
    assert (
        try_out(birds, with_bird(trained[50], "Wallcreeper", id="next"))["species"][-1]["flag_reason"] is None
    )


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_one_correction_counts_before_any_training_and_only_for_that_observer(birds):
    willow = {"observer": "mina", "species": [{"name": "Willow Tit"}]}
    first = ok(birds.post("/checklists", json=willow))["species"][0]
    judge(birds, first["id"], "corrected", true_species="Marsh Tit", new_species=True)

    again = try_out(birds, willow)["species"][0]
    assert again["flag_reason"] == "likely_error"
    assert again["reasons"][0] == "Possibly a mistake for Marsh Tit."
    assert not try_out(birds, willow | {"observer": "noor"})["species"][0]["likely_instead"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("site", ["the moor", None])
def test_lists_score_alike_in_a_batch_and_alone_and_leave_the_profile_that_a_rebuild_gives(
    birds, trained, database, site, monkeypatch
):
    monkeypatch.setattr(context, "LATEST_LISTS", 5)
    same = {name: trained[0][name] for name in ("observer", "observed_at", "longitude")}
    lists = [
        one | same | {"id": f"n{n}", "site": site, "latitude": 46.5 + 0.004 * n}
        for n, one in enumerate(trained[:12])
    ]
    with database.write() as connection:
        program = programs.find(connection, "birds")
        key = store.find(connection, program, f"list-1/{trained[0]['species'][0]['name']}").observer_key
        profiles.touch(connection, [key])
    together = ok(birds.post("/checklists/batch", json={"checklists": lists}))["results"]

    with database.read() as connection:
        people = profiles.load(connection, [key])
        rebuilt = context.profiles(connection, program, versions.active(connection, program), people)
        assert np.frombuffer(people[0].profile)[EVIDENCE] == pytest.approx(rebuilt[0, EVIDENCE])
        for record in (one["species"][0] for one in together if one["species"]):
            alone = context.rescore(connection, program, [store.find(connection, program, record["id"]).key])
            assert alone[0][0]["error_probability"] == pytest.approx(record["error_probability"])


def test_the_models_page_shows_the_calibration_once_there_is_one(birds, request):
    admin = Person(birds)
    admin.sign_in(ADMIN_KEY)
    assert "starting model" in words(admin.get("model", program="birds"))
    request.getfixturevalue("trained")
    assert "0.1 to 1%" in words(admin.get("model", program="birds"))
