"""A program's forms and their settings."""

import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import Conflict, NotFound, Refusal
from app.common.remote import origin_of
from app.core.access import actions
from app.core.programs import service as programs
from app.exchange.forms.schemas import KoboSettings, Mapping, OdkSettings, Service, Settings
from app.exchange.forms.servers import SERVERS
from app.files.values import convert
from app.storage.database import Row, fetch
from app.storage.tables.forms import form_submissions, forms, unread
from app.storage.tables.programs import Program

SILENT_SECONDS = 1_800  # twice the longest rest between polls
# The columns of a form whose whole history is to be read.
UNREAD: Row = {"since": 0, "paging": None, "cleared": 0}


def find(connection: Connection, program_id: int, service: Service) -> Row | None:
    """With its secret: never to be shown."""
    return next(
        iter(fetch(connection, forms.select().filter_by(program_id=program_id, service=service))), None
    )


def mapping_of(form: Row | None) -> Mapping:
    """Kobo may post before anything is set up. Then fields go by their usual names."""
    settings = form["settings"] if form else {}
    return Mapping(**{name: settings[name] for name in Mapping.model_fields if name in settings})


def every(connection: Connection, program: Program) -> dict[str, Any]:
    """Each service's form or None, and how many submissions are unread."""
    shown: dict[str, Any] = {name: _view(connection, program, name) for name in SERVERS}
    count = connection.scalar(sa.select(sa.func.count()).where(unread.c.program_id == program.id))
    return shown | {"unread": count}


def proposed(connection: Connection, program: Program, wanted: KoboSettings | OdkSettings) -> Row:
    """The service, settings and secret that a form would have, once they are checked."""
    program.require("reading")
    service: Service = "odk" if isinstance(wanted, OdkSettings) else "kobo"
    settings, secret_name = wanted.model_dump(), SERVERS[service].SECRET
    settings["quantities"] = _checked(program, wanted)
    secret = settings.pop(secret_name) or _kept_secret(find(connection, program.id, service), wanted.url)
    if wanted.url and not secret:
        raise Refusal(f"{secret_name}: is needed for a new server", field=secret_name)
    return {"service": service, "settings": settings, "secret": secret, "session": None}


def configure(
    connection: Connection, program: Program, wanted: KoboSettings | OdkSettings, now: float
) -> Row:
    """Replace a form's settings. They hold for what is taken from now on."""
    program = programs.lock(connection, program.id)
    columns = proposed(connection, program, wanted)
    service, settings = columns["service"], columns["settings"]
    form = find(connection, program.id, service)
    columns |= {"due": bool(wanted.url), "paused": False, "error": None, "failures": 0, "asked_at": now}
    if not form or any(
        settings.get(name) != form["settings"].get(name) for name in ("url", "project", "form")
    ):
        columns |= UNREAD | {"connected_at": now}
        # Another project's submissions are not missing from this one.
        theirs = form_submissions.update().filter_by(program_id=program.id, service=service)
        connection.execute(
            theirs.where(form_submissions.c.serial.is_not(None)).values(serial=None, missing=False)
        )
    elif form["paused"]:
        columns["connected_at"] = now
    if form:
        update(connection, form, **columns, version=form["version"] + 1)
    else:
        connection.execute(forms.insert().values(**columns, program_id=program.id, version=1))
    actions.record(connection, program.name, "form set up", service=service, url=wanted.url)
    return every(connection, program)[service]


def remove(connection: Connection, program: Program, service: Service) -> None:
    """Forget its settings and secret. Its observations and unread submissions stay."""
    connection.execute(forms.delete().where(forms.c.id == lock(connection, program, service)["id"]))
    actions.record(connection, program.name, "form removed", service=service)


def poll_soon(connection: Connection, program: Program, service: Service) -> Row:
    """For edits and rejections too."""
    form = lock(connection, program, service, polled=True)
    if form["paused"]:
        raise Conflict(
            "The form's history was undone. To poll it, save its settings or read its history again."
        )
    update(connection, form, due=True, asked_at=time.time())
    return every(connection, program)[service]


def update(connection: Connection, form: Row, **columns: Any) -> bool:
    """Write to a form, unless its settings have changed since it was read."""
    this = forms.update().filter_by(id=form["id"], version=form["version"])
    return bool(connection.execute(this.values(columns)).rowcount)


def lock(connection: Connection, program: Program, service: Service, polled: bool = False) -> Row:
    programs.lock(connection, program.id)
    if not (form := find(connection, program.id, service)):
        raise NotFound(f"Program {program.name!r} has no form on {SERVERS[service].NAME}.")
    if polled and not form["secret"]:
        raise Conflict(
            f"{SERVERS[service].NAME} can be asked only once the form has its address and a token."
        )
    return form


def _checked(program: Program, wanted: Mapping) -> Row:
    """The questions of each quantity, under the program's spelling of its name."""
    units = [("depth_unit", wanted.depth_unit, "m")]
    questions: Row = {}
    if (wanted.unit or wanted.fields.value not in (None, "-")) and not wanted.fields.quantity:
        if program.default_quantity is None:
            field = "unit" if wanted.unit else "fields.value"
            raise Refusal(
                f"{field}: the program has several quantities. Give each its own question", field=field
            )
        units.append(("unit", wanted.unit, program.default_quantity.unit))
    for name, given in wanted.quantities.items():
        quantity = program.quantity(name)
        questions.setdefault(quantity.name, []).extend(one.model_dump() for one in given)
        units += [(f"quantities.{name}.unit", one.unit, quantity.unit) for one in given]
    for field, unit, target in units:
        try:
            convert(1, unit or "", target)
        except ValueError as error:
            raise Refusal(f"{field}: {error}", field=field) from None
    return questions


def _kept_secret(form: Row | None, url: str | None) -> str | None:
    """A secret never follows its form to another server."""
    before = form and form["settings"]["url"]
    return form["secret"] if form and before and url and origin_of(before) == origin_of(url) else None


def _view(connection: Connection, program: Program, service: Service) -> Row | None:
    if not (form := find(connection, program.id, service)):
        return None
    taken = (
        sa.select(sa.func.count())
        .select_from(form_submissions)
        .filter_by(program_id=program.id, service=service)
    )
    return {
        "service": service,
        **Settings().model_dump(),  # for what release 0.1.0 did not have
        **form["settings"],
        "has_secret": form["secret"] is not None,
        "status": _status(form),
        "submissions": connection.scalar(taken),
        "cleared": form["cleared"],
        "polled_at": time_of(form["polled_at"], program.zone),
        "error": form["error"],
    }


def _status(form: Row) -> str:
    """Settings count as working only once the server has taken them."""
    if not form["secret"]:
        return "posts_only"
    if form["paused"]:
        return "paused"
    if time.time() - max(form["polled_at"] or 0, form["asked_at"]) > SILENT_SECONDS:
        return "stalled"
    if form["error"]:
        return "failing"
    return "working" if (form["polled_at"] or 0) > form["asked_at"] else "waiting"
