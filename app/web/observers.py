"""The list of observers, and each one's page."""

from fastapi import APIRouter, Response

from app.common.fields import Id, Text
from app.common.problems import Refusal
from app.core.kind.protocol import kind_of
from app.core.models import versions
from app.core.observers import roster
from app.core.reports import observers as service
from app.core.reports import record
from app.erasure import service as erasure
from app.web.charts import counts, models
from app.web.visit import Admin, Reviewer, Visit

router = APIRouter()

ROWS = 25


@router.get("/observers")
def listing(visit: Reviewer, search: Text = "", cursor: str | None = None) -> Response:
    with visit.database.read() as connection:
        found = service.search(connection, visit.program, search.strip(), ROWS, cursor)
        model = versions.get(connection, visit.program)
    return visit.page("observers.html", found=found, search=search, model=model, fewest=record.FEWEST_CHECKED)


@router.get("/observer")
def observer(visit: Reviewer, id: Id, erasing: bool = False) -> Response:
    return _show(visit, id, erasing=erasing)


@router.post("/observer/erase")
def erase(visit: Admin, id: Id) -> Response:
    if not visit.typed("sure"):
        return _show(visit, id, Refusal("Tick this box to erase them.", field="sure"), erasing=True)
    with visit.database.read() as connection:
        left = erasure.left(connection, visit.program, id)
    erasure.erase(visit.database, visit.program.id, id)
    if left:  # shown now or never, since the name is not kept
        return visit.page("erased.html", left=left)
    return visit.redirect("observers", "The observer is erased. Their observations stay, unnamed.")


def _show(visit: Visit, id: str, refusal: Refusal | None = None, erasing: bool = False) -> Response:
    program = visit.program
    with visit.database.read() as connection:
        row = roster.find(connection, program, id)
        return visit.page(
            "observer.html",
            refusal,
            observer=service.views(connection, program, [row])[0],
            erased=row.erased,
            fewest=record.FEWEST_CHECKED,
            left=erasure.left(connection, program, id) if erasing and visit.is_admin else None,
            record_plot=counts.record,
            charts=models,
            periods=record.over_time(connection, program, row.key),
            model=visit.narrowed(versions.get(connection, program)),
            own=kind_of(program).record(connection, program, row.key),
        )
