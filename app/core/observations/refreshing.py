"""The one routine that keeps scores, flags, the queue and profiles true to the data.

A change only says what it touched: observations (`rescoring.touch`), observers (`profiles.touch`) or the
whole program (`programs.touch`). Those marks are stored, so any process can carry on after a crash.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.common.problems import NotFound, Unavailable
from app.core.kind.protocol import Score, kind_of
from app.core.observations import rescoring, store
from app.core.observations.horizon import Horizon
from app.core.observations.lease import Lease, Rank, Taken
from app.core.observers import profiles
from app.core.programs import caches
from app.core.programs import service as programs
from app.storage.database import Database, among, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import BEYOND_KEYS, KEY_BITS, QUEUED, observations
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program
from app.storage.tables.programs import programs as program_table

OBSERVER_HORIZON = (
    500  # how many of an observer's latest observations follow their profile, beside the queued
)
CHANGES_AT_ONCE = 20_000  # the more at once, the fewer times a shared neighbour is scored
OBSERVERS_AT_ONCE = 20
# Readings of many different days can cost a hundred times what those of one day do. So a step scores as
# many as the last one's pace allows in this time, within these limits. Then the next program has its turn.
STEP_SECONDS, FEWEST_IN_A_STEP, MOST_IN_A_STEP = 0.5, 100, 4_000
STEPS_AT_ONCE = {Rank.WORKER: 4, Rank.API: 1}  # each thread keeps memory of its own
STORED_AT_ONCE = 400  # keeps the program's lock brief
MOST_FAILURES = 10  # in a row that cannot be scored, before the fault is taken to be the program's
IDLE_SECONDS = {Rank.WORKER: 0.2, Rank.API: 0.5}
FAILED_SECONDS = 5

_c, _p = observations.c, program_table.c
_OPEN = Prepared(
    sa.select(*_c["key", "event", "observer_key", "touched", "model_version", "history"])
    .where(among(_c.key), _c.verdict.is_(None), ~_c.withdrawn)
    .order_by(_c.key)
)
_DUE = sa.select(_p.id).where(
    ~_p.deleted,
    _p.sweep_before.is_not(None)
    | sa.exists().where(_c.program_id == _p.id, _c.touched > _p.rescored_sequence)
    | sa.exists().where(observers.c.program_id == _p.id, observers.c.due == sa.true()),
)
log = structlog.get_logger()

Steps = Generator[None, None, None]


def catch_up(database: Database, program_id: int) -> None:
    """Bring the program up to date with all that has been touched so far."""
    name, until = Lease.new_name(Rank.AWAITED), _program(database, program_id).sequence
    while True:
        lease = Lease(database, program_id, Rank.AWAITED, name)
        try:
            for _ in _Run(database, program_id, lease).everything(until):
                pass
            return
        except Taken:
            time.sleep(0.1)
        finally:
            lease.release()


def keep_up(database: Database, stop: threading.Event, rank: Rank = Rank.API) -> None:
    """In the background, the programs that have anything due take turns, a step each.

    The worker runs several steps at once, as one may have to wait for its program's lock.
    """
    name, looked = Lease.new_name(rank), 0.0
    running: dict[Future[bool], tuple[int, Steps]] = {}
    resting: dict[int, float] = {}  # until when
    noticed: Collection[int] = ()
    followed: dict[int, int] = defaultdict(int)  # the last observer, so that busy ones keep no others waiting

    def round_of(id: int) -> Steps:
        lease = Lease(database, id, rank, name)
        try:
            followed[id] = yield from _Run(database, id, lease).some(followed[id])
        finally:
            if rank == Rank.API:  # the worker keeps it, or each API process would try to step in
                lease.release()

    def step(id: int, steps: Steps) -> bool:
        """Whether there is another."""
        try:
            if not stop.is_set():
                next(steps)
                return True
            steps.close()
        except (StopIteration, Taken, NotFound):
            pass
        except Exception:
            log.exception("scores could not be brought up to date", program=id)
            resting[id] = time.monotonic() + FAILED_SECONDS
        return False

    with ThreadPoolExecutor(STEPS_AT_ONCE[rank], "rescorer") as pool:
        while running or not stop.wait(IDLE_SECONDS[rank]):
            done = wait(running, IDLE_SECONDS[rank], FIRST_COMPLETED).done
            turns = [turn for future in done if (turn := running.pop(future)) and future.result()]
            if not stop.is_set() and (now := time.monotonic()) >= looked + IDLE_SECONDS[rank]:
                looked, busy = now, {id for id, _ in (*turns, *running.values())}
                due = [id for id in _due(database, stop) if id not in busy and resting.get(id, 0) <= now]
                if rank == Rank.API:  # a worker has until the next look to take them
                    due, noticed = [id for id in due if id in noticed], {*due, *busy}
                turns = [*((id, round_of(id)) for id in due), *turns]
            running |= {pool.submit(step, *turn): turn for turn in turns}


def _due(database: Database, stop: threading.Event) -> Sequence[int]:
    try:
        with database.read() as connection:
            caches.follow(connection)
            return connection.scalars(_DUE).all()
    except Exception:
        log.exception("could not look for scores to bring up to date")
        stop.wait(FAILED_SECONDS)
        return []


class _Run:
    """Its generators stop after each step of the work."""

    def __init__(self, database: Database, program_id: int, lease: Lease) -> None:
        self._database, self._id, self._lease = database, program_id, lease
        self._size, self._failures = 2 * FEWEST_IN_A_STEP, 0
        self._horizon: Horizon | None = None

    def everything(self, until: int) -> Steps:
        while (yield from self._follow_observations()) < until:
            pass
        self._start_sweep()
        profiles.refresh(self._database, self._id)
        after = yield from self._follow_observers(0)
        while after:
            after = yield from self._follow_observers(after)
        while (yield from self._sweep()):
            pass

    def some(self, after: int) -> Generator[None, None, int]:
        """A share of each kind of work. Takes and gives the key of the last observer followed."""
        self._lease.take(_program(self._database, self._id))
        yield from self._follow_observations()
        self._start_sweep()
        after = yield from self._follow_observers(after)
        for _ in range(5):
            if not (yield from self._sweep()):
                break
        return after

    def _follow_observations(self) -> Generator[None, None, int]:
        """Rescore the touched observations and those they are context for. Gives the sequence reached."""
        with self._database.read() as connection:
            program = programs.get(connection, self._id)
            recent = _c.touched.between(program.rescored_sequence + 1, program.sequence)
            query = sa.select(*_c["key", "touched", "import_id"]).filter_by(program_id=self._id)
            touched = connection.execute(
                query.where(recent).order_by(_c.touched).limit(CHANGES_AT_ONCE)
            ).all()
        if not touched:
            return program.sequence
        self._lease.take(program)
        # A row that has only just arrived in a file has touched its whole program instead.
        # And a sweep that has yet to start covers all arrivals, and all that a change is context for.
        swept = program.sweep_before == BEYOND_KEYS
        keys = [
            key for key, at, import_id in touched if at != key % (1 << KEY_BITS) or not (import_id or swept)
        ]
        with self._lease.kept(), self._database.read() as connection:
            affected = kind_of(program).affected(connection, program, keys) if keys and not swept else set()
        yield from self._rescore(keys, affected)
        reached = touched[-1].touched if len(touched) == CHANGES_AT_ONCE else program.sequence
        with self._lease.locked() as (connection, program):
            programs.update(connection, program, rescored_sequence=max(reached, program.rescored_sequence))
        return reached

    def _follow_observers(self, after: int) -> Generator[None, None, int]:
        """Rescore with the next touched observers' new profiles. Gives the last one's key, or 0 if none."""
        with self._database.read() as connection:
            c, program = observers.c, programs.get(connection, self._id)
            due = observers.select().where(c.program_id == self._id, c.due == sa.true(), c.key > after)
            people = fetch_as(Observer, connection, due.order_by(c.key).limit(OBSERVERS_AT_ONCE))
        if not people:
            return 0
        self._lease.take(program)
        profiles.refresh(self._database, self._id, [one.key for one in people])
        with self._database.read() as connection:
            self._horizon = self._horizon or Horizon.of(connection, program)
            keys = _weighed_by(connection, people, self._horizon)
        yield from self._rescore((), keys)
        with self._lease.locked() as (connection, _):
            profiles.no_longer_due(connection, people)
        return people[-1].key

    def _start_sweep(self) -> None:
        """It will cover what the observers that are due now call for."""
        if (program := _program(self._database, self._id)).sweep_before != BEYOND_KEYS:
            return
        self._lease.take(program)
        with self._lease.locked() as (connection, program):
            programs.update(connection, program, sweep_before=(self._id << KEY_BITS | program.sequence) + 1)
            due = observers.update().where(observers.c.program_id == self._id, observers.c.due == sa.true())
            connection.execute(due.values(due=False))

    def _sweep(self) -> Generator[None, None, bool]:
        """Rescore the next part of a touched program, newest first. False at the end or on a new touch."""
        program = _program(self._database, self._id)
        if not (before := program.sweep_before) or before == BEYOND_KEYS:
            return False
        self._lease.take(program)
        with self._database.read() as connection:
            self._horizon = self._horizon or Horizon.of(connection, program)
            keys = self._horizon.below(connection, program, before, self._size)
        yield from self._rescore(keys)
        with self._lease.locked() as (connection, program):
            if program.sweep_before == before:
                programs.update(connection, program, sweep_before=keys[-1] if keys else None)
        return bool(keys)

    def _rescore(self, keys: Collection[int], affected: Collection[int] = ()) -> Steps:
        """Of the merely affected, history that another version scored is left to the sweep or its readers."""
        with self._database.read() as connection:
            program, events, own = programs.get(connection, self._id), defaultdict(list), set(keys)
            for key, event, _, _, version, history in _OPEN.run(
                connection, {"among": [*own.union(affected)]}
            )[1]:
                is_left = history and version != program.active_version and key not in own
                if not (is_left or program.keeps_scores_of(version)):
                    events[event or key].append(key)
        part: list[int] = []
        for place, mates in enumerate(
            events.values(), 1
        ):  # an event costs as much for one reading as for all
            part += mates
            if len(part) >= self._size or place == len(events):
                self._step(part)
                part = []
                yield

    def _step(self, keys: Sequence[int]) -> None:
        began = time.monotonic()
        with self._database.read() as connection:
            seen, found = programs.get(connection, self._id), _OPEN.run(connection, {"among": keys})[1]
        touched = {key: at for key, _, _, at, *_ in found}
        with self._lease.kept():
            profiles.refresh(self._database, self._id, {observer for _, _, observer, *_ in found})
            scores = dict(self._scores(seen, list(touched)))
        fitting = int(len(keys) * STEP_SECONDS / (time.monotonic() - began))
        self._size = min(max(fitting, FEWEST_IN_A_STEP), 4 * self._size, MOST_IN_A_STEP)
        for start in range(0, len(keys), STORED_AT_ONCE):
            with self._lease.locked() as (connection, program):
                if program.active_version != seen.active_version:
                    break
                # One that has been touched meanwhile was scored then, and will be followed in its turn.
                rows = store.load(
                    connection, [key for key in keys[start : start + STORED_AT_ONCE] if key in scores]
                )
                rows = [row for row in rows if row.touched == touched[row.key]]
                rescoring.keep(connection, program, rows, [scores[row.key] for row in rows], time.time())
        else:
            return
        self._step(keys[start:])

    def _scores(self, program: Program, keys: Sequence[int]) -> Iterator[tuple[int, Score]]:
        """One that cannot be scored, or has just been deleted, must not hold up the rest."""
        try:
            with self._database.read() as connection:
                scores = kind_of(program).rescore(connection, program, keys) if keys else []
        except Exception as error:
            if isinstance(error, Unavailable) or self._failures >= MOST_FAILURES:
                raise
            if len(keys) == 1:
                self._failures += 1
                log.exception("an observation could not be scored again", key=keys[0])
            for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :]) if len(keys) > 1 else ():
                with self._database.read() as connection:
                    standing = [row.key for row in store.load(connection, half)]
                yield from self._scores(program, standing)
        else:
            self._failures = 0 if keys else self._failures
            yield from zip(keys, scores, strict=True)


def _program(database: Database, program_id: int) -> Program:
    with database.read() as connection:
        return programs.get(connection, program_id)


def _weighed_by(connection: Connection, people: Sequence[Observer], horizon: Horizon) -> set[int]:
    """The observations whose scores use these profiles: theirs, and the others of their events."""
    keys, events = set[int](), set[str]()
    for observer in people:
        theirs = sa.select(_c.key, _c.event).where(_c.observer_key == observer.key, horizon.holds())
        newest = theirs.order_by(_c.observed_at.desc(), _c.key.desc()).limit(OBSERVER_HORIZON)
        latest = connection.execute(newest).all()
        keys.update(row.key for row in latest)
        events.update(row.event for row in latest if row.event is not None)
        if len(latest) == OBSERVER_HORIZON:
            keys.update(connection.scalars(theirs.where(QUEUED)))
    mates = sa.select(_c.key).where(_c.program_id == people[0].program_id, among(_c.event, events))
    return keys.union(connection.scalars(mates))
