from app.api.callers import Admin, Db
from app.api.routing import new_router
from app.observers.erasure import service
from app.observers.routes import ObserverId

router = new_router("Observers")


@router.delete("/observers/{id:text}", status_code=204)
def erase_observer(id: ObserverId, caller: Admin, database: Db) -> None:
    """Erase a person's id, characteristics, places, photo links and notes. Their observations stay."""
    service.erase(database, caller.program.id, id, caller.key.id)
