"""Checklists in a period's report."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.reporting import Log, Mistake, Place
from app.core.observations.service import views
from app.inference.wording import is_worth_naming
from app.storage.tables.checklists import checklists
from app.storage.tables.observations import Observation, made_at, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

_c, _record = checklists.c, observations.c


def logs(connection: Connection, program: Program, start: float, end: float) -> tuple[list[Log], list[Place]]:
    when, records = made_at(checklists), sa.func.count(_record.key)
    found = sa.case((_c.complete, records.filter(_record.verdict.is_distinct_from("rejected"))))
    numbers = _c.observer_key, _c.observed_at, found, records, records.filter(_record.flag_reason != "audit")
    query = (
        sa.select(_c.site, observers.c.id, _c.latitude, _c.longitude, *numbers)
        .join_from(checklists, observers)
        .outerjoin(observations, (_record.checklist_key == _c.key) & ~_record.withdrawn)
        .where(_c.program_id == program.id, when >= start, when < end, ~_c.withdrawn)
    )
    places: list[Place] = []
    at: dict[tuple[str, bool], int] = {}
    table = []
    for site, name, north, east, *rest in connection.execute(query.group_by(_c.key, observers.c.id)):
        if (which := (site or name, site is None)) not in at:
            at[which] = len(places)
            places.append(Place(*which, north, east))
        table.append((at[which], *rest))
    columns = np.array(table, float).reshape(-1, 6).T
    place, observer = columns[:2].astype(np.int64)
    return [
        Log("Species on a complete list", "species", False, False, place, place, observer, *columns[2:])
    ], places


def mistakes(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Mistake]:
    found = []
    for row, view in zip(rows, views(connection, program, rows), strict=True):
        score, is_found = view["score"], row.verdict in ("corrected", "rejected")
        instead = row.true_species if is_found else (score.get("correction") or {}).get("value")
        high = not is_found and is_worth_naming(score.get("count_too_high") or 0, score["error_probability"])
        if instead and instead != row.species:
            what = f"{instead} reported as {row.species}"
            advice = f"Practise telling {row.species} from {instead}."
        elif instead or high:
            what, advice = "A wrong count", "Please check each count before you send the list."
        else:
            what, advice = f"{row.species} reported wrongly", f"Take a second look at {row.species}."
        found.append(Mistake(row.observer_key, what, advice, is_found))
    return found
