"""The report in the API, and on an admin's page. Only this layer may write HTML."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from app.api.callers import Db, Reviewer
from app.api.routing import new_router
from app.common.problems import Refusal, validated
from app.core.reports import periods
from app.web.reports import document
from app.web.reports.document import Wanted
from app.web.visit import Admin, Visit

api = new_router("Files")
router = APIRouter(prefix="/report")

_HEADERS = {
    "Content-Security-Policy": f"{document.POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@api.get("/report", response_class=HTMLResponse)
def get_report(wanted: Annotated[Wanted, Query()], caller: Reviewer, database: Db) -> Response:
    """A period's report, as one HTML file: sites, months, flags, the error rate, mistakes and people."""
    return HTMLResponse(document.write(database, caller.program, wanted), headers=_HEADERS)


@router.get("")
def choose(visit: Admin) -> Response:
    return _page(visit)


@router.get("/show")
def show(visit: Admin) -> Response:
    query = visit.request.query_params
    try:
        wanted = validated(Wanted, **{name: query[name] for name in Wanted.model_fields if query.get(name)})
        text = document.write(visit.database, visit.program, wanted)
    except Refusal as refusal:
        return _page(visit, refusal)
    saved = {"Content-Disposition": 'attachment; filename="report.html"'} if "download" in query else {}
    return HTMLResponse(text, headers=_HEADERS | saved)


def _page(visit: Visit, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        whole = periods.whole(connection, visit.program, strays=False)
    return visit.page("report.html", refusal, whole=whole, asked=visit.request.query_params)
