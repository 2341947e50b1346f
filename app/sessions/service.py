"""Starting, finding and ending sessions. They are stored, so that every replica knows them."""

import secrets
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access import service as access
from app.access.service import Key
from app.access.tables import keys
from app.problems import Forbidden
from app.sessions.tables import sessions

LIFE_SECONDS = 14 * 86_400

_FIND = (
    sa.select(*keys.c["id", "role", "name", "program_id"])
    .join_from(sessions, keys)
    .where(sessions.c.digest == sa.bindparam("digest"), sessions.c.expires_at > sa.bindparam("now"))
    .where(keys.c.revoked_at.is_(None))
)


@dataclass(frozen=True, slots=True)
class Session:
    digest: str
    key: Key

    @property
    def holder(self) -> str:
        """Claims belong to the session, since several people may share a key."""
        return f"session {self.digest[:16]}"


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
    return Session(digest, Key(*row)) if row else None


def end(connection: Connection, session: Session) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == session.digest))
