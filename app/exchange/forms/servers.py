"""All that differs between the form servers. Polls, previews and photos are written against `Server`."""

from typing import Protocol

from app.common.remote import Answer
from app.exchange.forms import kobo, odk
from app.exchange.forms.schemas import Service
from app.exchange.forms.submission import Page, Submission
from app.storage.database import Row


class Server(Protocol):
    NAME: str
    SECRET: str  # what the settings call it

    def credentials(self, form: Row) -> dict[str, str]: ...

    async def get(self, form: Row, address: str, limit: int) -> Answer: ...

    async def latest(self, form: Row, count: int) -> list[Submission]:
        """Newest first."""

    async def page(self, form: Row, count: int) -> Page:
        """The next of the poll that is under way, or the first of a new one."""

    def photo_address(self, settings: Row, link: str) -> str | None: ...


SERVERS: dict[Service, Server] = {"kobo": kobo, "odk": odk}
