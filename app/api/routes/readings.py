from functools import partial
from typing import Annotated

from fastapi import Response

from app.api import batches
from app.api.callers import Db, Reviewer, Submitter
from app.api.routing import JsonText, PathId, new_router
from app.common import limits
from app.common.fields import Id
from app.kinds.readings import events
from app.kinds.readings.schemas import Batch, BatchOut, EventOut, Reading
from app.kinds.readings.submit import submit

router = new_router("Readings")


@router.post("/score/batch", response_model=BatchOut, max_body_size=limits.BATCH_BYTES)
def score_batch(batch: Batch, caller: Submitter, database: Db, dry_run: bool = False) -> Response:
    """Score many readings as each other's context. A bad row gets a problem, and the rest are stored."""
    store = partial(batches.send, submit, database, caller, dry_run)
    return JsonText(batches.answer(batch.observations, Reading, "Row", store))


@router.get("/events/{event:text}", response_model=EventOut)
def get_event(
    event: Annotated[str, PathId("gauge-3/2026-07-14")],
    caller: Reviewer,
    database: Db,
    quantity: Id | None = None,
) -> dict:
    """The event's true value from all of its readings, and those readings."""
    with database.read() as connection:
        return events.get(connection, caller.program, event, quantity)
