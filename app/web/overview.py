"""The admin's first page."""

import time
from datetime import datetime, timedelta
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.models import trainings, versions
from app.core.reports import figures, overview, periods
from app.core.reports.periods import Period
from app.exchange.forms import service as forms
from app.exchange.forms.servers import SERVERS
from app.exchange.webhooks import service as webhooks
from app.storage.database import Row
from app.web.charts import counts as charts
from app.web.visit import Admin, Visit

router = APIRouter()


USUAL_DAYS = 90  # random checks are few, so their rate needs more than a month


@router.get("/overview")
def show(visit: Admin) -> Response:
    program, now = visit.program, time.time()
    with visit.database.read() as connection:
        return visit.page(
            "overview.html",
            **_of_period(connection, visit),
            stored=overview.stored(connection, program),
            waiting=overview.waiting(connection, program),
            oldest=overview.oldest_waiting(connection, program),
            days=overview.daily(connection, program, now),
            begun=overview.begun(connection, program),
            model=versions.get(connection, program),
            trainings=trainings.search(connection, program, 1)["items"],
            forms=forms.every(connection, program),
            servers=SERVERS,
            webhooks=webhooks.every(connection, program),
        )


def _of_period(connection: Connection, visit: Visit) -> Row:
    """By default the last months, or everything if nothing was observed in them."""
    program, today, shown = visit.program, datetime.now(visit.program.zone).date(), dict[str, Any]()
    whole, bulk = (periods.whole(connection, program, strays) for strays in (True, False))
    if not (whole and bulk):
        return {"period": None}
    choices = {
        name: Period(today - timedelta(days - 1), today)
        for name, days in (("30 days", 30), (f"{USUAL_DAYS} days", USUAL_DAYS), ("A year", 365))
    }
    period = choices[f"{USUAL_DAYS} days"]
    if bulk.until < period.since or bulk.since > today:
        period = whole
    try:
        period = visit.period(whole if visit.day("since") or visit.day("until") else period)
    except Refusal as refusal:
        shown["refusal"] = refusal
    quantity = visit.chosen if visit.request.query_params.get("quantity") else None
    found = figures.of(connection, program, period, quantity)
    if found["observations"]:
        # A mistyped year must not squeeze the rest into one bar.
        last = bulk.until if bulk.until < whole.until else max(bulk.until, today)
        since, until = max(period.since, bulk.since), min(period.until, last)
        drawn = Period(since, until) if since <= until else period
        shown["plot"] = charts.over_time(
            program, *figures.over_time(connection, program, drawn, quantity), found
        )
    return shown | {
        "period": period,
        "choices": choices | {"Everything": whole},
        "quantity": quantity,
        "figures": found,
        "quantities": {} if quantity else figures.by_quantity(connection, program, period),
    }
