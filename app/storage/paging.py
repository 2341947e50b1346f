"""Lists, a page at a time."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.storage.database import Database, Row, fetch

ROWS_AT_ONCE = 1_000

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


def fetch_page(
    connection: Connection,
    query: sa.Select,
    by: sa.Column[int],
    limit: int,
    cursor: str | None,
    view: Callable[[Row], Row] = dict,
    *,
    newest_first: bool = True,
) -> dict[str, Any]:
    """`by` is a rising number that the query selects, and `view` shows a row. Only pages show `total`."""
    count = sa.select(sa.func.count()).select_from(query.subquery())
    if cursor:
        last = sa.literal(read_cursor(cursor), sa.BigInteger)
        query = query.where(by < last if newest_first else by > last)
    rows = fetch(connection, query.order_by(by.desc() if newest_first else by).limit(limit + 1))
    page = page_of(rows, limit, by.name)
    total = connection.scalar(count) if cursor or page["next"] else len(rows)
    return page | {"items": [view(row) for row in page["items"]], "total": total}


def page_of(items: list[Any], limit: int, cursor_field: str) -> dict[str, Any]:
    """A page from more than `limit` items, or from all that are left."""
    more = len(items) > limit
    return {"items": items[:limit], "next": str(items[limit - 1][cursor_field]) if more else None}


def page_from(items: list[Any], start: int, limit: int) -> dict[str, Any]:
    """Of a list that is held whole, so that its cursor is a place in it."""
    end = start + limit
    return {"items": items[start:end], "next": end if end < len(items) else None, "total": len(items)}


def read_cursor(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise Refusal("cursor: give the `next` of the page before", field="cursor")
    return int(cursor)


def in_parts(database: Database, query: sa.Select, after: int = 0) -> Iterator[list[int]]:
    """The query's one column, in order, a part at a time.

    Only `after` may bound it from below: SQLite would seek by the query's bound, and rescan for each part.
    """
    column = query.selected_columns[0]
    while True:
        with database.read() as connection:
            found = list(connection.scalars(query.where(column > after).order_by(column).limit(ROWS_AT_ONCE)))
        if not found:
            return
        yield found
        after = found[-1]
        database.give_way()
