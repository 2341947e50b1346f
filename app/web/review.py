"""Working through the queue, one item at a time."""

import time
from typing import Any

from fastapi import APIRouter, Response

from app.fields import Id
from app.intake.forms import photos
from app.observations import service as observations
from app.problems import Conflict, Refusal, validated
from app.programs import overview
from app.programs import service as programs
from app.reviews import claims
from app.reviews import service as reviews
from app.reviews.schemas import Review
from app.sessions import steps
from app.web import item
from app.web.templating import claim, count, verdict
from app.web.visit import Reviewer, Visit

router = APIRouter()


@router.get("/review")
def review(visit: Reviewer, id: Id | None = None) -> Response:
    """The next item of the queue, or the one that is named."""
    return _show(visit, id)


@router.post("/review")
def answer(visit: Reviewer, id: Id, opened: bool = False) -> Response:
    """An item that was `opened` from a list stays on the page. Otherwise the next one follows."""
    program, now = visit.program, time.time()
    try:
        with visit.database.write() as connection:
            programs.lock(connection, program.id)
            row = observations.find(connection, program, id)
            if visit.typed("seen") != item.fingerprint(row):
                raise Conflict("The observer has just changed it. Please look at it again.")
            reviews.give(connection, program.id, [id], _review_of(visit), visit.session.key.id, now)
            row = observations.find(connection, program, id)
            steps.remember(connection, visit.session, [row])
    except Refusal as refusal:
        return _show(visit, id, refusal=refusal, opened=opened)
    return _then(visit, f"Saved. {claim(row, program)}: {verdict(row, program)}.", id if opened else None)


@router.post("/review/skip")
def skip(visit: Reviewer, id: Id) -> Response:
    with visit.database.write() as connection:
        claims.take(connection, visit.program.id, visit.session.holder, time.time(), skip=[id])
        row = observations.find(connection, visit.program, id)
        steps.remember(connection, visit.session, [row], skipped=True)
    return _then(visit, f"Skipped {claim(row, visit.program)}. Someone else can look at it.")


@router.post("/review/undo")
def undo(visit: Reviewer) -> Response:
    with visit.database.write() as connection:
        rows = steps.undo(connection, visit.session, visit.program.id, time.time())
        if len(rows) == 1:
            claims.hold(connection, visit.program.id, visit.session.holder, rows[0]["key"], time.time())
    if len(rows) == 1:
        return _then(visit, "Undone. Here it is again.", rows[0]["id"], opened=False)
    if rows:
        return _then(visit, f"Undid {count(len(rows), 'verdict')}.")
    return _then(visit, "Nothing was undone: that verdict has since been changed.")


@router.get("/review/photo")
async def photo(visit: Reviewer, id: Id) -> Response:
    fetched = await photos.fetch(visit.database, visit.program, id)
    return Response(fetched.content, headers=photos.HEADERS, media_type=fetched.media_type)


def _review_of(visit: Visit) -> Review:
    """From the button that was pressed: a verdict, a suggested answer, or the one beside the typed answer."""
    note = visit.typed("note") or None
    field = "true_value" if visit.program.kind == "reading" else "true_species"
    if suggested := visit.typed("answer"):
        return validated(Review, verdict="corrected", note=note, **{field: suggested})
    if visit.typed("verdict") != "corrected":
        return validated(Review, verdict=visit.typed("verdict"), note=note)
    typed = {name: visit.typed(name) for name in ("true_value", "true_species") if visit.typed(name)}
    if not typed:
        raise Refusal("Type the right answer first.", field=field)
    if "true_species" in visit.form and not typed.get("true_value", "1").isdecimal():
        raise Refusal("A count is a whole number.", field="true_value")
    return validated(Review, verdict="corrected", note=note, **typed)


def _then(visit: Visit, notice: str, id: str | None = None, opened: bool = True) -> Response:
    """Our script swaps the answer into the page, which saves it the round trip of a redirect."""
    if "x-swap" in visit.request.headers:
        return _show(visit, id, notice=notice, opened=bool(id) and opened)
    return visit.redirect("review", notice, id=id)


def _show(visit: Visit, id: str | None, **shown: Any) -> Response:
    program = visit.program
    if id is None:
        # The second is claimed too, so that its photo and plot can be loaded ahead.
        with visit.database.write() as connection:
            rows = claims.take(connection, program.id, visit.session.holder, time.time(), count=2)
    with visit.database.read() as connection:
        if id is not None:
            rows = [observations.find(connection, program, id)]
        shown = {"opened": id is not None, "item": None, "ahead": []} | shown
        shown["waiting"] = overview.waiting(connection, program)
        shown["can_undo"] = steps.can_undo(connection, visit.session, program.id)
        if rows:
            shown |= item.describe(connection, visit, rows[0])
        if shown["opened"]:
            shown["past"] = observations.past(connection, program, rows[0]["id"])
        for row, view in zip(rows[1:], observations.views(connection, program, rows[1:]), strict=True):
            shown["ahead"] = [item.photo_of(connection, visit, row), item.plot_of(visit, view)]
    return visit.page("review.html", photos=True, **shown)
