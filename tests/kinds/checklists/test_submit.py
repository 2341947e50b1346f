from urllib.parse import quote

import pytest

from tests.support.api import key_for, listed, ok, refused

LIST = {"id": "c1", "observer": "mina", "observed_at": "2025-05-02T06:10:00+02:00", "site": "Q042"}


def send(client, *species, params=None, **fields):
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in species]
    return client.post("/checklists", json=LIST | {"species": entries} | fields, params=params)


def path(id):
    return f"/observations/{quote(id, safe='')}"


def test_an_untrained_program_answers_in_the_order_sent_and_says_that_it_is_untrained(birds):
    answer = ok(send(birds, {"name": "Parus major", "count": 3}, "Anas crecca"))
    assert (answer["id"], answer["model_version"], answer["expertise"]) == ("c1", 1, 0.5)
    assert [record["name"] for record in answer["species"]] == ["Parus major", "Anas crecca"]
    first = answer["species"][0]
    assert first["frequency"] is None and "No model has been trained" in first["reasons"][-1]
    stored = ok(birds.get(path(first["id"])))
    assert (stored["checklist"], stored["count"], stored["complete"]) == ("c1", 3, False)
    assert stored["score"] == first


def test_a_retry_gets_the_first_answer_and_other_content_is_a_conflict(birds):
    first = ok(send(birds, "Parus major", "Anas crecca"))
    ok(birds.put(path("c1/Parus major"), json={"species": "Parus minor"}))
    assert ok(send(birds, "Parus major", "Anas crecca")) == first
    assert ok(send(birds, "Anas crecca", "Parus major"))["species"] == first["species"][::-1]
    refused(send(birds, "Parus major"), 409)
    assert len(listed(birds)) == 2


def test_a_species_twice_on_a_list_is_one_observation(birds):
    answer = ok(send(birds, {"name": "Parus major", "count": 2}, {"name": " parus  MAJOR", "count": 3}))
    assert answer["species"][0] == answer["species"][1]
    assert "more than once" in answer["species"][0]["reasons"][-1]
    assert [(item["species"], item["count"]) for item in listed(birds)] == [("Parus major", 5)]


def test_an_empty_list_and_a_count_of_zero_store_no_observation(birds):
    assert ok(send(birds, complete=True))["species"] == []
    assert ok(send(birds, {"name": "Parus major", "count": 0}, id="c2"))["species"][0]["id"] is None
    assert listed(birds) == []
    assert ok(birds.get("/checklists/c1"))["complete"]


def test_bad_lists_are_refused_by_the_name_of_the_field(birds):
    for field, value in [
        ("duration_minutes", 0),
        ("duration_minutes", 5000),
        ("complete", "maybe"),
        ("x", 1),
    ]:
        assert refused(send(birds, "Parus major", **{field: value}), 422)
        assert field in send(birds, "Parus major", **{field: value}).json()["detail"]
    assert "species.0.count" in send(birds, {"name": "Parus major", "count": -1}).json()["detail"]
    assert "species.0.name" in send(birds, " ").json()["detail"]
    assert "takes readings" in send(birds, "Parus major", params={"program": "rainfall"}).json()["detail"]
    assert listed(birds) == []


def test_long_and_clashing_ids_stay_apart(birds):
    answer = ok(send(birds, "Parus major", "Parus minor", id="c" * 200))
    assert len({record["id"] for record in answer["species"]}) == 2
    ok(birds.get(path(answer["species"][0]["id"])))
    ok(send(birds, "b/c", id="a"))
    refused(send(birds, "c", id="a/b"), 409)


def test_a_batch_refuses_only_its_bad_lists(birds):
    good = LIST | {"species": [{"name": "Parus major"}]}
    batch = [good, {"observer": "mina"}, good, good | {"site": "other"}]
    results = ok(birds.post("/checklists/batch", json={"checklists": batch}))["results"]
    assert results[0] == results[2]
    assert [results[index]["problem"]["status"] for index in (1, 3)] == [422, 409]


def test_a_dry_run_stores_nothing(birds):
    assert ok(send(birds, "parus major", params={"dry_run": True}))["species"][0]["name"] == "parus major"
    refused(birds.get("/checklists/c1"), 404)
    refused(birds.get("/observers/mina"), 404)
    assert ok(send(birds, "Parus major"))["species"][0]["name"] == "Parus major"


def test_a_verdict_can_name_the_right_species_or_count(birds):
    ok(send(birds, {"name": "Poecile montanus", "count": 20}))

    def correct(**fields):
        return birds.post(path("c1/Poecile montanus") + "/review", json={"verdict": "corrected", **fields})

    for fields, species, count in [
        ({"true_species": "Poecile palustris"}, "Poecile palustris", None),
        ({"true_value": "poecile palustris"}, "Poecile palustris", None),
        ({"true_value": 2}, "Poecile montanus", 2),
    ]:
        ok(correct(**fields))
        review = listed(birds)[0]["review"]
        assert (review["true_species"], review["true_value"]) == (species, count)
    for fields in ({}, {"true_species": "Poecile montanus"}, {"true_value": 0}, {"true_value": "-3"}):
        refused(correct(**fields), 422)


def test_replacing_a_list_keeps_what_stays_and_reopens_what_was_recounted(birds):
    ok(send(birds, "Kept", {"name": "Recounted", "count": 1}, "Dropped"))
    for name in ("Kept", "Recounted"):
        ok(birds.post(path(f"c1/{name}") + "/review", json={"verdict": "correct"}))
    species = [{"name": "Kept"}, {"name": "Recounted", "count": 9}, {"name": "Added"}]
    edited = LIST | {"species": species, "latitude": 47, "longitude": 8}
    shown = ok(birds.put("/checklists/c1", json=edited))["species"]
    assert [(one["name"], bool(one["review"])) for one in shown] == [
        ("Kept", True),
        ("Recounted", False),
        ("Added", False),
    ]
    assert shown[1]["flagged"] and {item["latitude"] for item in listed(birds)} == {47}
    assert ok(birds.get(path("c1/Recounted") + "/history"))["revisions"][0]["count"] == 1
    back = ok(birds.put("/checklists/c1", json=LIST | {"species": [{"name": "Dropped"}]}))["species"]
    assert [one["name"] for one in back] == ["Dropped"]


def test_an_edit_of_one_record_cannot_change_its_list_or_double_a_species(birds):
    ok(send(birds, "Parus major", "Anas crecca"))
    assert ok(birds.put(path("c1/Parus major"), json={"count": 4, "observer": "mina"}))["count"] == 4
    refused(birds.put(path("c1/Parus major"), json={"site": "elsewhere"}), 422)
    refused(birds.put(path("c1/Parus major"), json={"name": "anas crecca"}), 409)


def test_a_withdrawn_list_is_not_revived_by_a_retry(birds):
    first = ok(send(birds, "Parus major"))
    assert birds.delete("/checklists/c1").status_code == 204
    assert ok(send(birds, "Parus major")) == first
    assert listed(birds) == []
    assert ok(birds.get("/observers/mina"))["checklists"] == 0


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_exact_places_are_for_reviewers(birds):
    app, reviewer = key_for(birds, "submitter"), key_for(birds, "reviewer")
    birds.headers.update(app)
    ok(send(birds, "Parus major", latitude=46.9, longitude=7.4))
    for headers, latitude in ((app, None), (reviewer, 46.9)):
        for url in ("/checklists/c1", path("c1/Parus major")):
            assert ok(birds.get(url, headers=headers)).get("latitude") == latitude


TAXA = [
    {"scientific_name": "Parus major", "common_name": "Great Tit", "species_code": "gretit1"},
    {"scientific_name": "Parus major newtoni", "common_name": "Great Tit (British)", "report_as": "gretit1"},
    {"scientific_name": "Curruca ruppeli", "common_name": "Ruppell's Warbler"},
    {"scientific_name": "Erithacus rubecula", "common_name": "Robin"},
    {"scientific_name": "Turdus migratorius", "common_name": "Robin"},
]


def test_a_taxonomy_makes_names_codes_and_subspecies_meet_in_stored_records_too(birds):
    first = ok(send(birds, "Great Tit", "Dodo"))
    loaded = ok(birds.put("/taxonomy", json={"taxa": TAXA}))
    assert loaded == {"taxa": 5, "renamed": 1, "unmatched": ["Dodo"], "ambiguous": ["robin"]}
    assert {item["species"] for item in listed(birds)} == {"Parus major", "Dodo"}
    assert ok(send(birds, "Great Tit", "Dodo")) == first
    answer = ok(send(birds, "gretit1", "Great Tit (British)", "Rüppell’s warbler", id="c2"))
    assert [one["name"] for one in answer["species"]] == ["Parus major", "Parus major", "Curruca ruppeli"]
    assert "gretit1" in birds.put("/taxonomy", json={"taxa": TAXA[1:]}).json()["detail"]


def test_a_refused_list_of_a_batch_leaves_no_observer_behind(birds):
    lists = [
        {"observer": name, "species": [{"name": "Parus major", "id": "r1"}]} for name in ("mina", "noor")
    ]
    results = ok(birds.post("/checklists/batch", json={"checklists": lists}))["results"]
    assert results[1]["problem"]["status"] == 409
    assert [one["id"] for one in ok(birds.get("/observers"))["items"]] == ["mina"]


def test_two_records_that_a_taxonomy_makes_one_species_keep_their_answers(birds, trained, train):
    names = [entry["name"] for entry in trained[0]["species"]]
    both = trained[0] | {"id": "both", "species": [{"name": name} for name in (*names, "Its other name")]}
    first = ok(birds.post("/checklists", json=both))
    taxon = {"scientific_name": names[0], "common_name": "Its other name"}
    assert ok(birds.put("/taxonomy", json={"taxa": [taxon]}))["renamed"] == 1
    train()
    assert ok(birds.post("/checklists", json=both)) == first
    one, other = (ok(birds.get(path(first["species"][at]["id"]))) for at in (0, -1))
    assert one["species"] == other["species"] == names[0]
    merged = ok(birds.post("/checklists?dry_run=true", json=both))["species"][0]["error_probability"]
    for each in (one, other):
        assert each["score"]["error_probability"] == pytest.approx(merged, abs=0.02)
