"""A program's checklists in memory, for fitting and evaluating."""

from collections.abc import Collection
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.inference.common import Floats, Ints, Progress
from app.inference.species import evaluation, methods
from app.inference.species.model import ChecklistModel
from app.kinds.checklists import arrays
from app.storage.database import fetch
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program


def starter(program: Program) -> ChecklistModel:
    return methods.starter(program.method)


class TrainingSet:
    def __init__(self, connection: Connection, program: Program) -> None:
        stored = arrays.of_program(connection, program)
        self.program, self.lists, self.keys = program, stored.lists, stored.keys
        self.labels = arrays.labels_of(stored.observers)
        # A reviewer who went looking for an unflagged record was no random draw: it stands for itself.
        c, self.selection = observations.c, np.ones(len(self.keys))
        drawn = sa.select(c.key, c.selection).where(
            c.program_id == program.id, c.review_id.is_not(None), c.flagged
        )
        chances = {row["key"]: row["selection"] or 1 for row in fetch(connection, drawn)}
        records = self._records(chances)
        self.selection[records] = [chances[key] for key in self.keys[records].tolist()]

    def fit(
        self, previous: ChecklistModel, progress: Progress, hidden: Collection[int] = ()
    ) -> ChecklistModel:
        lists = evaluation.without_verdicts(self.lists, self._records(hidden))
        return methods.fit(self.program.method, lists, self.labels, progress)

    def losses(self, model: ChecklistModel, hidden: Collection[int]) -> Floats:
        return evaluation.held_out_losses(model, self.lists, self.labels, self._records(hidden))

    def forecast(self, active: ChecklistModel, progress: Progress) -> None:
        """A list's species are no forecast of errors, so only verdicts can compare two models."""

    def evaluate(self, progress: Progress, quantity: str | None = None) -> dict[str, Any]:
        return evaluation.evaluate(
            self.lists, self.labels, self.selection, self.program.review_share, progress
        )

    def _records(self, keys: Collection[int]) -> Ints:
        return np.flatnonzero(np.isin(self.keys, list(keys)))
