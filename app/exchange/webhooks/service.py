"""Setting up webhooks, and reading their log."""

import base64
import secrets
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.fields import time_of
from app.common.problems import Conflict, NotFound
from app.common.remote import origin_of
from app.core.access import actions
from app.core.programs import service as programs
from app.exchange.webhooks.schemas import NewWebhook, Status, WebhookChange
from app.exchange.webhooks.sending import TEST, message_id
from app.storage.database import Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables.changes import changes
from app.storage.tables.programs import Program
from app.storage.tables.webhooks import PENDING, deliveries, webhooks

_FAILED = deliveries.c.status == "failed"
_COUNT = sa.select(sa.func.count()).where(deliveries.c.webhook_id == webhooks.c.id)
_SHOWN = sa.select(
    *webhooks.c["id", "name", "url", "types", "enabled", "created_at", "last_change"],
    _COUNT.where(PENDING).scalar_subquery().label("pending"),
    _COUNT.where(_FAILED).scalar_subquery().label("failed"),
).order_by(webhooks.c.id)


def create(connection: Connection, program: Program, wanted: NewWebhook, now: float) -> Row:
    """It hears of changes from now on. This is the only time that its secret is seen."""
    programs.lock(connection, program.id)
    if len(every(connection, program)) >= limits.WEBHOOKS:
        raise Conflict(f"A program may have at most {limits.WEBHOOKS} webhooks.")
    latest = connection.scalar(sa.select(sa.func.max(changes.c.id)).where(changes.c.program_id == program.id))
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    insert = webhooks.insert().values(
        program_id=program.id,
        name=wanted.name or "webhook",
        url=wanted.url,
        secret=secret,
        types=wanted.types,
        enabled=True,
        last_change=latest or 0,
        created_at=now,
    )
    id = connection.execute(insert.returning(webhooks.c.id)).scalar_one()
    actions.record(connection, program.name, "webhook created", id=id, origin=origin_of(wanted.url))
    return get(connection, program, id) | {"secret": secret}


def every(connection: Connection, program: Program) -> list[Row]:
    rows = fetch(connection, _SHOWN.where(webhooks.c.program_id == program.id))
    return [_view(connection, program, row) for row in rows]


def get(connection: Connection, program: Program, id: int) -> Row:
    for row in fetch(connection, _SHOWN.where(webhooks.c.program_id == program.id, webhooks.c.id == id)):
        return _view(connection, program, row)
    raise NotFound(f"Program {program.name!r} has no webhook {id}.")


def update(connection: Connection, program: Program, id: int, change: WebhookChange, now: float) -> Row:
    """What was waiting goes at once to a mended address, or to a webhook that is switched on again."""
    before = _lock(connection, program, id)
    if columns := change.model_dump(exclude_none=True):
        connection.execute(webhooks.update().where(webhooks.c.id == id).values(columns))
    if change.url or (change.enabled and not before["enabled"]):
        _make_due(connection, id, PENDING, now)
    after = get(connection, program, id)
    actions.record(
        connection, program.name, "webhook changed", id=id, origin=after["origin"], enabled=after["enabled"]
    )
    return after


def remove(connection: Connection, program: Program, id: int) -> None:
    _lock(connection, program, id)
    connection.execute(webhooks.delete().where(webhooks.c.id == id))
    actions.record(connection, program.name, "webhook removed", id=id)


def send_test(connection: Connection, program: Program, id: int, now: float) -> Row:
    _require_on(_lock(connection, program, id))
    actions.record(connection, program.name, "webhook tested", id=id)
    insert = deliveries.insert().values(webhook_id=id, type=TEST, due_at=now, created_at=now)
    return _delivery_view(program, fetch(connection, insert.returning(deliveries))[0])


def send_again(connection: Connection, program: Program, id: int, now: float) -> int:
    """Try now all that has failed or is waiting for its next attempt. Gives how many."""
    _require_on(_lock(connection, program, id))
    count = _make_due(connection, id, _FAILED | (PENDING & (deliveries.c.due_at > now)), now)
    actions.record(connection, program.name, "webhook retried", id=id, deliveries=count)
    return count


def log(
    connection: Connection,
    program: Program,
    id: int,
    limit: int,
    cursor: str | None = None,
    status: Status | None = None,
) -> dict[str, Any]:
    """Newest first."""
    get(connection, program, id)
    query = deliveries.select().where(deliveries.c.webhook_id == id)
    if status:
        query = query.where(deliveries.c.status == status)
    return fetch_page(
        connection, query, deliveries.c.id, limit, cursor, lambda row: _delivery_view(program, row)
    )


def _lock(connection: Connection, program: Program, id: int) -> Row:
    connection.execute(sa.select(webhooks.c.id).where(webhooks.c.id == id).with_for_update())
    return get(connection, program, id)


def _require_on(webhook: Row) -> None:
    if not webhook["enabled"]:
        raise Conflict("The webhook is switched off, so it sends nothing. Switch it on first.")


def _make_due(connection: Connection, id: int, which: sa.ColumnElement[bool], now: float) -> int:
    anew = {"status": "pending", "turn": deliveries.c.turn + 1, "due_at": now}
    return connection.execute(
        deliveries.update().where(deliveries.c.webhook_id == id, which).values(anew)
    ).rowcount


def _view(connection: Connection, program: Program, row: Row) -> Row:
    # It is also owed the changes that have no delivery yet: all, while it is off or no worker runs.
    owed = sa.select(sa.func.count()).where(
        changes.c.program_id == program.id,
        changes.c.id > row.pop("last_change"),
        changes.c.type.in_(row["types"]),
    )
    origin = origin_of(row.pop("url"))
    return row | {
        "origin": origin,
        "pending": row["pending"] + connection.scalar(owed),
        "error": _error(connection, row["id"]),
        "created_at": time_of(row["created_at"], program.zone),
    }


def _error(connection: Connection, id: int) -> str | None:
    """Why the latest attempt failed. Retries are out of order, so it looks at several messages."""
    tried = sa.select(deliveries.c.attempts).where(deliveries.c.webhook_id == id, deliveries.c.turn > 0)
    logs = connection.scalars(tried.order_by(deliveries.c.id.desc()).limit(20))
    return max((log[-1] for log in logs if log), key=lambda one: one["at"], default={"error": None})["error"]


def _delivery_view(program: Program, row: Row) -> Row:
    return {
        **{name: row[name] for name in ("id", "change_id", "type", "status")},
        "message_id": message_id(row),
        "attempts": [attempt | {"at": time_of(attempt["at"], program.zone)} for attempt in row["attempts"]],
        "next_attempt_at": time_of(row["due_at"], program.zone) if row["status"] == "pending" else None,
        "created_at": time_of(row["created_at"], program.zone),
    }
