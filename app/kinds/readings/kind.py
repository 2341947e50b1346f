"""Readings as a kind of program: see `Kind`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.core.observations import withdrawals
from app.inference.readings import methods
from app.kinds.readings import (
    content,
    context,
    correcting,
    export,
    files,
    insights,
    models,
    prompts,
    reporting,
    sites,
    training,
)
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

METHODS: Sequence[str] = methods.METHODS
MEASURES = True
PRIVATE: Sequence[str] = ()
SENT, COLUMNS = observations, files.COLUMNS

starter, carried_over, load = models.starter, models.carried_over, models.load
training_set = training.TrainingSet
profiles, rescore, affected = context.profiles, context.rescore, context.affected
is_possible, submitted, edit = content.is_possible, content.submitted, content.edit
truth, stored_truth, differs = content.truth, content.stored_truth, content.differs
batches, batches_to_score = files.batches, files.batches_to_score
submissions, submit_rows = files.submissions, files.submit_rows
exported, unlisted, estimates = export.exported, export.unlisted, export.Estimates
quotes, take_back, after_undo = context.quotes, correcting.take_back, sites.forget_unused
prompt, logs, mistakes = prompts.prompt, reporting.logs, reporting.mistakes
claim, evidence, judgements, record = insights.claim, insights.evidence, insights.judgements, insights.record


def restore(connection: Connection, program: Program, row: Observation, now: float) -> None:
    withdrawals.restore(connection, program, [row], now)


def species_named(connection: Connection, program: Program, name: str) -> str:
    return name
