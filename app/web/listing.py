"""The list of observations, with filters and verdicts in bulk."""

import time
from datetime import date, timedelta

from fastapi import APIRouter, Response

from app.common.problems import Conflict, Refusal, validated
from app.core.kind.review import BulkReview
from app.core.kind.revisions import Stale
from app.core.models import versions
from app.core.observations.schemas import Filters
from app.core.observations.search import search
from app.core.reviews import service as reviews
from app.core.reviews import steps
from app.storage.database import Row
from app.web import undoing
from app.web.item import is_blind
from app.web.templating import VERDICTS, count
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
    "error_type",
    "since",
    "until",
)


@router.get("/observations")
def listing(visit: Reviewer) -> Response:
    return _show(visit)


@router.post("/observations")
def review_many(visit: Reviewer) -> Response:
    seen = visit.revisions()
    try:
        if not seen:
            raise Refusal("Tick the observations that the verdict is for.")
        given = {"verdict": visit.typed("verdict"), "note": visit.typed("note") or None}
        bulk = validated(BulkReview, ids=list(seen), revisions=seen, **given)
        with visit.database.write() as connection:
            rows = reviews.give(
                connection, visit.program.id, bulk.reviews(), visit.session.key.id, time.time()
            )
            steps.remember(connection, visit.session, visit.program.id, rows)
    except Stale:
        cause = "Some were edited or reviewed while you had the list open. They are no longer ticked."
        return _show(visit, Conflict(cause))
    except Refusal as refusal:
        return _show(visit, refusal)
    repeated = f" You had given it to {len(seen) - len(rows):,} already." if len(rows) < len(seen) else ""
    return visit.redirect("observations", f"Saved {count(len(rows), 'verdict')}.{repeated}", **_asked(visit))


@router.post("/observations/undo")
def undo(visit: Reviewer) -> Response:
    return visit.redirect("observations", undoing.undo(visit)[0], **_asked(visit))


def _asked(visit: Visit) -> dict[str, str]:
    return {name: visit.request.query_params.get(name, "") for name in _FILTERS}


def _filters(asked: dict[str, str]) -> Filters:
    given: Row = {name: text for name, text in asked.items() if text}
    _, chosen = SETS.get(given.pop("show", ""), SETS["queue"])
    if "until" in given:
        try:  # the last day is included
            given["until"] = str(date.fromisoformat(given["until"]) + timedelta(1))
        except (ValueError, OverflowError):
            raise Refusal("Give a date, such as 2026-07-14.", field="until") from None
    return validated(Filters, **given, **chosen)


def _show(visit: Visit, refusal: Refusal | None = None) -> Response:
    program, asked, cursor = visit.program, _asked(visit), visit.request.query_params.get("cursor")
    with visit.database.read() as connection:
        try:
            found = search(connection, program, _filters(asked), ROWS, cursor, fresh=True)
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
