import time
from typing import Annotated

from fastapi import Header, Request, Response
from starlette.concurrency import run_in_threadpool

from app import limits
from app.api.callers import Db, Reviewer, Submitter
from app.api.routing import JsonText, PathId, new_router
from app.fields import Id
from app.observations import batches
from app.observations.store import Outcome
from app.readings import events
from app.readings.schemas import Batch, BatchOut, EventOut, Reading, ReadingScore
from app.readings.submit import submit

router = new_router("Readings")


@router.post("/score", response_model=ReadingScore)
async def score(
    request: Request,
    reading: Reading,
    caller: Submitter,
    database: Db,
    dry_run: bool = False,
    idempotency_key: Annotated[Id | None, Header()] = None,
) -> Response:
    """Score a reading and store it. The answer is sent once it is durable."""
    reading.id = reading.id or idempotency_key
    if not dry_run:
        return _answer(await request.app.state.batcher.submit(caller.program.id, reading, caller.key.app))

    def try_out() -> Outcome:
        with database.read() as connection:
            return submit(
                connection, caller.program.id, [reading], time.time(), senders=[caller.key.app], dry_run=True
            )[0]

    return _answer(await run_in_threadpool(try_out))


@router.post("/score/batch", response_model=BatchOut, max_body_size=limits.BATCH_BYTES)
def score_batch(batch: Batch, caller: Submitter, database: Db, dry_run: bool = False) -> Response:
    """Score many readings as each other's context. A bad row gets a problem, and the rest are stored."""

    def store(readings: list[Reading]) -> list[Outcome]:
        with database.read() if dry_run else database.write() as connection:
            return submit(
                connection,
                caller.program.id,
                readings,
                time.time(),
                senders=[caller.key.app] * len(readings),
                dry_run=dry_run,
            )

    return JsonText(batches.answer(batch.observations, Reading, "Row", store))


@router.get("/events/{event:text}", response_model=EventOut)
def get_event(event: Annotated[str, PathId("gauge-3/2026-07-14")], caller: Reviewer, database: Db) -> dict:
    """The event's true value from all of its readings, and those readings."""
    with database.read() as connection:
        return events.get(connection, caller.program, event)


def _answer(outcome: Outcome) -> Response:
    if outcome.refusal:
        raise outcome.refusal
    return JsonText(outcome.answer)
