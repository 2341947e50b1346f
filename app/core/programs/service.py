"""Finding and locking programs."""

from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.programs.schemas import ProgramSettings
from app.storage.prepared import Prepared
from app.storage.tables.programs import programs


@dataclass(frozen=True, slots=True)
class Program:
    """A row of `programs`, as it was when read."""

    id: int
    name: str
    kind: str
    unit: str
    minimum: float
    maximum: float
    tolerance: float | None
    relative_tolerance: float | None
    accumulates: bool
    method: str
    timezone: str
    review_share: float
    audit_share: float
    minimum_probability: float
    default: bool
    active_version: int
    held: bool
    secret: bytes
    arrivals: int
    sequence: int
    settled: int
    queue_version: int

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ProgramSettings.model_fields}

    def view(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.settings(),
            "active_version": self.active_version,
            "held": self.held,
        }


_THIS = programs.c.id == sa.bindparam("program_id")
_GET = Prepared(programs.select().where(_THIS))
_LOCK = Prepared(programs.select().where(_THIS).with_for_update(key_share=True))
_UPDATE = programs.update().where(_THIS)
_ADVANCE = Prepared(
    _UPDATE.values(
        sequence=programs.c.sequence + sa.bindparam("steps"),
        arrivals=programs.c.arrivals + sa.bindparam("arrived"),
    ).returning(programs.c.sequence)
)


def find(connection: Connection, name: str | None = None) -> Program:
    """The program of this name, or else the default one."""
    wanted = programs.c.default if name is None else programs.c.name == name
    row = connection.execute(programs.select().where(wanted)).first()
    if row is None:
        raise NotFound(f"There is no program named {name!r}.")
    return Program(*row)


def every(connection: Connection) -> list[Program]:
    return [Program(*row) for row in connection.execute(programs.select().order_by(programs.c.id))]


def get(connection: Connection, program_id: int) -> Program:
    return Program(**_GET.fetch(connection, program_id=program_id)[0])


def lock(connection: Connection, program_id: int) -> Program:
    """Wait for the program's other writers, in any process, and give its present state.

    Every transaction that changes a program's data starts here. So ids need no retry, readings of
    one event always meet, and a new model or verdict counts on every replica at once.
    """
    return Program(**_LOCK.fetch(connection, program_id=program_id)[0])


def update(connection: Connection, program: Program, **columns: Any) -> None:
    connection.execute(_UPDATE, {"program_id": program.id, **columns})


def advance(connection: Connection, program: Program, steps: int, arrived: int = 0) -> range:
    """Take the next numbers of the program's sequence."""
    last = _ADVANCE.fetch(connection, program_id=program.id, steps=steps, arrived=arrived)[0]["sequence"]
    connection.info["advanced_in"] = connection.get_transaction()
    return range(last - steps + 1, last + 1)


def has_written(connection: Connection) -> bool:
    """Whether this transaction has added or changed observations."""
    return connection.info.get("advanced_in", False) is connection.get_transaction()
