"""Ids that are never used twice. SQLite would give a deleted last row's id to the next."""

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.database import metadata

spent_ids = sa.Table(
    "spent_ids",
    metadata,
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("last", sa.BigInteger, nullable=False),
)


def spend(connection: Connection, table: sa.Table) -> None:
    """Call before deleting rows."""
    last = sa.select(sa.literal(table.name), sa.func.coalesce(sa.func.max(table.c.id), 0))
    connection.execute(spent_ids.insert().from_select(["table_name", "last"], last))


def fresh(connection: Connection, table: sa.Table) -> dict[str, int]:
    """What a new row must be given. PostgreSQL's sequences need nothing."""
    spent = connection.scalar(sa.select(sa.func.max(spent_ids.c.last)).filter_by(table_name=table.name))
    if connection.dialect.name != "sqlite" or spent is None:
        return {}
    return {"id": max(spent, connection.scalar(sa.select(sa.func.max(table.c.id))) or 0) + 1}
