"""Who rescores what and when, and that no program or observation holds up another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.common import logs
from app.core.observations import horizon, lease, refreshing, rescoring
from app.core.observations.lease import Lease, Rank, Taken
from app.core.programs import service as programs
from app.core.training import setup
from app.kinds.readings import kind
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.tables.observations import KEY_BITS, observations, scores
from benchmarks.simulated.network import Network
from tests.support.api import listed, ok, review, score, score_all
from tests.support.files import imported
from tests.support.processes import eventually

WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted"


def program_of(database, id=1):
    with database.read() as connection:
        return programs.get(connection, id)


def send(database, count, program=1, **fields):
    with database.write() as connection:
        readings = [Reading(observer=f"o{n}", value=10 + n % 7, **fields) for n in range(count)]
        submit(connection, program, readings, 1e9)


def outdate(database, id=1):
    """So that only a rescoring gives a probability again."""
    with database.write() as connection:
        programs.touch(connection, programs.lock(connection, id))
        connection.execute(observations.update().filter_by(program_id=id).values(error_probability=-1))


def left(database):
    with database.read() as connection:
        return connection.scalars(sa.select(observations.c.key).filter_by(error_probability=-1)).all()


@pytest.fixture
def two_programs(database):
    with database.write() as connection:
        setup.put(connection, "other", setup.RAINFALL | {"default": False}, 0)
    for id, count in ((1, 1_200), (2, 5)):
        send(database, count, id)
        outdate(database, id)


def watched(monkeypatch, before):
    """Call this with the program and the keys each time that stored readings are scored."""
    logs.configure()  # structlog's own tracebacks take seconds each
    rescore = kind.rescore
    monkeypatch.setattr(kind, "rescore", lambda via, *asked: before(*asked) or rescore(via, *asked))


def keep_up_until(database, check):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(refreshing.keep_up, database, stop := threading.Event(), Rank.WORKER)
        try:
            eventually(lambda: running.done() or check())
        finally:
            stop.set()
        running.result()


def test_a_small_program_waits_for_one_step_of_a_large_one(database, two_programs, monkeypatch):
    turns = []
    monkeypatch.setattr(refreshing, "STEP_SECONDS", 0)
    monkeypatch.setitem(refreshing.STEPS_AT_ONCE, Rank.WORKER, 1)
    watched(monkeypatch, lambda program, keys: turns.append((program.id, len(keys))))
    keep_up_until(database, lambda: not left(database))
    assert (2, 5) in turns[:2] and turns[-2] == (1, refreshing.FEWEST_IN_A_STEP)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_program_whose_lock_is_held_holds_up_no_others_rescoring(database, two_programs):
    with database.write() as connection:
        programs.lock(connection, 1)

        def is_done():
            waits = connection.exec_driver_sql(WAITING).first()
            return waits and len(left(database)) == 1_200 and not connection.rollback()

        keep_up_until(database, is_done)


def test_one_programs_fault_does_not_keep_the_next_from_being_rescored(database, two_programs, monkeypatch):
    watched(monkeypatch, lambda program, keys: 1 / (program.id - 1) and None)
    keep_up_until(database, lambda: len(left(database)) == 1_200)
    assert {key >> KEY_BITS for key in left(database)} == {1} and program_of(database).sweep_before


def test_an_observation_that_cannot_be_scored_holds_up_no_other(database, monkeypatch):
    send(database, 30)
    outdate(database)
    bad = sorted(left(database))[::2]
    watched(monkeypatch, lambda program, keys: 1 / set(bad).isdisjoint(keys) and None)
    refreshing.catch_up(database, 1)
    assert sorted(left(database)) == bad and program_of(database).sweep_before is None


def test_a_lease_goes_to_a_higher_rank_or_when_its_holder_falls_silent(database, monkeypatch):
    def take(rank):
        (one := Lease(database, 1, rank, Lease.new_name(rank))).take(program_of(database))
        return one

    api, worker = take(Rank.API), take(Rank.WORKER)
    with pytest.raises(Taken), api.locked():
        pass
    for rank in (Rank.API, Rank.WORKER):
        with pytest.raises(Taken):
            take(rank)
    monkeypatch.setattr(lease, "SECONDS", -1)
    with worker.locked():
        pass
    take(Rank.API).release()
    with pytest.raises(Taken), worker.locked():
        pass


def test_a_lease_is_kept_through_a_step_that_outlasts_it(database, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0.03)
    (held := Lease(database, 1, Rank.WORKER, Lease.new_name(Rank.WORKER))).take(program_of(database))
    first = program_of(database).rescorer_until
    with held.kept():
        eventually(lambda: program_of(database).rescorer_until > first + 0.1)


def test_an_erasure_over_many_days_leaves_most_rescoring_to_the_background(client, database, monkeypatch):
    score_all(client, Network(180, 2).bodies(0, 180))
    refreshing.catch_up(database, 1)
    counts = []
    monkeypatch.setattr(rescoring, "AT_ONCE_SECONDS", 0)
    monkeypatch.setattr(refreshing._Run, "some", lambda _, after: iter(()))
    monkeypatch.setattr(kind, "affected", None)
    watched(monkeypatch, lambda program, keys: counts.append(len(keys)))
    ok(client.delete("/observers/o1"))
    assert set(counts) == {rescoring.FIRST_PART} and sum(counts) < 90
    refreshing.catch_up(database, 1)
    assert sum(counts) > 180


def test_edited_history_is_rescored_though_the_edit_had_no_time_for_it(client, database, monkeypatch):
    def file(value):
        return "id,observer,value\n" + "\n".join(f"f{n},o{n},{value}" for n in range(30))

    monkeypatch.setattr(rescoring, "AT_ONCE_SECONDS", 0)
    monkeypatch.setattr(horizon, "PROGRAM_HORIZON", 1)
    imported(client, file(12), train=False)
    assert imported(client, file(900), train=False)["updated"] == 30
    refreshing.catch_up(database, 1)
    assert {item["score"]["error_probability"] for item in listed(client)} == {1}


def test_a_step_in_an_events_size_is_not_missed_for_later_arrivals(database):
    send(database, 620, event="e")
    with database.read() as connection:
        program = programs.get(connection, 1)
        counts = [len(kind.affected(connection, program, [1 << KEY_BITS | size])) for size in (596, 597, 598)]
    assert counts == [1, 620, 1]  # 1.05 to the 131st is 596.7


def test_scores_from_before_anothers_rescoring_are_not_stored_over_it(database, monkeypatch):
    def chances():
        with database.read() as connection:
            return connection.scalars(sa.select(scores.c.answers).order_by("key")).all()

    def overtaken(*asked):
        found = rescore(*asked)
        monkeypatch.undo()
        send(database, 5, event="e")
        refreshing.catch_up(database, 1)
        seen.extend(chances())
        stop.set()
        return found

    send(database, 1, event="e")
    rescore, first, seen, stop = kind.rescore, chances(), [], threading.Event()
    monkeypatch.setattr(kind, "rescore", overtaken)
    refreshing.keep_up(database, stop)
    assert chances() == seen and seen[0] != first[0]


def test_a_large_event_is_scored_once_and_again_only_for_what_can_move_it(client, database, monkeypatch):
    def after(change):
        counts.clear()
        with monkeypatch.context() as patch:  # the application's own thread keeps out of it
            patch.setattr(refreshing._Run, "some", lambda _, after: iter(()))
            change()
            refreshing.catch_up(database, 1)
        return max(counts), len(counts)

    def arrive(numbers):
        score_all(client, [{"id": str(n), "observer": f"o{n}", "value": 20, "event": "e"} for n in numbers])

    counts = []
    watched(monkeypatch, lambda program, keys: counts.append(len(keys)))
    refreshing.catch_up(database, 1)
    assert after(lambda: arrive(range(600))) == (600, 1)
    assert after(lambda: arrive([600])) == (1, 1)
    assert after(lambda: arrive(range(601, 640))) == (640, 1)
    assert after(lambda: review(client, "7", "corrected", true_value=2))[0] == 639


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_program_that_waits_for_its_lock_holds_up_no_others_scores(client, database):
    ok(client.put("/programs/other", json=setup.RAINFALL | {"default": False}))
    with ThreadPoolExecutor() as pool, database.write() as connection:
        programs.lock(connection, 1)
        waiting = pool.submit(score, client)
        eventually(lambda: connection.exec_driver_sql(WAITING).first())
        ok(client.post("/score", json={"observer": "asha", "value": 3}, params={"program": "other"}))
        assert not waiting.done()
        connection.rollback()
        assert waiting.result()["id"]
