"""Checklists as a kind of program: see `app.kinds.Kind`."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from app.access.apps import App
from app.checklists import context, service, taxonomy
from app.checklists.schemas import Entry, RecordEdit
from app.checklists.submit import stored_records
from app.checklists.training import TrainingSet
from app.database import Row
from app.fields import time_of
from app.inference.species import methods
from app.inference.species.model import ChecklistModel
from app.observations import withdrawals
from app.problems import Conflict, Refusal, validated
from app.programs.service import Program
from app.reviews.schemas import Review

METHODS = methods.METHODS
load = methods.load
profiles = context.profiles
rescore = context.rescore
affected = context.affected
training_set = TrainingSet

_ALSO_CALLED = {"name": "species", "value": "count"}


def starter(program: Program) -> ChecklistModel:
    return methods.starter(program.method)


def submitted(connection: Connection, program: Program, rows: Sequence[Row]) -> list[Row]:
    lists = context.stored(connection, {row["checklist_key"] for row in rows})
    fields = {one["key"]: {"checklist": one["id"]} | service.fields_of(one) for one in lists}
    return [
        {
            "species": row["species"],
            "count": None if row["value"] is None else int(row["value"]),
            "observed_at": time_of(row["observed_at"], program.zone),
            **{name: row[name] for name in ("latitude", "longitude", "photo_url")},
            **fields[row["checklist_key"]],
        }
        for row in rows
    ]


def edit(connection: Connection, program: Program, row: Row, body: Any, now: float, app: App | None) -> Row:
    """Fields that the edit does not name stay as they are. Those of the list may be repeated, not changed."""
    held = submitted(connection, program, [row])[0] | {"id": row["id"], "observer": row["observer"]}
    given = {_ALSO_CALLED.get(name, name): value for name, value in body.items()}
    for name in given.keys() & held.keys() - RecordEdit.model_fields.keys():
        if given.pop(name) != held[name]:
            cause = "it is not one record's to change: replace the list with PUT /checklists/{id}"
            raise Refusal(f"{name}: {cause}", field=name)
    edited = validated(RecordEdit, **{name: held[name] for name in RecordEdit.model_fields} | given)
    name = taxonomy.resolve(connection, program, [edited.species], remember=True)[edited.species]
    others = stored_records(connection, [row["checklist_key"]]) if name != row["species"] else []
    if any(other["species"] == name and not other["withdrawn"] for other in others):
        raise Conflict(
            f"species: {name} is on this list already: withdraw this record instead", field="species"
        )
    return {"species": name, "value": edited.count, "photo_url": edited.photo_url or None}


def restore(connection: Connection, program: Program, rows: Sequence[Row], now: float) -> None:
    for row in rows:
        service.restore(connection, program, context.stored(connection, [row["checklist_key"]])[0], now)
        same = [
            one
            for one in stored_records(connection, [row["checklist_key"]])
            if one["species"] == row["species"]
        ]
        if any(not one["withdrawn"] and one["key"] != row["key"] for one in same):
            raise Conflict(f"{row['species']} is on this list again, as another record.")
        withdrawals.restore(connection, program, [one for one in same if one["key"] == row["key"]], now)


def truth(connection: Connection, program: Program, row: Row, review: Review) -> Row:
    """A correction names the right species, the right count, or both. `true_value` may hold either."""
    if review.verdict != "corrected":
        correct = review.verdict == "correct"
        return {
            "true_value": row["value"] if correct else None,
            "true_species": row["species"] if correct else None,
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
        entry = validated(Entry, name=name or row["species"], count=count)
    except Refusal as refusal:
        field = "true_species" if refusal.errors[0]["field"] == "name" else "true_value"
        raise Refusal(f"{field}: {refusal.errors[0]['message']}", field=field) from None
    if entry.count == 0:
        raise Refusal("true_value: if there were none, give the verdict `rejected`", field="true_value")
    name = taxonomy.identify(connection, program, entry.name, review.new_species)
    if name == row["species"] and entry.count in (None, row["value"]):
        raise Refusal(
            "true_species: that is what was reported: give the verdict `correct`", field="true_species"
        )
    return {"true_value": entry.count, "true_species": name}
