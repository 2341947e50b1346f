"""A program's readings in memory, for fitting and evaluating."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Forecast
from app.core.observations import second_looks
from app.core.training.candidate import FEWEST_TO_COMPARE, HELD_OUT_SHARE, MOST_TO_COMPARE, NEGLIGIBLE
from app.inference.common import Bools, CannotFit, Floats, Ints, Progress
from app.inference.readings import methods
from app.inference.readings.adaptive.digits import resolution
from app.inference.readings.data import Readings, unverified
from app.kinds.readings import visits
from app.kinds.readings.columns import STORED, matrix_of, numbered, read, readings_of, with_looks
from app.kinds.readings.models import Models, by_quantity, modelled, starter_of
from app.storage.database import fetch
from app.storage.tables.observations import KEY_BITS, in_program, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

READ_AT_ONCE = 20_000
# A level that fewer observers share tells a model nothing, and could identify someone in its saved form.
FEWEST_WITH_LEVEL = 3


class TrainingSet:
    def __init__(self, connection: Connection, program: Program) -> None:
        self.program, self._visits = program, visits.latest(connection, program)
        query = sa.select(observers.c.key, observers.c.characteristics).where(
            observers.c.program_id == program.id
        )
        people = fetch(connection, query.order_by(observers.c.key))
        looks = second_looks.of_observers(connection, [observer["key"] for observer in people])
        self.readings = {
            name: readings_of(
                with_looks(matrix, looks), numbered(matrix, (observer["key"] for observer in people))
            )
            for name, matrix in _read(connection, program)
        }
        shared = Counter(pair for observer in people for pair in observer["characteristics"].items())
        self.characteristics = [
            dict(pair for pair in observer["characteristics"].items() if shared[pair] >= FEWEST_WITH_LEVEL)
            for observer in people
        ]

    def fit(self, previous: Models, progress: Progress, hidden: Collection[int] = ()) -> Models:
        each = {name: unverified(one, _among(one, hidden)) for name, one in self.readings.items()}
        return self._fit(each, previous, progress)

    def losses(self, models: Models, hidden: Collection[int]) -> Floats:
        from app.inference.readings.evaluation import held_out_losses

        return np.concatenate(
            [
                held_out_losses(models.of[name], readings, self.characteristics, rows)
                for name, readings in self.readings.items()
                if (rows := _among(readings, hidden)).any()
            ]
        )

    def forecast(self, active: Models, progress: Progress) -> Forecast | None:
        held = {name: self._newest(name) for name, model in active.of.items() if model.own}
        # A starter is so much vaguer that a few readings can tell, and then one fit will do.
        few = {
            name: rows[::-1][: max(math.ceil(NEGLIGIBLE * len(self.readings[name])) - 1, 0)]
            for name, rows in held.items()
        }
        if not self.program.trained_sequence and sum(map(len, few.values())) >= 2 * FEWEST_TO_COMPARE:
            held = few
        held = {name: rows for name, rows in held.items() if len(rows)}
        if sum(map(len, held.values())) < FEWEST_TO_COMPARE:
            return None
        rest = {
            name: one[np.delete(np.arange(len(one)), held.get(name, []))]
            for name, one in self.readings.items()
        }
        trial = self._fit(rest, active, progress)

        def losses(models: Models) -> Iterator[Floats]:
            for name, rows in held.items():
                readings = unverified(self.readings[name])
                yield models.of[name].surprise(readings, rows, resolution(readings.value[rows]))

        share = max(len(rows) / len(self.readings[name]) for name, rows in held.items())
        return Forecast(trial, share, np.concatenate([*losses(trial)]), np.concatenate([*losses(active)]))

    def evaluate(self, progress: Progress, quantity: str | None = None) -> dict[str, Any]:
        from app.inference.readings.evaluation import evaluate

        shares, one = (self.program.review_share, self.program.audit_share), self.program.quantity(quantity)
        return evaluate(modelled(one), self.readings[one.name], self.characteristics, *shares, progress)

    def _fit(self, each: dict[str, Readings], previous: Models, progress: Progress) -> Models:
        """A quantity with too little to learn from keeps a starter, unless all have too little."""
        program, fitted, failures = self.program, {}, []
        for place, (name, readings) in enumerate(each.items()):

            def report(share: float, step: str, place: int = place, name: str = name) -> None:
                progress((place + share) / len(each), f"{name}: {step}" if len(each) > 1 else step)

            quantity = program.quantities[name]
            data = modelled(quantity), readings, self.characteristics
            try:
                fitted[name] = methods.fit(program.method, *data, progress=report, previous=previous.of[name])
            except CannotFit as error:
                fitted[name] = starter_of(program, quantity)
                failures.append(error)
        if len(failures) == len(each):
            raise failures[0] if failures else CannotFit("The program measures nothing yet.")
        return Models(fitted, visits.fit(program, Models(fitted), self._visits))

    def _newest(self, name: str) -> Ints:
        """The rows to hold out, of those that the active model has not seen."""
        readings, quantity = self.readings[name], self.program.quantities[name]
        possible = (readings.value >= quantity.minimum) & (readings.value <= quantity.maximum)
        unseen = np.flatnonzero(
            possible & (readings.key > (self.program.id << KEY_BITS | self.program.trained_sequence))
        )
        # The newest resemble the next. Those with no time are drawn by lot, as files are often sorted.
        lot = np.random.default_rng(0).random(len(unseen))
        unseen = unseen[np.lexsort((lot, np.nan_to_num(readings.time[unseen], nan=-np.inf)))]
        most = min(int(HELD_OUT_SHARE * possible.sum()), MOST_TO_COMPARE // len(self.readings))
        return unseen[max(len(unseen) - most, 0) :]


def _among(readings: Readings, keys: Collection[int]) -> Bools:
    return np.isin(readings.key.astype(np.int64), list(keys))


def _read(connection: Connection, program: Program) -> Iterator[tuple[str, Floats]]:
    query = STORED.where(~observations.c.withdrawn).order_by(observations.c.key).limit(READ_AT_ONCE)
    parts, after = {name: [matrix_of([], program)] for name in program.quantities}, 0
    while rows := read(connection, program, query.where(in_program(program.id, after))):
        for name, group in by_quantity(rows).items():
            parts[name].append(matrix_of(group, program))
        after = rows[-1].key
    return ((name, np.concatenate(parts.pop(name))) for name in program.quantities)
