"""Making, checking and revoking keys."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.schemas import NewKey
from app.access.tables import keys
from app.database import Row, fetch
from app.fields import time_of
from app.paging import fetch_page
from app.problems import Forbidden, NotFound, Unauthorized
from app.programs import service as programs
from app.programs.service import Program
from app.programs.tables import programs as programs_table


@dataclass(frozen=True, slots=True)
class Key:
    id: int
    role: str
    name: str
    program_id: int | None

    def require(self, *roles: str) -> None:
        """An admin may do everything."""
        if self.role != "admin" and self.role not in roles:
            raise Forbidden(
                f"A {self.role}'s key may not do this: it needs the role {' or '.join([*roles, 'admin'])}."
            )


_IN_FORCE = sa.select(keys.c.id, keys.c.role, keys.c.name, keys.c.program_id).where(
    keys.c.revoked_at.is_(None)
)
_SHOWN = sa.select(
    keys.c.id,
    keys.c.role,
    keys.c.name,
    programs_table.c.name.label("program"),
    keys.c.created_at,
    keys.c.revoked_at,
).outerjoin_from(keys, programs_table)


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash hides them as well as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def authenticate(connection: Connection, secret: str) -> Key:
    row = connection.execute(_IN_FORCE.where(keys.c.digest == digest(secret))).first()
    if row is None:
        raise Unauthorized("This key is not known, or has been revoked.")
    return Key(*row)


def program_for(connection: Connection, key: Key, name: str | None) -> Program:
    """The program that a call means: the key's own, or for an admin the one named or the default."""
    if key.program_id is None:
        return programs.find(connection, name)
    program = programs.get(connection, key.program_id)
    if name not in (None, program.name):
        raise Forbidden("This key belongs to another program.")
    return program


def create(connection: Connection, program: Program, wanted: NewKey, now: float) -> Row:
    """The only time that the key itself is seen."""
    secret = f"fc_{secrets.token_urlsafe(32)}"
    insert = keys.insert().values(
        digest=digest(secret),
        role=wanted.role,
        name=wanted.name or wanted.role,
        program_id=None if wanted.role == "admin" else program.id,
        created_at=now,
    )
    return get(connection, connection.execute(insert.returning(keys.c.id)).scalar_one()) | {"key": secret}


def get(connection: Connection, key_id: int) -> Row:
    for row in fetch(connection, _SHOWN.where(keys.c.id == sa.literal(key_id, sa.BigInteger))):
        return _view(row)
    raise NotFound(f"There is no key {key_id}.")


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """The program's keys, and the admins'."""
    query = _SHOWN.where(sa.func.coalesce(keys.c.program_id, program.id) == program.id)
    return fetch_page(connection, query, keys.c.id, limit, cursor, _view, newest_first=False)


def revoke(connection: Connection, key_id: int, now: float) -> Row:
    connection.execute(
        keys.update().where(keys.c.id == key_id, keys.c.revoked_at.is_(None)).values(revoked_at=now)
    )
    return get(connection, key_id)


def provide_admin(connection: Connection, configured: str | None, now: float) -> str | None:
    """See that an admin can get in. Gives the key if one had to be made."""
    program = programs.lock(connection, programs.find(connection).id)  # replicas start together
    if not configured:
        if connection.execute(_IN_FORCE.where(keys.c.role == "admin")).first():
            return None
        return create(connection, program, NewKey(role="admin", name="first admin"), now)["key"]
    this = keys.c.digest == digest(configured)
    # Changing the variable is how this key is rotated.
    replaced = keys.update().where(keys.c.from_environment, keys.c.revoked_at.is_(None), ~this)
    connection.execute(replaced.values(revoked_at=now))
    admin = {"role": "admin", "program_id": None, "from_environment": True, "revoked_at": None}
    if not connection.execute(keys.update().where(this).values(admin)).rowcount:
        named = {"digest": digest(configured), "name": "FIELDCHECK_ADMIN_KEY", "created_at": now}
        connection.execute(keys.insert().values(admin | named))
    return None


def _view(row: Row) -> Row:
    return row | {"created_at": time_of(row["created_at"]), "revoked_at": time_of(row["revoked_at"])}
