"""Checklists as a kind of program: see `Kind`."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection

from app.inference.species import methods
from app.kinds.checklists import (
    content,
    context,
    correcting,
    export,
    files,
    insights,
    mix_ups,
    prompts,
    reporting,
    service,
    taxonomy,
    training,
)
from app.storage.tables.checklists import checklists
from app.storage.tables.programs import Program

METHODS: Sequence[str] = methods.METHODS
MEASURES = False
PRIVATE: Sequence[str] = service.PRIVATE
SENT, COLUMNS = checklists, files.COLUMNS

starter, load, training_set = training.starter, methods.load, training.TrainingSet
profiles, rescore, affected = context.profiles, context.rescore, context.affected
is_possible, submitted, edit = content.is_possible, content.submitted, content.edit
truth, stored_truth, differs = content.truth, content.stored_truth, content.differs
batches, batches_to_score = files.batches, files.batches_to_score
submissions, submit_rows = files.submissions, files.submit_rows
take_back, after_undo = correcting.take_back, correcting.after_undo
exported, unlisted, estimates = export.exported, export.unlisted, export.Estimates
prompt, logs, mistakes = prompts.prompt, reporting.logs, reporting.mistakes
claim, evidence, record, quotes = insights.claim, insights.evidence, insights.record, insights.quotes
restore, judgements = service.restore_record, mix_ups.with_verdicts


def carried_over(program: Program, model: Any, quantities: Collection[str]) -> Any:
    return model


def species_named(connection: Connection, program: Program, name: str) -> str:
    return taxonomy.resolve(connection, program, [name], remember=False)[name]
