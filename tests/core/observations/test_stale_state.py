import pytest

from app.core.observations import horizon, refreshing
from app.core.programs import service as programs
from app.core.training import candidate
from app.core.training.run import run_now
from app.core.training.startup import open_database
from app.exchange.imports import undoing
from app.kinds.readings import kind
from app.storage import paging
from tests.support.api import key_for, listed, ok, queue, refused, review, score, score_all, verify_rain
from tests.support.files import exported
from tests.support.pages import Person, words

FILE = "id,observer,value\na,asha,5\nb,bir,7\n"


def active(client):
    return ok(client.get("/models/active"))["version"]


def imported(client, text, **query):
    return ok(client.post("/imports", content=text, params=query))["id"]


def ids(client):
    return sorted(item["id"] for item in listed(client))


def test_a_verdict_rescores_its_observers_other_readings(client, database):
    score_all(client, [{"id": str(n), "observer": "asha", "value": 1.5 + n} for n in range(6)])
    for n in range(5):
        review(client, str(n), "corrected", true_value=15 + 10 * n)
    refreshing.catch_up(database, 1)
    last = ok(client.get("/observations/5"))
    assert last["score"]["error_probability"] > 0.5 > last["first_score"]["error_probability"]


def test_beyond_the_horizon_the_queue_comes_back_and_pages_agree_with_the_export(
    client, database, monkeypatch
):
    verify_rain(client, 150)
    score_all(client, [{"id": f"u{n}", "observer": f"o{n % 4}", "value": n / 10} for n in range(1, 40)])
    run_now(database, 1)
    monkeypatch.setattr(horizon, "PROGRAM_HORIZON", 1)
    queues = []
    for version in (2, 1, 2):
        ok(client.post(f"/models/{version}/activate"))
        refreshing.catch_up(database, 1)
        queues.append([(item["id"], item["score"]["error_probability"]) for item in queue(client)])
    assert queues[0] == queues[2] != queues[1]

    ok(client.post("/models/1/activate"))
    old = next(item for item in listed(client, flagged=False, reviewed=False)[1:])
    [row] = [row for row in exported(client) if row["id"] == old["id"]]
    page = words(Person.signed_in(client).get("review", id=old["id"]))
    assert old["score"]["model_version"] == 2 and f"{float(row['error_probability']):.0%} chance" in page


def test_no_version_scores_against_a_range_that_has_changed(client, database):
    verify_rain(client, 60)
    run_now(database, 1)
    ok(client.put("/programs/rainfall", json={"maximum": 500}))
    assert "outside" not in " ".join(score(client, 300)["reasons"])
    assert "another maximum" in refused(client.post("/models/2/activate"), 409)


@pytest.mark.parametrize("held", [False, True])
def test_a_void_ends_every_model_that_learnt_from_it_at_once(client, database, held):
    verify_rain(client, 60)
    run_now(database, 1)
    review(client, score(client)["id"], "corrected", true_value=120, headers=key_for(client, "reviewer"))
    for _ in range(2):
        run_now(database, 1)
    ok(client.post(f"/models/{3 if held else 4}/activate"))
    ok(client.post("/keys/2/void", json={"since": "2020-01-01"}))
    assert active(client) == 2
    assert "now void" in refused(client.post("/models/4/activate"), 409)
    assert run_now(database, 1)["activated"]


def test_a_training_that_read_data_before_its_undoing_makes_no_model(client, database, monkeypatch):
    id, make = imported(client, FILE), candidate.make
    monkeypatch.setattr(candidate, "make", lambda *given: (make(*given), client.delete(f"/imports/{id}"))[0])
    assert "voided or undone" in run_now(database, 1)["reason"]
    assert active(client) == 1


def test_an_undone_import_leaves_no_model_choice_or_fixed_unit(client, database):
    id = imported(client, "Who,Rain\nasha,1\nbir,2\n", column=["observer=Who", "value=Rain"], unit="in")
    run_now(database, 1)
    ok(client.delete(f"/imports/{id}"))
    assert active(client) == 1 and ok(client.get("/observers"))["items"] == []
    refused(client.post("/imports", content="Who,Rain\nasha,2.5\n"), 422)
    id = imported(client, "Who,Rain\nasha,2.5\n", column=["observer=Who", "value=Rain"])
    assert listed(client)[0]["value"] == 2.5
    ok(client.delete(f"/imports/{id}"))
    ok(client.put("/programs/rainfall", json={"unit": "cm"}))


def test_an_undo_leaves_what_came_again_until_that_is_undone_too(client):
    first = imported(client, "id,observer,value,verdict\na,asha,5,correct\nb,bir,7,\nc,chi,9,\nd,dev,1,\n")
    later = imported(client, "id,observer,value,verdict\na,asha,5,correct\nb,bir,7,\n")
    score(client, 9, "chi", id="c")
    assert ok(client.delete(f"/imports/{first}"))["observations"] == 1
    assert ids(client) == ["a", "b", "c"] and ok(client.get("/observations/a"))["review"]
    ok(client.delete(f"/imports/{later}"))
    assert ids(client) == ["c"]


def test_the_same_holds_for_checklists_and_their_spellings(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    lists = "checklist,observer,observed_at,species\nc1,mina,2026-05-02,PICA PICA\n"
    first, later = imported(client, lists), imported(client, lists)
    ok(client.delete(f"/imports/{first}"))
    assert ids(client) == ["c1/PICA PICA"]
    ok(client.delete(f"/imports/{later}"))
    imported(client, lists.replace("PICA PICA", "Pica pica"))
    assert ids(client) == ["c1/Pica pica"]


def test_an_undo_that_is_cut_short_says_so_and_is_finished_later(client, database, monkeypatch):
    id = imported(client, FILE)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(paging, "ROWS_AT_ONCE", 1)
        patch.setattr(database, "give_way", lambda: 1 / 0)
        undoing.undo(database, 1, id)
    assert (ok(client.get(f"/imports/{id}"))["status"], ids(client)) == ("undoing", ["b"])
    undoing.finish_undoing(database)
    assert (ok(client.get(f"/imports/{id}"))["status"], ids(client)) == ("undone", [])


def test_a_restored_database_uses_no_changes_id_again(client, database, database_url):
    score(client, 900)
    cursor = ok(client.get("/changes"))["cursor"]
    rewind = (
        "UPDATE sqlite_sequence SET seq = 1 WHERE name = 'changes'"
        if database.path
        else "SELECT setval('changes_id_seq', 1)"
    )
    with database.write() as connection:  # as a backup from before the reading holds it
        connection.exec_driver_sql("DELETE FROM changes WHERE id > 1")
        connection.exec_driver_sql(rewind)
    open_database(database_url).engine.dispose()
    score(client, 900, id="after")
    assert [one["data"]["id"] for one in ok(client.get("/changes", params={"cursor": cursor}))["items"]] == [
        "after"
    ]


def test_a_long_undo_that_the_worker_finishes_first_still_succeeds(client, database, monkeypatch):
    id = imported(client, FILE)

    def overtake():
        monkeypatch.undo()
        undoing.finish_undoing(database)

    monkeypatch.setattr(paging, "ROWS_AT_ONCE", 1)
    monkeypatch.setattr(database, "give_way", overtake)
    assert undoing.undo(database, 1, id).observations == 2
    assert (ok(client.get(f"/imports/{id}"))["status"], ids(client)) == ("undone", [])


def while_training_reads(monkeypatch, action):
    """Between its look at the program and its look at the observations."""
    real = kind.training_set

    def read(*arguments):
        monkeypatch.setattr(kind, "training_set", real)
        action()
        return real(*arguments)

    monkeypatch.setattr(kind, "training_set", read)


def statuses(client):
    return [one["status"] for one in ok(client.get("/trainings"))["items"]]


def test_a_training_reads_one_moment_so_that_it_is_known_what_it_learnt(client, database, monkeypatch):
    verify_rain(client, 50)
    real, read = kind.training_set, []
    monkeypatch.setattr(kind, "training_set", lambda *given: read.append(real(*given)) or read[-1])
    while_training_reads(monkeypatch, lambda: score(client, 5))
    run_now(database, 1)
    assert (len(read[0].readings["value"]), len(listed(client))) == (50, 51)


@pytest.mark.parametrize("change", ["setting", "undo"])
def test_what_changes_under_a_training_queues_another(client, database, monkeypatch, change):
    verify_rain(client, 50)
    actions = {
        "setting": lambda: ok(client.put("/programs/rainfall", json={"tolerance": 1.5})),
        "undo": lambda: ok(client.delete("/observations/r3/review")),
    }
    while_training_reads(monkeypatch, actions[change])
    run_now(database, 1)
    assert statuses(client)[0] == "queued"


def test_a_new_setting_does_not_bring_back_the_model_that_was_rolled_back(client, database):
    verify_rain(client, 50)
    run_now(database, 1)
    ok(client.post("/models/1/activate"))
    ok(client.put("/programs/rainfall", json={"tolerance": 1.5}))
    model = ok(client.get("/models/active"))
    assert (model["trained"], model["held"]) == (False, True)


@pytest.mark.parametrize("one_stands", [True, False])
def test_a_void_bars_a_model_that_learnt_a_verdict_which_has_since_ended(client, database, one_stands):
    verify_rain(client, 50)
    reviewer, (first, later) = key_for(client, "reviewer"), [score(client, 5)["id"] for _ in range(2)]
    review(client, first, "corrected", true_value=50, headers=reviewer)
    run_now(database, 1)
    ok(client.put(f"/observations/{first}", json={"value": 6}))
    if one_stands:
        review(client, later, "correct", headers=reviewer)
    key = ok(client.get("/keys"))["items"][-1]["id"]
    ok(client.post(f"/keys/{key}/void", json={"since": "2020-01-01"}))
    assert active(client) == 1
    assert ok(client.post(f"/keys/{key}/void", json={"since": "2020-01-01"}))["training"] is None


def test_undoing_a_correction_does_not_bring_back_a_verdict_that_was_voided_meanwhile(client):
    imported(client, "id,observer,value\na,o,50\n")
    review(client, "a", "rejected", headers=key_for(client, "reviewer"))
    correction = imported(client, "id,observer,value\na,o,5\n")
    key = ok(client.get("/keys"))["items"][-1]["id"]
    ok(client.post(f"/keys/{key}/void", json={"since": "2020-01-01"}))
    ok(client.delete(f"/imports/{correction}"))
    assert ok(client.get("/observations/a"))["review"] is None


def test_what_is_sent_or_reviewed_during_an_undo_stays(client, database, monkeypatch):
    id = imported(client, FILE + "c,chu,9\nd,dev,3\n")

    def meanwhile():
        monkeypatch.setattr(database, "give_way", lambda: None)
        ok(client.post("/score", json={"id": "b", "observer": "bir", "value": 7}))
        review(client, "c", "correct")

    monkeypatch.setattr(paging, "ROWS_AT_ONCE", 1)
    monkeypatch.setattr(database, "give_way", meanwhile)
    undoing.undo(database, 1, id)
    assert ids(client) == ["b", "c"]


def test_rows_that_outlive_their_import_are_queued_as_if_it_had_never_been(client, database):
    settings = {"unit": "mm", "minimum": 0, "maximum": 200, "audit_share": 0, "minimum_probability": 0.001}
    live = [{"id": f"l{n}", "observer": f"o{n}", "value": 10 + n % 7} for n in range(100)]
    again = [{"id": f"f{n}", "observer": f"p{n}", "value": 190 + n} for n in range(30)]
    queues = []
    for name in ("never", "undone"):
        ok(client.put(f"/programs/{name}", json=settings | {"default": True}))
        with database.write() as connection:
            program = programs.find(connection)
            programs.update(connection, program, secret=b"seeded")
        score_all(client, live)
        text = "\n".join(["id,observer,value", *(",".join(map(str, row.values())) for row in again)])
        id = imported(client, text, train=False) if name == "undone" else None
        score_all(client, again)
        if id:
            ok(client.delete(f"/imports/{id}"))
        refreshing.catch_up(database, program.id)
        queues.append({item["id"] for item in queue(client)})
    assert queues[0] == queues[1] and "f29" in queues[0] and any(id[0] == "l" for id in queues[0])


def test_an_import_that_is_queued_later_gives_the_same_queue(client, database):
    text = "id,observer,value\n" + "\n".join(f"f{n},p{n % 20},{n % 30}" for n in range(200))
    queues = []
    for at_once in (True, False):
        ok(client.put("/programs/rainfall", json={"audit_share": 0.1, "minimum_probability": 0.9}))
        id = imported(client, text, queue=at_once)
        if not at_once:
            ok(client.post(f"/imports/{id}/queue"))
        ok(client.put("/programs/rainfall", json={"minimum_probability": 0.001}))
        refreshing.catch_up(database, 1)
        queues.append({(item["id"], item["audit"]) for item in queue(client)})
        ok(client.delete(f"/imports/{id}"))
    assert queues[0] == queues[1] and {audit for _, audit in queues[0]} == {True, False}


def test_a_large_file_does_not_push_live_readings_beyond_the_horizon(client, database, monkeypatch):
    monkeypatch.setattr(horizon, "PROGRAM_HORIZON", 20)
    ok(client.put("/programs/rainfall", json={"audit_share": 0}))
    assert not score(client, 0, id="live", event="e")["needs_verification"]
    refreshing.catch_up(database, 1)
    imported(
        client, "id,observer,value,event\n" + "\n".join(f"f{n},p{n},40,{'e' * (n < 8)}" for n in range(50))
    )
    refreshing.catch_up(database, 1)
    assert [item["id"] for item in queue(client)] == ["live"]
