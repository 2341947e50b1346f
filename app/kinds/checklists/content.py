"""What a checklist says: as it is submitted, edited and shown, and as a verdict corrects it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.fields import seconds_of, time_of
from app.common.problems import Conflict, Refusal, validated
from app.core.access.apps import App
from app.core.kind.review import Review
from app.files import cells
from app.kinds.checklists import stored, taxonomy
from app.kinds.checklists.schemas import Checklist, Entry, RecordEdit
from app.storage.database import Row, to_json
from app.storage.tables.checklists import ListRow
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program

SUBMITTED = ("observed_at", "latitude", "longitude", "site", "duration_minutes", "complete", "covariates")

UNVETTED = "unvetted"  # the qualifier of a record that its source has not approved

_ALSO_CALLED = {"name": "species", "value": "count"}


def row_of(checklist: Checklist, program: Program) -> ListRow:
    """With what was submitted, and a digest that is the same in whatever order the species come."""
    covariates = sorted((checklist.covariates or {}).items())
    row = ListRow(
        program_id=program.id,
        observed_at=seconds_of(checklist.observed_at, program.zone) if checklist.observed_at else None,
        latitude=checklist.latitude,
        longitude=checklist.longitude,
        site=checklist.site,
        duration_minutes=checklist.duration_minutes,
        complete=checklist.complete,
        covariates=to_json({name: value for name, value in covariates if value is not None}),
    )
    entries = sorted(
        (taxonomy.fold(one.name), str(one.count), one.photo_url or "", *[UNVETTED] * (not one.vetted))
        for one in checklist.species
    )
    said = [checklist.observer, {name: getattr(row, name) for name in SUBMITTED}, entries]
    row.digests = blake2b(orjson.dumps(said), digest_size=12).hexdigest()
    return row


def records_of(checklist: Checklist, id: str, names: Mapping[str, str]) -> dict[str, Observation]:
    """One record a species found, by its stored name. A species that is listed twice has its counts added."""
    records: dict[str, Observation] = {}
    for entry in checklist.species:
        if entry.count == 0:
            continue
        name = names[entry.name]
        new = Observation(
            id=entry.id or record_id(id, name), observer=checklist.observer, species=name, touched=0
        )
        record = records.setdefault(name, new)
        record.value = ((record.value or 0) + (entry.count or 0)) or None
        record.photo_url = record.photo_url or entry.photo_url or None
        record.qualifier = record.qualifier if entry.vetted else UNVETTED
    return records


def on_list(record: Observation, row: ListRow) -> Observation:
    """A record repeats these of its list, for the queue's filters and the exports."""
    record.checklist_key, record.observer_key, record.app_id = row.key, row.observer_key, row.app_id
    record.observed_at, record.latitude, record.longitude = row.observed_at, row.latitude, row.longitude
    return record


def record_id(list_id: str, name: str) -> str:
    id = f"{list_id}/{name}"
    if len(id) <= limits.ID_LENGTH:
        return id
    return f"{id[: limits.ID_LENGTH - 17]}~{blake2b(id.encode(), digest_size=8).hexdigest()}"


def fields_of(row: ListRow, program: Program) -> Row:
    shown = {
        "observed_at": time_of(row.observed_at, program.zone),
        "covariates": orjson.loads(row.covariates),
    }
    return {name: getattr(row, name) for name in SUBMITTED} | shown


def submitted(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Row]:
    lists = stored.lists(connection, {row.checklist_key for row in rows})
    fields: dict[int | None, Row] = {
        one.key: {"checklist": one.id} | fields_of(one, program) for one in lists
    }
    return [
        {"species": row.species, "count": row.value and int(row.value), "photo_url": row.photo_url}
        | {"vetted": row.qualifier != UNVETTED}
        | fields[row.checklist_key]
        # An earlier revision's may differ from its list's.
        | {
            "observed_at": time_of(row.observed_at, program.zone),
            "latitude": row.latitude,
            "longitude": row.longitude,
        }
        for row in rows
    ]


def edit(
    connection: Connection, program: Program, row: Observation, body: Row, app: App | None
) -> Observation:
    """Fields that the edit does not name stay as they are. Those of the list may be repeated, not changed."""
    held = submitted(connection, program, [row])[0] | {"id": row.id, "observer": row.observer}
    given = {_ALSO_CALLED.get(name, name): value for name, value in body.items()}
    for name in given.keys() & held.keys() - RecordEdit.model_fields.keys():
        if given.pop(name) != held[name]:
            cause = "it is not one record's to change: replace the list with PUT /checklists/{id}"
            raise Refusal(f"{name}: {cause}", field=name)
    edited = validated(RecordEdit, **{name: held[name] for name in RecordEdit.model_fields} | given)
    name = taxonomy.resolve(connection, program, [edited.species], remember=True)[edited.species]
    others = stored.records(connection, [row.checklist_key]) if name != row.species else []
    if any(other.species == name and not other.withdrawn for other in others):
        raise Conflict(
            f"species: {name} is on this list already: withdraw this record instead", field="species"
        )
    return replace(row, species=name, value=edited.count, photo_url=edited.photo_url or None)


def is_possible(program: Program, value: float | None, quantity: str | None = None) -> bool:
    return value is None or value >= 0


def truth(connection: Connection, program: Program, row: Observation, review: Review) -> Row:
    """A correction names the right species, the right count, or both. `true_value` may hold either."""
    if review.finding:
        raise Refusal("finding: only a quantity that accumulates has totals for days", field="finding")
    if review.verdict != "corrected":
        correct = review.verdict == "correct"
        return {
            "true_value": row.value if correct else None,
            "true_species": row.species if correct else None,
        }
    name, count = review.true_species, review.true_value
    if isinstance(count, str) and count.strip().isdecimal():
        count = float(count)
    elif isinstance(count, str) and name is None and any(map(str.isalpha, count)):
        name, count = count, None
    if name is None and count is None:
        raise Refusal(
            "true_species: it, or the right count, is needed with `corrected`", field="true_species"
        )
    try:
        entry = validated(Entry, name=name or row.species, count=count)
    except Refusal as refusal:
        field = "true_species" if refusal.errors[0]["field"] == "name" else "true_value"
        raise Refusal(f"{field}: {refusal.errors[0]['message']}", field=field) from None
    if entry.count == 0:
        raise Refusal("true_value: if there were none, give the verdict `rejected`", field="true_value")
    name = taxonomy.identify(connection, program, entry.name, review.new_species)
    if name == row.species and entry.count in (None, row.value):
        raise Refusal(
            "true_species: that is what was reported: give the verdict `correct`", field="true_species"
        )
    return {"true_value": entry.count, "true_species": name}


def stored_truth(connection: Connection, program: Program, row: Observation, entry: cells.Entry) -> Row:
    name, count = entry.get("true_species"), entry.get("true_value")
    name = taxonomy.identify(connection, program, name, is_new=True) if name else row.species
    is_same = count is None and name == row.species and entry.get("verdict") != "corrected"
    return {"true_value": row.value if is_same else count, "true_species": name}


def differs(connection: Connection, program: Program) -> sa.ColumnElement[bool]:
    """Any correction of a species or a count does."""
    return sa.true()
