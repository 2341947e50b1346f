"""Working through the queue, one item at a time."""

import time
from typing import Any

from fastapi import APIRouter, Response

from app.common.fields import Id
from app.common.problems import Conflict, Refusal, validated
from app.core.kind.review import Review
from app.core.kind.revisions import Stale
from app.core.observations import service as observations
from app.core.observations import store, withdrawals
from app.core.reports import overview
from app.core.reviews import claims, steps
from app.core.reviews import service as reviews
from app.exchange.forms import photos
from app.web import item, undoing
from app.web.templating import claim, verdict
from app.web.visit import Admin, Reviewer, Visit

router = APIRouter()

_TYPED = ("true_value", "true_species")


@router.get("/review")
def review(visit: Reviewer, id: Id | None = None) -> Response:
    """The next item of the queue, or the one that is named."""
    return _show(visit, id)


@router.post("/review")
def answer(visit: Reviewer, id: Id, opened: bool = False) -> Response:
    """An item that was `opened` from a list stays on the page. Otherwise the next one follows."""
    program, now = visit.program, time.time()
    try:
        review = _review_of(visit)
        rest = visit.revisions() if visit.typed("whole") else {}
        every = {id: review} | {one: review.model_copy(update={"revision": rest[one]}) for one in rest}
        with visit.database.write() as connection:
            given = reviews.give(connection, program.id, every, visit.session.key.id, now)
            steps.remember(connection, visit.session, program.id, given)
            row = store.find(connection, program, id)
        if row.verdict != review.verdict:  # a form sent again, after its verdict was undone or replaced
            raise Stale(id, 0, row.revision)
    except Stale:
        cause = "It was edited or reviewed while you had it open. Please look at it again."
        return _show(visit, id, refusal=Conflict(cause), opened=opened)
    except Refusal as refusal:
        return _show(visit, id, refusal=refusal, opened=opened)
    what = f"The visit's {len(every)} readings" if rest else claim(row, program)
    return _then(visit, f"Saved. {what}: {verdict(row, program)}.", id if opened else None)


@router.post("/review/skip")
def skip(visit: Reviewer, id: Id) -> Response:
    for field in filter(visit.typed, (*_TYPED, "days", "note")):
        refusal = Refusal("A skip saves nothing. Give a verdict, or clear what you typed.", field=field)
        return _show(visit, id, refusal=refusal, opened=False)
    with visit.database.write() as connection:
        claims.take(connection, visit.holder, time.time(), skip=[id])
        row = store.find(connection, visit.program, id)
        steps.remember(connection, visit.session, visit.program.id, skipped=row.key)
    return _then(visit, f"Skipped {claim(row, visit.program)}. Someone else can look at it.")


@router.post("/review/undo")
def undo(visit: Reviewer) -> Response:
    notice, id = undoing.undo(visit)
    return _then(visit, f"{notice} Here it is again." if id else notice, id, opened=False)


@router.post("/review/restore")
def restore(visit: Admin, id: Id) -> Response:
    with visit.database.write() as connection:
        withdrawals.restore_by_id(connection, visit.program.id, id, time.time())
    return visit.redirect("review", "It is restored.", id=id)


@router.get("/review/photo")
async def photo(visit: Reviewer, id: Id) -> Response:
    fetched = await photos.fetch(visit.database, visit.program, id)
    return Response(fetched.content, headers=photos.HEADERS, media_type=fetched.media_type)


def _review_of(visit: Visit) -> Review:
    """From the button that was pressed: a verdict, a suggested answer, or the one beside the typed answer."""
    field = "true_species" if "true_species" in visit.form else "true_value"
    typed = {name: visit.typed(name) for name in _TYPED if visit.typed(name)}
    suggested = {field: visit.typed("answer")} if visit.typed("answer") else {}
    found = _finding_of(visit)
    verdict = (
        "corrected" if suggested else "rejected" if found or visit.typed("whole") else visit.typed("verdict")
    )
    for name in typed:
        if verdict != "corrected" or name in suggested:
            cause = f"You typed {typed[name]} but pressed another answer. Press Save, or clear it."
            raise Refusal(cause, field=name)
    if verdict == "corrected" and not (typed or suggested):
        raise Refusal("Type the right answer first.", field=field)
    if field == "true_species" and not typed.get("true_value", "1").isdecimal():
        raise Refusal("A count is a whole number.", field="true_value")
    rest = {"note": visit.typed("note") or None, "new_species": "new_species" in visit.form}
    return validated(
        Review, verdict=verdict, revision=visit.revision("revision"), **typed | suggested | found | rest
    )


def _finding_of(visit: Visit) -> dict[str, Any]:
    pressed, days = visit.typed("finding"), visit.typed("days")
    if days and (
        pressed == "several_days" or (visit.typed("verdict") == "corrected" and not visit.typed("true_value"))
    ):
        if not (days.isdecimal() and len(days) < 4 and int(days) > 1):
            raise Refusal("Give the days as a whole number from 2.", field="days")
        return {"finding": "several_days", "days": int(days)}
    if days or pressed == "several_days":
        cause = f"You typed {days} but pressed another answer. Press Save days, or clear it."
        raise Refusal(cause if days else "Type the number of days first.", field="days")
    return {"finding": "wrong_day", "days": 1 if pressed == "day_after" else -1} if pressed else {}


def _then(visit: Visit, notice: str, id: str | None = None, opened: bool = True) -> Response:
    """Our script swaps the answer into the page, which saves it the round trip of a redirect."""
    if "x-swap" in visit.request.headers:
        return _show(visit, id, notice=notice, opened=bool(id) and opened)
    return visit.redirect("review", notice, id=id)


def _show(visit: Visit, id: str | None, **shown: Any) -> Response:
    program = visit.program
    if id is None:
        # The second is claimed too, so that its photo can be loaded ahead.
        with visit.database.write() as connection:
            rows = claims.take(connection, visit.holder, time.time(), count=2)
    with visit.database.read() as connection:
        if id is not None:
            rows = [store.find(connection, program, id)]
        shown = {"opened": id is not None, "item": None, "ahead": []} | shown
        shown["waiting"] = overview.waiting(connection, program)
        shown["step"] = steps.latest(connection, visit.session, program.id)
        if rows:
            shown |= item.describe(connection, visit, rows[0])
        if shown["opened"] or "refusal" in shown:
            shown["past"] = observations.past(connection, program, rows[0].id)
        shown["ahead"] = [item.photo_of(connection, visit, row) for row in rows[1:]]
    return visit.page("review.html", photos=True, **shown)
