"""Creating a program and changing its settings."""

import secrets
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.problems import Conflict, Refusal, validated
from app.core.access import actions
from app.core.kind.protocol import kind_named, kind_of
from app.core.models import trainings, versions
from app.core.programs import quantities, service
from app.core.programs.schemas import ProgramSettings, QuantitySettings
from app.storage.database import to_json
from app.storage.tables import ids
from app.storage.tables.access import actions as action_table
from app.storage.tables.programs import Program, programs

RAINFALL = {"unit": "mm", "minimum": 0.0, "maximum": 200.0, "accumulates": True, "default": True}


def put(connection: Connection, name: str, changes: dict[str, Any], now: float) -> Program:
    """Create the program, or change the settings that are named."""
    _hold_name(connection, name)
    known = connection.scalar(sa.select(programs.c.id).where(programs.c.name == name))
    before = service.lock(connection, known) if known else None
    given = validated(ProgramSettings, **(service.settings(before) if before else {}) | changes)
    settings = given.model_dump(exclude={"quantities", *QuantitySettings.model_fields})
    if before:
        _refuse_fixed(connection, before, settings)
    is_same_kind = before and before.kind == given.kind
    measures = kind_named(given.kind).MEASURES
    if given.quantities and not measures and "quantities" in changes:
        raise Refusal(f"quantities: a {given.kind} program has none", field="quantities")
    settings["measured"] = to_json(
        quantities.changed(connection, before if is_same_kind else None, changes) if measures else {}
    )

    if settings["default"]:
        connection.execute(programs.update().where(programs.c.default).values(default=False))
    if before:
        service.update(connection, before, **settings)
    else:
        counts = dict.fromkeys(
            (
                "active_version",
                "arrivals",
                "sequence",
                "trained_sequence",
                "invalidated_sequence",
                "rescored_sequence",
                "pruned_change",
            ),
            0,
        )
        connection.execute(
            programs.insert().values(
                name=name,
                secret=secrets.token_bytes(16),
                held=False,
                standing_in=False,
                deleted=False,
                **ids.fresh(connection, programs),
                **settings,
                **counts,
            )
        )

    program = service.find(connection, name)
    kind = kind_of(program)
    if program.method not in kind.METHODS:
        raise Refusal(
            f"method: must be {' or '.join(kind.METHODS)} for a {program.kind} program", field="method"
        )
    if (
        before
        and versions.basis(before) != versions.basis(program)
        and (versions.get(connection, program)["trained"] or trainings.is_running(connection, program))
    ):
        trainings.request(connection, program.id, "settings changed", now)
    if before != program:
        versions.replace_if_unfit(connection, program.id, now)
        service.touch(connection, program)
    actions.record(connection, name, "program set", **changes)
    return service.get(connection, program.id)


def rename(connection: Connection, program_id: int, name: str) -> Program:
    """Its keys go on working, since they know it by its id."""
    _hold_name(connection, name)
    program = service.lock(connection, program_id)
    if name != program.name:
        if connection.scalar(sa.select(programs.c.id).where(programs.c.name == name)):
            raise Conflict("name: a program has this name already", field="name")
        service.update(connection, program, name=name)
        connection.execute(action_table.update().filter_by(program=program.name).values(program=name))
        actions.record(connection, name, "program renamed", was=program.name)
    return service.get(connection, program_id)


def _hold_name(connection: Connection, name: str) -> None:
    if not name.strip() or len(name) > limits.ID_LENGTH:
        raise Refusal(f"name: a program's name has 1 to {limits.ID_LENGTH} characters", field="name")
    if connection.dialect.name == "postgresql":
        # A program that does not exist yet has no row to lock.
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("fieldcheck programs"))))


def _refuse_fixed(connection: Connection, before: Program, settings: dict[str, Any]) -> None:
    if before.default and not settings["default"]:
        raise Refusal("default: make another program the default instead", field="default")
    stored = sa.exists().where(kind_of(before).SENT.c.program_id == before.id)
    if settings["kind"] != before.kind and connection.scalar(sa.select(stored)):
        raise Conflict("kind: cannot change once the program has data", field="kind")
