import time
from typing import Annotated, Any

from fastapi import Body, Query, Response
from pydantic import Field

from app.api.callers import Admin, AnyRole, Db, Reviewer, Submitter
from app.api.routing import JsonText, PathId, new_router
from app.common import limits
from app.core.kind.revisions import Revision
from app.core.observations import search, service, withdrawals
from app.core.observations.schemas import Confirmation, Filters, HistoryOut, ObservationOut
from app.core.reviews import confirmations, edits
from app.storage.database import to_json
from app.storage.paging import Page

router = new_router("Observations")

ObservationId = Annotated[str, PathId("a1")]


class Search(Filters):
    limit: int = Field(100, ge=1, le=limits.PAGE_ROWS)
    cursor: str | None = None


@router.get("/observations", response_model=Page[ObservationOut])
def list_observations(asked: Annotated[Search, Query()], caller: Reviewer, database: Db) -> Response:
    """`flagged=true&reviewed=false` is the queue, most valuable first."""
    with database.read() as connection:
        return JsonText(to_json(search.search(connection, caller.program, asked, asked.limit, asked.cursor)))


@router.get("/observations/{id:text}", response_model=ObservationOut)
def get_observation(id: ObservationId, caller: AnyRole, database: Db) -> dict:
    """The submitted fields, the current and the first score, and the review in force."""
    with database.read() as connection:
        return service.get(connection, caller.program, id, caller.key.app)


@router.get("/observations/{id:text}/history", response_model=HistoryOut)
def get_history(id: ObservationId, caller: Reviewer, database: Db) -> dict:
    """Every review, confirmation and withdrawal, and what the observation held before each edit."""
    with database.read() as connection:
        return service.past(connection, caller.program, id)


@router.put("/observations/{id:text}", response_model=ObservationOut)
def edit_observation(
    id: ObservationId,
    fields: Annotated[dict[str, Any], Body(examples=[{"observer": "asha", "value": 25}])],
    caller: Submitter,
    database: Db,
) -> dict:
    """Change the submitted fields that the body names, and score again. A new value reopens the review.

    With `revision`, it is refused if the observation has changed since.
    """
    with database.write() as connection:
        edits.edit(connection, caller.program.id, id, fields, time.time(), caller.key.app)
        return service.get(connection, caller.program, id, caller.key.app)


@router.delete("/observations/{id:text}", status_code=204)
def withdraw_observation(
    id: ObservationId, caller: Submitter, database: Db, revision: Revision | None = None
) -> None:
    """Take it out of the queue, context, training and exports. Only an admin can restore it.

    An id that has not arrived yet is a 404, and is withdrawn when it does.
    """
    with database.write() as connection:
        missing = withdrawals.withdraw_by_id(
            connection, caller.program.id, id, revision, caller.key, time.time()
        )
    if missing:
        raise missing


@router.post("/observations/{id:text}/confirm", response_model=ObservationOut)
def confirm_observation(
    id: ObservationId, caller: Submitter, database: Db, confirmation: Confirmation | None = None
) -> dict:
    """Say that its observer looked again, and stands by it. This holds until the value is edited."""
    with database.write() as connection:
        confirmations.give(
            connection, caller.program.id, id, confirmation or Confirmation(), time.time(), caller.key.app
        )
        return service.get(connection, caller.program, id, caller.key.app)


@router.post("/observations/{id:text}/restore", response_model=ObservationOut)
def restore_observation(id: ObservationId, caller: Admin, database: Db) -> dict:
    """Reverse a withdrawal. A record that was withdrawn with its checklist brings the list back."""
    with database.write() as connection:
        withdrawals.restore_by_id(connection, caller.program.id, id, time.time())
        return service.get(connection, caller.program, id)
