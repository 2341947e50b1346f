"""Choosing what to export, and downloading it."""

from fastapi import APIRouter, Response

from app.common.problems import Refusal, validated
from app.core.reports import overview
from app.exchange.exports import service
from app.exchange.exports.schemas import Wanted
from app.storage.database import Row
from app.web.visit import Admin, Visit

router = APIRouter(prefix="/export")

SEVERAL = ("site", "observer", "quantity")


@router.get("")
def choose(visit: Admin) -> Response:
    return _page(visit)


@router.get("/download")
def download(visit: Admin) -> Response:
    query = visit.request.query_params
    given: Row = {name: query[name].strip() for name in Wanted.model_fields if query.get(name, "").strip()}
    given |= {name: [text.strip() for text in query.getlist(name) if text.strip()] for name in SEVERAL}
    try:
        wanted = validated(Wanted, **given)
        file = service.export(visit.database, visit.program, wanted)
    except Refusal as refusal:
        return _page(visit, refusal)
    return visit.download(file.name, file.content, file.media_type)


def _page(visit: Visit, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        stored = overview.stored(connection, visit.program)
    return visit.page("export.html", refusal, stored=stored, asked=visit.request.query_params)
