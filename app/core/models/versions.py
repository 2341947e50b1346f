"""Model versions: storing, loading and activating them, and keeping an unfit one from being active."""

import threading
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from cachetools import TTLCache, cached
from sqlalchemy import Connection

from app.common import limits
from app.common.fields import time_of
from app.common.memory import size_of
from app.common.problems import Conflict, NotFound
from app.core.access import actions
from app.core.kind.protocol import Model, kind_of
from app.core.programs import caches, changes
from app.core.programs import service as programs
from app.storage.database import Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables.programs import Program
from app.storage.tables.training import models

# The settings that a quantity's model is made for. With others of the first three, it would call right
# values wrong.
ESSENTIAL = ("unit", "minimum", "maximum")
BASIS = (*ESSENTIAL, "tolerance", "relative_tolerance", "accumulates")

_SHOWN = sa.select(
    *models.c["version", "trained", "basis", "last_review_id", "barred", "created_at", "description"]
)


def basis(program: Program) -> Row:
    measured = {one.name: {name: getattr(one, name) for name in BASIS} for one in program.quantities.values()}
    return {"kind": program.kind, "method": program.method, "quantities": measured}


def differences(made_for: Row, program: Program, settings: Sequence[str] = BASIS) -> dict[str, list[str]]:
    """For each quantity that differs between a version's basis and the program, the settings that do."""
    then, now = made_for["quantities"], basis(program)["quantities"]
    found = {
        name: [one for one in settings if then[name][one] != now[name][one]]
        if name in then and name in now
        else ["set of quantities"]
        for name in then | now
    }
    return {name: other for name, other in found.items() if other}


def changed(made_for: Row, program: Program, settings: Sequence[str] = (*BASIS, "method")) -> str:
    """The same in words, such as `unit and maximum`. Empty if none does."""
    words: list[str] = [
        name
        for name in ("kind", "method")
        if name in ("kind", *settings) and made_for[name] != getattr(program, name)
    ]
    for other in differences(made_for, program, [name for name in settings if name in BASIS]).values():
        words += other
    return " and ".join(dict.fromkeys(words))


def _weight(model: Model) -> int:
    """In use, it takes up to as much again. One that is larger than the whole cache is kept alone."""
    return min(2 * size_of(model) + 20_000, limits.MODEL_BYTES)


# A version never changes. It expires so that those no longer active do not pile up.
@caches.of_programs
@cached(
    TTLCache(limits.MODEL_BYTES, 3600, getsizeof=_weight),
    key=lambda via, program: (via.engine, program.id, program.active_version),
    condition=threading.Condition(),  # calls that want the same one share one load
)
def active(connection: Connection, program: Program) -> Any:
    saved = connection.scalar(sa.select(models.c.saved).where(_this(program, program.active_version)))
    return kind_of(program).load(saved)


def add(
    connection: Connection,
    program: Program,
    model: Model,
    now: float,
    seen: tuple[int, int] | None = None,
    made_for: Row | None = None,
) -> int:
    """Store the next version, which has `seen` up to a sequence and a review's id. Needs the lock."""
    version, (sequence, last_review_id) = _newest(connection, program) + 1, seen or (0, 0)
    insert = models.insert().values(
        program_id=program.id,
        version=version,
        trained=seen is not None,
        basis=made_for or basis(program),
        sequence=sequence,
        last_review_id=last_review_id,
        created_at=now,
        description=model.describe(),
        saved=model.save(),
    )
    connection.execute(insert)
    return version


def activate(connection: Connection, program: Program, version: int, now: float, held: bool = False) -> None:
    """Needs the program's lock."""
    sequence = connection.scalar(sa.select(models.c.sequence).where(_this(program, version)))
    programs.update(
        connection, program, active_version=version, trained_sequence=sequence, held=held, standing_in=False
    )
    programs.touch(connection, program)
    changes.record_activation(connection, program.id, version, now)


def choose(connection: Connection, program_id: int, version: int, now: float) -> Row:
    """An admin's choice. Any but the newest version is a rollback, which holds until it is lifted."""
    program = programs.lock(connection, program_id)
    if cause := get(connection, program, version)["barred"]:
        raise Conflict(f"Version {version} cannot be made active: {cause}.")
    if version != program.active_version:
        activate(connection, program, version, now)
    programs.update(connection, program, held=version != _newest(connection, program))
    actions.record(connection, program.name, "model activated", version=version)
    return get(connection, programs.get(connection, program_id), version)


def lift_hold(connection: Connection, program_id: int) -> None:
    program = programs.lock(connection, program_id)
    programs.update(connection, program, held=False)
    actions.record(connection, program.name, "hold lifted")


def bar(
    connection: Connection,
    program: Program,
    cause: str,
    now: float,
    sequence: int | None,
    review_id: int | None,
) -> None:
    """End the versions that have seen data from this sequence or this review on."""
    seen = [(models.c.sequence, sequence), (models.c.last_review_id, review_id)]
    learnt = sa.or_(sa.false(), *(column >= first for column, first in seen if first is not None))
    theirs = models.update().where(models.c.program_id == program.id, models.c.barred.is_(None), learnt)
    connection.execute(theirs.values(barred=cause))
    programs.invalidate(connection, program)
    replace_if_unfit(connection, program.id, now)


def replace_if_unfit(connection: Connection, program_id: int, now: float) -> None:
    """With the fit version that was active last, or else a starter. Needs the program's lock."""
    program = programs.get(connection, program_id)

    def is_fit(version: int) -> bool:
        found = get(connection, program, version)
        return not found["barred"] and (found["trained"] or found["basis"] == basis(program))

    if program.active_version and is_fit(program.active_version):
        return
    # A rollback to a starter is an admin's word against every trained version, and outlasts that starter.
    held = program.held and not get(connection, program)["trained"]
    earlier = [] if held else [version for version, _ in changes.activations(connection, program.id)]
    version = next(filter(is_fit, earlier), 0) or _add_stand_in(connection, program, now)
    activate(connection, program, version, now, held)


def _add_stand_in(connection: Connection, program: Program, now: float) -> int:
    """A starter, but for the quantities whose trained models still suit them."""
    kind, usable = kind_of(program), _this(program, program.active_version) & models.c.barred.is_(None)
    query = sa.select(*models.c["basis", "sequence", "last_review_id"]).where(usable, models.c.trained)
    for made_for, sequence, last_review_id in connection.execute(query).all():
        if kept := program.quantities.keys() - differences(made_for, program, ESSENTIAL).keys():
            model = kind.carried_over(program, active(connection, program), kept)
            measured = basis(program)["quantities"] | {name: made_for["quantities"][name] for name in kept}
            made_for |= {"quantities": measured}
            return add(connection, program, model, now, (sequence, last_review_id), made_for)
    return add(connection, program, kind.starter(program), now)


def get(connection: Connection, program: Program, version: int | None = None) -> Row:
    """By default, the active one."""
    version = program.active_version if version is None else version
    for row in fetch(connection, _SHOWN.where(_this(program, version))):
        return _view(program, row)
    raise NotFound(f"There is no model version {version}.")


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> Row:
    """Newest first."""
    query = _SHOWN.where(models.c.program_id == program.id)
    return fetch_page(connection, query, models.c.version, limit, cursor, lambda row: _view(program, row))


def _this(program: Program, version: int) -> sa.ColumnElement[bool]:
    return (models.c.program_id == program.id) & (models.c.version == version)


def _newest(connection: Connection, program: Program) -> int:
    return connection.scalar(sa.select(sa.func.max(models.c.version)).filter_by(program_id=program.id)) or 0


def _view(program: Program, row: Row) -> Row:
    is_active = row["version"] == program.active_version
    description = row.pop("description")
    if other := changed(row["basis"], program, ESSENTIAL):
        row["barred"] = row["barred"] or f"it was made for another {other}"
    state = {"method": row["basis"]["method"], "active": is_active, "held": is_active and program.held}
    return description | row | state | {"created_at": time_of(row["created_at"], program.zone)}
