import time

from fastapi import Request

from app.api.callers import Admin, Db, Reviewer
from app.api.routing import Cursor, Limit, Serial, new_router
from app.core.models import trainings, versions
from app.core.models.schemas import ModelOut, TrainingOut
from app.core.programs import service as programs
from app.storage.paging import Page

router = new_router("Training")


@router.post("/retrain", status_code=202, response_model=TrainingOut)
def retrain(caller: Admin, database: Db) -> dict:
    """Ask the worker for a training. If one is waiting already, this gives that one."""
    with database.write() as connection:
        return trainings.request(connection, caller.program.id, "request", time.time())


@router.get("/trainings", response_model=Page[TrainingOut])
def list_trainings(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """The program's trainings, newest first."""
    with database.read() as connection:
        return trainings.search(connection, caller.program, limit, cursor)


@router.get("/trainings/{id}", response_model=TrainingOut)
def get_training(request: Request, id: Serial, caller: Admin, database: Db) -> dict:
    """How far a training has come, or how it ended and why."""
    with database.read() as connection:
        # Ids are unique across programs, so the call need not name one.
        owner = "program" not in request.query_params and trainings.program_of(connection, id)
        return trainings.get(connection, programs.get(connection, owner) if owner else caller.program, id)


@router.get("/models", response_model=Page[ModelOut])
def list_models(caller: Reviewer, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """The program's model versions, newest first."""
    with database.read() as connection:
        return versions.search(connection, caller.program, limit, cursor)


@router.get("/models/active", response_model=ModelOut)
def get_active_model(caller: Reviewer, database: Db) -> dict:
    """The model that scores what arrives now."""
    with database.read() as connection:
        return versions.get(connection, caller.program)


@router.delete("/models/hold", status_code=204)
def lift_hold(caller: Admin, database: Db) -> None:
    """End a rollback's hold, so that the next training may go live."""
    with database.write() as connection:
        versions.lift_hold(connection, caller.program.id)


@router.get("/models/{version}", response_model=ModelOut)
def get_model(version: Serial, caller: Reviewer, database: Db) -> dict:
    """One model version."""
    with database.read() as connection:
        return versions.get(connection, caller.program, version)


@router.post("/models/{version}/activate", response_model=ModelOut)
def activate_model(version: Serial, caller: Admin, database: Db) -> dict:
    """Make a version active. An older one then holds, until the hold is lifted or the newest is activated."""
    with database.write() as connection:
        return versions.choose(connection, caller.program.id, version, time.time())
