"""Connecting KoboToolbox and ODK Central, and what could not be read from them."""

import time

from fastapi import APIRouter, Response

from app.common.problems import Refusal, validated
from app.exchange.forms import service, unread
from app.exchange.forms.schemas import Fields, KoboSettings, OdkSettings, Service
from app.storage.database import Row
from app.web.templating import count
from app.web.visit import Admin, Serial, Visit

router = APIRouter(prefix="/forms")

ROWS = 25
QUESTIONS = [name for name in Fields.model_fields if name != "characteristics"]


@router.get("")
def listing(visit: Admin, cursor: str | None = None) -> Response:
    with visit.database.read() as connection:
        forms = service.every(connection, visit.program)
        found = unread.search(connection, visit.program, ROWS, cursor)
    return visit.page("forms.html", forms=forms, found=found, services=service.SERVICES)


@router.get("/settings")
def settings(visit: Admin, name: Service) -> Response:
    return _form(visit, name)


@router.post("/settings")
def configure(visit: Admin, name: Service) -> Response:
    try:
        wanted = _settings(visit, name)
        with visit.database.write() as connection:
            service.configure(connection, visit.program, wanted, time.time())
    except Refusal as refusal:
        return _form(visit, name, refusal)
    return visit.redirect("forms", f"The settings for {service.SERVICES[name]} are saved.")


@router.post("/remove")
def remove(visit: Admin, name: Service) -> Response:
    with visit.database.write() as connection:
        service.remove(connection, visit.program, name)
    return visit.redirect(
        "forms", f"{service.SERVICES[name]}'s settings are forgotten. Its observations stay."
    )


@router.post("/poll")
def poll(visit: Admin) -> Response:
    with visit.database.write() as connection:
        service.poll_soon(connection, visit.program)
    return visit.redirect("forms", "The worker will ask ODK Central in a moment.")


@router.post("/retry")
def retry(visit: Admin) -> Response:
    counts = unread.retry(visit.database, visit.program.id)
    return visit.redirect(
        "forms", f"Read {count(counts['read'], 'submission')}; {counts['unread']:,} still unread."
    )


@router.post("/discard")
def discard(visit: Admin, id: Serial | None = None) -> Response:
    with visit.database.write() as connection:
        discarded = unread.discard(connection, visit.program, id)
    return visit.redirect("forms", f"Discarded {count(discarded, 'submission')}.")


def _settings(visit: Visit, name: Service) -> KoboSettings | OdkSettings:
    fields: Row = {question: visit.typed(f"fields.{question}") or None for question in QUESTIONS}
    pairs = [pair.partition("=") for pair in visit.typed("fields.characteristics").split(",") if pair.strip()]
    fields["characteristics"] = {left.strip(): (right or left).strip() for left, _, right in pairs}
    own = ("token",) if name == "kobo" else ("project", "email")
    given: Row = {field: visit.typed(field) for field in ("url", "form", "unit", *own) if visit.typed(field)}
    if name == "kobo":
        return validated(KoboSettings, fields=fields, **given)
    # A password keeps its spaces.
    given |= {"password": visit.form.get("password") or None, "queue_history": "queue_history" in visit.form}
    return validated(OdkSettings, fields=fields, **given)


def _form(visit: Visit, name: Service, refusal: Refusal | None = None) -> Response:
    visit.program.require("reading")
    with visit.database.read() as connection:
        held = service.every(connection, visit.program)[name] or {}
    return visit.page("form_settings.html", refusal, name=name, title=service.SERVICES[name], held=held)
