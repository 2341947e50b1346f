from typing import Annotated

from app.api.callers import AnyRole, Db, Reviewer, Submitter
from app.api.routing import Cursor, Limit, PathId, new_router
from app.common.fields import Id
from app.core.observers import roster
from app.core.observers.schemas import Description, MessageOut, ObserverOut
from app.core.reports import observers as service
from app.storage.paging import Page

router = new_router("Observers")

ObserverId = Annotated[str, PathId("asha")]


@router.put("/observers/{id:text}", response_model=ObserverOut)
def put_observer(id: ObserverId, description: Description, caller: Submitter, database: Db) -> dict:
    """Replace an observer's characteristics. An app replaces only those that it gave."""
    with database.write() as connection:
        roster.describe(connection, caller.program.id, {id: description.characteristics}, app=caller.key.app)
        return service.get(connection, caller.program, id, caller.key.app)


@router.get("/observers", response_model=Page[ObserverOut])
def list_observers(
    caller: Reviewer, database: Db, search: Id | None = None, limit: Limit = 100, cursor: Cursor = None
) -> dict:
    """The program's observers. `search` narrows them by id."""
    with database.read() as connection:
        return service.search(connection, caller.program, search, limit, cursor)


@router.get("/observers/{id:text}", response_model=ObserverOut)
def get_observer(id: ObserverId, caller: AnyRole, database: Db) -> dict:
    """Their characteristics, community, error rates and counts."""
    with database.read() as connection:
        return service.get(connection, caller.program, id, caller.key.app)


@router.get("/observers/{id:text}/message", response_model=MessageOut)
def get_message(id: ObserverId, caller: AnyRole, database: Db) -> dict:
    """The habit to fix, or thanks for a good record, in words fit to send."""
    with database.read() as connection:
        return {"id": id, "message": service.get(connection, caller.program, id, caller.key.app)["message"]}
