"""Signing in and out."""

import re
import threading
import time

from fastapi import APIRouter, Response

from app.common.problems import Forbidden, Refusal, TooFast, Unauthorized
from app.core.access import service as access
from app.core.access import sessions
from app.core.reviews import claims
from app.web.visit import SESSION_COOKIE, Anyone, Guest, Reviewer

router = APIRouter()

_counting = threading.Lock()
_OUR_PAGE = re.compile(r"[a-z][a-z/-]*(\?[\w%&=+.~-]*)?", re.ASCII)


@router.get("/")
def front(visit: Reviewer) -> Response:
    return visit.redirect("overview" if visit.is_admin else "review")


@router.get("/sign-in")
def form(guest: Anyone, next: str = "") -> Response:
    response = guest.page("sign_in.html", next=next)
    if SESSION_COOKIE not in guest.request.cookies:
        guest.set_cookie(response, SESSION_COOKIE, guest.token, sessions.LIFE_SECONDS)
    return response


@router.post("/sign-in")
def sign_in(guest: Anyone, next: str = "") -> Response:
    try:
        token = _start(guest)
    except (Unauthorized, Forbidden, TooFast) as cause:
        refusal = Refusal(str(cause), field="key")
        refusal.status = cause.status
        return guest.page("sign_in.html", refusal, next=next)
    response = guest.redirect(next if _OUR_PAGE.fullmatch(next) else "")
    guest.set_cookie(response, SESSION_COOKIE, token, sessions.LIFE_SECONDS)
    return response


@router.post("/sign-out")
def sign_out(visit: Reviewer) -> Response:
    with visit.database.write() as connection:
        claims.release(connection, visit.holder)
        sessions.end(connection, visit.session)
    response = Guest.of(visit.request).redirect("sign-in", "You are signed out.")
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


def _start(guest: Guest) -> str:
    failed, client = guest.request.app.state.failed_sign_ins, guest.request.client
    address = client.host if client else ""
    with _counting:
        if failed.is_reached(address):
            raise TooFast("Too many wrong keys. Wait a minute, then try again.")
    try:
        with guest.database.read() as connection:
            key = access.authenticate(connection, guest.typed("key"))
    except Unauthorized:
        with _counting:
            failed.count(address)
        raise
    with guest.database.write() as connection:
        return sessions.start(connection, key, time.time())
