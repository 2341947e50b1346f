"""Which verdicts say that an observation was wrong."""

from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from app.observations.tables import observations
from app.programs.service import Program
from app.training import versions

_c = observations.c
# The pages call these "checked". A "cannot tell" is reviewed, but not checked.
JUDGED = _c.verdict.in_(["correct", "corrected", "rejected"]) & ~_c.withdrawn


def was_wrong(connection: Connection, program: Program) -> sa.ColumnElement[bool]:
    """A condition on observations. A reading was right if within the tolerance, or if it truly overflowed."""
    corrected = _c.verdict == "corrected"
    if program.kind == "reading":
        absolute, relative = versions.active(connection, program).tolerance
        miss = sa.func.abs(_c.value - _c.true_value)
        size = sa.func.abs(_c.true_value) + 1e-9  # PostgreSQL refuses a product that rounds to zero
        corrected &= (miss > absolute + 1e-9) & (miss > (relative + 1e-9) * size)
        corrected &= _c.qualifier.is_distinct_from("at_least") | (_c.true_value < _c.value)
    return corrected | (_c.verdict == "rejected")


def counts_of(conditions: Mapping[str, sa.ColumnElement[bool]]) -> list[sa.Label[int]]:
    """A column for each condition, under its name: how many rows meet it."""
    return [sa.func.count().filter(which).label(name) for name, which in conditions.items()]
