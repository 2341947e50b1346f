import time
from typing import Annotated

from fastapi import Request

from app.api.callers import Admin, AnyRole, Db
from app.api.routing import Cursor, Limit, PathId, new_router
from app.core.access import service as access
from app.core.programs import service
from app.core.programs.schemas import ProgramOut, ProgramSettings, Renaming
from app.core.training import setup
from app.erasure import programs as deletion
from app.storage.paging import Page, page_of, read_cursor

router = new_router("Programs")

Name = Annotated[str, PathId("river")]


@router.put("/programs/{name:text}", response_model=ProgramOut)
def put_program(request: Request, name: Name, settings: ProgramSettings, caller: Admin, database: Db) -> dict:
    """Create a program, or change the settings that the body names."""
    changes = settings.model_dump(exclude_unset=True)
    with database.write() as connection:
        program = setup.put(connection, name, changes, time.time())
    request.app.state.authenticator.forget()
    return service.view(program)


@router.get("/programs", response_model=Page[ProgramOut])
def list_programs(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """Every program, with its settings."""
    after = read_cursor(cursor) if cursor else 0
    with database.read() as connection:
        found = [{"id": one.id, **service.view(one)} for one in service.every(connection) if one.id > after]
    return page_of(found, limit, "id")


@router.get("/programs/{name:text}", response_model=ProgramOut)
def get_program(name: Name, caller: AnyRole, database: Db) -> dict:
    """A program's settings and active model version."""
    with database.read() as connection:
        return service.view(access.program_for(connection, caller.key, name))


@router.patch("/programs/{name:text}", response_model=ProgramOut)
def rename_program(request: Request, name: Name, renaming: Renaming, caller: Admin, database: Db) -> dict:
    """Give a program another name. Its keys go on working."""
    with database.write() as connection:
        program = setup.rename(connection, service.find(connection, name).id, renaming.name)
    request.app.state.authenticator.forget()
    return service.view(program)


@router.delete("/programs/{name:text}", status_code=204)
def delete_program(request: Request, name: Name, caller: Admin, database: Db) -> None:
    """Delete a program for good, with its observations, observers, models and keys."""
    with database.read() as connection:
        program = service.find(connection, name)
    deletion.delete(database, program.id)
    request.app.state.authenticator.forget()
