import base64
import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Body, Path, Query, Request, Response
from starlette.datastructures import MutableHeaders

from app.api.callers import Admin, Caller, Db, Reviewer, Submitter
from app.api.routing import Cursor, KeyedRoute, Limit, PathId, Serial, new_router
from app.common.problems import TooFast, Unauthorized, Unavailable
from app.exchange.forms import history, kobo, photos, preview, receiving, service, unread
from app.exchange.forms.schemas import (
    FormOut,
    FormsOut,
    KoboSettings,
    OdkSettings,
    PreviewOut,
    RetriedOut,
    Service,
    TakenOut,
    UndoneOut,
    UnreadOut,
)
from app.storage.database import Database
from app.storage.paging import Page

router = new_router("Form servers")

Polled = Annotated[Service, Path(examples=["odk"])]
EXAMPLE = {
    "_uuid": "5b1f0c1e-7c55-4a43-9d1b-2f6f3c0a9e11",
    "_submission_time": "2026-07-14T01:20:00",
    "who/observer": "asha",
    "rain/amount": "12.5",
    "_geolocation": [27.7, 85.3],
}


class KoboRoute(KeyedRoute):
    """Takes the key as Basic auth's password too, and asks for a retry in the one way that Kobo heeds."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        keyed = super().get_route_handler()

        async def handle(request: Request) -> Response:
            headers = MutableHeaders(scope=request.scope)
            scheme, _, credentials = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic":
                try:
                    password = base64.b64decode(credentials).decode("latin-1").partition(":")[2]
                except ValueError:
                    password = ""
                if not password.strip():
                    raise Unauthorized("With Basic auth, the password is a submitter's key.")
                headers["authorization"] = f"Bearer {password}"
            try:
                return await keyed(Request(request.scope, request.receive))
            except TooFast as refusal:
                raise Unavailable(str(refusal)) from None

        return handle


def post_submission(
    content: Annotated[dict[str, Any], Body(examples=[EXAMPLE])], caller: Submitter, database: Db
) -> dict:
    """The endpoint for KoboToolbox's REST service. The key may also be sent as Basic auth's password.

    A duplicate is answered with 200, and so is a submission that is kept as unread.
    """
    now = time.time()
    submission = kobo.submission_of(content, now)
    with database.write() as connection:
        [taken] = receiving.receive(
            connection, caller.program.id, "kobo", [submission], now, app=caller.key.app
        )
    return {"id": submission.id, "status": taken.status, "cause": taken.cause}


router.add_api_route(
    "/forms/kobo/submissions",
    post_submission,
    methods=["POST"],
    response_model=TakenOut,
    route_class_override=KoboRoute,
)


@router.get("/forms", response_model=FormsOut)
def get_forms(caller: Admin, database: Db) -> dict:
    """The program's forms, how the last poll went, and how many submissions are unread."""
    with database.read() as connection:
        return service.every(connection, caller.program)


@router.put("/forms/kobo", response_model=FormOut)
def configure_kobo(wanted: KoboSettings, caller: Admin, database: Db) -> dict:
    """Map the questions of the program's KoboToolbox form, and have the worker poll it."""
    return _configure(wanted, caller, database)


@router.put("/forms/odk", response_model=FormOut)
def configure_odk(wanted: OdkSettings, caller: Admin, database: Db) -> dict:
    """Have the worker poll a form on ODK Central."""
    return _configure(wanted, caller, database)


@router.post("/forms/kobo/preview", response_model=PreviewOut)
def preview_kobo(wanted: KoboSettings, caller: Admin, database: Db) -> dict:
    """How these settings would read the form's latest submissions. Stores nothing."""
    return preview.preview(database, caller.program, wanted)


@router.post("/forms/odk/preview", response_model=PreviewOut)
def preview_odk(wanted: OdkSettings, caller: Admin, database: Db) -> dict:
    """How these settings would read the form's latest submissions. Stores nothing."""
    return preview.preview(database, caller.program, wanted)


@router.post("/forms/{name}/poll", status_code=202, response_model=FormOut)
def poll_form(name: Polled, caller: Admin, database: Db) -> dict:
    """Have the worker poll now, for edits and rejections too."""
    with database.write() as connection:
        return service.poll_soon(connection, caller.program, name)


@router.post("/forms/{name}/reread", status_code=202, response_model=FormOut)
def read_form_again(name: Polled, caller: Admin, database: Db) -> dict:
    """Have the worker read the form's whole history again, with its present mapping."""
    with database.write() as connection:
        return history.read_again(connection, caller.program, name, time.time())


@router.post("/forms/{name}/undo", response_model=UndoneOut)
def undo_form(
    name: Service,
    caller: Admin,
    database: Db,
    force: Annotated[bool, Query(description="Even if that loses verdicts or corrections.")] = False,
) -> dict:
    """Delete the readings that the form brought, and stop polling it until its settings are saved again."""
    return history.undo(database, caller.program, name, force)


@router.get("/forms/unread", response_model=Page[UnreadOut])
def list_unread(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """Submissions that could not be read, each with its cause and answers. Newest first."""
    with database.read() as connection:
        return unread.search(connection, caller.program, limit, cursor)


@router.post("/forms/unread/retry", response_model=RetriedOut)
def retry_unread(caller: Admin, database: Db) -> dict:
    """Read them again, once the mapping is mended."""
    return unread.retry(database, caller.program.id)


@router.delete("/forms/unread", status_code=204)
def discard_all_unread(caller: Admin, database: Db) -> None:
    """Discard every unread submission. The form server keeps its own copies."""
    with database.write() as connection:
        unread.discard(connection, caller.program)


@router.delete("/forms/unread/{id}", status_code=204)
def discard_unread(id: Serial, caller: Admin, database: Db) -> None:
    """Discard one unread submission."""
    with database.write() as connection:
        unread.discard(connection, caller.program, id)


@router.delete("/forms/{name}", status_code=204)
def remove_form(name: Service, caller: Admin, database: Db) -> None:
    """Forget a form's settings and secret. Its observations stay."""
    with database.write() as connection:
        service.remove(connection, caller.program, name)


@router.get(
    "/observations/{id:text}/photo",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in photos.MEDIA_TYPES}}},
)
async def get_photo(id: Annotated[str, PathId("a1")], caller: Reviewer, database: Db) -> Response:
    """The observation's photo, fetched from its form server."""
    photo = await photos.fetch(database, caller.program, id)
    return Response(photo.content, headers=photos.HEADERS, media_type=photo.media_type)


def _configure(wanted: KoboSettings | OdkSettings, caller: Caller, database: Database) -> dict:
    with database.write() as connection:
        return service.configure(connection, caller.program, wanted, time.time())
