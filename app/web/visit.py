"""One request for a page: who asks, for which program, and the ways to answer.

A page says in its signature who may see it, as an endpoint does.
"""

import hmac
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection
from starlette.datastructures import FormData

from app.api.routing import download
from app.common import limits
from app.common.problems import Forbidden, Refusal, Unauthorized
from app.core.access import actions, sessions
from app.core.access import service as access
from app.core.access.sessions import Session
from app.core.programs import service as programs
from app.core.reports.periods import Period
from app.core.reviews.claims import Holder
from app.storage.database import Database, Row
from app.storage.tables.programs import Program, Quantity
from app.web.templating import templates

SESSION_COOKIE = "fieldcheck_session"
NOTICE_COOKIE = "fieldcheck_notice"

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; img-src 'self'"
)
_OF_VERSION = ("version", "method", "created_at", "active", "barred")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Guest:
    """Anyone at all. Before signing in, their token is known to no session, but it guards the form."""

    request: Request
    token: str
    form: FormData

    @classmethod
    def of(cls, request: Request) -> "Guest":
        return cls(request, request.cookies.get(SESSION_COOKIE) or sessions.new_token(), FormData())

    @property
    def database(self) -> Database:
        return self.request.app.state.database

    @property
    def proof(self) -> str:
        """Every form sends this back. Another site cannot read the cookie, so it cannot work this out."""
        return access.digest(f"form {self.token}")

    @property
    def tile_host(self) -> str:
        return ""

    def typed(self, name: str) -> str:
        given = self.form.get(name)
        return given.strip() if isinstance(given, str) else ""

    def day(self, name: str) -> date | None:
        """From the page's address."""
        given = self.request.query_params.get(name, "").strip()
        try:
            if not given or 1000 <= date.fromisoformat(given).year <= 9000:
                return date.fromisoformat(given) if given else None
        except ValueError:
            pass
        raise Refusal("Give a date, such as 2026-07-14.", field=name)

    def asked(self, names: Iterable[str]) -> dict[str, str]:
        """From the page's address too."""
        return {name: self.request.query_params.get(name, "") for name in names}

    def revision(self, name: str) -> int:
        """The one that the page showed. A form that has none names one that no observation has."""
        return int(given) if (given := self.typed(name)).isdecimal() and len(given) < 10 else 0

    def revisions(self) -> dict[str, int]:
        """The same for each observation that the form lists, by its id."""
        return {unquote(str(id)): self.revision(f"revision-{id}") for id in self.form.getlist("id")}

    def path(self, page: str) -> str:
        return f"{self.request.scope['root_path']}/{page}"

    def url(self, page: str, /, **query: Any) -> str:
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return self.path(page) + (f"?{given}" if given else "")

    def page(
        self, template: str, /, refusal: Refusal | None = None, photos: bool = False, **shown: Any
    ) -> Response:
        """With a refusal, a form shows its causes beside their fields, and what was typed."""
        notice = unquote(self.request.cookies.get(NOTICE_COOKIE, ""))
        common = {
            "visit": self,
            "url": self.url,
            "notice": notice,
            "new_ticket": sessions.new_token,
            "refusal": refusal,
            "errors": _beside(refusal),
        }
        # A photo's host may redirect to any other, so a page that shows photos cannot name theirs.
        policy = {
            "Content-Security-Policy": f"{_POLICY} {'https: http:' if photos else self.tile_host}".rstrip()
        }
        if self.tile_host:  # public tile servers turn away a request that does not say which site it is from
            policy["Referrer-Policy"] = "strict-origin-when-cross-origin"
        text = templates.get_template(template).render(common | shown)
        response = HTMLResponse(text, refusal.status if refusal else 200, _HEADERS | policy)
        if notice:
            self.set_cookie(response, NOTICE_COOKIE, "", 0)
        return response

    def redirect(self, page: str, notice: str = "", /, **query: Any) -> Response:
        """The notice is shown once, on the next page."""
        response = RedirectResponse(self.url(page, **query), 303)
        if notice:
            self.set_cookie(response, NOTICE_COOKIE, quote(notice[:300]), 60)
        return response

    def download(self, name: str, content: Iterable[str | bytes], media_type: str = "text/csv") -> Response:
        """CSV starts with a byte-order mark, without which Excel misreads UTF-8."""
        return download(name, chain(["\ufeff"] if media_type == "text/csv" else [], content), media_type)

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        # Behind a proxy that ends TLS, the scheme is http and only these headers say otherwise.
        told = (self.request.headers.get(header, "") for header in ("origin", "x-forwarded-proto"))
        secure = any(text.startswith("https") for text in (self.request.url.scheme, *told))
        response.set_cookie(
            name, value, seconds, path=self.path(""), secure=secure, httponly=True, samesite="lax"
        )


@dataclass
class Visit(Guest):
    """Someone who is signed in."""

    session: Session
    program: Program
    programs: list[str]  # those that they may choose from

    @property
    def is_admin(self) -> bool:
        return self.session.key.role == "admin"

    @property
    def holder(self) -> Holder:
        return Holder(self.program.id, self.session.key.id, f"session {self.session.digest[:16]}")

    @property
    def quantity(self) -> Quantity:
        """The one that the page is about: by default, the first."""
        asked = self.request.query_params.get("quantity")
        return self.program.quantity(asked or next(iter(self.program.quantities), None))

    @property
    def chosen(self) -> str | None:
        """Its name, unless the program leaves no choice."""
        return self.quantity.name if len(self.program.quantities) > 1 else None

    def narrowed(self, described: Row) -> Row:
        """What a version's or an observer's description says of that quantity."""
        if "quantities" not in described:
            return described
        if (part := described["quantities"].get(self.quantity.name)) is None:
            return {name: described[name] for name in _OF_VERSION} | {"trained": False}
        return described | part if len(described["quantities"]) > 1 else described

    def spend_form(self, connection: Connection) -> None:
        """For a form that answers with a page and not a redirect, so that a reload would send it again."""
        if ticket := self.typed("ticket"):
            sessions.spend(connection, self.session, ticket)

    def period(self, usual: Period) -> Period:
        """The days that the address asks for, with this one's where it names none."""
        since, until = self.day("since"), self.day("until")
        first = since or min(usual.since, until or usual.since)
        return Period(first, until or max(usual.until, first))

    def review_url(self, id: str) -> str:
        return self.url("review", id=id)

    @property
    def tile_host(self) -> str:
        return "/".join((self.program.tile_url or "").split("/")[:3])

    def url(self, page: str, /, **query: Any) -> str:
        """An admin's links name the program, so that two tabs can show two."""
        return super().url(page, **{"program": self.program.name if self.is_admin else None} | query)


def recognise(request: Request) -> Visit:
    guest = Guest.of(request)
    with guest.database.read() as connection:
        session = sessions.find(connection, guest.token, time.time())
        if session is None:
            raise Unauthorized("You are no longer signed in.")
        program = access.program_for(connection, session.key, request.query_params.get("program"))
        every = programs.every(connection) if session.key.role == "admin" else [program]
    request.scope["key"] = session.key
    visit = Visit(request, guest.token, guest.form, session, program, [one.name for one in every])
    request.scope["visit"] = visit  # so that a page that refuses still has its menu
    return visit


def _admin(visit: Annotated[Visit, Depends(recognise)]) -> Visit:
    if not visit.is_admin:
        raise Forbidden("Only an admin can open this page.")
    return visit


def _with_form(who: Any) -> Any:
    """The form is read only once it is known who sends it."""

    async def read(guest: Annotated[Guest, Depends(who)]) -> AsyncIterator[Guest]:
        if guest.request.method != "POST":
            yield guest
            return
        async with guest.request.form(max_files=2, max_fields=3 * limits.PAGE_ROWS) as guest.form:
            if not hmac.compare_digest(guest.typed("proof").encode(), guest.proof.encode()):
                raise Forbidden("This form is out of date, or is not ours. Load the page again.")
            if any("\0" in given for given in guest.form.values() if isinstance(given, str)):
                raise Refusal("The form holds a NUL character.")
            if isinstance(guest, Visit):
                actions.actor.set(actions.Actor(guest.session.key.id))
            yield guest

    return Depends(read)


def _beside(refusal: Refusal | None) -> Mapping[str, str]:
    """Each cause by its field, as a sentence."""
    causes = {error["field"]: error["message"] for error in refusal.errors} if refusal else {}
    causes = {field: cause.removeprefix(f"{field}: ").rstrip(".") for field, cause in causes.items()}
    return {field: f"{cause[:1].upper()}{cause[1:]}." for field, cause in causes.items()}


Serial = Annotated[int, Query(ge=1, lt=2**31)]
Anyone = Annotated[Guest, _with_form(Guest.of)]
Reviewer = Annotated[Visit, _with_form(recognise)]
Admin = Annotated[Visit, _with_form(_admin)]
