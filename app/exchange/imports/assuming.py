"""A program for a file that comes alone. What its user has not said is assumed from the file, and told."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from app.common.fields import UNNAMED, number
from app.common.problems import Refusal
from app.core.kind.protocol import kind_named
from app.core.programs import service as programs
from app.core.programs.quantities import NEEDED
from app.core.programs.schemas import QuantitySettings
from app.core.training import setup
from app.exchange.imports import proposing, service
from app.exchange.imports.schemas import Proposal
from app.files import formats, units, values
from app.files.asking import ask
from app.files.layout import NOBODY, Layout
from app.files.options import Options
from app.files.survey import Survey
from app.files.table import Table, key
from app.storage.database import Database, Row
from app.storage.tables.programs import Program

NO_UNIT = "units"


@dataclass
class Assumed:
    program: Program
    options: Options
    layout: Layout
    notes: list[str] = field(default_factory=list)


def assume(database: Database, name: str, path: Path, settings: Row, options: Options) -> Assumed:
    """Create the program. `settings` are as for `setup.put`, with a `unit` that goes with the values."""
    settings, notes = {"kind": settings.get("kind") or _kind(path, options)} | settings, list[str]()

    def put(name: str, changes: Row) -> Program:
        with database.write() as connection:
            made = setup.put(connection, name, changes, time.time())
            # So that a file always gives the same ids.
            programs.update(connection, made, secret=name.encode())
            return programs.get(connection, made.id)

    plain = {one: settings[one] for one in QuantitySettings.model_fields if one in settings}
    named: dict[str, Row] = settings.get("quantities", {})
    if not kind_named(settings["kind"]).MEASURES:
        notes.append("It was read as checklists.")
    elif named and all(one and set(NEEDED) <= one.keys() for one in named.values()):
        if unit := settings.pop("unit", None):  # with several quantities it is the file's, as in an import
            options = options.model_copy(update={"units": {"": unit} | options.units})
    else:
        blank = put(f"{name}?", {"quantities": {}, "timezone": settings.get("timezone", "UTC")})
        fields = {*kind_named(settings["kind"]).COLUMNS.columns}
        own = {one: column for one, column in options.columns.items() if one in fields}
        layout = service.layout_of(database, blank, path, options.model_copy(update={"columns": own}))
        quantities, options = _quantities(layout, plain, named, options, notes)
        settings = {one: settings[one] for one in settings.keys() - plain.keys()} | {"quantities": quantities}
    program = put(name, settings)
    layout = service.layout_of(database, program, path, options)
    if layout.lacking() == ["observer"] and not layout.unsure:
        options = options.model_copy(update={"observer": NOBODY})
        layout = service.layout_of(database, program, path, options)
    return Assumed(program, options, layout, notes)


def _kind(path: Path, options: Options) -> str:
    reading, checklist = (kind_named(name).COLUMNS for name in ("reading", "checklist"))
    if options.covariates or options.columns.get("species"):
        return "checklist"
    expected = [*formats.header_names(reading), *formats.header_names(checklist), *options.columns.values()]
    table = Table(path, expected, options.sheet, options.header_row, options.encoding)
    if (format := formats.recognise(table, reading)) is not reading:
        return format.holds
    has_species = any(key(name) in table.keys for name in checklist.names()["species"])
    # An export of checklists has no `value`, and a file of birds' weights may have a `species`.
    return (
        "checklist"
        if has_species and not ("value" in options.columns or "value" in table.keys)
        else "reading"
    )


def _quantities(
    layout: Layout, plain: Row, named: dict[str, Row], options: Options, notes: list[str]
) -> tuple[dict[str, Row], Options]:
    """Each one's settings, and the options with its column."""
    unit = plain.get("unit", "")
    found = proposing.propose(Survey(layout), unit)
    chosen, quantities = _choose(layout, found, plain, options), {}
    if unknown := named.keys() - chosen.keys():
        some = values.quoted(min(unknown))
        raise Refusal(
            f"The file's quantities are {', '.join(chosen)}. Give {some} its unit, minimum and maximum."
        )
    columns = {
        name: column for name, column in options.columns.items() if column or name in layout.plain.columns
    }
    stated = dict(options.units)
    for name, one in chosen.items():
        given = plain | (named.get(name) or {})
        own = stated.get(name) or one.unit or NO_UNIT
        assumed: Row = {"unit": own, "minimum": one.minimum, "maximum": one.maximum}
        if "unit" in given and (line := units.converter(own, given["unit"])):
            assumed |= {
                end: float(f"{assumed[end] * line[0] + line[1]:.3g}") for end in ("minimum", "maximum")
            }
        # A bare word in a heading's brackets is no unit that values could be converted from.
        if one.unit and not one.is_unit_guessed and not units.is_known(one.unit):
            stated.setdefault(name, given.get("unit", own))
        assumed["accumulates"] = one.accumulates
        quantities[name] = assumed | given
        if name != UNNAMED or "value" in layout.places or not layout.format.quantities:
            columns[name] = one.column
        if guesses := _guesses(
            one, quantities[name], given.keys() | {"unit"} if name in options.units else given
        ):
            notes.append(f"Assumed for {values.quoted(one.column)}: {guesses}.")
    if left := [one.column for one in found if one.likely and one not in chosen.values()]:
        notes.append(f"Not checked: {', '.join(map(values.quoted, left))}.")
    return quantities, options.model_copy(update={"columns": columns, "units": stated})


def _choose(layout: Layout, found: list[Proposal], plain: Row, options: Options) -> dict[str, Proposal]:
    """By name: those that the options name, or else the file's `value`, or else all that are likely."""
    by_column = {key(one.column): one for one in found}
    is_long = "quantity" in layout.places
    asked = {name: column for name, column in options.columns.items() if name not in layout.plain.columns}
    if not (is_long or asked):
        usual = (column for column, names in layout.format.quantities.items() if UNNAMED in names.split())
        if column := layout.name("value") if "value" in layout.places else next(usual, None):
            asked = {UNNAMED: column}
    if any(asked.values()):
        for name, column in asked.items():
            if column and key(column) not in by_column and set(NEEDED) <= plain.keys():
                # Nothing need be assumed, and the import will say what is wrong with each cell.
                given: Row = {one: plain[one] for one in NEEDED}
                given |= {"values": 0, "outside": [], "likely": True}
                by_column[key(column)] = Proposal(name=name, column=column, is_unit_guessed=True, **given)
            elif column and key(column) not in by_column:
                cause = f"{values.quoted(column)} is no column of numbers. {layout.table.columns_found()}"
                raise ask(cause, "column", f"{name}=NAME")
        return {name: by_column[key(column)] for name, column in asked.items() if column}
    likely = [one for one in found if (one.likely or is_long) and one.name not in asked]
    if not likely and len(found) == 1:
        likely = found
    if not likely or (len(likely) > 1 and not plain.keys().isdisjoint(NEEDED)):
        which = ", ".join(values.quoted(one.column) for one in likely or found)
        cause = f"It is not clear which column to check: {which}." if found else "No column holds numbers."
        raise ask(f"{cause} {layout.table.columns_found() * (not found)}".strip(), "column", "value=NAME")
    return {one.name: one for one in likely}


def _guesses(proposal: Proposal, settings: Row, given: Collection[str]) -> str:
    low, high = (number(settings[end]) for end in ("minimum", "maximum"))
    said = []
    if "unit" not in given:
        is_stated = not proposal.is_unit_guessed
        said.append(
            f"the unit {values.quoted(proposal.unit)}{', at a guess' * (not is_stated)}"
            if proposal.unit
            else "no unit"
        )
    if "minimum" not in given or "maximum" not in given:
        said.append(f"from {low} to {high}")
    if settings["accumulates"] and "accumulates" not in given:
        said.append("each a total since the reading before")
    return "; ".join(said)
