"""Creating a program and changing its settings."""

import secrets
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.problems import Conflict, Refusal, validated
from app.core.kind.protocol import kind_of
from app.core.models import trainings, versions
from app.core.programs import service
from app.core.programs.schemas import ProgramSettings
from app.core.programs.service import Program
from app.storage.tables.programs import programs

RAINFALL = {"unit": "mm", "minimum": 0.0, "maximum": 200.0, "accumulates": True, "default": True}


def put(connection: Connection, name: str, changes: dict[str, Any], now: float) -> Program:
    """Create the program, or change the settings that are named."""
    if not name.strip() or len(name) > limits.ID_LENGTH:
        raise Refusal(f"name: a program's name has 1 to {limits.ID_LENGTH} characters", field="name")
    if connection.dialect.name == "postgresql":
        # A program that does not exist yet has no row to lock.
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("fieldcheck programs"))))
    known = connection.scalar(sa.select(programs.c.id).where(programs.c.name == name))
    before = service.lock(connection, known) if known else None
    settings = _checked((before.settings() if before else {}) | changes)

    if settings["default"]:
        connection.execute(programs.update().where(programs.c.default).values(default=False))
    if before:
        _refuse_fixed(before, settings)
        service.update(connection, before, **settings)
    else:
        connection.execute(programs.insert().values(name=name, secret=secrets.token_bytes(16), **settings))

    program = service.find(connection, name)
    methods = kind_of(program).METHODS
    if program.method not in methods:
        raise Refusal(f"method: must be {' or '.join(methods)} for a {program.kind} program", field="method")
    if before is None or versions.basis(before) != versions.basis(program):
        _replace_model(connection, program, now)
    return service.get(connection, program.id)


def _replace_model(connection: Connection, program: Program, now: float) -> None:
    """The active model was made for other settings."""
    if program.active_version and versions.get(connection, program, program.active_version)["trained"]:
        trainings.request(connection, program.id, "settings changed", now)
    else:
        starter = kind_of(program).starter(program)
        versions.activate(connection, program, versions.add(connection, program, starter, now), now)
        service.update(connection, program, held=program.held)  # only an admin's word ends a rollback


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    settings = validated(ProgramSettings, **given).model_dump()
    missing = [name for name in ("unit", "minimum", "maximum") if settings[name] is None]
    if settings["kind"] == "reading" and missing:
        raise Refusal(f"A reading program needs {' and '.join(missing)}.", field=missing[0])
    return settings


def _refuse_fixed(before: Program, settings: dict[str, Any]) -> None:
    if before.default and not settings["default"]:
        raise Refusal("default: make another program the default instead", field="default")
    for name in ("kind", "unit"):
        if settings[name] != getattr(before, name) and before.sequence:
            raise Conflict(f"{name}: cannot change once the program has data", field=name)
