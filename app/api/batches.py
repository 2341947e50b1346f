"""Answering a batch of either kind: a bad item gets a problem, and the rest are stored."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import ValidationError

from app.common.problems import Refusal, Schema
from app.core.kind.submissions import Outcome
from app.storage.database import to_json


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
