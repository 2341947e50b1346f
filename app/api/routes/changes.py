from typing import Any

from pydantic import Field

from app.api.callers import AnyRole, Db
from app.api.routing import Cursor, Limit, new_router
from app.common.fields import Output
from app.core.programs.changes import Type
from app.core.reports import feed
from app.storage.paging import Page

router = new_router("Changes")


class ChangeOut(Output):
    id: int = Field(description="Rises with each change.")
    type: Type
    timestamp: str
    data: dict[str, Any]


class FeedOut(Page[ChangeOut]):
    cursor: str = Field(description="Where this page ended. Keep it, and send it with the next poll.")


@router.get("/changes", response_model=FeedOut)
def list_changes(caller: AnyRole, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """Flags, reviews and new models, oldest first. A webhook's body is one of these items.

    An app is told only of its own observations.
    """
    with database.read() as connection:
        return feed.page(connection, caller.program, limit, cursor, caller.key.app)
