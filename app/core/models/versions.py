"""Model versions: storing, loading and activating them."""

import threading
from typing import Any

import sqlalchemy as sa
from cachetools import TTLCache, cached
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import Conflict, NotFound
from app.core.kind.protocol import Model, kind_of
from app.core.programs import changes
from app.core.programs import service as programs
from app.core.programs.service import Program
from app.storage.database import Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables.training import models

BASIS = ("kind", "method", "unit", "minimum", "maximum", "tolerance", "relative_tolerance")

_SHOWN = sa.select(*models.c["version", "trained", "basis", "last_review_id", "created_at", "description"])


def basis(program: Program) -> Row:
    return {name: getattr(program, name) for name in BASIS}


# A version never changes. It expires so that those no longer active do not pile up.
@cached(
    TTLCache(64, 3600),
    key=lambda via, program, version: (via.engine, program.id, version),
    lock=threading.Lock(),
)
def load(connection: Connection, program: Program, version: int) -> Any:
    saved = connection.scalar(sa.select(models.c.saved).where(_this(program, version)))
    return kind_of(program).load(saved)


def active(connection: Connection, program: Program) -> Any:
    return load(connection, program, program.active_version)


def add(
    connection: Connection, program: Program, model: Model, now: float, last_review_id: int | None = None
) -> int:
    """Store the next version. A starter has no `last_review_id`. Needs the program's lock."""
    version = _newest(connection, program) + 1
    insert = models.insert().values(
        program_id=program.id,
        version=version,
        trained=last_review_id is not None,
        basis=basis(program),
        last_review_id=last_review_id or 0,
        created_at=now,
        description=model.describe(),
        saved=model.save(),
    )
    connection.execute(insert)
    return version


def activate(connection: Connection, program: Program, version: int, now: float) -> None:
    """Needs the program's lock. Settling then scores the queue again."""
    programs.update(connection, program, active_version=version, held=False)
    changes.record(connection, "model.activated", [{"program_id": program.id, "model_version": version}], now)


def choose(connection: Connection, program_id: int, version: int, now: float) -> Row:
    """An admin's choice. Any but the newest version is a rollback, which holds until it is lifted."""
    program = programs.lock(connection, program_id)
    made_for = get(connection, program, version)["basis"]
    if (made_for["kind"], made_for["unit"]) != (program.kind, program.unit):
        raise Conflict(f"Version {version} was made for another kind of program or another unit.")
    if version != program.active_version:
        activate(connection, program, version, now)
    programs.update(connection, program, held=version != _newest(connection, program))
    return get(connection, programs.get(connection, program_id), version)


def lift_hold(connection: Connection, program_id: int) -> None:
    programs.update(connection, programs.lock(connection, program_id), held=False)


def get(connection: Connection, program: Program, version: int) -> Row:
    for row in fetch(connection, _SHOWN.where(_this(program, version))):
        return _view(program, row)
    raise NotFound(f"There is no model version {version}.")


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = _SHOWN.where(models.c.program_id == program.id)
    return fetch_page(connection, query, models.c.version, limit, cursor, lambda row: _view(program, row))


def _this(program: Program, version: int) -> sa.ColumnElement[bool]:
    return (models.c.program_id == program.id) & (models.c.version == version)


def _newest(connection: Connection, program: Program) -> int:
    return (
        connection.scalar(sa.select(sa.func.max(models.c.version)).where(models.c.program_id == program.id))
        or 0
    )


def _view(program: Program, row: Row) -> Row:
    is_active = row["version"] == program.active_version
    description = row.pop("description")
    state = {"method": row["basis"]["method"], "active": is_active, "held": is_active and program.held}
    return description | row | state | {"created_at": time_of(row["created_at"], program.zone)}
