"""Fetching, replacing, withdrawing and restoring a whole checklist."""

from collections.abc import Sequence
from dataclasses import replace as copy

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict, NotFound, Refusal
from app.core.access.apps import App, reaches
from app.core.access.service import Key
from app.core.kind import revisions
from app.core.kind.submissions import History
from app.core.observations import early, rescoring, store, withdrawals
from app.core.observations.service import views
from app.core.observers import erased, profiles
from app.core.observers.roster import Roster
from app.core.programs import service as programs
from app.core.reviews import edits
from app.kinds.checklists import content, context, places, stored, taxonomy
from app.kinds.checklists.schemas import ChecklistEdit
from app.kinds.checklists.submit import claim_ids
from app.storage.database import Row, fetch_as, update_many
from app.storage.tables.checklists import ListRow, checklists, list_revisions
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

# A species' place may be sensitive.
PRIVATE = ("latitude", "longitude")

_WRITTEN = (*content.SUBMITTED, "observer_key", "received_at", "digests", "edits", "withdrawn", "place")


def find(connection: Connection, program: Program, id: str, app: App | None = None) -> ListRow:
    row = stored.find_all(connection, program, [id]).get(id)
    if row is None or not reaches(app, row):
        raise NotFound(f"There is no checklist {id!r}.")
    return row


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    row = find(connection, program, id, app)
    records = stored.records(connection, [row.key])
    kept = ("id", "revision", "count", "photo_url", "vetted", "flagged", "score", "review")
    shown = views(connection, program, [record for record in records if not record.withdrawn], app)
    return {
        "id": id,
        "observer": profiles.load(connection, [row.observer_key])[0].id,
        **{
            name: value
            for name, value in content.fields_of(row, program).items()
            if not (app and name in PRIVATE)
        },
        "revision": _revision(row, records),
        "withdrawn": row.withdrawn,
        "species": [{"name": view["species"]} | {name: view[name] for name in kept} for view in shown],
    }


def replace(
    connection: Connection, program_id: int, id: str, checklist: ChecklistEdit, key: Key, now: float
) -> None:
    """Species that stay keep their ids, and their verdicts unless recounted. The rest are withdrawn."""
    program = programs.lock(connection, program_id)
    old = find(connection, program, id, key.app)
    held = stored.records(connection, [old.key])
    marks = [] if checklist.revision is None else [revisions.digest(program, checklist.model_dump())]
    if marks and marks[0] in old.digests.split():
        return
    revisions.require(f"checklist {id!r}", checklist.revision, _revision(old, held))
    if old.withdrawn:
        raise Conflict(f"Checklist {id!r} was withdrawn.")
    if erased.is_erased(connection, old.observer_key):
        raise erased.refusal()
    if checklist.id not in (None, id):
        raise Refusal("id: an edit cannot change it", field="id")
    roster = Roster(connection, program, [checklist.observer])
    observer = roster.meet(checklist.observer, checklist.characteristics, key.app)
    roster.save()

    sent = content.row_of(checklist, program)
    row = copy(old, **{name: getattr(sent, name) for name in content.SUBMITTED})
    row.observer_key, row.edits = observer.key, old.edits + 1
    row.digests = " ".join(dict.fromkeys([*old.digests.split(), sent.digests, *marks]))
    if row.observed_at in (None, old.observed_at):
        row.observed_at = old.observed_at
    else:
        row.received_at = now  # a time is in the future only if it was when it arrived
    write(connection, program, old, row)

    names = taxonomy.resolve(connection, program, (entry.name for entry in checklist.species), remember=True)
    wanted, kept, dropped = content.records_of(checklist, id, names), [], []
    for record in held:
        if not record.withdrawn and (same := wanted.pop(record.species or "", None)):
            edited = copy(record, value=same.value, photo_url=same.photo_url, qualifier=same.qualifier)
            kept.append((record, content.on_list(edited, row)))
        else:
            dropped.append(record)
    gone = [record for record in dropped if not record.withdrawn]
    if len(gone) == len(wanted) == 1:  # one name for another
        [new] = wanted.values()
        edits.note_correction(gone[0], new)
    withdrawals.withdraw(connection, program, dropped, key.id, now)
    edits.revise(connection, program, kept, now)
    add(connection, program, row, list(wanted.values()), held, now)
    rescoring.rescore(connection, program, stored.records(connection, [row.key]), now)


def withdraw(
    connection: Connection, program_id: int, id: str, revision: int | None, key: Key, now: float
) -> NotFound | None:
    """The rows stay, so that a retry or an import cannot revive them. Gives what `withdraw_by_id` does."""
    program = programs.lock(connection, program_id)
    try:
        row = find(connection, program, id, key.app)
    except NotFound:
        return early.keep(connection, program, ListRow, id, key, now)
    if not row.withdrawn:
        records = stored.records(connection, [row.key])
        revisions.require(f"checklist {id!r}", revision, _revision(row, records))
        withdrawals.withdraw(connection, program, records, key.id, now)
        write(connection, program, row, copy(row, withdrawn=True))
    return None


def restore(connection: Connection, program: Program, row: ListRow, now: float) -> None:
    """Bring a withdrawn list back, with the records that were withdrawn last. Needs the program's lock."""
    if row.withdrawn:
        write(connection, program, row, copy(row, withdrawn=False))
        last = withdrawals.last(connection, stored.records(connection, [row.key]))
        withdrawals.restore(connection, program, list({one.species: one for one in last}.values()), now)


def restore_record(connection: Connection, program: Program, row: Observation, now: float) -> None:
    restore(connection, program, stored.whole(connection, row.checklist_key), now)
    same = [one for one in stored.records(connection, [row.checklist_key]) if one.species == row.species]
    if any(not one.withdrawn and one.key != row.key for one in same):
        raise Conflict(f"{row.species} is on this list again, as another record.")
    withdrawals.restore(connection, program, [one for one in same if one.key == row.key], now)


def erase(connection: Connection, program: Program, observer_key: int) -> None:
    """An observer's lists stay, less all that tells of where they were. The digests cover their name."""
    placed = fetch_as(ListRow, connection, stored.BRIEF.filter_by(observer_key=observer_key))
    rescoring.mark(connection, program, context.affected_by_lists(connection, program, placed))
    blank = dict.fromkeys(("latitude", "longitude", "site", "place"))
    theirs = checklists.update().where(checklists.c.observer_key == observer_key)
    connection.execute(theirs.values(**blank, covariates="{}", digests=""))
    keys = sa.select(checklists.c.key).filter_by(observer_key=observer_key)
    connection.execute(list_revisions.delete().where(list_revisions.c.checklist_key.in_(keys)))


def _revision(row: ListRow, records: Sequence[Observation]) -> int:
    return 1 + row.edits + sum(record.revision - 1 for record in records)


def write(connection: Connection, program: Program, old: ListRow, row: ListRow) -> None:
    """Store a changed list, and say what it touched where it was and where it is."""
    row.place = places.place_of(row)
    update_many(connection, checklists, [row], _WRITTEN)
    profiles.touch(connection, {old.observer_key, row.observer_key})
    rescoring.mark(connection, program, context.affected_by_lists(connection, program, [old, row]))


def add(
    connection: Connection,
    program: Program,
    row: ListRow,
    records: list[Observation],
    held: list[Observation],
    now: float,
    history: History | None = None,
) -> None:
    """Store new records on a stored list, which has had those that are `held`."""
    if not records:
        return
    once = {record.id for record in held}
    for place, record in enumerate(records):
        record.key, record.received_at = place, now
        content.on_list(record, row)
        if record.id in once:  # it was on this list before, and that observation keeps its id
            record.id = content.record_id(row.id, f"{record.species} ({len(held) + 1})")
    claim_ids(erased.stored(connection, program, observations, [record.id for record in records]), records)
    standing = [record for record in stored.records(connection, [row.key]) if not record.withdrawn]
    scores, _ = context.score(connection, program, [row], context.tuples_of([*records, *standing]))
    first = list(range(len(records)))
    store.add(connection, program, records, context.paired(scores, first), history)
    profiles.touch(connection, [row.observer_key])
