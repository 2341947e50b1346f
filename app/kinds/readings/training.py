"""A program's readings in memory, for fitting and evaluating."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.inference.common import Floats, Progress
from app.inference.readings import methods
from app.inference.readings.data import Quantity, ReadingModel, unverified
from app.kinds.readings.columns import KEY, NAMES, STORED, matrix_of, numbered, read, readings_of
from app.storage.database import fetch
from app.storage.tables.observations import in_program, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

READ_AT_ONCE = 20_000
# A level that fewer observers share tells a model nothing, and could identify someone in its saved form.
FEWEST_WITH_LEVEL = 3


def quantity_of(program: Program) -> Quantity:
    return Quantity(
        program.unit, program.minimum, program.maximum, program.tolerance, program.relative_tolerance
    )


def starter(program: Program) -> ReadingModel:
    """The paper's figures suit a rain gauge like the paper's, and nothing else."""
    is_rain = program.accumulates and (program.unit, program.minimum, program.maximum) == ("mm", 0, 200)
    return (methods.rainfall_starter if is_rain else methods.starter)(program.method, quantity_of(program))


class TrainingSet:
    def __init__(self, connection: Connection, program: Program) -> None:
        self.program, self.quantity = program, quantity_of(program)
        matrix = _read(connection, program)
        query = sa.select(observers.c.key, observers.c.characteristics).where(
            observers.c.program_id == program.id
        )
        people = fetch(connection, query.order_by(observers.c.key))
        self.keys = matrix[:, KEY].astype(np.int64)
        self.readings = readings_of(matrix, numbered(matrix, (observer["key"] for observer in people)))
        shared = Counter(pair for observer in people for pair in observer["characteristics"].items())
        self.characteristics = [
            dict(pair for pair in observer["characteristics"].items() if shared[pair] >= FEWEST_WITH_LEVEL)
            for observer in people
        ]

    def fit(self, previous: ReadingModel, progress: Progress, hidden: Collection[int] = ()) -> ReadingModel:
        readings = unverified(self.readings, np.isin(self.keys, list(hidden)))
        method = self.program.method
        return methods.fit(
            method, self.quantity, readings, self.characteristics, progress=progress, previous=previous
        )

    def losses(self, model: ReadingModel, hidden: Collection[int]) -> Floats:
        from app.inference.readings.evaluation import held_out_losses

        return held_out_losses(model, self.readings, self.characteristics, np.isin(self.keys, list(hidden)))

    def evaluate(self, progress: Progress) -> dict[str, Any]:
        from app.inference.readings.evaluation import evaluate

        shares = self.program.review_share, self.program.audit_share
        return evaluate(self.quantity, self.readings, self.characteristics, *shares, progress)


def _read(connection: Connection, program: Program) -> Floats:
    query = STORED.where(~observations.c.withdrawn).order_by(observations.c.key).limit(READ_AT_ONCE)
    parts, after = [np.empty((0, len(NAMES)))], 0
    while rows := read(connection, program, query.where(in_program(program.id, after))):
        parts.append(matrix_of(rows, program))
        after = rows[-1].key
    return np.concatenate(parts)
