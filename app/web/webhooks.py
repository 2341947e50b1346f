"""Setting up webhooks, and reading their log."""

import time

from fastapi import APIRouter, Response

from app.common.problems import Refusal, validated
from app.exchange.webhooks import service
from app.exchange.webhooks.schemas import TYPES, NewWebhook, WebhookChange
from app.storage.database import Row
from app.web.templating import count
from app.web.visit import Admin, Serial, Visit

router = APIRouter()

ROWS = 50


@router.get("/webhooks")
def listing(visit: Admin) -> Response:
    return _list(visit)


@router.post("/webhooks")
def create(visit: Admin) -> Response:
    """Answers with the page itself: the secret must not pass through an address or a cookie."""
    try:
        wanted = validated(NewWebhook, **_typed(visit))
        with visit.database.write() as connection:
            visit.spend_form(connection)
            webhook = service.create(connection, visit.program, wanted, time.time())
    except Refusal as refusal:
        return _list(visit, refusal)
    return _list(visit, made=webhook)


@router.get("/webhook")
def show(visit: Admin, id: Serial) -> Response:
    return _one(visit, id)


@router.post("/webhook")
def change(visit: Admin, id: Serial) -> Response:
    try:
        wanted = validated(WebhookChange, **_typed(visit), enabled="enabled" in visit.form)
    except Refusal as refusal:
        return _one(visit, id, refusal)
    with visit.database.write() as connection:
        service.update(connection, visit.program, id, wanted, time.time())
    return visit.redirect("webhook", "The webhook is saved.", id=id)


@router.post("/webhook/test")
def send_test(visit: Admin, id: Serial) -> Response:
    with visit.database.write() as connection:
        service.send_test(connection, visit.program, id, time.time())
    return visit.redirect("webhook", "A test message is on its way.", id=id)


@router.post("/webhook/retry")
def send_again(visit: Admin, id: Serial) -> Response:
    with visit.database.write() as connection:
        again = service.send_again(connection, visit.program, id, time.time())
    return visit.redirect("webhook", f"{count(again, 'message')} will be tried now.", id=id)


@router.post("/webhook/remove")
def remove(visit: Admin, id: Serial) -> Response:
    with visit.database.write() as connection:
        service.remove(connection, visit.program, id)
    return visit.redirect("webhooks", "The webhook is removed.")


def _typed(visit: Visit) -> Row:
    types = [type for type in TYPES if type in visit.form]
    if not types:
        raise Refusal("Tick at least one.", field=TYPES[0])
    return {"url": visit.typed("url") or None, "name": visit.typed("name") or None, "types": types}


def _list(visit: Visit, refusal: Refusal | None = None, made: Row | None = None) -> Response:
    with visit.database.read() as connection:
        webhooks = service.every(connection, visit.program)
    return visit.page("webhooks.html", refusal, webhooks=webhooks, made=made, types=TYPES)


def _one(visit: Visit, id: int, refusal: Refusal | None = None) -> Response:
    with visit.database.read() as connection:
        webhook = service.get(connection, visit.program, id)
        found = service.log(connection, visit.program, id, ROWS, visit.request.query_params.get("cursor"))
    return visit.page("webhook.html", refusal, webhook=webhook, found=found, types=TYPES)
