"""How KoboToolbox and ODK Central are doing, their history, and what could not be read from them."""

import time

from fastapi import APIRouter, Response

from app.common.problems import Conflict, Refusal
from app.exchange.forms import history, service, unread
from app.exchange.forms.schemas import Service
from app.exchange.forms.servers import SERVERS
from app.web.templating import count
from app.web.visit import Admin, Serial, Visit

router = APIRouter(prefix="/forms")

ROWS = 25


@router.get("")
def listing(visit: Admin, cursor: str | None = None) -> Response:
    return _list(visit, cursor)


@router.post("/remove")
def remove(visit: Admin, name: Service) -> Response:
    with visit.database.write() as connection:
        service.remove(connection, visit.program, name)
    return visit.redirect("forms", f"{SERVERS[name].NAME}'s settings are forgotten. Its observations stay.")


@router.post("/poll")
def poll(visit: Admin, name: Service) -> Response:
    with visit.database.write() as connection:
        service.poll_soon(connection, visit.program, name)
    return visit.redirect("forms", f"The worker will ask {SERVERS[name].NAME} in a moment.")


@router.post("/reread")
def read_again(visit: Admin, name: Service) -> Response:
    with visit.database.write() as connection:
        history.read_again(connection, visit.program, name, time.time())
    return visit.redirect("forms", "The worker will read the form's history again in a moment.")


@router.post("/undo")
def undo(visit: Admin, name: Service) -> Response:
    try:
        undone = history.undo(visit.database, visit.program, name, f"force-{name}" in visit.form)
    except Conflict as refusal:
        cause = str(refusal).rpartition(". ")[0]
        return _list(
            visit, None, Conflict(f"{cause}. Tick the box to undo it all the same.", field=f"force-{name}")
        )
    return visit.redirect("forms", f"Removed {count(undone['observations'], 'reading')}.")


@router.post("/retry")
def retry(visit: Admin) -> Response:
    counts = unread.retry(visit.database, visit.program.id)
    return visit.redirect(
        "forms", f"Read {count(counts['read'], 'submission')}; {counts['unread']:,} still unread."
    )


@router.post("/discard")
def discard(visit: Admin, id: Serial | None = None) -> Response:
    with visit.database.write() as connection:
        discarded = unread.discard(connection, visit.program, id)
    return visit.redirect("forms", f"Discarded {count(discarded, 'submission')}.")


def _list(visit: Visit, cursor: str | None, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        forms = service.every(connection, visit.program)
        found = unread.search(connection, visit.program, ROWS, cursor)
    return visit.page("forms.html", refusal, forms=forms, found=found, servers=SERVERS)
