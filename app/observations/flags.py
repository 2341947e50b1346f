"""Which observations a person should look at, and in what order."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from app.database import Row
from app.inference.common import Floats
from app.kinds import Model, Scores
from app.programs.service import Program

RECENT = 500  # observations behind the threshold, so that it follows the seasons
CLOCK_SLACK = 15 * 60  # seconds that a phone's clock may run ahead
# Each such wait counts as much as being e times as valuable, so that old items do not starve.
AGEING_SECONDS = 7 * 86_400

AUDIT_REASON = "Picked at random for a routine check."
LEAST_CERTAIN_REASON = "Flagged all the same, as one of the least certain of the recent observations."
FUTURE_REASON = "Its time was in the future when it arrived: the date or the device's clock may be wrong."
REOPENED_REASON = "Its earlier verdict no longer holds, so it needs a new one."

# The columns that `apply` sets.
COLUMNS = (
    *("model_version", "error_probability", "error_type"),
    *("suspect", "flagged", "audit", "selection", "rank"),
)


def first_recent(model: Model) -> bytes:
    """A new model's threshold starts from what it expects, and soon rests on what arrives."""
    return _worth(model.typical_priorities[1::2], 0.5).tobytes()


def is_future(row: Row) -> bool:
    return row["observed_at"] is not None and row["observed_at"] > row["received_at"] + CLOCK_SLACK


def apply(
    program: Program, rows: Sequence[Row], scores: Scores, *, arriving: bool
) -> tuple[list[Row], bytes]:
    """Set the rows' COLUMNS from their scores. Gives their answers, and the program's next `recent`.

    Arriving rows count towards the threshold, so that a large batch keeps to the review share too.
    """
    lots = _lots(program, rows)
    worth = _worth(scores.priority, lots[:, 0])
    recent = np.frombuffer(program.recent, "<f4")
    ordered = np.sort(np.concatenate([recent, worth]) if arriving else recent)
    places = round(program.review_share * len(ordered))
    threshold = -np.inf if places == len(ordered) else float(ordered[-places - 1])

    answers = []
    for row, answer, value, (place, lot) in zip(
        rows, scores.answers(), worth.tolist(), lots.tolist(), strict=True
    ):
        reasons = answer["reasons"]
        forced = program.kind == "reading" and not program.minimum <= row["value"] <= program.maximum
        if is_future(row):
            forced, reasons = True, [FUTURE_REASON, *reasons]
        if row["reopened"] and not row["verdict"]:
            forced, reasons = True, [REOPENED_REASON, *reasons]
        # A published rule may decide for itself.
        picked = answer.pop("needs_verification", value > threshold) or forced
        if arriving:
            row["audit"] = not row["history"] and lot < program.audit_share
        if row["audit"] and not picked:
            reasons = [AUDIT_REASON, *reasons]
        elif picked and not forced and answer["error_probability"] < 0.1:
            reasons = [*reasons, LEAST_CERTAIN_REASON]
        if forced:
            value = max(value, float(ordered[-1]))
        elif row["audit"]:
            # A place among the flagged that ignores its score, or a half-worked queue would bias the audit.
            value = float(ordered[-1 - int(place * places)])

        suspect = picked or row["audit"]
        mistakes = answer.get("error_types", {}).copy()
        mistakes.pop("none", None)
        row["model_version"] = program.active_version
        row["error_probability"] = answer["error_probability"]
        row["error_type"] = max(mistakes, key=mistakes.get) if mistakes else None
        row["suspect"] = suspect
        row["flagged"] = suspect and not row["history"]
        row["selection"] = None if row["history"] else 1.0 if picked else program.audit_share
        row["rank"] = value - row["received_at"] / AGEING_SECONDS
        answer["reasons"] = reasons
        answers.append(
            {
                "id": row["id"],
                "model_version": program.active_version,
                "needs_verification": suspect,
                **answer,
            }
        )

    spread = worth[:: len(worth) // RECENT + 1]  # of a large batch, not just its end
    return answers, np.concatenate([recent, spread])[-RECENT:].tobytes()


def _worth(priority: Floats, lot: Floats | float) -> np.ndarray:
    """The lot breaks ties, which are many where most readings are the same."""
    return (np.log(priority + 1e-12) + lot / 1000).astype("<f4")


def _lots(program: Program, rows: Sequence[Row]) -> Floats:
    """(rows, 2) uniform draws from a keyed hash of the id: the same on a retry, yet not foreseeable."""
    digests = [blake2b(row["id"].encode(), key=program.secret, digest_size=8).digest() for row in rows]
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2) / 2**32
