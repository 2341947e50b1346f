"""What a submitted checklist says, as the rows that hold it."""

from collections.abc import Mapping
from hashlib import blake2b

import orjson

from app.common import limits
from app.common.fields import seconds_of
from app.core.programs.service import Program
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.taxonomy import fold
from app.storage.database import Row, to_json

# A record repeats these columns of its list, for the queue's filters and the exports.
SHARED = ("observer_key", "observed_at", "latitude", "longitude")


def columns_of(checklist: Checklist, program: Program) -> Row:
    covariates = {
        name: value for name, value in sorted((checklist.covariates or {}).items()) if value is not None
    }
    return {
        "observed_at": checklist.observed_at and seconds_of(checklist.observed_at, program.zone),
        "latitude": checklist.latitude,
        "longitude": checklist.longitude,
        "site": checklist.site,
        "duration_minutes": checklist.duration_minutes,
        "complete": checklist.complete,
        "covariates": to_json(covariates),
    }


def digest_of(checklist: Checklist, columns: Row) -> str:
    """Equal for the same content, in whatever order the species come."""
    entries = sorted(
        (fold(entry.name), str(entry.count), entry.photo_url or "") for entry in checklist.species
    )
    return blake2b(orjson.dumps([checklist.observer, columns, entries]), digest_size=12).hexdigest()


def records_of(checklist: Checklist, id: str, names: Mapping[str, str]) -> dict[str, Row]:
    """One record a species found, by its stored name. A species that is listed twice has its counts added."""
    records: dict[str, Row] = {}
    for entry in checklist.species:
        if entry.count == 0:
            continue
        name = names[entry.name]
        if record := records.get(name):
            record["value"] = ((record["value"] or 0) + (entry.count or 0)) or None
            record["photo_url"] = record["photo_url"] or entry.photo_url or None
            record["entries"] += 1
        else:
            records[name] = {
                "id": entry.id or record_id(id, name),
                "species": name,
                "value": entry.count,
                "photo_url": entry.photo_url or None,
                "entries": 1,
            }
    return records


def record_id(list_id: str, name: str) -> str:
    id = f"{list_id}/{name}"
    if len(id) <= limits.ID_LENGTH:
        return id
    return f"{id[: limits.ID_LENGTH - 17]}~{blake2b(id.encode(), digest_size=8).hexdigest()}"
