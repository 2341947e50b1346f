"""Turning changes into deliveries, for the worker to give jobs to."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.reports import feed
from app.storage.database import Database, Row, fetch
from app.storage.tables.changes import changes
from app.storage.tables.webhooks import PENDING, deliveries, webhooks

AT_ONCE = 50  # for each webhook, so that one's backlog holds up no other work
KEEP_SECONDS = 30 * 86_400

_UNQUEUED = PENDING & ~deliveries.c.queued
_BUSY = sa.select(webhooks.c.id).where(
    webhooks.c.enabled,
    sa.exists().where(changes.c.program_id == webhooks.c.program_id, changes.c.id > webhooks.c.last_change)
    | sa.exists().where(deliveries.c.webhook_id == webhooks.c.id, _UNQUEUED),
)
_TURN = deliveries.c["id", "turn", "webhook_id", "due_at"]


def collect(database: Database, now: float) -> list[Row]:
    """The turns that need a job. However many workers ask, each is given out once."""
    with database.read() as connection:
        busy = connection.scalars(_BUSY).all()
    turns = []
    for id in busy:
        with database.write() as connection:
            for webhook in fetch(connection, webhooks.select().where(webhooks.c.id == id).with_for_update()):
                _add_deliveries(connection, webhook, now)
                first = sa.select(deliveries.c.id).where(deliveries.c.webhook_id == id, _UNQUEUED)
                these = deliveries.c.id.in_(first.order_by(deliveries.c.id).limit(AT_ONCE))
                turns += fetch(
                    connection, deliveries.update().where(these).values(queued=True).returning(*_TURN)
                )
    return sorted(turns, key=lambda turn: turn["id"])


def overdue(connection: Connection, before: float) -> list[Row]:
    query = sa.select(*_TURN).where(PENDING, deliveries.c.queued, deliveries.c.due_at < before)
    return fetch(connection, query)


def give_back(connection: Connection, turns: Collection[Row]) -> None:
    """These have lost their jobs, so `collect` must give them out again."""
    this = deliveries.update().filter_by(id=sa.bindparam("lost"), turn=sa.bindparam("lost_turn"))
    connection.execute(
        this.values(queued=False), [{"lost": one["id"], "lost_turn": one["turn"]} for one in turns]
    )


def forget_old(connection: Connection, now: float) -> None:
    old = sa.select(deliveries.c.id).where(deliveries.c.created_at < now - KEEP_SECONDS, ~PENDING)
    connection.execute(deliveries.delete().where(deliveries.c.id.in_(old.limit(20_000))))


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
