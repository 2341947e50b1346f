"""Fetching photos from form servers, for reviewers who do not hold their passwords.

A link comes from a submitter. It is fetched only if it is an attachment of a form that an admin set up.
"""

import asyncio
import re
from dataclasses import dataclass

import httpx
from sqlalchemy import Connection

from app.common import limits, remote
from app.common.problems import NotFound
from app.common.remote import Answer, RemoteFault, origin_of
from app.core.observations import store
from app.exchange.forms import service
from app.exchange.forms.servers import SERVERS
from app.storage.database import Database, Row
from app.storage.tables.programs import Program

ANSWER_SECONDS = 30
REDIRECTS = 4
# To send with a photo, so that a browser treats it as nothing else.
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, max-age=600",
}
# By how a file starts: its stated type is the submitter's word. SVG can hold scripts, so is not here.
MEDIA_TYPES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavif",
    "image/heic": rb"....ftyp(hei[cx]|mif1)",
}


@dataclass(frozen=True)
class Photo:
    content: bytes
    media_type: str


def is_held(connection: Connection, program: Program, link: str | None) -> bool:
    """Whether `fetch` would ask a form server for this link."""
    return _locate(connection, program, link) is not None


async def fetch(database: Database, program: Program, observation_id: str) -> Photo:
    """Waits on the event loop, so that a slow form server ties up no thread."""

    def locate() -> tuple[Row, str] | None:
        with database.read() as connection:
            return _locate(connection, program, store.find(connection, program, observation_id).photo_url)

    found = await asyncio.to_thread(locate)
    if found is None:
        raise NotFound(f"Observation {observation_id!r} has no photo on one of the program's forms.")
    answer = await _download(database, *found)
    if answer.status == 404:
        raise NotFound("The form server does not have this photo. The phone may not have sent it yet.")
    if answer.status != 200:
        raise RemoteFault(f"The form server answered {answer} when asked for the photo.")
    for media_type, start in MEDIA_TYPES.items():
        if re.match(start, answer.body, re.DOTALL):
            return Photo(answer.body, media_type)
    raise RemoteFault("The attachment is not a JPEG, PNG, GIF, WebP, AVIF or HEIC image.")


def _locate(connection: Connection, program: Program, link: str | None) -> tuple[Row, str] | None:
    for name, server in SERVERS.items():
        form = service.find(connection, program.id, name)
        if link and form and (address := server.photo_address(form["settings"], link)):
            return form, address
    return None


async def _download(database: Database, form: Row, address: str) -> Answer:
    """Either service may redirect to where it stores files. Once off its origin, credentials stay behind."""
    server, session = SERVERS[form["service"]], form["session"]
    answer = await server.get(form, address, limits.PHOTO_BYTES)
    if form["session"] != session:
        await asyncio.to_thread(_save_session, database, form)
    headers = server.credentials(form)
    for _ in range(REDIRECTS):
        if not answer.location:
            break
        try:
            address = str(remote.read_address(str(httpx.URL(address).join(answer.location))))
        except (httpx.InvalidURL, ValueError):
            raise RemoteFault("The form server redirected to something that is not a web address.") from None
        if origin_of(address) != origin_of(form["settings"]["url"]):
            headers = {}
        answer = await remote.call("GET", address, ANSWER_SECONDS, limits.PHOTO_BYTES, headers=headers)
    return answer


def _save_session(database: Database, form: Row) -> None:
    with database.write() as connection:
        service.update(connection, form, session=form["session"])
