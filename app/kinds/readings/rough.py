"""Scores from the value and the observer's profile alone. Readings repeat, so few have to be worked out."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.core.observers import profiles
from app.kinds.readings import context
from app.kinds.readings.columns import Facts
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.observers import Observer
from app.storage.tables.programs import Program


class RoughScores:
    def __init__(
        self,
        connection: Connection,
        program: Program,
        rows: Sequence[Observation],
        people: Sequence[Observer],
    ) -> None:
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
        places = {one: place for place, one in enumerate(distinct)}
        facts = [
            Facts.of(row, (None, None), None)._replace(observer_key=one[0], observed_at=None, series=row.key)
            for one, row in distinct.items()
        ]
        few = [one for one in people if whose[one.key] == one.key]
        self._scores = context.score(connection, program, facts, [], few, fresh=False, alone=True)
        self._places = list(map(places.__getitem__, said))
        self.error_probability = self._scores.error_probability[self._places]
        self.priority = self._scores.priority[self._places]

    def answers(self) -> list[Row]:
        answers = self._scores.answers()
        return [answers[place].copy() for place in self._places]
