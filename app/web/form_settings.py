"""Linking a form: its settings, a preview of how they read it, and then saving them."""

import time
from typing import Any

from fastapi import APIRouter, Response

from app.common.fields import number
from app.common.problems import Refusal, validated
from app.common.remote import RemoteFault
from app.core.access import service as access
from app.core.access import sessions
from app.exchange.forms import history, service
from app.exchange.forms.preview import preview
from app.exchange.forms.schemas import Fields, KoboSettings, OdkSettings, Question, Service
from app.exchange.forms.servers import SERVERS
from app.files.values import read_number
from app.storage.database import Row
from app.web.visit import Admin, Visit

router = APIRouter(prefix="/forms/settings")

QUESTIONS = [name for name in Fields.model_fields if name != "characteristics"]
COLUMNS = ("quantity", *Question.model_fields)  # of the table of quantities' questions


@router.get("")
def settings(visit: Admin, name: Service) -> Response:
    return _page(visit, name)


@router.post("")
def configure(visit: Admin, name: Service) -> Response:
    """Only settings that have just been previewed are saved. Any others get their preview."""
    try:
        wanted = _settings(visit, name)
        mark = access.digest(f"{visit.token} {wanted.model_dump_json()}")
        if visit.typed("save") != mark:
            return _page(visit, name, preview=preview(visit.database, visit.program, wanted), mark=mark)
        with visit.database.write() as connection:
            service.configure(connection, visit.program, wanted, time.time())
            sessions.keep_draft(connection, visit.session, None)
            if "reread" in visit.form and wanted.url:
                history.read_again(connection, visit.program, name, time.time())
    except RemoteFault as fault:
        return _page(visit, name, Refusal(str(fault)))
    except Refusal as refusal:
        return _page(visit, name, refusal)
    return visit.redirect("forms", f"The settings for {SERVERS[name].NAME} are saved.")


def _settings(visit: Visit, name: Service) -> KoboSettings | OdkSettings:
    fields: Row = {question: visit.typed(f"fields.{question}") or None for question in QUESTIONS}
    pairs = [pair.partition("=") for pair in visit.typed("fields.characteristics").split(",") if pair.strip()]
    fields["characteristics"] = {left.strip(): (right or left).strip() for left, _, right in pairs}
    plain = ("url", "form", "unit", "depth_unit", *(("project", "email") if name == "odk" else ()))
    given: Row = {field: visit.typed(field) for field in plain if visit.typed(field)}
    given |= {"fields": fields, "quantities": {}, "queue_history": "queue_history" in visit.form}
    for row in _typed_rows(visit):
        how = {column: row[column] or None for column in Question.model_fields}
        given["quantities"].setdefault(row["quantity"], []).append(how | {"depth": _depth(row["depth"])})
    given[SERVERS[name].SECRET] = _secret(visit, name)
    return validated(KoboSettings, **given) if name == "kobo" else validated(OdkSettings, **given)


def _secret(visit: Visit, name: Service) -> str | None:
    """No page shows it again, so the session keeps it from preview to saving, for that server only."""
    typed, whose = visit.form.get(SERVERS[name].SECRET), f"{visit.program.id} {name} {visit.typed('url')}"
    with visit.database.write() as connection:
        if typed and isinstance(typed, str):  # a password keeps its spaces
            sessions.keep_draft(connection, visit.session, {whose: typed})
        elif not visit.typed("again"):
            sessions.keep_draft(connection, visit.session, None)
        return sessions.draft_of(connection, visit.session).get(whose)


def _typed_rows(visit: Visit) -> list[Row]:
    """Those that say anything. With no question, it is the one of the quantity's name."""
    columns = ([str(text).strip() for text in visit.form.getlist(f"rows.{name}")] for name in COLUMNS)
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*columns, strict=False) if any(row[1:])]
    return [row | {"question": row["question"] or row["quantity"]} for row in rows]


def _depth(text: str) -> float | str | None:
    """A number, or else a question."""
    try:
        return read_number(text)
    except ValueError:
        return text or None


def _rows(visit: Visit, held: Row) -> list[Row]:
    """Each quantity's questions, or an empty row for it, and one to spare."""
    rows = _typed_rows(visit)
    if visit.request.method == "GET":
        for name, questions in held.get("quantities", {}).items():
            rows += [
                how
                | {
                    "quantity": name,
                    "depth": number(how["depth"]) if isinstance(how["depth"], float) else how["depth"],
                }
                for how in questions
            ]
    names = list(visit.program.quantities)
    rows = [
        row
        for name in names
        for row in [one for one in rows if one["quantity"] == name] or [{"quantity": name}]
    ]
    return [dict.fromkeys(COLUMNS) | row for row in (*rows, {})]


def _page(visit: Visit, name: Service, refusal: Refusal | None = None, **shown: Any) -> Response:
    visit.program.require("reading")
    with visit.database.read() as connection:
        held = service.every(connection, visit.program)[name] or {}
        has_draft = visit.request.method == "POST" and bool(sessions.draft_of(connection, visit.session))
    shown |= {"name": name, "title": SERVERS[name].NAME, "held": held, "rows": _rows(visit, held)}
    if visit.request.method == "POST":
        shown["keep_typed"] = True
    return visit.page("form_settings.html", refusal, has_secret=has_draft or held.get("has_secret"), **shown)
