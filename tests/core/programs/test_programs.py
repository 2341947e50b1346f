from tests.support.api import ok, refused, score

RIVER = {"unit": "cm", "minimum": 0, "maximum": 900}


def test_a_new_program_scores_at_once_and_says_that_it_is_untrained(client):
    ok(client.put("/programs/river", json=RIVER))
    answer = ok(client.post("/score?program=river", json={"observer": "a", "value": 450}))
    assert "untrained" in " ".join(answer["reasons"])
    assert not ok(client.get("/models/active?program=river"))["trained"]


def test_a_change_keeps_the_settings_that_it_does_not_name(client):
    ok(client.put("/programs/river", json=RIVER | {"timezone": "Asia/Kathmandu"}))
    changed = ok(client.put("/programs/river", json={"review_share": 0.3}))
    assert (changed["timezone"], changed["maximum"], changed["review_share"]) == ("Asia/Kathmandu", 900, 0.3)
    assert changed["active_version"] == 1


def test_a_new_range_reaches_an_untrained_model_at_once(client):
    ok(client.put("/programs/rainfall", json={"maximum": 500}))
    assert score(client, 300)["true_value"]["median"] == 300


def test_bad_settings_name_the_field_and_create_nothing(client):
    for field, body in {
        "unit": {"minimum": 0, "maximum": 1},
        "maximum": RIVER | {"maximum": 0},
        "timezone": RIVER | {"timezone": "../etc"},
        "method": RIVER | {"method": "guess"},
        "review_share": RIVER | {"review_share": 10},
    }.items():
        assert field in refused(client.put("/programs/river", json=body), 422)
    assert [one["name"] for one in ok(client.get("/programs"))["items"]] == ["rainfall"]


def test_the_unit_is_fixed_once_there_is_data(client):
    ok(client.put("/programs/rainfall", json={"unit": "in"}))
    score(client)
    assert "unit" in refused(client.put("/programs/rainfall", json={"unit": "mm"}), 409)


def test_calls_that_name_no_program_follow_the_default(client):
    score(client)
    ok(client.put("/programs/river", json=RIVER | {"default": True}))
    ok(client.get(f"/observations/{score(client)['id']}?program=river"))
