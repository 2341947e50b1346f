"""A file's rows that speak of stored readings: duplicates, or their source's corrections."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from app.core.kind.submissions import History
from app.core.observations import admission, store
from app.core.observations.rescoring import SUBMITTED
from app.core.observers.roster import Roster
from app.core.programs import service as programs
from app.core.reviews import edits
from app.files.cells import Entry, Reader
from app.files.formats import KOBO
from app.files.submissions import OUTDATED, Submission, note
from app.files.values import quoted
from app.kinds.readings import content, sites
from app.storage.database import update_many
from app.storage.tables.observations import Observation, observations, revisions
from app.storage.tables.programs import Program

_OPTIONAL = [name for name in SUBMITTED if name != "qualifier"]  # an empty cell removes nothing


def note_stamps(connection: Connection, submissions: Sequence[Submission]) -> None:
    stamps = [
        {"key": entry["observation"].key, "source_changed_at": entry["changed_at"]}
        for one in submissions
        if (entry := one.entries[0]).get("changed_at") and "observation" in entry
    ]
    update_many(connection, observations, stamps, ["source_changed_at"])


def compare(
    connection: Connection, program: Program, reader: Reader, known: Sequence[Submission], history: History
) -> None:
    """Give each its outcome, and store the corrections as revisions."""
    held = store.find_all(connection, program, [one.content.id for one in known])
    earlier, now = edits.earlier(connection, list(held.values())), time.time()
    revised: dict[str, Observation] = {}
    agreed: list[tuple[int, int | None]] = []  # the corrected ones that this file has as they now are
    own = {history.import_id, reader.layout.read_as.import_id} - {None}
    for one in known:
        entry, row = one.entries[0], revised.get(one.content.id) or held[one.content.id]
        sent = _as_sent(program, reader, one, row)
        field = None if row.withdrawn else content.difference(sent, row, _OPTIONAL)
        stamp, before = entry.get("changed_at"), row.source_changed_at
        is_later = None if stamp is None or before in (None, stamp) else stamp > (before or 0)
        was = (content.difference(sent, old, _OPTIONAL) is None for old in earlier[row.key])
        if field is None:
            entry["status"] = "duplicate"
            agreed += [(row.key, row.import_id)] if earlier[row.key] else []
        elif is_later is False or (not is_later and any(was)):
            entry["status"] = "duplicate"
            note(entry, OUTDATED)
        elif not is_later and (row.import_id in own or row.key in reader.met):
            entry["refused"] = "id", f"an earlier row has this id, with another {field.replace('_', ' ')}"
        elif cause := _why_another(entry, sent, row):
            entry["refused"] = (
                "id",
                f"{quoted(row.id)} is stored with another {cause}, so this is no correction of it",
            )
        else:
            given = {name: getattr(sent, name) for name in _OPTIONAL if getattr(sent, name) is not None}
            revised[row.id] = replace(
                row, observer=sent.observer, qualifier=sent.qualifier, source_changed_at=stamp, **given
            )
            entry["status"] = "updated"
        if row.import_id not in own and "refused" not in entry:
            reader.met.add(row.key)
    _store(connection, program, held, list(revised.values()), history, now)
    entries = [(one.entries[0], revised.get(one.content.id) or held[one.content.id]) for one in known]
    for entry, row in entries:
        if "refused" not in entry:
            entry["observation"] = row
    again = {
        (row.key, row.import_id) for entry, row in entries if entry["clashes"] and "refused" not in entry
    }
    admission.note_repeats(connection, observations, again, history.import_id)
    admission.note_repeats(connection, revisions, agreed, history.import_id)
    note_stamps(connection, [one for one in known if _is_latest(one.entries[0])])


def take_back(connection: Connection, program: Program, import_id: int, rows: Sequence[Observation]) -> None:
    sites.Visited(connection, program, rows).save()


def _is_latest(entry: Entry) -> bool:
    return "observation" in entry and (entry.get("changed_at") or 0) >= (
        entry["observation"].source_changed_at or 0
    )


def _as_sent(program: Program, reader: Reader, one: Submission, row: Observation) -> Observation:
    """Less what cannot be compared."""
    sent = content.row_of(one.content, program)
    if one.plain_id == row.id and row.site is None:
        sent.site = None  # release 0.1.0 read the same file without its sites
    if reader.layout.format is KOBO:
        # Its export links to photos otherwise than its posts do, and a workbook of it has lost the offsets.
        sent.photo_url = None
        if one.entries[0].get("clock_time") is not None and row.import_id is None:
            sent.observed_at = None
    return sent


def _why_another(entry: Entry, sent: Observation, row: Observation) -> str:
    """Two files may both number their rows from 1, so a correction has to leave most things as they are."""
    if sent.quantity != row.quantity:
        return "quantity"
    names = {"observer": "observer", "observed_at": "time", "site": "site", "value": "value"}
    pairs = {name: (getattr(sent, field), getattr(row, field)) for field, name in names.items()}
    changed = [name for name, (new, old) in pairs.items() if new != old and None not in (new, old)]
    return " and ".join(changed) if len(changed) > 1 and entry.get("id") and "instance" not in entry else ""


def _store(
    connection: Connection,
    program: Program,
    held: dict[str, Observation],
    rows: list[Observation],
    history: History,
    now: float,
) -> None:
    if not rows:
        return
    program = programs.get(connection, program.id)
    roster = Roster(connection, program, {row.observer for row in rows})
    people = [roster.meet(row.observer, None, None) for row in rows]
    roster.save()
    for row, observer in zip(rows, people, strict=True):
        row.observer_key = observer.key
    sites.Visited(connection, program, rows).save()
    edits.revise(connection, program, [(held[row.id], row) for row in rows], now, import_id=history.import_id)
