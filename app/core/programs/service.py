"""Finding and locking programs."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.programs.schemas import ProgramSettings, QuantitySettings
from app.storage.database import Row, fetch, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import BEYOND_KEYS
from app.storage.tables.programs import Program, programs

_THIS = programs.c.id == sa.bindparam("program_id")
_STANDING = programs.select().where(~programs.c.deleted)
_GET = Prepared(_STANDING.where(_THIS))
_LOCK = Prepared(_STANDING.where(_THIS).with_for_update(key_share=True))
_UPDATE = programs.update().where(_THIS)
_ADVANCE = Prepared(
    _UPDATE.values(
        sequence=programs.c.sequence + sa.bindparam("steps"),
        arrivals=programs.c.arrivals + sa.bindparam("arrived"),
    ).returning(programs.c.sequence)
)


def settings(program: Program) -> Row:
    """As they would be given to make another like it."""
    own = (name for name in ProgramSettings.model_fields if name not in QuantitySettings.model_fields)
    return {name: getattr(program, name) for name in own} | {"quantities": orjson.loads(program.measured)}


def view(program: Program) -> Row:
    shown, default = settings(program), program.default_quantity
    plain = shown["quantities"][default.name] if default else QuantitySettings.model_construct().model_dump()
    return {
        "name": program.name,
        **shown,
        **plain,
        "active_version": program.active_version,
        "held": program.held,
    }


def find(connection: Connection, name: str | None = None) -> Program:
    """The program of this name, or else the default one."""
    wanted = programs.c.default if name is None else programs.c.name == name
    for program in fetch_as(Program, connection, _STANDING.where(wanted)):
        return program
    raise NotFound(f"There is no program named {name!r}.")


def every(connection: Connection) -> list[Program]:
    return fetch_as(Program, connection, _STANDING.order_by(programs.c.id))


def get(connection: Connection, program_id: int) -> Program:
    return _one(connection, _GET, program_id)


def lock(connection: Connection, program_id: int) -> Program:
    """Wait for the program's other writers, in any process, and give its present state.

    Every transaction that changes a program's data starts here. So ids need no retry, readings of
    one event always meet, and a new model or verdict counts on every replica at once.
    """
    return _one(connection, _LOCK, program_id)


def _one(connection: Connection, query: Prepared, program_id: int) -> Program:
    for program in fetch_as(Program, connection, query, program_id=program_id):
        return program
    raise NotFound("This program has been deleted.")


def update(connection: Connection, program: Program, **columns: Any) -> None:
    connection.execute(_UPDATE, {"program_id": program.id, **columns})


def touch(connection: Connection, program: Program) -> None:
    """Say that any score may have changed, as with a new model, a setting or a file."""
    update(connection, program, sweep_before=BEYOND_KEYS)


def invalidate(connection: Connection, program: Program) -> None:
    """Say that data has been voided or deleted, so that no training under way and no cache keeps it."""
    update(
        connection, program, invalidated_sequence=advance(connection, program, 1)[0], sweep_before=BEYOND_KEYS
    )


def advance(connection: Connection, program: Program, steps: int, arrived: int = 0) -> range:
    """Take the next numbers of the program's sequence."""
    last = fetch(connection, _ADVANCE, program_id=program.id, steps=steps, arrived=arrived)[0]["sequence"]
    connection.info["advanced_in"] = connection.get_transaction()
    return range(last - steps + 1, last + 1)


def has_written(connection: Connection) -> bool:
    """Whether this transaction has added or changed observations."""
    return connection.info.get("advanced_in", False) is connection.get_transaction()
