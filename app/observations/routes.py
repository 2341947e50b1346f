import time
from typing import Annotated, Any

from fastapi import Body, Query, Response
from pydantic import Field

from app import limits
from app.api.callers import AnyRole, Caller, Db, Reviewer, Submitter
from app.api.routing import JsonText, PathId, new_router
from app.database import to_json
from app.observations import edits, service
from app.observations.schemas import Filters, HistoryOut, ObservationOut
from app.paging import Page
from app.programs import service as programs

router = new_router("Observations")

ObservationId = Annotated[str, PathId("a1")]


class Search(Filters):
    limit: int = Field(100, ge=1, le=limits.PAGE_ROWS)
    cursor: str | None = None


@router.get("/observations", response_model=Page[ObservationOut])
def list_observations(search: Annotated[Search, Query()], caller: Reviewer, database: Db) -> Response:
    """`flagged=true&reviewed=false` is the queue, most valuable first."""
    with database.read() as connection:
        return JsonText(
            to_json(service.search(connection, caller.program, search, search.limit, search.cursor))
        )


@router.get("/observations/{id:text}", response_model=ObservationOut)
def get_observation(id: ObservationId, caller: AnyRole, database: Db) -> dict:
    """The submitted fields, the current and the first score, and the review in force."""
    with database.read() as connection:
        return shown_to(caller, service.get(connection, caller.program, id))


@router.get("/observations/{id:text}/history", response_model=HistoryOut)
def get_history(id: ObservationId, caller: Reviewer, database: Db) -> dict:
    """Every review, and what the observation held before each edit."""
    with database.read() as connection:
        return service.past(connection, caller.program, id)


@router.put("/observations/{id:text}", response_model=ObservationOut)
def edit_observation(
    id: ObservationId,
    fields: Annotated[dict[str, Any], Body(examples=[{"observer": "asha", "value": 25}])],
    caller: Submitter,
    database: Db,
) -> dict:
    """Change the submitted fields that the body names, and score again. A new value reopens the review."""
    with database.write() as connection:
        edits.edit(connection, caller.program.id, id, fields, time.time())
        return shown_to(caller, service.get(connection, caller.program, id))


@router.delete("/observations/{id:text}", status_code=204)
def withdraw_observation(id: ObservationId, caller: Submitter, database: Db) -> None:
    """Take it out of the queue, context, training and exports, for good."""
    with database.write() as connection:
        program = programs.lock(connection, caller.program.id)
        edits.withdraw(connection, program, [service.find(connection, program, id)])


def shown_to(caller: Caller, view: dict) -> dict:
    """Of an observation or a checklist, a submitter sees no reviewer's name and no species' place."""
    if caller.key.role != "submitter":
        return view
    is_checklist = isinstance(view.get("species"), list)
    for observation in view["species"] if is_checklist else [view]:
        if observation["review"]:
            observation["review"]["key_name"] = None
    hidden = ("latitude", "longitude") if caller.program.kind == "checklist" else ()
    return {name: value for name, value in view.items() if name not in hidden}
