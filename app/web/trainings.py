"""Retraining, comparing model versions, and rolling back."""

import time

from fastapi import APIRouter, Response

from app.common import limits
from app.core.models import trainings, versions
from app.storage.database import Row
from app.web.templating import community, plain
from app.web.visit import Admin, Serial

router = APIRouter()

ROWS = 10
_COMPARED = {
    "error_types": "Error types, as shares of readings",
    "communities": "Communities, as shares of observers",
    "skill_groups": "Skill groups, as shares of observers",
    "confusions": "Possible confusions, as shares of visits",
}


@router.get("/training")
def show(visit: Admin, cursor: str | None = None) -> Response:
    with visit.database.read() as connection:
        latest = trainings.search(connection, visit.program, ROWS)["items"]
        found = versions.search(connection, visit.program, ROWS, cursor)
    return visit.page("training.html", trainings=latest, found=found)


@router.post("/training")
def retrain(visit: Admin) -> Response:
    with visit.database.write() as connection:
        trainings.request(connection, visit.program.id, "request", time.time())
    return visit.redirect("training")


@router.get("/training/compare")
def compare(visit: Admin, version: Serial) -> Response:
    """A version beside the active one."""
    with visit.database.read() as connection:
        both = [versions.get(connection, visit.program, n) for n in (visit.program.active_version, version)]
        latest = trainings.search(connection, visit.program, limits.PAGE_ROWS)["items"]
    both = list(map(visit.narrowed, both))
    reasons = {training["model_version"]: training["reason"] for training in latest}
    tables = {heading: _side_by_side(both, part) for part, heading in _COMPARED.items()}
    return visit.page("compare.html", both=both, reasons=reasons, tables=tables)


@router.post("/training/activate")
def activate(visit: Admin, version: Serial) -> Response:
    with visit.database.write() as connection:
        versions.choose(connection, visit.program.id, version, time.time())
    return visit.redirect("training", f"Version {version} is active.")


@router.post("/training/lift")
def lift_hold(visit: Admin) -> Response:
    with visit.database.write() as connection:
        versions.lift_hold(connection, visit.program.id)
    return visit.redirect("training", "The hold is lifted: the next training may go live.")


def _side_by_side(both: list[Row], part: str) -> dict[str, list[float | None]]:
    """Each entry's share in each model. Names stay the same from one version to the next."""
    rows: dict[str, list[float | None]] = {}
    words = community if part == "communities" else plain
    for side, model in enumerate(both):
        for entry in model.get(part, []):
            name = words(entry["name"]) if "name" in entry else f"{entry['present']} as {entry['reported']}"
            rows.setdefault(name, [None, None])[side] = entry.get("share", entry.get("strength"))
    return rows
