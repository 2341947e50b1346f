"""The public checklist data, as the models take it."""

import csv
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from app.inference.species.data import Checklists, key_of
from app.inference.species.occupancy import PARTS, Design, OccupancyFit, fit_occupancy
from benchmarks import SHARED


def survey(name: str) -> Checklists:
    """`kerala-atlas`, `mhb2014` or `hbef2015`. The last names no observers, so each day counts as one."""
    visits, records = (
        list(csv.DictReader((SHARED / "checklists" / name / file).read_text("utf-8").splitlines()))
        for file in ("visits.csv", "observations.csv")
    )

    def numbers(column: str) -> np.ndarray:
        return np.array([float(visit[column] or "nan") for visit in visits])

    row = {visit["checklist_id"]: index for index, visit in enumerate(visits)}
    records.sort(key=lambda record: row[record["checklist_id"]])
    names, species = np.unique([record["scientific_name"] for record in records], return_inverse=True)
    dates = [visit.get("observed_at") or visit["date"] for visit in visits]
    observers = [visit.get("observer") or visit["date"] for visit in visits]
    return Checklists.of(
        names.tolist(),
        {column: numbers(column) for column in ("elevation", "forest") if column in visits[0]},
        observer=np.unique(observers, return_inverse=True)[1],
        key=[key_of(visit["checklist_id"]) for visit in visits],
        site=np.unique([visit["site"] for visit in visits], return_inverse=True)[1],
        time=[datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp() for date in dates],
        latitude=numbers("latitude"),
        longitude=numbers("longitude"),
        minutes=numbers("duration_minutes"),
        complete=True,
        checklist=[row[record["checklist_id"]] for record in records],
        species=species,
        count=[float(record.get("count", "nan")) for record in records],
    )


def reference_fits() -> Iterator[tuple[str, dict[str, Any], OccupancyFit]]:
    """Each of unmarked's fits with its name, and ours of the same model."""
    for path in sorted((SHARED / "checklists").glob("*/expected.json")):
        rows = list(csv.DictReader(path.with_name("long.csv").read_text().splitlines()))
        _, first, site = np.unique([row["site"] for row in rows], return_index=True, return_inverse=True)
        detected = np.array([row["detected"] == "1" for row in rows])
        for expected in json.loads(path.read_text())["models"]:
            designs = [
                Design.of(
                    len(of), {name: np.array([row[name] for row in of], float) for name in expected[part]}
                )
                for part, of in zip(PARTS, ([rows[index] for index in first], rows, rows), strict=True)
                if expected[part] is not None
            ]
            yield f"{path.parent.name} {expected['name']}", expected, fit_occupancy(site, detected, *designs)
