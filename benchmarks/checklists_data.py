"""The Swiss breeding bird survey of 2014, as checklists."""

import csv
from datetime import UTC, datetime

import numpy as np

from app.inference.species.data import Checklists, key_of
from benchmarks import SHARED


def mhb2014() -> Checklists:
    visits, records = (
        list(csv.DictReader((SHARED / "checklists" / "mhb2014" / name).read_text("utf-8").splitlines()))
        for name in ("visits.csv", "observations.csv")
    )

    def numbers(name: str) -> np.ndarray:
        return np.array([float(visit[name] or "nan") for visit in visits])

    row = {visit["checklist_id"]: index for index, visit in enumerate(visits)}
    records.sort(key=lambda record: row[record["checklist_id"]])
    names, species = np.unique([record["scientific_name"] for record in records], return_inverse=True)
    return Checklists.of(
        names.tolist(),
        {name: numbers(name) for name in ("elevation", "forest")},
        observer=np.unique([visit["observer"] for visit in visits], return_inverse=True)[1],
        key=[key_of(visit["checklist_id"]) for visit in visits],
        site=np.unique([visit["site"] for visit in visits], return_inverse=True)[1],
        time=[datetime.fromisoformat(visit["date"]).replace(tzinfo=UTC).timestamp() for visit in visits],
        latitude=numbers("latitude"),
        longitude=numbers("longitude"),
        minutes=numbers("duration_minutes"),
        complete=True,
        checklist=[row[record["checklist_id"]] for record in records],
        species=species,
        count=[float(record["count"]) for record in records],
    )
