"""Creating a program, and changing its settings."""

import time
from decimal import Decimal
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from fastapi import APIRouter, Response

from app.common.fields import number
from app.common.problems import Conflict, Refusal
from app.core.kind.protocol import kind_named, kind_of
from app.core.programs import service as programs
from app.core.programs.schemas import ProgramSettings
from app.core.training import setup
from app.files.values import read_value
from app.storage.database import Row
from app.web.visit import Admin, Visit

router = APIRouter()

_AMOUNTS = ("minimum", "maximum", "tolerance")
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
        _put(visit, name, visit.typed("kind"))
    except Refusal as refusal:
        return _form(visit, True, refusal)
    return visit.redirect("keys", "The program is ready. Make a key for its app next.", program=name)


def _put(visit: Visit, name: str, kind: str) -> None:
    changes: Row = {"kind": kind, "timezone": visit.typed("timezone")}
    changes |= {field: _number(visit, field) for field in _REVIEWING if field in visit.form}
    if "unit" in visit.form and kind_named(kind).NEEDS:
        changes |= {field: _number(visit, field) for field in (*_AMOUNTS, "relative_tolerance")}
        changes |= {"unit": visit.typed("unit") or None, "accumulates": "accumulates" in visit.form}
        if None not in (changes["minimum"], changes["maximum"]) and changes["maximum"] <= changes["minimum"]:
            raise Refusal("It must be above the lowest value.", field="maximum")
    if "method" in visit.form:
        changes["method"] = visit.typed("method")
    if "default" in visit.form:
        changes["default"] = True
    with visit.database.write() as connection:
        setup.put(connection, name, changes, time.time())
    visit.request.app.state.doorkeeper.forget()


def _number(visit: Visit, field: str) -> float | None:
    if not visit.typed(field):
        return None
    try:
        value, _ = read_value(visit.typed(field), "%" if field in _SHARES else visit.typed("unit"))
    except ValueError as error:
        raise Refusal(str(error), field=field) from None
    if field not in _SHARES:
        return value
    if not 0 <= value <= 100:
        raise Refusal("Give a percentage from 0 to 100.", field=field)
    return float(Decimal(str(value)) / 100)  # exact, so that saving an unchanged form changes nothing


def _form(visit: Visit, new: bool, refusal: Refusal | None = None) -> Response:
    held: dict[str, Any] = (
        ProgramSettings.model_construct().model_dump() if new else programs.settings(visit.program)
    )
    for field in (*_AMOUNTS, *_SHARES):
        held[field] = "" if held[field] is None else number(held[field] * (100 if field in _SHARES else 1))
    methods = {method: method for method in kind_of(visit.program).METHODS}
    return visit.page(
        "settings.html",
        refusal,
        new=new,
        held=held,
        measures=new or bool(kind_of(visit.program).NEEDS),
        methods=methods,
        zones=_zones(),
    )


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
