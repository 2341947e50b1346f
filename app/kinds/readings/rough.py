"""Scores from the value and the observer's profile alone. Readings repeat, so few have to be worked out."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.core.kind.protocol import Score
from app.core.observers import profiles
from app.kinds.readings import context
from app.kinds.readings.columns import Facts
from app.storage.tables.observations import Observation
from app.storage.tables.observers import Observer
from app.storage.tables.programs import Program


def rough_scores(
    connection: Connection, program: Program, rows: Sequence[Observation], people: Sequence[Observer]
) -> list[Score]:
    known = profiles.of(connection, program, people, store=True, fresh=False)
    alike: dict[bytes, int] = {}
    whose = {
        one.key: alike.setdefault(profile.tobytes(), one.key)
        for one, profile in zip(people, known, strict=True)
    }
    said = [
        (whose[row.observer_key], row.quantity, row.value, row.qualifier, row.prior_mean, row.prior_sd)
        for row in rows
    ]
    distinct = dict(zip(said, rows, strict=True))
    facts = [
        Facts.of(row, (None, None), None)._replace(observer_key=one[0], observed_at=None, series=row.key)
        for one, row in distinct.items()
    ]
    few = [one for one in people if whose[one.key] == one.key]
    scores = context.score(connection, program, facts, [], few, fresh=False, alone=True)
    found = dict(zip(distinct, context.paired(scores), strict=True))
    return [(answer.copy(), priority) for answer, priority in map(found.__getitem__, said)]
