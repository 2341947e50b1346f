"""Turning changes into deliveries, for the worker to give jobs to."""

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.reports import feed
from app.storage.database import Database, Row, fetch
from app.storage.tables.changes import changes
from app.storage.tables.webhooks import PENDING, deliveries, webhooks

AT_ONCE = 50  # for each webhook, so that one's backlog holds up no other work
KEEP_SECONDS = 30 * 86_400

_BEHIND = webhooks.select().where(
    webhooks.c.enabled,
    sa.exists().where(changes.c.program_id == webhooks.c.program_id, changes.c.id > webhooks.c.last_change),
)


def collect(database: Database, now: float) -> list[Row]:
    """The turns that are due. Each stays due until it has been taken, so no lost job loses one."""
    with database.read() as connection:
        behind = fetch(connection, _BEHIND)
    for id in (webhook["id"] for webhook in behind):
        with database.write() as connection:
            for webhook in fetch(connection, webhooks.select().filter_by(id=id).with_for_update()):
                _add_deliveries(connection, webhook, now)
    c = deliveries.c
    due = (
        sa.select(*c["id", "turn", "webhook_id", "due_at"])
        .where(PENDING, c.due_at <= now)
        .order_by(c.due_at, c.id)
        .limit(AT_ONCE)
    )
    with database.read() as connection:
        enabled = connection.scalars(sa.select(webhooks.c.id).where(webhooks.c.enabled)).all()
        return [turn for id in enabled for turn in fetch(connection, due.where(c.webhook_id == id))]


def forget_old(connection: Connection, now: float) -> None:
    old = sa.select(deliveries.c.id).where(deliveries.c.created_at < now - KEEP_SECONDS, ~PENDING)
    connection.execute(deliveries.delete().where(deliveries.c.id.in_(old.limit(20_000))))


def first_needed(connection: Connection, program_id: int) -> int | None:
    """The oldest change that a webhook of the program may still send, or send again."""
    owed = sa.select(sa.func.min(webhooks.c.last_change) + 1)
    logged = sa.select(sa.func.min(deliveries.c.change_id)).join_from(deliveries, webhooks)
    # In this order, since a change passes from the first to the second.
    found = [connection.scalar(query.where(webhooks.c.program_id == program_id)) for query in (owed, logged)]
    return min(filter(None, found), default=None)


def _add_deliveries(connection: Connection, webhook: Row, now: float) -> None:
    new = feed.after(connection, webhook["program_id"], webhook["last_change"], 10 * AT_ONCE)
    common = {"webhook_id": webhook["id"], "due_at": now, "created_at": now}
    rows = [
        common | {"change_id": one["id"], "type": one["type"]}
        for one in new
        if one["type"] in webhook["types"]
    ]
    if rows:
        connection.execute(deliveries.insert(), rows)
    if new:
        connection.execute(
            webhooks.update().where(webhooks.c.id == webhook["id"]).values(last_change=new[-1]["id"])
        )
