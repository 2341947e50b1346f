"""Touching and rescoring observations. `refreshing` brings all that a touch affects up to date."""

import time
from collections.abc import Collection, Container, Sequence
from operator import attrgetter

from sqlalchemy import Connection

from app.core.kind.protocol import Score, kind_of
from app.core.observations import answers, flags, store
from app.core.observers import profiles
from app.core.programs import changes
from app.core.programs import service as programs
from app.storage.database import Row, to_json, update_many
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

# A change holds the program's lock, and each day that it spans has its own neighbours to read. So its rows
# are rescored in growing parts for about this much CPU time, and any others in the background.
FIRST_PART, AT_ONCE_SECONDS = 20, 0.5

SUBMITTED = (
    *("value", "qualifier", "observed_at", "latitude", "longitude", "photo_url"),
    *("event", "site", "depth", "replicate", "prior_mean", "prior_sd", "species"),
)
_REVISED = (*SUBMITTED, "observer_key", "withdrawn", "review_id")
_CHANGEABLE = (
    *_REVISED,
    "verdict",
    "true_value",
    "true_species",
    "finding",
    "series",
    "received_at",
    "edited",
    "confirmed",
    "first_value",
    "first_species",
    "reopened",
    "history",
)
_DERIVED = (*flags.ASSESSED, *flags.DECIDED)
_revised, _derived = attrgetter(*_REVISED), attrgetter(*_DERIVED)
_place = attrgetter("event", "latitude", "longitude", "observed_at", "observer_key", "series")
_rivalry = attrgetter("doubt", "priority", "error_probability")


def touch(connection: Connection, program: Program, rows: Sequence[Observation], now: float) -> None:
    """Store what the caller has changed on these rows. Scores, flags, the queue and profiles follow.

    The rows' own scores follow at once, and whatever they are context for soon after. Needs the lock.
    """
    if not rows:
        return
    before = store.load(connection, [row.key for row in rows])
    pairs = list(zip(rows, before, strict=True))
    # Later, nothing could tell whose context a row was before it moved.
    moved = [row.key for row, old in pairs if _place(row) != _place(old)]
    left = kind_of(program).affected(connection, program, moved) if 0 < len(moved) <= FIRST_PART else set()
    if len(moved) > FIRST_PART:
        programs.touch(connection, program)
    for row, old in pairs:
        for name in _DERIVED:
            setattr(row, name, getattr(old, name))
        row.revision = old.revision + (_revised(row) != _revised(old))
        row.flagged = not row.withdrawn and (flags.is_flagged(row) if row.verdict else old.flagged)
    changed = [
        name for name in _CHANGEABLE if any(getattr(row, name) != getattr(old, name) for row, old in pairs)
    ]
    update_many(connection, observations, rows, [*changed, "revision", "flagged"])
    mark(connection, program, [*left, *(row.key for row in rows)])
    profiles.touch(connection, {row.observer_key for pair in pairs for row in pair})

    program = programs.get(connection, program.id)
    shifted, began = [row for row, old in pairs if _is_shifted(row, old)], time.thread_time()
    due = [row for row in rows if not (row.verdict or row.withdrawn)]
    rescore(connection, program, due[:FIRST_PART], now, shifted)
    done = FIRST_PART
    while done < len(due) and time.thread_time() - began < AT_ONCE_SECONDS:
        rescore(connection, program, due[done : 3 * done], now)
        done *= 3


def move(
    connection: Connection,
    program: Program,
    rows: Sequence[Observation],
    now: float,
    doubted: Container[int] = (),
) -> None:
    """Store these rows' new place among the arrivals, in or out of history, and flag the contenders anew."""
    for row in rows:
        row.flagged = flags.is_flagged(row) if row.verdict else row.flagged
    placed = ("import_id", "arrival", "window_end", "history", "audit", "flagged")
    update_many(connection, observations, rows, placed)
    contenders = [row for row in rows if row.doubt or row.audit or row.flag_reason or row.key in doubted]
    rescore(connection, program, contenders, now, shifted=contenders)


def mark(connection: Connection, program: Program, keys: Collection[int]) -> None:
    """Say that the context of these observations has changed. Needs the program's lock."""
    if keys:
        numbers = programs.advance(connection, program, len(keys))
        marks = [{"key": key, "touched": number} for key, number in zip(keys, numbers, strict=True)]
        update_many(connection, observations, marks, ["touched"])


def score_afresh(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Row]:
    """What the active model now says of stored observations. It changes the rows in memory only."""
    said = flags.assess(program, rows, _scores(connection, program, rows))
    flags.decide(connection, program, [row for row in rows if not row.verdict])
    return [flags.shown(program, answer, row) for answer, row in zip(said, rows, strict=True)]


def rescore(
    connection: Connection,
    program: Program,
    rows: Sequence[Observation],
    now: float,
    shifted: Sequence[Observation] = (),
) -> None:
    """Score and flag again those that are open, and the rivals whose flags depend on them or on `shifted`.

    One with a verdict keeps the score and the flag that its reviewer saw: training rests on them.
    """
    rows = [row for row in rows if not (row.verdict or row.withdrawn)]
    if people := profiles.load(connection, {row.observer_key for row in rows}):
        profiles.of(connection, program, people, store=True)
    keep(connection, program, rows, _scores(connection, program, rows), now, shifted)


def keep(
    connection: Connection,
    program: Program,
    rows: Sequence[Observation],
    scores: Sequence[Score],
    now: float,
    shifted: Sequence[Observation] = (),
) -> None:
    """Store these open rows' new scores, and the flags that follow. Needs the program's lock."""
    before = {row.key: _derived(row) for row in rows}
    contended = [row.doubt and _rivalry(row) for row in rows]
    said = flags.assess(program, rows, scores)
    shifted = [
        *shifted,
        *(row for row, old in zip(rows, contended, strict=True) if old != (row.doubt and _rivalry(row))),
    ]
    rivals = store.load(connection, flags.rivals(connection, program, shifted) - before.keys())
    rivals = [row for row in rivals if not row.verdict]
    before |= {row.key: _derived(row) for row in rivals}
    flagged = {row.key for row in (*rows, *rivals) if row.flagged}
    flags.decide(connection, program, [*rows, *rivals])
    changed = [row for row in (*rows, *rivals) if _derived(row) != before[row.key]]
    update_many(connection, observations, changed, _DERIVED)
    texts = [to_json(flags.shown(program, answer, row)) for row, answer in zip(rows, said, strict=True)]
    answers.replace_latest(connection, rows, texts)
    turned = [row for row in changed if row.flagged != (row.key in flagged) and not row.import_id]
    changes.record(connection, "observation.flagged", [row for row in turned if row.flagged], now)
    changes.record(connection, "observation.cleared", [row for row in turned if not row.flagged], now)


def _scores(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Score]:
    return kind_of(program).rescore(connection, program, [row.key for row in rows]) if rows else []


def _is_shifted(row: Observation, old: Observation) -> bool:
    """Whether it takes another part in its window's budget, though its score be the same."""
    return bool(row.doubt) and (row.withdrawn, row.observer_key) != (old.withdrawn, old.observer_key)
