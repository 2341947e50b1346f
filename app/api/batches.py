"""Answering a batch of either kind: a bad item gets a problem, and the rest are stored."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import ValidationError

from app.api.callers import Caller
from app.common.problems import Refusal, Schema
from app.core.kind.submissions import Outcome
from app.storage.database import Database, to_json


def answer(
    items: Sequence[Any], schema: type[Schema], noun: str, submit: Callable[[list[Schema]], list[Outcome]]
) -> str:
    """JSON, with a result for each item in order. `submit` gets the valid ones."""
    valid, refused = [], {}
    for index, item in enumerate(items):
        try:
            valid.append(schema.model_validate(item))
        except ValidationError as error:
            refused[index] = Outcome("refused", refusal=Refusal.of(error))
    outcomes, results = iter(submit(valid)), []
    for index in range(len(items)):
        outcome = refused.get(index) or next(outcomes)
        if outcome.refusal:
            where = {"detail": f"{noun} {index + 1}: {outcome.refusal}", "row": index + 1, "index": index}
            outcome.answer = to_json({"problem": outcome.refusal.document() | where})
        results.append(outcome.answer)
    return '{"results":[' + ",".join(results) + "]}"


def send(
    submit: Callable[..., list[Outcome]],
    database: Database,
    caller: Caller,
    dry_run: bool,
    items: Sequence[Any],
) -> list[Outcome]:
    """Give a caller's items to their kind's `submit`, in one transaction."""
    with database.read() if dry_run else database.write() as connection:
        senders = [caller.key.app] * len(items)
        return submit(connection, caller.program.id, items, time.time(), senders=senders, dry_run=dry_run)
