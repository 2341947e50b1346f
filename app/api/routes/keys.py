import time

from fastapi import Request

from app.api.callers import Admin, Db
from app.api.routing import Cursor, Limit, Serial, new_router
from app.core.access import actions, service
from app.core.access.schemas import ActionOut, KeyOut, NewKey, NewKeyOut
from app.storage.paging import Page

router = new_router("Keys")


@router.post("/keys", status_code=201, response_model=NewKeyOut)
def create_key(wanted: NewKey, caller: Admin, database: Db) -> dict:
    """Make a key. This answer is the only time that it is shown."""
    with database.write() as connection:
        return service.create(connection, caller.program, wanted, time.time())


@router.get("/keys", response_model=Page[KeyOut])
def list_keys(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """The program's keys and the admins', without their secrets."""
    with database.read() as connection:
        return service.search(connection, caller.program, limit, cursor)


@router.delete("/keys/{id}", status_code=204)
def revoke_key(request: Request, id: Serial, caller: Admin, database: Db) -> None:
    """End a key, and the sessions that were signed in with it."""
    with database.write() as connection:
        service.revoke(connection, id, time.time())
    request.app.state.authenticator.forget()


@router.get("/actions", response_model=Page[ActionOut])
def list_actions(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """What admins have done, newest first."""
    with database.read() as connection:
        return actions.search(connection, limit, cursor)
