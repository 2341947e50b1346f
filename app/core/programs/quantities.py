"""Changing what a program measures."""

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.fields import UNNAMED
from app.common.problems import Conflict, Refusal, validated
from app.core.programs import service
from app.core.programs.schemas import ProgramSettings, QuantitySettings
from app.files.values import convert
from app.storage.database import Row
from app.storage.tables.observations import in_program, observations
from app.storage.tables.programs import Program

NEEDED = ("unit", "minimum", "maximum")


def changed(connection: Connection, before: Program | None, changes: Row) -> dict[str, Row]:
    """Each quantity's settings, after these changes to a program's."""
    held: dict[str, Row] = service.settings(before)["quantities"] if before else {}
    given = validated(ProgramSettings, **changes).model_dump(exclude_unset=True)
    named: dict[str, Row | None] = given.get("quantities", {})
    plain = {field: given[field] for field in QuantitySettings.model_fields if field in given}
    if (plain and (held or any(plain.values()))) or not (before or "quantities" in given):
        name = before.quantity().name if before and held else UNNAMED
        named = {name: plain} | named | {name: plain | (named.get(name) or {})}
    every = dict(held)
    for name, settings in named.items():
        if (
            before
            and name in held
            and (settings is None or settings.get("unit", held[name]["unit"]) != held[name]["unit"])
        ):
            _refuse_if_read(connection, before, name, settings is None)
        if settings is None:
            every.pop(name, None)
        else:
            every[name] = _complete(name, held.get(name, {}) | settings)
    _check_together(every)
    return every


def _complete(name: str, settings: Row) -> Row:
    if name != name.strip():
        raise Refusal(f"quantities: {name!r} starts or ends with a space", field="quantities")
    if missing := [field for field in NEEDED if settings.get(field) is None]:
        whose = "A reading program" if name == UNNAMED else f"The quantity {name!r}"
        raise Refusal(f"{whose} needs {' and '.join(missing)}.", field=_field(name, missing[0]))
    if name == UNNAMED:
        return validated(QuantitySettings, **settings).model_dump()
    return validated(ProgramSettings, quantities={name: settings}).model_dump()["quantities"][name]


def _check_together(every: dict[str, Row]) -> None:
    if len(every) > limits.QUANTITIES:
        raise Refusal(f"quantities: a program may have {limits.QUANTITIES} at most", field="quantities")
    if len({name.casefold() for name in every}) < len(every):
        raise Refusal("quantities: two names differ only in letter case", field="quantities")
    for name, settings in every.items():
        if (other := settings["never_above"]) is None:
            continue
        field = _field(name, "never_above")
        if other == name or other not in every:
            raise Refusal(f"{field}: {other!r} is not another of the program's quantities", field=field)
        try:
            convert(1, every[other]["unit"], settings["unit"])
        except ValueError as error:
            raise Refusal(f"{field}: {error}", field=field) from None


def _refuse_if_read(connection: Connection, program: Program, name: str, removing: bool) -> None:
    if connection.scalar(
        sa.select(sa.exists().where(in_program(program.id), observations.c.quantity == name))
    ):
        field = "quantities" if removing else _field(name, "unit")
        cause = f"{name!r} cannot be removed" if removing else "cannot change"
        raise Conflict(f"{field}: {cause} once the program has data for it", field=field)


def _field(name: str, setting: str) -> str:
    return setting if name == UNNAMED else f"quantities.{name}.{setting}"
