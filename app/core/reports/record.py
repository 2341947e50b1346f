"""An observer's record, as reviewers see it."""

from collections import defaultdict
from datetime import date, datetime, timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.models import versions
from app.core.observers import profiles
from app.core.reviews.errors import JUDGED, counts_of, was_wrong
from app.storage.database import Row, fetch
from app.storage.tables.observations import Observation, made_at, observations
from app.storage.tables.programs import Program

LATEST_VERDICTS = 100
PERIODS = 24
FEWEST_CHECKED = 5  # with fewer, what a model says of someone is what it says of anyone
QUARTER_HOUR = 900  # every zone's midnight falls on one

_c = observations.c


def standing(connection: Connection, program: Program, observation: Observation) -> Row:
    """What the model makes of an observation's observer, and how their other observations were judged.

    It is quick however long their record is, as the review page needs.
    """
    shown = _c["id", "quantity", "value", "qualifier", "species", "verdict", "true_value", "true_species"]
    query = sa.select(*shown, was_wrong(connection, program).label("wrong"))
    theirs = query.where(_c.observer_key == observation.observer_key, _c.key != observation.key)
    latest = theirs.where(_c.verdict.is_not(None), JUDGED).order_by(_c.key.desc()).limit(LATEST_VERDICTS)
    judged = fetch(connection, latest)
    people = profiles.load(connection, [observation.observer_key])
    model = versions.active(connection, program)
    described = model.describe_observers(profiles.of(connection, program, people, fresh=False))[0]
    errors = [row for row in judged if row["wrong"]]
    return described | {"erased": people[0].erased, "judged": len(judged), "errors": errors}


def over_time(connection: Connection, program: Program, observer_key: int) -> list[Row]:
    """Their latest weeks, or months if they span more, each with its `right`, `wrong` and `unchecked`."""
    when = sa.func.floor(made_at(observations) / QUARTER_HOUR).label("slot")
    counted = {"all": sa.true(), "judged": JUDGED, "wrong": was_wrong(connection, program)}
    query = sa.select(when, *counts_of(counted))
    theirs = query.where(_c.observer_key == observer_key, ~_c.withdrawn)
    slots = fetch(connection, theirs.group_by("slot").order_by("slot"))
    days = [datetime.fromtimestamp(row["slot"] * QUARTER_HOUR, program.zone).date() for row in slots]
    weekly = bool(days) and (days[-1] - days[0]).days < 7 * (PERIODS - 1)
    periods: dict[date, Row] = defaultdict(lambda: {"right": 0, "wrong": 0, "unchecked": 0})
    for day, row in zip(days, slots, strict=True):
        period = periods[day - timedelta(day.weekday()) if weekly else day.replace(day=1)]
        period["right"] += row["judged"] - row["wrong"]
        period["wrong"] += row["wrong"]
        period["unchecked"] += row["all"] - row["judged"]
    return [{"start": start, "weekly": weekly} | counts for start, counts in periods.items()][-PERIODS:]
