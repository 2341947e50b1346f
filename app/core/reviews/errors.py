"""Which verdicts say that an observation was wrong."""

from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program

_c = observations.c
# The pages call these "checked". A "cannot tell" is reviewed, but not checked.
JUDGED = _c.verdict.in_(["correct", "corrected", "rejected"]) & ~_c.withdrawn
UNSETTLED = _c.verdict.is_(None) | (_c.verdict == "cannot_tell")


def was_wrong(connection: Connection, program: Program) -> sa.ColumnElement[bool]:
    """A condition on observations."""
    return (_c.verdict == "rejected") | (
        (_c.verdict == "corrected") & kind_of(program).differs(connection, program)
    )


def counts_of(conditions: Mapping[str, sa.ColumnElement[bool]]) -> list[sa.Label[int]]:
    """A column for each condition, under its name: how many rows meet it."""
    return [sa.func.count().filter(which).label(name) for name, which in conditions.items()]
