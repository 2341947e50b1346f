import time

from app.api.callers import Admin, Db
from app.api.routing import Cursor, Limit, Serial, new_router
from app.exchange.webhooks import service
from app.exchange.webhooks.schemas import (
    DeliveryOut,
    NewWebhook,
    NewWebhookOut,
    ResendingOut,
    Status,
    WebhookChange,
    WebhookOut,
)
from app.storage.paging import Page, page_of, read_cursor

router = new_router("Webhooks")


@router.post("/webhooks", status_code=201, response_model=NewWebhookOut)
def create_webhook(wanted: NewWebhook, caller: Admin, database: Db) -> dict:
    """Send the program's changes to an address. This answer is the only time that the secret is shown."""
    with database.write() as connection:
        return service.create(connection, caller.program, wanted, time.time())


@router.get("/webhooks", response_model=Page[WebhookOut])
def list_webhooks(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """The program's webhooks, with how many messages are pending or have failed."""
    with database.read() as connection:
        found = service.every(connection, caller.program)
    return page_of([one for one in found if one["id"] > read_cursor(cursor or "0")], limit, "id")


@router.put("/webhooks/{id}", response_model=WebhookOut)
def update_webhook(id: Serial, change: WebhookChange, caller: Admin, database: Db) -> dict:
    """Change the fields that the body names. A webhook that is switched on again catches up."""
    with database.write() as connection:
        return service.update(connection, caller.program, id, change, time.time())


@router.delete("/webhooks/{id}", status_code=204)
def remove_webhook(id: Serial, caller: Admin, database: Db) -> None:
    """Remove it, with its log and whatever it had yet to send."""
    with database.write() as connection:
        service.remove(connection, caller.program, id)


@router.get("/webhooks/{id}/deliveries", response_model=Page[DeliveryOut])
def list_deliveries(
    id: Serial,
    caller: Admin,
    database: Db,
    status: Status | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> dict:
    """The log: each message and its attempts, newest first."""
    with database.read() as connection:
        return service.log(connection, caller.program, id, limit, cursor, status)


@router.post("/webhooks/{id}/test", status_code=202, response_model=DeliveryOut)
def send_test(id: Serial, caller: Admin, database: Db) -> dict:
    """Have the worker send one message of the type `webhook.test`. The log shows how it went."""
    with database.write() as connection:
        return service.send_test(connection, caller.program, id, time.time())


@router.post("/webhooks/{id}/retry", status_code=202, response_model=ResendingOut)
def send_again(id: Serial, caller: Admin, database: Db) -> dict:
    """Try now every message that has failed or is waiting for its next attempt."""
    with database.write() as connection:
        count = service.send_again(connection, caller.program, id, time.time())
    return {"deliveries": count}
