"""An import's report and what can be done with it."""

from fastapi import APIRouter, Response

from app.common.problems import Conflict, Refusal
from app.exchange.imports import queueing, service, undoing
from app.web.templating import count
from app.web.visit import Admin, Serial, Visit

router = APIRouter()


@router.get("/import/report")
def report(visit: Admin, id: Serial) -> Response:
    return _show(visit, id)


@router.get("/import/refused")
def refused(visit: Admin, id: Serial) -> Response:
    with visit.database.read() as connection:
        return visit.download(f"refused-{id}.csv", [service.refused_rows(connection, visit.program, id)])


@router.post("/import/queue")
def queue(visit: Admin, id: Serial) -> Response:
    queued = queueing.queue(visit.database, visit.program.id, id).queued
    return visit.redirect("import/report", f"{count(queued, 'observation')} joined the queue.", id=id)


@router.post("/import/undo")
def undo(visit: Admin, id: Serial) -> Response:
    try:
        undone = undoing.undo(visit.database, visit.program.id, id, "force" in visit.form)
    except Conflict as refusal:
        cause = str(refusal).partition(". ")[0]
        return _show(visit, id, Conflict(f"{cause}. Tick this box to undo it all the same.", field="force"))
    return visit.redirect("import/report", f"Removed {count(undone.observations, 'observation')}.", id=id)


def _show(visit: Visit, id: int, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        return visit.page("import_report.html", refusal, report=service.get(connection, visit.program, id))
