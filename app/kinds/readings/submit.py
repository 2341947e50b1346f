"""The one way in for readings: HTTP, batches, files and form servers all end here."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from app.common import limits
from app.common.problems import Conflict, Refusal
from app.core.access.apps import App
from app.core.kind.submissions import History, Outcome
from app.core.observations import admission, answers, store
from app.core.observers.roster import Roster
from app.core.programs import service as programs
from app.core.reviews import edits
from app.kinds.readings import content, context, sites
from app.kinds.readings.columns import Facts, counts_days
from app.kinds.readings.rough import rough_scores
from app.kinds.readings.schemas import Reading
from app.storage.tables.observations import KEY_BITS, Observation
from app.storage.tables.programs import Program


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

    `senders` has the app behind each, if any. A dry run only reads, and scores afresh even if an id is taken.
    """
    program = (programs.get if dry_run else programs.lock)(connection, program_id)
    program.require("reading")
    ids = [reading.id for reading in readings]
    taken = store.find_all(connection, program, list(filter(None, ids)))
    roster = Roster(connection, program, {reading.observer for reading in readings}, now)
    mates = context.of_events(connection, program, (reading.event for reading in readings))
    event_sizes = Counter((mate.event, mate.quantity) for mate in mates)
    rows: list[Observation] = []

    def accept(place: int, held: Observation | None, app: App | None) -> Outcome:
        reading = readings[place]
        row = content.row_of(reading, program)
        if held and not dry_run:
            _refuse_if_other(connection, row, held)
            return Outcome("duplicate", observations=[held])
        if row.event is not None:
            _join_event(event_sizes, (row.event, row.quantity or ""))
        roster.meet(reading.observer, reading.characteristics, app)
        row.id, row.received_at, row.app_id = reading.id or store.new_id(now), now, app.id if app else None
        if row.observed_at is None and history is None:
            row.observed_at = round(now, 6)  # as precise as it can be written out and sent back
        if held:
            _stand_in_for(row, held)
        elif not dry_run:
            taken[row.id] = row
        rows.append(row)
        return Outcome("stored", observations=[row])

    outcomes = admission.admit(connection, program, ids, taken, senders, history, dry_run, accept)
    texts: list[str] = []
    if rows:
        if not dry_run:
            roster.save()
        people = [roster.observers[id] for id in {row.observer for row in rows}]
        previous = _link_observers(program, rows, roster)
        visited = sites.Visited(connection, program, rows)
        for number, row in enumerate(rows, program.sequence + 1):
            row.key = row.key or program.id << KEY_BITS | number  # the order of arrival breaks ties in time
        if history and history.rough:
            scores = rough_scores(connection, program, rows, people)
        else:
            facts = [
                Facts.of(row, visited.place_of(row), previous.get((row.observer, row.observed_at)))
                for row in rows
            ]
            # What an import keeps out of the queue is scored again with all its context, after the training.
            is_history = history is not None and not (history.queue or dry_run)
            fresh = dry_run or not history
            scores = context.paired(
                context.score(
                    connection,
                    program,
                    facts,
                    mates,
                    people,
                    store=not dry_run,
                    fresh=fresh,
                    alone=is_history,
                )
            )
        texts = store.add(connection, program, rows, scores, history, dry_run)
        if not dry_run:
            visited.save()
    _fill_in(connection, outcomes, texts)
    return outcomes


def _refuse_if_other(connection: Connection, sent: Observation, held: Observation) -> None:
    """A late retry of what an edit has since replaced is no conflict."""
    field = content.difference(sent, held)
    if field is None:
        return
    if any(content.difference(sent, one) is None for one in edits.earlier(connection, [held])[held.key]):
        return
    raise Conflict(f"id: {held.id!r} is already stored with another {field.replace('_', ' ')}", field="id")


def _join_event(sizes: Counter[tuple[str | None, str]], event: tuple[str, str]) -> None:
    if sizes[event] >= limits.EVENT_READINGS:
        raise Refusal(f"event: an event may have at most {limits.EVENT_READINGS:,} readings", field="event")
    sizes[event] += 1


def _stand_in_for(row: Observation, held: Observation) -> None:
    """A dry run of a stored reading must not have itself as context, nor its verdict as evidence."""
    row.key = held.key
    if (row.observer, row.value) == (held.observer, held.value) and not held.withdrawn:
        row.verdict, row.true_value, row.finding = held.verdict, held.true_value, held.finding
        row.selection, row.flagged = held.selection, held.flagged


def _link_observers(
    program: Program, rows: Sequence[Observation], roster: Roster
) -> dict[tuple[str, float | None], float | None]:
    """Give each row its observer's key. Gives when each observer read before each time, if that counts."""
    previous: dict[tuple[str, float | None], float | None] = {}
    for row in rows:
        row.observer_key = roster.observers[row.observer].key
        if row.event is not None or row.observed_at is not None:
            row.touched = 0
    for row in sorted(rows, key=lambda row: row.observed_at or 0) if counts_days(program) else ():
        observer, when = roster.observers[row.observer], row.observed_at
        # For a reading older than their latest, the gap is not known until it is scored again.
        if when is not None and (observer.latest_at is None or when > observer.latest_at):
            previous[row.observer, when], observer.latest_at = observer.latest_at, when
    return previous


def _fill_in(connection: Connection, outcomes: Sequence[Outcome], texts: Sequence[str]) -> None:
    """New readings get these answers, and duplicates the first answer that their id was given."""
    for outcome, answer in zip([one for one in outcomes if one.status == "stored"], texts, strict=True):
        outcome.answer, outcome.answers = answer, [answer]
    duplicates = [
        (one, row) for one in outcomes if one.status == "duplicate" for row in one.observations if row
    ]
    given = answers.of(connection, [row for _, row in duplicates])
    for outcome, row in duplicates:
        outcome.answer = given[row.key].first
