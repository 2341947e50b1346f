import time
from typing import Annotated

from fastapi import Header, Response

from app.api import batches
from app.api.callers import Admin, AnyRole, Db, Submitter
from app.api.routing import JsonText, PathId, new_router
from app.common import limits
from app.common.fields import Id
from app.common.problems import TooLarge
from app.core.access import actions
from app.core.kind.revisions import Revision
from app.core.kind.submissions import Outcome
from app.core.programs import service as programs
from app.kinds.checklists import service, taxonomy
from app.kinds.checklists.schemas import (
    Checklist,
    ChecklistBatch,
    ChecklistBatchOut,
    ChecklistEdit,
    ChecklistOut,
    ChecklistScore,
    Taxonomy,
    TaxonomyOut,
)
from app.kinds.checklists.submit import submit

router = new_router("Checklists")

ChecklistId = Annotated[str, PathId("c1")]
BATCH_RECORDS = 3 * limits.BATCH_ROWS


@router.post("/checklists", response_model=ChecklistScore)
def score_checklist(
    checklist: Checklist,
    caller: Submitter,
    database: Db,
    dry_run: bool = False,
    idempotency_key: Annotated[Id | None, Header()] = None,
) -> Response:
    """Score each species on a list, and store it. The answer is sent once it is durable."""
    checklist.id = checklist.id or idempotency_key
    with database.read() if dry_run else database.write() as connection:
        outcome = submit(
            connection, caller.program.id, [checklist], time.time(), senders=[caller.key.app], dry_run=dry_run
        )[0]
        if outcome.refusal:
            raise outcome.refusal
    return JsonText(outcome.answer)


@router.post("/checklists/batch", response_model=ChecklistBatchOut, max_body_size=limits.BATCH_BYTES)
def score_checklists(
    batch: ChecklistBatch, caller: Submitter, database: Db, dry_run: bool = False
) -> Response:
    """Score many lists as each other's context. A bad one gets a problem, and the rest are stored."""

    def store(lists: list[Checklist]) -> list[Outcome]:
        if sum(len(one.species) for one in lists) > BATCH_RECORDS:
            raise TooLarge(f"A batch may have at most {BATCH_RECORDS:,} species records.")
        return batches.send(submit, database, caller, dry_run, lists)

    return JsonText(batches.answer(batch.checklists, Checklist, "Checklist", store))


@router.get("/checklists/{id:text}", response_model=ChecklistOut)
def get_checklist(id: ChecklistId, caller: AnyRole, database: Db) -> dict:
    """The list with its records' current scores and reviews. A submitter is not shown its coordinates."""
    with database.read() as connection:
        return service.get(connection, caller.program, id, caller.key.app)


@router.put("/checklists/{id:text}", response_model=ChecklistOut)
def replace_checklist(id: ChecklistId, checklist: ChecklistEdit, caller: Submitter, database: Db) -> dict:
    """Replace the whole list, and score it again. Species that stay keep their ids."""
    with database.write() as connection:
        service.replace(connection, caller.program.id, id, checklist, caller.key, time.time())
        return service.get(connection, caller.program, id, caller.key.app)


@router.delete("/checklists/{id:text}", status_code=204)
def withdraw_checklist(
    id: ChecklistId, caller: Submitter, database: Db, revision: Revision | None = None
) -> None:
    """Take the list and its records out of the queue, context, training and exports.

    An id that has not arrived yet is a 404, and is withdrawn when it does.
    """
    with database.write() as connection:
        missing = service.withdraw(connection, caller.program.id, id, revision, caller.key, time.time())
    if missing:
        raise missing


@router.post("/checklists/{id:text}/restore", response_model=ChecklistOut)
def restore_checklist(id: ChecklistId, caller: Admin, database: Db) -> dict:
    """Reverse a list's withdrawal."""
    with database.write() as connection:
        program = programs.lock(connection, caller.program.id)
        service.restore(connection, program, service.find(connection, program, id), time.time())
        actions.record(connection, program.name, "checklist restored")
        return service.get(connection, program, id)


@router.put("/taxonomy", response_model=TaxonomyOut, max_body_size=limits.BATCH_BYTES)
def load_taxonomy(given: Taxonomy, caller: Admin, database: Db) -> dict:
    """Make common names, codes and subspecies meet under one scientific name, in stored records too."""
    with database.write() as connection:
        return taxonomy.load(connection, caller.program.id, given.taxa, time.time())
