"""Starting, finding and ending sessions. They are stored, so that every replica knows them."""

import secrets
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict, Forbidden
from app.core.access import service as access
from app.core.access.service import Key
from app.storage.tables.access import keys
from app.storage.tables.sessions import sessions

LIFE_SECONDS = 14 * 86_400
SPENT_KEPT = 100

_FIND = access.IN_FORCE.join(sessions, sessions.c.key_id == keys.c.id).where(
    sessions.c.digest == sa.bindparam("digest"), sessions.c.expires_at > sa.bindparam("now")
)


@dataclass(frozen=True, slots=True)
class Session:
    digest: str
    key: Key


def new_token() -> str:
    return secrets.token_urlsafe(32)


def start(connection: Connection, key: Key, now: float) -> str:
    """Gives the token for the cookie."""
    if key.role == "submitter":
        raise Forbidden("This key is an app's. Sign in with a reviewer's key or an admin's.")
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now))
    token = new_token()
    row = {"digest": access.digest(token), "key_id": key.id, "expires_at": now + LIFE_SECONDS, "steps": []}
    connection.execute(sessions.insert().values(row))
    return token


def find(connection: Connection, token: str, now: float) -> Session | None:
    digest = access.digest(token)
    row = connection.execute(_FIND, {"digest": digest, "now": now}).first()
    return Session(digest, Key.of(row)) if row else None


def spend(connection: Connection, session: Session, ticket: str) -> None:
    """Refuse a form that has been sent before, as by a reload. Call it in the form's own transaction."""
    this = sessions.c.digest == session.digest
    spent = connection.execute(sa.select(sessions.c.spent).where(this).with_for_update()).scalar_one()
    if ticket in spent:
        raise Conflict(
            "This form was sent before. What it made is in the list, and its secret is shown only once."
        )
    connection.execute(sessions.update().where(this).values(spent=[*spent, ticket[:64]][-SPENT_KEPT:]))


def end(connection: Connection, session: Session) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == session.digest))


def keep_draft(connection: Connection, session: Session, draft: dict[str, str] | None) -> None:
    """For what a page needs again, but must not send back to the browser."""
    connection.execute(sessions.update().where(sessions.c.digest == session.digest).values(draft=draft))


def draft_of(connection: Connection, session: Session) -> dict[str, str]:
    return connection.scalar(sa.select(sessions.c.draft).where(sessions.c.digest == session.digest)) or {}
