import time

from app.api.callers import Admin, Db, Reviewer
from app.api.routes.observations import ObservationId
from app.api.routing import Serial, new_router
from app.core.kind.review import BulkReview, Claiming, Review, Voiding, VoidingOut
from app.core.kind.revisions import Revision
from app.core.observations import service as observations
from app.core.observations.schemas import ObservationOut
from app.core.reviews import claims, service
from app.storage.paging import Page

router = new_router("Reviews")


@router.post("/queue/claim", response_model=Page[ObservationOut])
def claim(caller: Reviewer, database: Db, wanted: Claiming | None = None) -> dict:
    """The next items to review. Nobody else is handed them for ten minutes."""
    wanted = wanted or Claiming.model_validate({})
    holder = claims.Holder(caller.program.id, caller.key.id, f"key {caller.key.id} {wanted.reviewer or ''}")
    with database.write() as connection:
        rows = claims.take(connection, holder, time.time(), wanted.count, wanted.skip)
        return {"items": observations.views(connection, caller.program, rows), "next": None}


@router.post("/observations/{id:text}/review", response_model=ObservationOut)
def review(id: ObservationId, review: Review, caller: Reviewer, database: Db) -> dict:
    """Give a verdict. It replaces any earlier one, which stays in the history."""
    with database.write() as connection:
        service.give(connection, caller.program.id, {id: review}, caller.key.id, time.time())
        return observations.get(connection, caller.program, id)


@router.delete("/observations/{id:text}/review", status_code=204)
def undo_review(id: ObservationId, caller: Reviewer, database: Db, revision: Revision | None = None) -> None:
    """Undo the verdict in force. The one that it replaced, if any, holds again."""
    with database.write() as connection:
        service.undo(connection, caller.program.id, id, revision, time.time())


@router.post("/reviews", status_code=204)
def review_many(bulk: BulkReview, caller: Reviewer, database: Db) -> None:
    """Give one verdict to many observations: to all of them, or to none."""
    with database.write() as connection:
        service.give(connection, caller.program.id, bulk.reviews(), caller.key.id, time.time())


@router.post("/keys/{id}/void", response_model=VoidingOut)
def void_verdicts(id: Serial, voiding: Voiding, caller: Admin, database: Db, dry_run: bool = False) -> dict:
    """Void a key's verdicts since a time. Those items are queued again, and the model is retrained.

    It cannot be undone. A dry run only counts the verdicts.
    """
    with database.write() as connection:
        return service.void(connection, caller.program, id, voiding.since, time.time(), dry_run)
