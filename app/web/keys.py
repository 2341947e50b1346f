"""Making and revoking keys, and the record of what admins did."""

import time

from fastapi import APIRouter, Response

from app.common.problems import Refusal, validated
from app.core.access import actions, service
from app.core.access.schemas import NewKey
from app.core.kind.review import Voiding
from app.core.reviews import service as reviews
from app.storage.database import Row
from app.storage.paging import read_cursor
from app.web.templating import count, when
from app.web.visit import Admin, Serial, Visit

router = APIRouter()

ROWS = 100


@router.get("/keys")
def listing(visit: Admin) -> Response:
    return _show(visit)


@router.post("/keys")
def create(visit: Admin) -> Response:
    """Answers with the page itself: the key must not pass through an address or a cookie."""
    try:
        wanted = validated(NewKey, **{name: visit.typed(name) or None for name in NewKey.model_fields})
        with visit.database.write() as connection:
            visit.spend_form(connection)
            key = service.create(connection, visit.program, wanted, time.time())
    except Refusal as refusal:
        return _show(visit, refusal)
    return _show(visit, made=key)


@router.post("/keys/revoke")
def revoke(visit: Admin, id: Serial) -> Response:
    with visit.database.write() as connection:
        key = service.revoke(connection, id, time.time())
    visit.request.app.state.authenticator.forget()
    return visit.redirect("keys", f"The key “{key['name']}” is revoked.")


@router.post("/keys/void")
def void(visit: Admin) -> Response:
    """It voids only once the form comes back with the count that it was shown."""
    try:
        if not visit.typed("key"):
            raise Refusal("Choose a key.", field="key")
        since = validated(Voiding, since=visit.typed("since")).since
        id = read_cursor(visit.typed("key"))
        with visit.database.write() as connection:
            found = reviews.void(connection, visit.program, id, since, time.time(), dry_run=True)["voided"]
            if not found:
                raise Refusal("That key has no verdict in force from that day on.", field="since")
            if visit.typed("count") != str(found):
                return _show(visit, voiding={"key": id, "since": visit.typed("since"), "count": found})
            result = reviews.void(connection, visit.program, id, since, time.time())
    except Refusal as refusal:
        return _show(visit, refusal)
    notice = f"Voided {count(result['voided'], 'verdict')}; {result['requeued']:,} went back to the queue."
    return visit.redirect("keys", notice)


@router.get("/activity")
def activity(visit: Admin, cursor: str | None = None) -> Response:
    with visit.database.read() as connection:
        return visit.page("activity.html", found=actions.search(connection, ROWS, cursor))


def _show(
    visit: Visit, refusal: Refusal | None = None, made: Row | None = None, voiding: Row | None = None
) -> Response:
    with visit.database.read() as connection:
        found = service.search(connection, visit.program, ROWS, visit.request.query_params.get("cursor"))
        every = service.search(connection, visit.program, 100_000)["items"]
    zone = visit.program.zone
    reviewers = {"": "Choose a key"} | {
        key["id"]: f"{key['name']} (key {key['id']}, {key['role']}, made {when(key['created_at'], zone)})"
        for key in every
        if key["role"] != "submitter"
    }
    return visit.page("keys.html", refusal, found=found, made=made, voiding=voiding, reviewers=reviewers)
