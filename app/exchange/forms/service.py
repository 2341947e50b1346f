"""A program's forms and their settings."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import NotFound, Refusal
from app.common.remote import origin_of
from app.core.access import actions
from app.core.programs import service as programs
from app.exchange.forms.schemas import KoboSettings, Mapping, OdkSettings, Service
from app.files.values import convert
from app.storage.database import Row, fetch
from app.storage.tables.forms import forms, unread
from app.storage.tables.programs import Program

SERVICES: dict[Service, str] = {"kobo": "KoboToolbox", "odk": "ODK Central"}


def find(connection: Connection, program_id: int, service: Service) -> Row | None:
    """With its secret: never to be shown."""
    return next(
        iter(fetch(connection, forms.select().filter_by(program_id=program_id, service=service))), None
    )


def mapping_of(form: Row | None) -> Mapping:
    """Kobo may post before anything is set up. Then fields go by their usual names."""
    return Mapping(**{name: form["settings"][name] for name in Mapping.model_fields}) if form else Mapping()


def every(connection: Connection, program: Program) -> dict[str, Any]:
    """Each service's form or None, and how many submissions are unread."""
    shown: dict[str, Any] = {name: _view(program, find(connection, program.id, name)) for name in SERVICES}
    count = connection.scalar(sa.select(sa.func.count()).where(unread.c.program_id == program.id))
    return shown | {"unread": count}


def configure(
    connection: Connection, program: Program, wanted: KoboSettings | OdkSettings, now: float
) -> Row:
    """Replace a form's settings. They hold for what is taken from now on."""
    program = programs.lock(connection, program.id)
    program.require("reading")
    try:
        convert(1, wanted.unit or "", program.quantity().unit)
    except ValueError as error:
        raise Refusal(f"unit: {error}", field="unit") from None
    service: Service = "odk" if isinstance(wanted, OdkSettings) else "kobo"
    secret_name = "password" if service == "odk" else "token"
    settings = wanted.model_dump()
    form = find(connection, program.id, service)
    secret = settings.pop(secret_name) or _kept_secret(form, wanted.url)
    if wanted.url and not secret:
        raise Refusal(f"{secret_name}: is needed for a new server", field=secret_name)

    columns = {"settings": settings, "secret": secret, "session": None, "due": service == "odk"}
    columns |= {"error": None, "failures": 0}
    if not form or any(
        settings.get(name) != form["settings"].get(name) for name in ("url", "project", "form")
    ):
        columns |= {"connected_at": now, "since": 0, "paging": None, "polled_at": None}
    if form:
        update(connection, form, **columns, version=form["version"] + 1)
    else:
        connection.execute(
            forms.insert().values(**columns, program_id=program.id, service=service, version=1)
        )
    actions.record(connection, program.name, "form set up", service=service, url=wanted.url)
    return every(connection, program)[service]


def remove(connection: Connection, program: Program, service: Service) -> None:
    """Forget its settings and secret. Its observations and unread submissions stay."""
    connection.execute(forms.delete().where(forms.c.id == _lock(connection, program, service)["id"]))
    actions.record(connection, program.name, "form removed", service=service)


def poll_soon(connection: Connection, program: Program) -> Row:
    update(connection, _lock(connection, program, "odk"), due=True)
    return every(connection, program)["odk"]


def update(connection: Connection, form: Row, **columns: Any) -> bool:
    """Write to a form, unless its settings have changed since it was read."""
    this = forms.update().filter_by(id=form["id"], version=form["version"])
    return bool(connection.execute(this.values(columns)).rowcount)


def _lock(connection: Connection, program: Program, service: Service) -> Row:
    programs.lock(connection, program.id)
    if form := find(connection, program.id, service):
        return form
    raise NotFound(f"Program {program.name!r} has no form on {SERVICES[service]}.")


def _kept_secret(form: Row | None, url: str | None) -> str | None:
    """A secret never follows its form to another server."""
    before = form and form["settings"]["url"]
    return form["secret"] if form and before and url and origin_of(before) == origin_of(url) else None


def _view(program: Program, form: Row | None) -> Row | None:
    return form and {
        "service": form["service"],
        **form["settings"],
        "has_secret": form["secret"] is not None,
        "polled_at": time_of(form["polled_at"], program.zone),
        "error": form["error"],
    }
