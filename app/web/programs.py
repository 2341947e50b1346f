"""Creating a program, changing its settings, renaming it and deleting it."""

import time
from decimal import Decimal

from fastapi import APIRouter, Response

from app.common.fields import UNNAMED, number, zone_names
from app.common.problems import Conflict, Refusal
from app.core.kind.protocol import kind_named, kind_of
from app.core.programs import service as programs
from app.core.programs.schemas import ProgramSettings, QuantitySettings
from app.core.reports import overview
from app.core.training import setup
from app.erasure import programs as deletion
from app.files.values import read_spread, read_value
from app.storage.database import Row
from app.storage.tables.programs import Program
from app.web.visit import Admin, Visit

router = APIRouter()

_AMOUNTS = ("minimum", "maximum", "tolerance", "detection_limit")
_REVIEWING = ("review_share", "audit_share", "minimum_probability")
_SHARES = ("relative_tolerance", *_REVIEWING)  # typed as percentages


@router.get("/settings")
def settings(visit: Admin) -> Response:
    return _form(visit, new=False)


@router.get("/settings/new")
def blank(visit: Admin) -> Response:
    return _form(visit, new=True)


@router.post("/settings")
def change(visit: Admin) -> Response:
    try:
        _put(visit, visit.program.name, visit.program.kind)
    except Refusal as refusal:
        return _form(visit, False, refusal)
    return visit.redirect("settings", "The settings are saved.")


@router.post("/settings/new")
def create(visit: Admin) -> Response:
    name = visit.typed("name")
    try:
        if name in visit.programs:
            raise Conflict("A program has this name already.", field="name")
        program = _put(visit, name, visit.typed("kind"))
    except Refusal as refusal:
        return _form(visit, True, refusal)
    if kind_of(program).MEASURES and not program.quantities:
        return visit.redirect(
            "import", "The program is ready. Its quantities can come from a file.", program=name
        )
    return visit.redirect("keys", "The program is ready. Make a key for its app next.", program=name)


@router.post("/settings/rename")
def rename(visit: Admin) -> Response:
    try:
        with visit.database.write() as connection:
            program = setup.rename(connection, visit.program.id, visit.typed("name"))
    except Refusal as refusal:
        return _itself(visit, refusal)
    visit.request.app.state.authenticator.forget()
    return visit.redirect("settings", "It is renamed. Its keys go on working.", program=program.name)


@router.get("/settings/program")
def rename_or_delete(visit: Admin) -> Response:
    return _itself(visit)


@router.post("/settings/delete")
def delete(visit: Admin) -> Response:
    try:
        if visit.typed("sure") != visit.program.name.strip():
            raise Refusal("Type the program's name to delete it.", field="sure")
        deletion.delete(visit.database, visit.program.id)
    except Refusal as refusal:
        return _itself(visit, refusal)
    visit.request.app.state.authenticator.forget()
    return visit.redirect("overview", f"The program {visit.program.name} is deleted.", program=None)


def _itself(visit: Visit, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        return visit.page("program.html", refusal, stored=overview.stored(connection, visit.program))


def _put(visit: Visit, name: str, kind: str) -> Program:
    changes: Row = {"kind": kind, "timezone": visit.typed("timezone")}
    changes |= {field: _number(visit, field) for field in _REVIEWING if field in visit.form}
    changes |= {
        field: visit.typed(field) or None for field in ("tile_url", "tile_credit") if field in visit.form
    }
    if "method" in visit.form:
        changes["method"] = visit.typed("method")
    if "default" in visit.form:
        changes["default"] = True
    held = list(visit.program.quantities) if name == visit.program.name else []
    places: dict[str, int] = {}
    if kind_named(kind).MEASURES:
        changes["quantities"] = {}
        for place in range(len(held) + 1):
            quantity = visit.typed(_field("quantity", place)) or (
                held[place] if place < len(held) else UNNAMED
            )
            if settings := _settings(visit, place):
                if places.setdefault(quantity, place) != place:
                    raise Refusal("Give it a name that no other has.", field=_field("quantity", place))
                changes["quantities"][quantity] = None if _field("remove", place) in visit.form else settings
    try:
        with visit.database.write() as connection:
            program = setup.put(connection, name, changes, time.time())
    except Refusal as refusal:
        for error in refusal.errors:  # the page's fields are numbered, not named
            whose, _, setting = error["field"].removeprefix("quantities.").rpartition(".")
            if setting in QuantitySettings.model_fields and (whose or UNNAMED) in places:
                error["message"] = error["message"].removeprefix(f"{error['field']}: ")
                error["field"] = _field(setting, places[whose or UNNAMED])
        raise
    visit.request.app.state.authenticator.forget()
    return program


def _field(setting: str, place: int) -> str:
    return f"{setting}-{place}" if place else setting


def _settings(visit: Visit, place: int) -> Row:
    """One quantity's. Nothing, if its fields are empty."""
    unit = visit.typed(_field("unit", place))
    given: Row = {name: _number(visit, name, place) for name in (*_AMOUNTS, "relative_tolerance")}
    given |= {"unit": unit or None, "never_above": visit.typed(_field("never_above", place)) or None}
    if set(given.values()) == {None} and not visit.typed(_field("quantity", place)):
        return {}
    if None not in (given["minimum"], given["maximum"]) and given["maximum"] <= given["minimum"]:
        raise Refusal("It must be above the lowest value.", field=_field("maximum", place))
    return given | {"accumulates": _field("accumulates", place) in visit.form}


def _number(visit: Visit, setting: str, place: int = 0) -> float | None:
    if not visit.typed(field := _field(setting, place)):
        return None
    text, unit = visit.typed(field), "%" if setting in _SHARES else visit.typed(_field("unit", place))
    try:
        value = read_spread(text, unit) if setting == "tolerance" else read_value(text, unit)[0]
    except ValueError as error:
        raise Refusal(str(error), field=field) from None
    if setting not in _SHARES:
        return value
    if not 0 <= value <= 100:
        raise Refusal("Give a percentage from 0 to 100.", field=field)
    return float(Decimal(str(value)) / 100)  # exact, so that saving an unchanged form changes nothing


def _shown(settings: Row) -> Row:
    numbers = {name: settings[name] for name in (*_AMOUNTS, *_SHARES) if settings.get(name) is not None}
    return settings | {
        name: number(value * (100 if name in _SHARES else 1)) for name, value in numbers.items()
    }


def _form(visit: Visit, new: bool, refusal: Refusal | None = None) -> Response:
    blank = ProgramSettings.model_construct().model_dump()
    held = blank if new else programs.settings(visit.program)
    methods = {method: method for method in kind_of(visit.program).METHODS}
    return visit.page(
        "settings.html",
        refusal,
        new=new,
        held=_shown(held),
        quantities=[*((name, _shown(one)) for name, one in held["quantities"].items()), ("", blank)],
        field=_field,
        measures=new or kind_of(visit.program).MEASURES,
        methods=methods,
        zones=sorted(zone_names()),
    )
