"""The one way in for readings: HTTP, batches, files and form servers all end here."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import sqlalchemy as sa
from sqlalchemy import Connection

from app import limits
from app.access.apps import App, reaches
from app.database import Row, fetch
from app.observations import service as observations
from app.observations import store
from app.observations.store import History, Outcome
from app.observations.tables import observations as observation_table
from app.observations.tables import revisions
from app.observers.erasure import ids as erased
from app.observers.roster import Roster
from app.observers.tables import observers
from app.problems import Conflict, Refusal
from app.programs import service as programs
from app.programs.service import Program
from app.readings import content, context
from app.readings.schemas import Reading


def submit(
    connection: Connection,
    program_id: int,
    readings: Sequence[Reading],
    now: float,
    *,
    senders: Sequence[App | None] = (),
    history: History | None = None,
    dry_run: bool = False,
) -> list[Outcome]:
    """Score readings as each other's context, and store them. An outcome for each, in order.

    `senders` has the app behind each, if any.
    A dry run only reads, and scores a reading afresh even if its id is taken.
    """
    program = (programs.get if dry_run else programs.lock)(connection, program_id)
    if program.kind != "reading":
        raise Refusal(f"Program {program.name!r} takes checklists, not readings.")
    ids = [one.id for one in readings if one.id is not None]
    taken = observations.find_all(connection, program, ids)
    barred = set() if history or dry_run else erased.barred(connection, program, observation_table, ids)
    roster = Roster(connection, program, {reading.observer for reading in readings}, now)
    mates = context.of_events(connection, program, {reading.event for reading in readings})
    event_sizes = Counter(mate["event"] for mate in mates)

    outcomes, rows = [], []
    for reading, app in zip_longest(readings, senders):
        try:
            if reading.id in barred:
                raise erased.refusal()
            sent = content.columns_of(reading, program) | {"observer": reading.observer}
            held = taken.get(reading.id) if reading.id else None
            if held and not reaches(app, held):
                raise Conflict(f"id: {reading.id!r} is taken by another sender", field="id")
            if held and not dry_run:
                _refuse_if_other(connection, sent, held)
                outcomes.append(Outcome("duplicate", row=held))
                continue
            if reading.event is not None:
                _join_event(event_sizes, reading.event)
            roster.meet(reading.observer, reading.characteristics, app)
        except Refusal as refusal:
            outcomes.append(Outcome("refused", refusal=refusal))
            continue
        row = store.new_row(program, reading.id or store.new_id(now), history, now, app)
        row |= sent
        if row["observed_at"] is None and history is None:
            row["observed_at"] = round(now, 6)  # as precise as it can be written out and sent back
        if held:
            _stand_in_for(row, held)
        elif not dry_run:
            taken[row["id"]] = row
        rows.append(row)
        outcomes.append(Outcome("stored", row=row))

    answers: list[str] = []
    if rows:
        if not dry_run:
            roster.save()
        people = _link_observers(program, rows, roster)
        scores = context.score(
            connection, program, rows, mates, people, store=not dry_run, fresh=dry_run or not history
        )
        answers = store.add(connection, program, rows, scores, history, dry_run)
    _fill_in(connection, outcomes, answers)
    return outcomes


def _refuse_if_other(connection: Connection, sent: Row, held: Row) -> None:
    """A late retry of what an edit has since replaced is no conflict."""
    field = content.difference(sent, held)
    if field is None:
        return
    if held["key"]:
        earlier = sa.select(revisions.c.content, observers.c.id).join_from(revisions, observers)
        for revision in fetch(connection, earlier.where(revisions.c.observation_key == held["key"])):
            if content.difference(sent, revision["content"] | {"observer": revision["id"]}) is None:
                return
    raise Conflict(f"id: {held['id']!r} is already stored with another {field.replace('_', ' ')}", field="id")


def _join_event(sizes: Counter[str], event: str) -> None:
    if sizes[event] >= limits.EVENT_READINGS:
        raise Refusal(f"event: an event may have at most {limits.EVENT_READINGS:,} readings", field="event")
    sizes[event] += 1


def _stand_in_for(row: Row, held: Row) -> None:
    """A dry run of a stored reading must not have itself as context, nor its verdict as evidence."""
    row["key"] = held["key"]
    if (row["observer"], row["value"]) == (held["observer"], held["value"]) and not held["withdrawn"]:
        row |= {name: held[name] for name in ("verdict", "true_value", "selection", "flagged")}


def _link_observers(program: Program, rows: Sequence[Row], roster: Roster) -> list[Row]:
    """Give each row its observer's key and the time of their reading before it. Gives those observers."""
    people = {row["observer"]: roster.observers[row["observer"]] for row in rows}
    for row in rows:
        row["observer_key"], row["previous_at"] = people[row["observer"]]["key"], None
    if program.accumulates:
        for row in sorted(
            (row for row in rows if row["observed_at"] is not None), key=lambda row: row["observed_at"]
        ):
            observer = people[row["observer"]]
            # For a reading older than their latest, the gap is not known until it is scored again.
            if observer["latest_at"] is None or observer["latest_at"] < row["observed_at"]:
                row["previous_at"], observer["latest_at"] = observer["latest_at"], row["observed_at"]
    return list(people.values())


def _fill_in(connection: Connection, outcomes: Sequence[Outcome], answers: Sequence[str]) -> None:
    """New readings get these answers, and duplicates the first answer that their id was given."""
    for outcome, answer in zip([one for one in outcomes if one.status == "stored"], answers, strict=True):
        outcome.answer = answer
    duplicates = [(outcome, outcome.row["key"]) for outcome in outcomes if outcome.status == "duplicate"]
    texts = observations.score_texts(connection, [key for _, key in duplicates])
    for outcome, key in duplicates:
        outcome.answer = texts[key]["first"]
