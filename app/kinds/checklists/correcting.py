"""A file's list that is stored with other content: more species, or its source's corrections."""

import time
from collections.abc import Sequence
from dataclasses import replace

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.submissions import History
from app.core.observations import admission, store
from app.core.observers import profiles
from app.core.programs import service as programs
from app.core.reviews import edits
from app.files.cells import Reader
from app.files.formats import DARWIN_CORE, EBIRD
from app.files.submissions import OUTDATED, Submission, note
from app.kinds.checklists import content, service, sources, stored, taxonomy
from app.storage.database import Row, fetch, to_json
from app.storage.tables.checklists import ListRow, checklists, list_revisions
from app.storage.tables.imports import imports
from app.storage.tables.observations import Observation, observations, revisions
from app.storage.tables.programs import Program

ZONES_APART = 26 * 3600  # seconds

_OF_A_RECORD = ("species", "value", "photo_url", "qualifier")
_before = list_revisions.c


def compare(
    connection: Connection, program: Program, reader: Reader, submission: Submission, history: History
) -> bool:
    """Give its rows their outcomes, unless it is another list. A file says nothing of what it leaves out."""
    checklist, rows, now = submission.content, submission.entries, time.time()
    old = stored.find_all(connection, program, [checklist.id]).get(checklist.id)
    if old is None:
        return False
    program = programs.get(connection, program.id)
    held, sent = stored.records(connection, [old.key]), content.row_of(checklist, program)
    names = taxonomy.resolve(connection, program, (entry.name for entry in checklist.species), remember=True)
    wanted = content.records_of(checklist, checklist.id, names)
    by_id = {one.id: one for one in held}
    by_name = {one.species: one for one in sorted(held, key=lambda one: not one.withdrawn)}
    same = {name: found for name, one in wanted.items() if (found := by_id.get(one.id) or by_name.get(name))}
    added = {name: one for name, one in wanted.items() if name not in same and not old.withdrawn}
    observer = profiles.load(connection, [old.observer_key])[0].id
    is_own = observer == checklist.observer
    # Two files may both number their lists from 1.
    apart = abs((sent.observed_at or 0) - (old.observed_at or 0))
    is_near = apart <= ZONES_APART or None in (sent.observed_at, old.observed_at)
    is_near &= sent.site == old.site or None in (sent.site, old.site)
    is_sure = reader.layout.format not in (reader.layout.plain, DARWIN_CORE)
    if not (rows[0].get("group") or (is_own and (is_near or is_sure))):
        return False
    if store.find_all(connection, program, [one.id for one in added.values()]):
        return False

    is_whole = {one.key for one in held if not one.withdrawn} <= {one.key for one in same.values()}
    changes = _changes(reader, old, sent, is_whole, bool(added)) if is_own and not old.withdrawn else {}
    row, earlier = replace(old, **changes), edits.earlier(connection, held)
    revised = {one.key: replace(one) for one in held}
    outcomes = dict.fromkeys(added, "stored")
    for name, record in same.items():
        given = {field: getattr(wanted[name], field) for field in _OF_A_RECORD}
        given = {
            field: new
            for field, new in given.items()
            if new is not None or (field == "qualifier" and "vetted" in rows[0])
        }
        if replace(record, **given) == record or record.withdrawn or not is_own:
            outcomes[name] = "updated" if changes else "duplicate"
        elif any(replace(one, **given) == one for one in earlier[record.key]):
            outcomes[name] = OUTDATED
        elif by_name.get(name, record) is not record:
            return False
        else:
            outcomes[name], revised[record.key] = "updated", replace(record, **given)
    if changes:
        before = {name: getattr(old, name) for name in changes}
        connection.execute(
            list_revisions.insert().values(checklist_key=old.key, import_id=history.import_id, content=before)
        )
        row.edits += 1
        service.write(connection, program, old, row)
    pairs = [(one, content.on_list(revised[one.key], row)) for one in held if not one.withdrawn]
    edits.revise(connection, program, pairs, now, import_id=history.import_id)
    for record in added.values():
        record.observer = observer
    service.add(
        connection, programs.get(connection, program.id), row, list(added.values()), held, now, history
    )

    for entry in rows:
        name = names.get(" ".join((entry.get("species") or "").split()), "")
        outcome = outcomes.get(name, "updated" if changes else "duplicate")
        if entry.get("count") == 0 and name not in wanted and name in by_name and not by_name[name].withdrawn:
            entry["refused"] = (
                "count",
                "says not found, and a record of it is stored: withdraw or reject that",
            )
        elif outcome == OUTDATED:
            entry["status"] = "duplicate"
            note(entry, OUTDATED)
        else:
            entry["status"] = "missing" if entry.get("count") == 0 and wanted else outcome
            entry["observation"] = revised[same[name].key] if name in same else added.get(name)
    agreed = [one for name, one in same.items() if outcomes[name] != OUTDATED and earlier[one.key]]
    corrected = [(one.key, one.import_id) for one in agreed]
    corrected += [(old.key, old.import_id)] if old.edits else []
    admission.note_repeats(connection, revisions, corrected if is_own else [], history.import_id)
    if is_whole or not wanted:
        admission.note_repeats(connection, checklists, [(old.key, old.import_id)], history.import_id)
    return True


def _changes(reader: Reader, old: ListRow, sent: ListRow, is_whole: bool, adds: bool) -> Row:
    """To the list's own fields. `is_whole` says that the file has every species that is stored on it."""
    format = reader.layout.format
    given = {name: getattr(sent, name) for name in content.SUBMITTED}
    given["covariates"] = to_json(
        dict(sorted((orjson.loads(old.covariates) | orjson.loads(sent.covariates)).items()))
    )
    if format is EBIRD and adds and not is_whole:
        given["complete"] = False  # each file lacks some of the other's species, so both are extracts
    elif "complete" not in reader.places or not is_whole or (sources.is_extract(reader) and not adds):
        del given["complete"]
    if format is DARWIN_CORE and not is_whole:
        return {}  # its time is that of whichever record comes first
    return {name: new for name, new in given.items() if new is not None and new != getattr(old, name)}


def take_back(connection: Connection, program: Program, import_id: int, rows: Sequence[Observation]) -> None:
    """The lists go back too, but for what has been changed again."""
    own = list_revisions.select().where(_before.import_id == import_id).order_by(_before.id.desc())
    for one in fetch(connection, own):
        later = sa.and_(_before.checklist_key == one["checklist_key"], _before.id > one["id"])
        connection.execute(list_revisions.delete().filter_by(id=one["id"]))
        was = one["content"]
        for other in fetch(connection, list_revisions.select().where(later).order_by(_before.id)):
            passed = {name: was.pop(name) for name in was.keys() & other["content"].keys()}
            connection.execute(
                list_revisions.update().filter_by(id=other["id"]).values(content=other["content"] | passed)
            )
        old = stored.whole(connection, one["checklist_key"])
        service.write(connection, program, old, replace(old, **was, edits=old.edits + 1))


def after_undo(connection: Connection, program: Program) -> None:
    """A list outlives its import while a later file's species are on it, with digests that are stale."""
    c = checklists.c
    undone = sa.select(imports.c.id).where(
        imports.c.program_id == program.id, imports.c.status.in_(("undone", "undoing"))
    )
    orphans = c.import_id.in_(undone) & ~c.withdrawn
    connection.execute(
        checklists.delete().where(orphans, ~sa.exists().where(observations.c.checklist_key == c.key))
    )
    connection.execute(checklists.update().where(orphans).values(digests=""))
    taxonomy.forget_unused(connection, program)
