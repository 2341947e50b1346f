"""The admin's first page."""

import time

from fastapi import APIRouter, Response

from app.core.models import trainings, versions
from app.core.reports import overview
from app.exchange.forms import service as forms
from app.exchange.forms.servers import SERVERS
from app.exchange.webhooks import service as webhooks
from app.web.visit import Admin

router = APIRouter()


@router.get("/overview")
def show(visit: Admin) -> Response:
    program, now = visit.program, time.time()
    with visit.database.read() as connection:
        return visit.page(
            "overview.html",
            stored=overview.stored(connection, program),
            waiting=overview.waiting(connection, program),
            quantities=overview.by_quantity(connection, program),
            oldest=overview.oldest_waiting(connection, program),
            days=overview.daily(connection, program, now),
            caught=overview.caught(connection, program, now),
            audit=overview.audit(connection, program, now),
            audit_days=overview.AUDIT_DAYS,
            model=versions.get(connection, program, program.active_version),
            trainings=trainings.search(connection, program, 1)["items"],
            forms=forms.every(connection, program),
            servers=SERVERS,
            webhooks=webhooks.every(connection, program),
        )
