"""Fitting a program's next model, and judging whether it should go live."""

from dataclasses import dataclass

import numpy as np
import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Model, TrainingSet, kind_of
from app.core.models import versions
from app.core.programs import service as programs
from app.core.reviews.errors import JUDGED
from app.inference.common import CannotFit, Floats, Progress
from app.storage.database import Database, Row, fetch, to_json
from app.storage.tables.observations import observations

FEWEST_TO_COMPARE = 30
MOST_TO_COMPARE = 5_000
HELD_OUT_SHARE = 0.2
NEGLIGIBLE = 0.01  # with a smaller share of the observations held out, a second fit on all would add nothing
CHECKED = 200  # the latest verdicts, on which a model must give finite losses
# Clearly worse is worse by this many standard errors, and by enough to matter.
STANDARD_ERRORS = 2.0
MARGIN = 0.02


@dataclass(frozen=True)
class Candidate:
    model: Model
    basis: Row
    sequence: int
    last_review_id: int
    acceptable: bool
    reason: str
    comparison: Row | None = None


def make(database: Database, program_id: int, progress: Progress) -> Candidate:
    progress(0, "Reading the observations")
    with database.snapshot() as connection:
        program = programs.get(connection, program_id)
        current = versions.get(connection, program)
        verdicts = _verdicts(connection, program_id)
        data = kind_of(program).training_set(connection, program)
        active = versions.active(connection, program)

    # Only verdicts that the active model has not seen make a fair test.
    unseen = [row["key"] for row in verdicts if row["review_id"] > current["last_review_id"]]
    size = min(len(unseen), int(HELD_OUT_SHARE * len(verdicts)), MOST_TO_COMPARE)
    changed = versions.changed(current["basis"], program)
    previous = kind_of(program).starter(program) if changed else active
    acceptable, comparison, done, model = True, None, 0.1, None
    if changed:
        reason = f"The program's {changed} changed, so the models cannot be compared."
    elif size < FEWEST_TO_COMPARE and (
        forecast := data.forecast(active, lambda share, step: progress(0.1 + 0.4 * share, step))
    ):
        acceptable, reason, comparison = compare(forecast.losses, forecast.active_losses, "observations")
        done, model = 0.55, forecast.model if forecast.held_out < NEGLIGIBLE else None
    elif size < FEWEST_TO_COMPARE:
        reason = (
            f"Too few new verdicts to compare: {size} could be held out, and it takes {FEWEST_TO_COMPARE}."
        )
    else:
        hidden, done = unseen[-size:], 0.55
        trial = data.fit(previous, lambda share, step: progress(0.1 + 0.4 * share, step), hidden)
        progress(0.5, "Comparing with the active model")
        acceptable, reason, comparison = compare(data.losses(trial, hidden), data.losses(active, hidden))

    model = model or data.fit(previous, lambda share, step: progress(done + (0.95 - done) * share, step))
    # Check the model as it will be served: after a round trip through its saved form.
    model = kind_of(program).load(orjson.loads(to_json(model.save())))
    _check(model, data, [row["key"] for row in verdicts[-CHECKED:]])
    if comparison is None:
        reason += " The new one passed its sanity checks."
    last_review_id = verdicts[-1]["review_id"] if verdicts else 0
    return Candidate(
        model, versions.basis(program), program.sequence, last_review_id, acceptable, reason, comparison
    )


def compare(candidate: Floats, active: Floats, held_out: str = "verdicts") -> tuple[bool, str, Row]:
    """Whether a candidate with these losses on what was held out is acceptable, why, and the figures."""
    difference = candidate - active
    standard_error = float(difference.std(ddof=1) / np.sqrt(len(difference)))
    worse = not difference.mean() <= max(STANDARD_ERRORS * standard_error, MARGIN * abs(active.mean()))
    acceptable = "better than" if difference.mean() < 0 else "not clearly worse than"
    judged = "clearly worse than" if worse else acceptable
    reason = (
        f"On the newest {len(difference):,} {held_out}, held out from it, the new model was {judged} the one "
        f"before (loss {candidate.mean():.3f} against {active.mean():.3f})."
    )
    figures = {"held_out": len(difference), "standard_error": standard_error}
    return (
        not worse,
        reason,
        figures | {"candidate_loss": float(candidate.mean()), "active_loss": float(active.mean())},
    )


def _verdicts(connection: Connection, program_id: int) -> list[Row]:
    """The `key` and `review_id` of each observation whose verdict teaches something, oldest verdict first."""
    c = observations.c
    reviewed = sa.select(c.key, c.review_id).where(c.program_id == program_id, c.review_id.is_not(None))
    return fetch(connection, reviewed.where(JUDGED).order_by(c.review_id))


def _check(model: Model, data: TrainingSet, keys: list[int]) -> None:
    losses = data.losses(model, keys) if keys else np.zeros(0)
    if not np.isfinite(losses).all():
        raise CannotFit("The fitted model failed its sanity checks: it gives scores that are not numbers.")
