"""Making, checking and revoking keys."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import with_times
from app.common.problems import Forbidden, NotFound, Unauthorized
from app.core.access import actions, apps
from app.core.access.apps import App
from app.core.access.schemas import NewKey
from app.core.programs import service as programs
from app.storage.database import Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables import ids
from app.storage.tables.access import apps as apps_table
from app.storage.tables.access import keys
from app.storage.tables.programs import Program
from app.storage.tables.programs import programs as programs_table


@dataclass(frozen=True, slots=True)
class Key:
    id: int
    role: str
    name: str
    program_id: int | None
    app: App | None  # a submitter's

    @classmethod
    def of(cls, row: sa.Row) -> "Key":
        """From a row of IN_FORCE."""
        return cls(row.id, row.role, row.name, row.program_id, row.app_id and App(row.app_id, row.inherits))

    def require(self, *roles: str) -> None:
        """An admin may do everything."""
        if self.role != "admin" and self.role not in roles:
            raise Forbidden(
                f"A {self.role}'s key may not do this: it needs the role {' or '.join([*roles, 'admin'])}."
            )


_WITH_APPS = keys.outerjoin(apps_table, apps_table.c.id == keys.c.app_id)
IN_FORCE = (
    sa.select(*keys.c["id", "role", "name", "program_id", "app_id"], apps_table.c.inherits)
    .select_from(_WITH_APPS)
    .where(keys.c.revoked_at.is_(None))
)
_SHOWN = sa.select(
    keys.c.id,
    keys.c.role,
    keys.c.name,
    apps_table.c.name.label("app"),
    programs_table.c.name.label("program"),
    keys.c.created_at,
    keys.c.revoked_at,
).select_from(_WITH_APPS.outerjoin(programs_table, programs_table.c.id == keys.c.program_id))


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash hides them as well as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def authenticate(connection: Connection, secret: str) -> Key:
    row = connection.execute(IN_FORCE.where(keys.c.digest == digest(secret))).first()
    if row is None:
        raise Unauthorized("This key is not known, or has been revoked.")
    return Key.of(row)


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
    name, app_id = wanted.name or wanted.role, None
    if wanted.role == "submitter":
        app_id = apps.named(connection, programs.lock(connection, program.id).id, wanted.app or name)
    insert = keys.insert().values(
        digest=digest(secret),
        role=wanted.role,
        name=name,
        app_id=app_id,
        program_id=None if wanted.role == "admin" else program.id,
        created_at=now,
        **ids.fresh(connection, keys),
    )
    id = connection.execute(insert.returning(keys.c.id)).scalar_one()
    actions.record(connection, program.name, "key created", id=id, role=wanted.role)
    return get(connection, id) | {"key": secret}


def get(connection: Connection, key_id: int) -> Row:
    for row in fetch(connection, _SHOWN.where(keys.c.id == sa.literal(key_id, sa.BigInteger))):
        return with_times(row)
    raise NotFound(f"There is no key {key_id}.")


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """The program's keys, and the admins'."""
    query = _SHOWN.where(sa.func.coalesce(keys.c.program_id, program.id) == program.id)
    return fetch_page(connection, query, keys.c.id, limit, cursor, with_times, newest_first=False)


def revoke(connection: Connection, key_id: int, now: float) -> Row:
    connection.execute(
        keys.update().where(keys.c.id == key_id, keys.c.revoked_at.is_(None)).values(revoked_at=now)
    )
    key = get(connection, key_id)
    actions.record(connection, key["program"], "key revoked", id=key_id)
    return key


def provide_admin(connection: Connection, configured: str | None, now: float) -> list[str]:
    """See that an admin can get in. Gives what must be told to whoever starts the service."""
    program = programs.lock(connection, programs.find(connection).id)  # replicas start together
    told = []
    if configured:
        this = keys.c.digest == digest(configured)
        admin = {"role": "admin", "program_id": None, "app_id": None, "from_environment": True}
        if connection.scalar(sa.select(keys.c.revoked_at).where(this)):
            told.append("FIELDCHECK_ADMIN_KEY has been revoked, and stays so. Set it to a new key.")
        else:
            # Changing the variable is how this key is rotated.
            replaced = keys.update().where(keys.c.from_environment, keys.c.revoked_at.is_(None), ~this)
            connection.execute(replaced.values(revoked_at=now))
            if not connection.execute(keys.update().where(this).values(admin)).rowcount:
                named = {"digest": digest(configured), "name": "FIELDCHECK_ADMIN_KEY", "created_at": now}
                connection.execute(keys.insert().values(admin | named | ids.fresh(connection, keys)))
    if not connection.execute(IN_FORCE.where(keys.c.role == "admin")).first():
        made = create(connection, program, NewKey(role="admin", name="first admin"), now)
        told.append(f"Admin key (shown only this once): {made['key']}")
    return told
