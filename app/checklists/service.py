"""Fetching, replacing and withdrawing a whole checklist."""

from collections.abc import Sequence

import orjson
from sqlalchemy import Connection

from app.access.apps import App, reaches
from app.access.service import Key
from app.checklists import content, context, places, taxonomy
from app.checklists.schemas import ChecklistEdit
from app.checklists.submit import claim_ids, find_all, stored_records, taken_ids
from app.checklists.tables import checklists
from app.database import Row, update_many
from app.fields import time_of
from app.observations import edits, revisions, store, withdrawals
from app.observations import service as observations
from app.observers import profiles
from app.observers.erasure import ids as erased
from app.observers.roster import Roster
from app.problems import Conflict, NotFound, Refusal
from app.programs import service as programs
from app.programs.service import Program
from app.reviews import service as reviews


def find(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    row = find_all(connection, program, [id]).get(id)
    if row is None or not reaches(app, row):
        raise NotFound(f"There is no checklist {id!r}.")
    return row


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    row = find(connection, program, id, app)
    records = [record for record in stored_records(connection, [row["key"]]) if not record["withdrawn"]]
    kept = ("id", "revision", "count", "photo_url", "flagged", "score", "review")
    species = [
        {"name": view["species"]} | {name: view[name] for name in kept}
        for view in observations.views(connection, program, records, app)
    ]
    return {
        "id": id,
        "observer": profiles.load(connection, [row["observer_key"]])[0]["id"],
        "observed_at": time_of(row["observed_at"], program.zone),
        **{name: row[name] for name in ("latitude", "longitude")},
        **fields_of(row),
        "revision": revision_of(connection, row),
        "withdrawn": row["withdrawn"],
        "species": species,
    }


def revision_of(connection: Connection, row: Row) -> int:
    return (
        1 + row["edits"] + sum(record["revision"] - 1 for record in stored_records(connection, [row["key"]]))
    )


def fields_of(row: Row) -> Row:
    """What a list has, and its records do not repeat."""
    fields = {name: row[name] for name in ("site", "duration_minutes", "complete")}
    return fields | {"covariates": orjson.loads(row["covariates"])}


def replace(
    connection: Connection, program_id: int, id: str, checklist: ChecklistEdit, key: Key, now: float
) -> None:
    """Species that stay keep their ids, and their verdicts unless recounted. The rest are withdrawn."""
    program = programs.lock(connection, program_id)
    row = find(connection, program, id, key.app)
    marks = [] if checklist.revision is None else [revisions.digest(program, checklist.model_dump())]
    if checklist.revision is not None and checklist.revision != (latest := revision_of(connection, row)):
        if marks[0] in row["digests"].split():
            return
        raise revisions.Stale(f"checklist {id!r}", checklist.revision, latest)
    if row["withdrawn"]:
        raise Conflict(f"Checklist {id!r} was withdrawn.")
    if erased.is_erased(connection, row["observer_key"]):
        raise erased.refusal()
    if checklist.id not in (None, id):
        raise Refusal("id: an edit cannot change it", field="id")
    roster = Roster(connection, program, [checklist.observer], now)
    observer = roster.meet(checklist.observer, checklist.characteristics, key.app)
    roster.save()
    left = places.other_visits(connection, program, [row])
    profiles.mark_stale(connection, {row["observer_key"], observer["key"]})

    columns = content.columns_of(checklist, program)
    digests = dict.fromkeys([*row["digests"].split(), content.digest_of(checklist, columns), *marks])
    columns |= {"observer_key": observer["key"], "digests": " ".join(digests), "edits": row["edits"] + 1}
    if columns["observed_at"] in (None, row["observed_at"]):
        del columns["observed_at"]
    else:
        columns["received_at"] = now  # a time is in the future only if it was when it arrived
    row |= columns
    row["place"] = places.place_of(row)
    update_many(connection, checklists, [row], [*columns, "place"])

    names = taxonomy.resolve(connection, program, (entry.name for entry in checklist.species), remember=True)
    wanted, held = content.records_of(checklist, id, names), stored_records(connection, [row["key"]])
    kept = {
        record["species"]: record
        for record in held
        if record["species"] in wanted and not record["withdrawn"]
    }
    dropped = [record for record in held if kept.get(record["species"]) is not record]
    withdrawals.withdraw(connection, program, dropped, key.id, now)
    recounted = _revise(connection, program, row, list(kept.values()), wanted, now)
    _add(connection, program, row, [record for name, record in wanted.items() if name not in kept], held, now)
    profiles.of(connection, program, profiles.load(connection, [observer["key"]]), store=True)
    for record in recounted:
        reviews.reopen_edited(connection, program, record, now)
    _rescore(connection, program, [*left, *places.other_visits(connection, program, [row])], now, [row])


def withdraw(connection: Connection, program: Program, rows: Sequence[Row], key_id: int, now: float) -> None:
    """The rows stay, so that a retry or an import cannot revive them. Needs the program's lock."""
    left = places.other_visits(connection, program, rows)
    gone = [{"key": row["key"], "withdrawn": True, "place": None} for row in rows]
    update_many(connection, checklists, gone, ["withdrawn", "place"])
    withdrawals.withdraw(
        connection, program, stored_records(connection, [row["key"] for row in rows]), key_id, now
    )
    profiles.mark_stale(connection, {row["observer_key"] for row in rows})
    _rescore(connection, program, left, now)


def restore(connection: Connection, program: Program, row: Row, now: float) -> None:
    """Bring a withdrawn list back, with the records that were withdrawn last. Needs the program's lock."""
    if not row["withdrawn"]:
        return
    row["withdrawn"] = False
    update_many(connection, checklists, [row | {"place": places.place_of(row)}], ["withdrawn", "place"])
    records = stored_records(connection, [row["key"]])
    times = {key: time or 0 for key, time in withdrawals.times(connection, records).items()}
    last = {
        one["species"]: one
        for one in records
        if one["withdrawn"] and times[one["key"]] == max(times.values())
    }
    profiles.mark_stale(connection, [row["observer_key"]])
    withdrawals.restore(connection, program, list(last.values()), now)


def erase(connection: Connection, observer_key: int) -> None:
    """An observer's lists stay, less all that tells of where they were. The digests cover their name."""
    blank = dict.fromkeys(("latitude", "longitude", "site", "place"))
    theirs = checklists.update().where(checklists.c.observer_key == observer_key)
    connection.execute(theirs.values(**blank, covariates="{}", digests=""))


def _revise(
    connection: Connection, program: Program, row: Row, records: list[Row], wanted: dict[str, Row], now: float
) -> list[Row]:
    """Keep the old revision of each record that changes. Gives those whose verdict was of another count."""
    shared = {name: row[name] for name in (*content.SHARED, "received_at")}
    recounted = []
    for record in records:
        columns = shared | {name: wanted[record["species"]][name] for name in ("value", "photo_url")}
        if all(record[name] == columns[name] for name in columns if name != "received_at"):
            continue
        if record["verdict"] and record["value"] != columns["value"]:
            recounted.append(record)
        edits.replace(connection, program, record, columns, now)
    return recounted


def _add(
    connection: Connection, program: Program, row: Row, new: list[Row], held: list[Row], now: float
) -> None:
    if not new:
        return
    shared = {name: row[name] for name in content.SHARED} | {
        "checklist_key": row["key"],
        "app_id": row["app_id"],
    }
    records = [store.new_row(program, "", None, now) | record | shared for record in new]
    once = {record["id"] for record in held}
    for place, record in enumerate(records):
        record["key"] = place
        if record["id"] in once:  # it was on this list before, and that observation keeps its id
            record["id"] = content.record_id(row["id"], f"{record['species']} ({len(held) + 1})")
    claim_ids(taken_ids(connection, program, [record["id"] for record in records]), records)
    standing = [record for record in stored_records(connection, [row["key"]]) if not record["withdrawn"]]
    scores, _ = context.score(connection, program, [row], context.tuples_of([*records, *standing]))
    first = list(range(len(records)))
    store.add(
        connection, program, records, context.Picked(scores.priority[first], scores.answers(first)), None
    )
    profiles.mark_stale(connection, [row["observer_key"]])


def _rescore(
    connection: Connection, program: Program, others: Sequence[Row], now: float, own: Sequence[Row] = ()
) -> None:
    """At once, as settling cannot know where a list was, nor of one that has no records."""
    records = stored_records(connection, [row["key"] for row in own])
    records += store.load(connection, context.open_records(connection, {row["key"] for row in others}))
    store.rescore(
        connection, program, [one for one in records if not (one["verdict"] or one["withdrawn"])], now
    )
