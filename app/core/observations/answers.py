"""Each observation's first answer, which a retry gets again, and its latest."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.storage.database import among, insert_many, to_json, update_many
from app.storage.packing import pack, unpack
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation, scores

_BY_KEY = Prepared(scores.select().where(among(scores.c.key)))


class Answers(NamedTuple):
    """As JSON."""

    first: str
    latest: str


def of(connection: Connection, rows: Sequence[Observation]) -> dict[int, Answers]:
    """By key."""
    stored, found = _stored(connection, rows), {}
    for row in rows:
        if texts := stored.get(row.key):
            found[row.key] = Answers(_head(row) + texts[0], _head(row) + texts[-1])
    return found


def add(connection: Connection, rows: Sequence[Observation], texts: Sequence[str]) -> None:
    packed = pack(map(_without_id, texts))
    insert_many(
        connection, scores, [{"key": row.key, "answers": one} for row, one in zip(rows, packed, strict=True)]
    )


def replace_latest(connection: Connection, rows: Sequence[Observation], texts: Sequence[str]) -> None:
    stored, new = _stored(connection, rows), {}
    for row, text in zip(rows, map(_without_id, texts), strict=True):
        if text != stored[row.key][-1]:
            new[row.key] = f"{stored[row.key][0]}\n{text}"
    packed = [{"key": key, "answers": one} for key, one in zip(new, pack(new.values()), strict=True)]
    update_many(connection, scores, packed, ["answers"])


def _stored(connection: Connection, rows: Sequence[Observation]) -> dict[int, list[str]]:
    found = dict(_BY_KEY.run(connection, {"among": [row.key for row in rows]})[1]) if rows else {}
    return {key: text.split("\n") for key, text in zip(found, unpack(found.values()), strict=True)}


def _head(row: Observation) -> str:
    return f'{{"id":{to_json(row.id)},'


def _without_id(text: str) -> str:
    """The id may hold a name, so it is stored in one place only. No JSON string has a bare quote."""
    return text[text.index(',"model_version":') + 1 :]
