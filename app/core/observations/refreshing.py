"""The one routine that keeps scores, flags, the queue and profiles true to the data.

A change only says what it touched: observations (`rescoring.touch`), observers (`profiles.touch`) or the
whole program (`programs.touch`). Those marks are stored, so any process can carry on after a crash.
"""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import rescoring, store
from app.core.observers import profiles
from app.core.programs import caches
from app.core.programs import service as programs
from app.storage.database import Database, among, fetch, fetch_as
from app.storage.tables.observations import (
    BEYOND_KEYS,
    KEY_BITS,
    QUEUED,
    Observation,
    in_program,
    observations,
)
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program

# The horizon: how many of the latest observations follow a change to their program, and to their observer.
# Older ones follow only if they are in the queue, or, for a program, ever were.
PROGRAM_HORIZON = 20_000
OBSERVER_HORIZON = 500

RESCORED_AT_ONCE = 100  # keeps the program's lock brief
TURN_SECONDS = 0.03  # of work under that lock, for which a verdict or a reading may have to wait
RESCORED_IF_AWAITED = 500  # while nothing arrives. Neighbours in time then share their context.
CHANGES_AT_ONCE = 20_000  # the more at once, the fewer times a shared neighbour is scored
OBSERVERS_AT_ONCE = 20
SWEPT_AT_ONCE = 10  # transactions, before new changes get their turn
IDLE_SECONDS = 0.5
# After each transaction it rests for this many times as long, when idle and while observations arrive.
BACKGROUND_RESTS, AWAITED_RESTS = (1, 9), (0, 3)

_c = observations.c
log = structlog.get_logger()


def catch_up(database: Database, program_id: int) -> None:
    """Bring the program up to date with all that has been touched so far."""
    run = _Run(database, program_id, threading.Event(), AWAITED_RESTS)
    until = run.program().sequence
    while run.follow_observations() < until:
        pass
    profiles.refresh(database, program_id)
    after: int | None = 0
    while after is not None:
        after = run.follow_observers(after)
    reached = run.program().sweep_before
    while reached and (following := run.sweep()) and following < reached:  # else another touch has come
        reached = following


def keep_up(database: Database, stop: threading.Event) -> None:
    """The API's background thread. It gives each program a bounded turn."""
    due: list[int] = []
    followed: dict[int, int] = {}
    while not stop.wait(0 if due else IDLE_SECONDS):
        due = []
        with _surviving(stop), database.read() as connection:
            due = [program.id for program in caches.follow(connection) if _is_due(connection, program)]
        for program_id in due:
            with _surviving(stop):  # one program's fault must not hold up the others
                run = _Run(database, program_id, stop, BACKGROUND_RESTS)
                followed[program_id] = run.turn(followed.get(program_id, 0))


class Horizon(NamedTuple):
    """The first keys within it. Live observations have their own, which no file pushes them beyond."""

    every: int = 0
    live: int = 0

    def holds(self, row: Observation) -> bool:
        return row.was_flagged or row.key >= (self.every if row.import_id else self.live)


def horizon(connection: Connection, program: Program) -> Horizon:
    latest = sa.select(_c.key).where(in_program(program.id)).order_by(_c.key.desc())
    if not (every := connection.scalar(latest.offset(PROGRAM_HORIZON - 1).limit(1))):
        return Horizon()
    live = sa.select(_c.key).where(_c.program_id == program.id, _c.import_id.is_(None))
    first = sa.func.min(live.order_by(_c.received_at.desc()).limit(PROGRAM_HORIZON).subquery().c.key + 0)
    return Horizon(every, min(every, connection.scalar(sa.select(first)) or every))


def is_outdated(row: Observation, program: Program, horizon: Horizon) -> bool:
    """Whether a reader should score it afresh, since no change reaches it any more."""
    if program.keeps_scores_of(row.model_version):
        return False
    return row.model_version != program.active_version or (
        row.history if row.verdict else not horizon.holds(row)
    )


class _Run:
    def __init__(
        self, database: Database, program_id: int, stop: threading.Event, rests: tuple[int, int]
    ) -> None:
        self._database, self._id, self._stop, self._rests = database, program_id, stop, rests
        self._size = RESCORED_AT_ONCE // (2 if rests == AWAITED_RESTS else 10)
        self._first_arrivals = self._arrivals = self.program().arrivals

    def program(self) -> Program:
        with self._database.read() as connection:
            return programs.get(connection, self._id)

    @cached_property
    def _horizon(self) -> Horizon:
        with self._database.read() as connection:
            return horizon(connection, programs.get(connection, self._id))

    def turn(self, after: int) -> int:
        """Takes and gives the last observer followed, so that busy ones cannot keep the rest waiting."""
        arrivals = self._arrivals
        self.follow_observations()
        after = self.follow_observers(after) or 0
        for _ in range(SWEPT_AT_ONCE):
            if self._stop.is_set() or not self.sweep():
                break
        if self.program().arrivals > arrivals:  # let changes gather, and share their rescoring
            self._stop.wait(IDLE_SECONDS)
        return after

    def follow_observations(self) -> int:
        """Rescore the touched observations and those they are context for. Gives the sequence reached."""
        with self._database.read() as connection:
            program = programs.get(connection, self._id)
            touched = connection.execute(_touched(program).limit(CHANGES_AT_ONCE)).all()
            # A row that has only just arrived in a file has touched its whole program instead.
            # And a sweep that has yet to start does far more cheaply what a file's verdicts call for.
            swept = program.sweep_before == BEYOND_KEYS
            keys = [
                key
                for key, at, import_id, history in touched
                if not ((import_id and at == key % (1 << KEY_BITS)) or (history and swept))
            ]
            due = kind_of(program).affected(connection, program, keys) if keys else set()
        reached = touched[-1].touched if len(touched) == CHANGES_AT_ONCE else program.sequence
        if self._rescore(due.union(keys)) and touched:
            with self._locked() as (connection, program):
                programs.update(
                    connection, program, rescored_sequence=max(reached, program.rescored_sequence)
                )
        return reached

    def follow_observers(self, after: int) -> int | None:
        """Remake the next touched observers' profiles, and rescore with them. Gives the last one's key."""
        with self._database.read() as connection:
            due = _due_observers(self._id).where(observers.c.key > after).order_by(observers.c.key)
            people = fetch_as(Observer, connection, due.limit(OBSERVERS_AT_ONCE))
            keys = {key for one in people for key in _weighed_by(connection, one)}
        if not people:
            return None
        profiles.refresh(self._database, self._id, observers.c.key.in_([one.key for one in people]))
        if self._rescore(keys):
            with self._locked() as (connection, _):
                profiles.no_longer_due(connection, people)
        return people[-1].key

    def sweep(self) -> int | None:
        """Rescore the next part of a touched program, newest first. Gives the key reached, if any."""
        if self.program().sweep_before is None:
            return None
        every, live = self._horizon
        with self._locked() as (connection, program):
            if program.sweep_before is None:
                return None
            unreviewed = sa.select(_c.key).where(_c.verdict.is_(None)).order_by(_c.key.desc())
            flagged, before = _c.was_flagged == sa.true(), program.sweep_before
            for first, which in ((every, sa.true()), (live, flagged | _c.import_id.is_(None)), (0, flagged)):
                query = unreviewed.where(in_program(program.id, first - 1, before), which)
                if keys := connection.scalars(query.limit(self._at_once(program))).all():
                    break
            _rescore_stored(connection, program, keys)
            programs.update(connection, program, sweep_before=keys[-1] if keys else None)
        return keys[-1] if keys else None

    def _rescore(self, keys: Collection[int]) -> bool:
        """Whether it got through them all.

        Readings of many different days each need their own neighbours read, and can cost a hundred times
        what those of one day do. So each transaction takes as many as the last one's pace allows.
        """
        ordered, start = sorted(self._not_left_to_others(keys) if keys else ()), 0
        allowed = TURN_SECONDS * (10 if self._rests == AWAITED_RESTS else 1)
        while part := ordered[start : start + self._size]:
            if self._stop.is_set():
                return False
            with self._locked() as (connection, program):
                began = time.thread_time()
                _rescore_stored(connection, program, part)
                fitting = int(len(part) * allowed / max(time.thread_time() - began, 1e-3))
            start, self._size = (
                start + len(part),
                max(min(fitting, 2 * self._size, self._at_once(program)), 1),
            )
        return True

    def _not_left_to_others(self, keys: Collection[int]) -> list[int]:
        """History that another version scored is the sweep's, or else is scored afresh by its readers."""
        with self._database.read() as connection:
            current = ~_c.history | (_c.model_version == programs.get(connection, self._id).active_version)
            query = sa.select(_c.key).where(among(_c.key), _c.verdict.is_(None), current)
            return [row["key"] for row in fetch(connection, query, among=keys)]

    def _at_once(self, program: Program) -> int:
        is_quiet = self._rests == AWAITED_RESTS and program.arrivals == self._first_arrivals
        return RESCORED_IF_AWAITED if is_quiet else RESCORED_AT_ONCE

    @contextmanager
    def _locked(self) -> Iterator[tuple[Connection, Program]]:
        began = time.monotonic()
        with self._database.write() as connection:
            program = programs.lock(connection, self._id)
            yield connection, program
        is_busy, self._arrivals = program.arrivals > self._arrivals, program.arrivals
        self._stop.wait(self._rests[is_busy] * (time.monotonic() - began))
        self._database.give_way()


def _rescore_stored(connection: Connection, program: Program, keys: Sequence[int]) -> None:
    rows = [row for row in store.load(connection, keys) if not program.keeps_scores_of(row.model_version)]
    rescoring.rescore(connection, program, rows, time.time())


def _touched(program: Program) -> sa.Select:
    recent = _c.touched.between(program.rescored_sequence + 1, program.sequence)
    return (
        sa.select(_c.key, _c.touched, _c.import_id, _c.history)
        .where(_c.program_id == program.id, recent)
        .order_by(_c.touched)
    )


def _due_observers(program_id: int) -> sa.Select:
    return observers.select().where(observers.c.program_id == program_id, observers.c.due == sa.true())


def _is_due(connection: Connection, program: Program) -> bool:
    waiting = _touched(program).exists() | _due_observers(program.id).exists()
    return program.sweep_before is not None or bool(connection.scalar(sa.select(waiting)))


def _weighed_by(connection: Connection, observer: Observer) -> set[int]:
    """The unreviewed observations whose scores use this profile: theirs, and the others of their events."""
    theirs = sa.select(_c.key, _c.event, _c.verdict).where(_c.observer_key == observer.key)
    latest = connection.execute(
        theirs.order_by(_c.observed_at.desc(), _c.key.desc()).limit(OBSERVER_HORIZON)
    ).all()
    keys = {row.key for row in latest if not row.verdict}
    if len(latest) == OBSERVER_HORIZON:
        keys.update(connection.scalars(theirs.where(QUEUED)))
    events = _c.event.in_({row.event for row in latest} - {None})
    return keys.union(
        connection.scalars(
            sa.select(_c.key).where(_c.program_id == observer.program_id, events, _c.verdict.is_(None))
        )
    )


@contextmanager
def _surviving(stop: threading.Event) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("scores could not be brought up to date")
        stop.wait(5)
