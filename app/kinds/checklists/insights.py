"""What the pages show of a record, an observer and a program. Those with places are for reviewers only."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.core.models import versions
from app.inference.common import positions
from app.inference.species.accumulation import skill_over_time
from app.inference.species.frequency import UNUSUAL
from app.inference.species.model import ChecklistModel
from app.kinds.checklists import arrays, places, stored, taxonomy
from app.storage.database import Row, fetch, fetch_as
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import QUEUED, WHOLE, Observation, made_at, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

NEARBY_KILOMETRES = 25
NEARBY_DAYS = 30
LATEST_LISTS = 2_000


def claim(program: Program, fields: Row, named: bool = True) -> str:
    seen = fields.get("count") or fields.get("value")
    return (
        fields["species"]
        + (f" ×{seen:,.0f}" if seen else "")
        + " (unvetted)" * (fields.get("vetted") is False or bool(fields.get("qualifier")))
    )


def evidence(connection: Connection, program: Program, row: Observation, score: Row) -> Row:
    instead = {one["name"]: one["probability"] for one in score["likely_instead"]}
    common = taxonomy.common_names(connection, program, [row.species or "", *instead])
    return {
        "common_name": common.get(row.species or ""),
        "answers": [
            {"value": name, "text": name, "why": common.get(name), "probability": chance}
            for name, chance in instead.items()
        ],
        "nearby": nearby(connection, program, row),
        "species": versions.active(connection, program).names,  # the commonest first
    }


def season(connection: Connection, program: Program, record: Observation) -> Row:
    """A record's species' `frequency` about its place in each of 52 weeks, None where data is too thin."""
    model: ChecklistModel = versions.active(connection, program)
    place = np.array([record.latitude, record.longitude], float)
    weeks = model.frequency.season(model.columns.get(record.species or "", -1), *place)
    day = record.observed_at and datetime.fromtimestamp(record.observed_at, program.zone).timetuple().tm_yday
    return {
        "frequency": [None if np.isnan(share) else share for share in weeks.frequency.tolist()],
        **{name: getattr(weeks, name).tolist() for name in ("lists", "kilometres", "days")},
        "week": min((day - 1) // 7, 51) if day else None,
        "unusual_below": UNUSUAL,
    }


def nearby(connection: Connection, program: Program, record: Observation, most: int = 6) -> list[Row]:
    """Other records of its species within 25 km and 30 days, or else at its site. The nearest come first."""
    if (when := record.observed_at) is None:
        return []
    c = observations.c
    query = WHOLE.where(c.species == record.species, c.key != record.key, ~c.withdrawn)
    if record.latitude is None:
        own = stored.lists(connection, [record.checklist_key])
        visits = [row.key for row in places.other_visits(connection, program, own)[0][1:]]
        found = [
            row | {"kilometres": 0.0} for row in fetch(connection, query.where(c.checklist_key.in_(visits)))
        ]
    else:
        found = fetch(connection, query.where(_around(observations, record)))
        away = _kilometres(record, [(row["latitude"], row["longitude"]) for row in found])
        for row, distance in zip(found, away, strict=True):
            row["kilometres"] = distance
    found = [row for row in found if row["kilometres"] <= NEARBY_KILOMETRES]
    found.sort(key=lambda row: (round(row["kilometres"]), abs(row["observed_at"] - when)))
    shown = ("id", "observer", "kilometres", "latitude", "longitude", "verdict", "error_probability")
    return [
        {name: row[name] for name in shown}
        | {
            "count": row["value"] and int(row["value"]),
            "observed_at": time_of(row["observed_at"], program.zone),
        }
        for row in found[:most]
    ]


def surroundings(connection: Connection, program: Program, record: Observation) -> Row:
    """By place, the ids of nearby records `with` its species, and the count of complete lists `without`."""
    found: Row = {"with": defaultdict(list), "without": Counter(), "days": NEARBY_DAYS}
    if record.observed_at is None or record.latitude is None:
        return found
    c, o = checklists.c, observations.c
    its = (o.checklist_key == c.key) & (o.species == record.species) & ~o.withdrawn
    gap = sa.func.abs(c.observed_at - record.observed_at)
    query = sa.select(c.latitude, c.longitude, c.complete, o.id, o.verdict, o.true_species, gap)
    query = query.outerjoin_from(checklists, observations, its)
    query = query.where(_around(checklists, record), c.key != record.checklist_key, ~c.withdrawn)
    lists = connection.execute(query.order_by(gap).limit(LATEST_LISTS)).all()
    if len(lists) == LATEST_LISTS:
        found["days"] = math.ceil(lists[-1][-1] / 86_400)
    for one, away in zip(lists, _kilometres(record, [one[:2] for one in lists]), strict=True):
        is_right = one.id and one.verdict != "rejected" and one.true_species in (None, record.species)
        if away <= NEARBY_KILOMETRES and is_right:
            found["with"][round(one.latitude, 3), round(one.longitude, 3)].append(one.id)
        elif away <= NEARBY_KILOMETRES and one.complete:
            found["without"][round(one.latitude, 3), round(one.longitude, 3)] += 1
    return found


def of_day(connection: Connection, program: Program, start: float, end: float) -> list[Row]:
    """The latest lists between these times, each with its counts of `species` and of records `waiting`."""
    c, o = checklists.c, observations.c
    counts = sa.func.count(o.key).label("species"), sa.func.count().filter(QUEUED).label("waiting")
    query = sa.select(
        *c["id", "site", "latitude", "longitude", "observed_at"], observers.c.id.label("observer"), *counts
    )
    query = query.select_from(
        checklists.join(observers).outerjoin(observations, (o.checklist_key == c.key) & ~o.withdrawn)
    )
    query = query.where(c.program_id == program.id, c.observed_at >= start, c.observed_at < end, ~c.withdrawn)
    return fetch(
        connection, query.group_by(c.key, observers.c.id).order_by(c.observed_at.desc()).limit(LATEST_LISTS)
    )


def record(connection: Connection, program: Program, observer_key: int) -> Row:
    """An observer's timed complete `lists`, and their species in an hour in each quarter of a year.

    Their own curve is in `reports.observers.get`, and the groups' in the model's `skill_groups`.
    """
    c = checklists.c
    timed = stored.BRIEF.where(
        c.observer_key == observer_key, c.complete, ~c.withdrawn, c.duration_minutes > 0
    )
    when = made_at(checklists)
    rows = fetch_as(ListRow, connection, timed.order_by(when.desc()).limit(LATEST_LISTS))
    lists, _ = arrays.build(rows, arrays.records_of(connection, [row.key for row in rows]), [])
    points = zip(lists.minutes.tolist(), lists.found.tolist(), strict=True)
    shown: Row = {
        "lists": [{"minutes": minutes, "species": found} for minutes, found in points],
        "over_time": [],
    }
    groups = versions.active(connection, program).groups
    if rows and groups.curves.any():
        dates = (datetime.fromtimestamp(row.observed_at or row.received_at, program.zone) for row in rows)
        quarter = np.array([4 * date.year + (date.month - 1) // 3 for date in dates])
        _, *columns = skill_over_time(groups, lists.observer, quarter, lists.minutes, lists.found)
        shown["over_time"] = [
            {"period": f"{period // 4} Q{period % 4 + 1}", "lists": count, "species_per_hour": per_hour}
            for period, count, per_hour in zip(*(column.tolist() for column in columns), strict=True)
        ]
    return shown


def quotes(connection: Connection, program: Program, keys: Sequence[int]) -> list[list[str]]:
    """A record's reasons are the same for everyone."""
    return [[] for _ in keys]


def _around(table: sa.Table, record: Observation) -> sa.ColumnElement[bool]:
    """Near in time and in latitude. It is for `_kilometres` to say which are near in place."""
    when, north = record.observed_at or 0, record.latitude or 0
    seconds, degrees = NEARBY_DAYS * 86_400, NEARBY_KILOMETRES / 111
    return sa.and_(
        table.c.program_id == record.program_id,
        table.c.observed_at.between(when - seconds, when + seconds),
        table.c.latitude.between(north - degrees, north + degrees),
    )


def _kilometres(record: Observation, places: Sequence[Sequence[float]]) -> list[float]:
    points = positions(*np.array([(record.latitude, record.longitude), *places]).T)
    return np.linalg.norm(points[1:] - points[0], axis=1).tolist()
