"""Revisions: a change names the one that its sender saw, and is refused if there is a later one."""

import json
from typing import Annotated, Any

from pydantic import Field, Strict

from app.common.problems import Conflict
from app.storage.tables.programs import Program

Revision = Annotated[
    int, Field(ge=0, lt=2**31, description="The one that you saw. If it is not the latest, 409.")
]
Seen = Annotated[Revision, Strict()]  # in a body


class Stale(Conflict):
    def __init__(self, what: str, seen: int, latest: int) -> None:
        super().__init__(
            f"revision: {what} has changed since revision {seen}, and is at {latest}. Look at it again.",
            field="revision",
        )


def require(what: str, seen: int | None, latest: int) -> None:
    if seen is not None and seen != latest:
        raise Stale(what, seen, latest)


def digest(program: Program, change: Any) -> str:
    """Stands for a change and the revision that it named, so that its repeat is known."""
    return program.hashed(json.dumps(change, default=str, sort_keys=True), 12)
