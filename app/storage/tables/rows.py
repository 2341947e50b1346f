"""A table made from the dataclass of its rows, so that each column is written once."""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import sqlalchemy as sa

from app.storage.database import metadata

_TYPES: dict[Any, Any] = {
    bool: sa.Boolean,
    bytes: sa.LargeBinary,
    dict: sa.JSON,
    float: sa.Double,
    int: sa.Integer,
    str: sa.Text,
}


def table_of(name: str, row: type, *rest: Any, besides: Collection[str] = ()) -> sa.Table:
    """Its first field is the key. `Annotated` gives a column another type, and then its constraints.

    The fields `besides` come last, and are not stored.
    """
    columns: list[sa.Column[Any]] = []
    for field, hint in get_type_hints(row, include_extras=True).items():
        hint, *own = get_args(hint) if get_origin(hint) is Annotated else [hint]
        plain, *others = get_args(hint) if isinstance(hint, UnionType) else [hint]
        if field not in besides:
            given = own or [_TYPES[get_origin(plain) or plain]]
            columns.append(sa.Column(field, *given, nullable=NoneType in others, primary_key=not columns))
    return sa.Table(name, metadata, *columns, *rest)
