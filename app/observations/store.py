"""Writing observations and their scores. Callers hold the program's lock."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Connection

from app.access.apps import App
from app.changes import service as changes
from app.database import Row, among, fetch_among, insert_many, to_json, update_many
from app.kinds import Scores, kind_of
from app.observations import flags
from app.observations.tables import KEY_BITS, observations, scores
from app.prepared import Prepared
from app.problems import Refusal
from app.programs import service as programs
from app.programs.service import Program

SUBMITTED = (
    *("value", "qualifier", "observed_at", "latitude", "longitude", "photo_url"),
    *("event", "prior_mean", "prior_sd", "species"),
)

_BLANK: Row = {str(column.name): None for column in observations.columns}
_BLANK |= {"withdrawn": False, "reopened": False, "revision": 1, "edited": False}
_BY_KEY = Prepared(observations.select().where(among(observations.c.key)))


@dataclass(frozen=True)
class History:
    """Says that rows come from a file: they have a review budget of their own and announce nothing."""

    import_id: int | None = None
    queue: bool = False
    before: int = 0  # rows that its import has stored so far


@dataclass(slots=True)
class Outcome:
    """What became of one submission. A dry run says what would have."""

    status: Literal["stored", "duplicate", "refused"]
    answer: str = ""  # JSON
    row: Row = field(default_factory=dict)
    refusal: Refusal | None = None


def new_id(now: float) -> str:
    """Starts with the time, so that the index of ids grows at one end."""
    return f"{int(now * 1000):012x}{random.getrandbits(64):016x}"


def new_row(program: Program, id: str, history: History | None, now: float, app: App | None = None) -> Row:
    """Every column, for the kind to fill in `observer_key` and what was submitted."""
    row = _BLANK.copy()
    row["program_id"], row["id"], row["received_at"] = program.id, id, now
    row["history"] = history is not None and not history.queue
    row["import_id"] = history and history.import_id
    row["app_id"] = app and app.id
    return row


def add(
    connection: Connection,
    program: Program,
    rows: Sequence[Row],
    scored: Scores,
    history: History | None,
    dry_run: bool = False,
) -> list[str]:
    """Flag and store new observations. Gives their answers as JSON."""
    live = not (history and (history.import_id or dry_run))
    flags.enter(program, rows, program.arrivals if live or not history else history.before)
    if dry_run:
        for place, row in enumerate(rows):
            row["key"] = row["key"] or -1 - place
            row["import_id"] = None if live else 0  # a file's rows are weighed against no stored ones
    else:
        for row, number in zip(
            rows, programs.advance(connection, program, len(rows), live * len(rows)), strict=True
        ):
            row["key"] = program.id << KEY_BITS | number
            row["touched"] = number if _is_context(row) else None
    answers = flags.assess(program, rows, scored)
    flags.decide(connection, program, rows)
    texts = [to_json(flags.shown(answer, row)) for answer, row in zip(answers, rows, strict=True)]
    if dry_run:
        return texts
    insert_many(connection, observations, rows)
    first = [
        {"key": row["key"], "first": text, "latest": None} for row, text in zip(rows, texts, strict=True)
    ]
    insert_many(connection, scores, first)
    if not history:
        flagged = [row for row in rows if row["flagged"]]
        changes.record(connection, "observation.flagged", flagged, rows[0]["received_at"])
    return texts


def load(connection: Connection, keys: Collection[int]) -> list[Row]:
    return fetch_among(connection, _BY_KEY, keys)


def change(connection: Connection, program: Program, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Write columns that models learn from, and note that these rows changed as context."""
    for row, number in zip(rows, programs.advance(connection, program, len(rows)), strict=True):
        row["touched"] = number if row["touched"] or _is_context(row) else None
    update_many(connection, observations, rows, [*columns, "touched"])


def revise(connection: Connection, program: Program, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """The same, for a change that a sender must have seen before making the next."""
    for row in rows:
        row["revision"] += 1
    change(connection, program, rows, [*columns, "revision"])


def score_afresh(connection: Connection, program: Program, rows: Sequence[Row]) -> list[Row]:
    """What the active model now says of stored observations. Updates the rows in memory only."""
    if not rows:
        return []
    scored = kind_of(program).rescore(connection, program, [row["key"] for row in rows])
    # One with a verdict keeps its flag and its chance of selection: training rests on them.
    kept = [{name: row[name] for name in ("doubt", "priority") if row["verdict"]} for row in rows]
    answers = flags.assess(program, rows, scored)
    for row, columns in zip(rows, kept, strict=True):
        row |= columns
    flags.decide(connection, program, [row for row in rows if not row["verdict"]])
    return [flags.shown(answer, row) for answer, row in zip(answers, rows, strict=True)]


def rescore(connection: Connection, program: Program, rows: Sequence[Row], now: float) -> None:
    """Score stored observations again, keeping the first answer."""
    unjudged = [row for row in rows if not row["verdict"]]
    before = [row["flagged"] for row in unjudged]
    answers = score_afresh(connection, program, rows)
    update_many(connection, observations, unjudged, [*flags.ASSESSED, *flags.DECIDED])
    latest = [
        {"key": row["key"], "latest": to_json(answer)} for row, answer in zip(rows, answers, strict=True)
    ]
    update_many(connection, scores, latest, ["latest"])
    turned = [
        row
        for row, was in zip(unjudged, before, strict=True)
        if row["flagged"] != was and not row["import_id"]
    ]
    changes.record(connection, "observation.flagged", [row for row in turned if row["flagged"]], now)
    changes.record(connection, "observation.cleared", [row for row in turned if not row["flagged"]], now)


def _is_context(row: Row) -> bool:
    return row["event"] is not None or row["latitude"] is not None or row["checklist_key"] is not None
