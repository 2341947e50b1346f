"""The list of observations, with filters and verdicts in bulk."""

from datetime import timedelta

from fastapi import APIRouter, Response

from app.common.problems import Refusal, validated
from app.core.models import versions
from app.core.observations.schemas import Filters
from app.core.observations.search import search, total
from app.core.reviews import steps
from app.storage.database import Row
from app.web import bulk, undoing
from app.web.item import is_blind
from app.web.templating import VERDICTS
from app.web.visit import Reviewer, Visit

router = APIRouter()

ROWS = 50
SETS: dict[str, tuple[str, Row]] = {
    "queue": ("Waiting for review", {"flagged": True, "reviewed": False}),
    "all": ("Everything", {}),
    "audit": ("Random checks", {"audit": True}),
    "reviewed": ("Reviewed", {"reviewed": True}),
    **{verdict: (f"Reviewed: {words.lower()}", {"verdict": verdict}) for verdict, words in VERDICTS.items()},
    "withdrawn": ("Withdrawn", {"withdrawn": True}),
}
_FILTERS = (
    "show",
    "observer",
    "event",
    "site",
    "visit",
    "quantity",
    "species",
    "checklist",
    "error_type",
    "since",
    "until",
)


@router.get("/observations")
def listing(visit: Reviewer) -> Response:
    return _show(visit)


@router.post("/observations")
def review_many(visit: Reviewer) -> Response:
    try:
        return visit.redirect("observations", bulk.give(visit), **visit.asked(_FILTERS))
    except Refusal as refusal:
        return _show(visit, refusal)


@router.post("/observations/undo")
def undo(visit: Reviewer) -> Response:
    return visit.redirect("observations", undoing.undo(visit)[0], **visit.asked(_FILTERS))


def _filters(visit: Visit) -> Filters:
    given: Row = {name: text for name, text in visit.asked(_FILTERS).items() if text.strip()}
    _, chosen = SETS.get(given.pop("show", ""), SETS["queue"])
    for name, later in (("since", 0), ("until", 1)):  # the last day is included
        if day := visit.day(name):
            given[name] = str(day + timedelta(later))
    return validated(Filters, **given, **chosen)


def _show(visit: Visit, refusal: Refusal | None = None) -> Response:
    program, asked, cursor = visit.program, visit.asked(_FILTERS), visit.request.query_params.get("cursor")
    with visit.database.read() as connection:
        try:
            found = search(connection, program, filters := _filters(visit), ROWS, cursor, fresh=True)
            is_all = not (cursor or found["next"])
            found["total"] = len(found["items"]) if is_all else total(connection, program, filters)
        except Refusal as bad_filter:
            found, refusal = {"items": [], "next": None}, bad_filter
        types = [
            line
            for described in versions.get(connection, program).get("quantities", {}).values()
            for line in described["error_types"][1:]
        ]
        step = steps.latest(connection, visit.session, program.id)
    return visit.page(
        "observations.html",
        refusal,
        found=found,
        asked=asked,
        sets={name: words for name, (words, _) in SETS.items()},
        types={line["name"]: line["label"] for line in types},
        step=step,
        is_blind=is_blind,
    )
