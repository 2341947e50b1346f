"""One attempt at one delivery."""

import asyncio
import random
import time
from datetime import UTC, datetime

from sqlalchemy import Connection
from standardwebhooks import Webhook

from app.common import remote
from app.common.fields import time_of
from app.core.programs import service as programs
from app.core.reports import feed
from app.storage.database import Database, Row, fetch, to_json
from app.storage.tables.changes import changes
from app.storage.tables.webhooks import PENDING, deliveries, webhooks

TEST = "webhook.test"
ANSWER_SECONDS = 15
# After each failed attempt. Together they span more than three days.
WAITS = (5, 30, 120, 600, 1_800, *(hours * 3_600 for hours in (2, 5, 10, 14, 20, 24)))

_ADDRESSED = (
    deliveries.join(webhooks)
    .select()
    .with_only_columns(deliveries, *webhooks.c["program_id", "url", "secret"])
    .where(PENDING, webhooks.c.enabled)
)


def message_id(delivery: Row) -> str:
    """With the time in it, a database restored from a backup does not use an id twice."""
    return f"msg_{int(delivery['created_at'] * 1000):x}_{delivery['id']}"


def attempt(database: Database, id: int, turn: int) -> None:
    """No connection to the database is held while the receiver takes its time."""
    this = (deliveries.c.id == id) & (deliveries.c.turn == turn)
    with database.read() as connection:
        found = fetch(connection, _ADDRESSED.where(this))
        if not found:
            return
        delivery = found[0]
        message = _message(connection, delivery)
    outcome, gone = _send(delivery, to_json(message)) if message else ({"status": "dropped"}, False)
    with database.write() as connection:
        if gone:
            asked = (webhooks.c.id == delivery["webhook_id"]) & (webhooks.c.url == delivery["url"])
            connection.execute(webhooks.update().where(asked).values(enabled=False))
        connection.execute(deliveries.update().where(this).values(**outcome, turn=turn + 1))


def _message(connection: Connection, delivery: Row) -> Row | None:
    program = programs.get(connection, delivery["program_id"])
    if delivery["type"] == TEST:
        return {"type": TEST, "timestamp": time_of(delivery["created_at"]), "data": {"program": program.name}}
    change = fetch(connection, changes.select().where(changes.c.id == delivery["change_id"]))
    return next(iter(feed.messages(connection, program, change)), None)


def _send(delivery: Row, body: str) -> tuple[Row, bool]:
    """The delivery's new columns, and whether the receiver wants no more."""
    id, now = message_id(delivery), time.time()
    headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": Webhook(delivery["secret"]).sign(
            id, datetime.fromtimestamp(int(now), UTC), body
        ),
    }
    status, error, asked_wait = None, None, ""
    try:
        answer = asyncio.run(
            remote.call("POST", delivery["url"], ANSWER_SECONDS, content=body, headers=headers)
        )
        status, asked_wait = answer.status, answer.headers.get("retry-after", "")
        if not 200 <= status < 300:
            error = f"The receiver answered {answer}.{_advice(answer)}"
    except remote.RemoteFault as fault:
        error = str(fault)

    earlier = delivery["attempts"]
    columns: Row = {"attempts": [*earlier, {"at": now, "status_code": status, "error": error}]}
    if error is None:
        columns["status"] = "delivered"
    elif len(earlier) >= len(WAITS) or delivery["type"] == TEST:
        columns["status"] = "failed"
    else:
        wait = max(WAITS[len(earlier)], min(float(asked_wait), WAITS[-1]) if asked_wait.isdecimal() else 0)
        # Spread out, so that what failed together does not come back together.
        columns["due_at"] = time.time() + wait * random.uniform(1, 1.2)
    return columns, status == 410


def _advice(answer: remote.Answer) -> str:
    if answer.location:
        return " Redirects are not followed: give the webhook the final address."
    return " So the webhook was switched off." if answer.status == 410 else ""
