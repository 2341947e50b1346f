from app.api.callers import Admin, Db
from app.api.routes.observers import ObserverId
from app.api.routing import new_router
from app.erasure import service
from app.erasure.schemas import Erased, Erasure

router = new_router("Observers")


@router.delete("/observers/{id:text}", status_code=204)
def erase_observer(id: ObserverId, caller: Admin, database: Db) -> None:
    """Erase a person's id, characteristics, places, photo links and notes. Their observations stay.

    `POST /erasures` does the same, and says where the name may be left.
    """
    service.erase(database, caller.program.id, id)


@router.post("/erasures")
def erase_and_report(erasure: Erasure, caller: Admin, database: Db) -> Erased:
    """Erase a person, or one who was erased before once more, and list where their name may be left."""
    with database.read() as connection:
        # Asked first, while their observations can still be told from those of others who were erased.
        left = service.left(connection, caller.program, erasure.observer)
    if not erasure.dry_run:
        service.erase(database, caller.program.id, erasure.observer, again=True)
    return Erased(left=left)
