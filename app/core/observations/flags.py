"""Which observations a person should look at, and in what order.

`assess` says what is doubtful about each on its own. `decide` weighs that against the others of its window.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import blake2b
from operator import attrgetter

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Score, kind_of
from app.core.observations import budget
from app.core.observations.budget import WINDOW, Doubted
from app.inference.wording import PROBABLY
from app.storage.database import Row
from app.storage.prepared import Prepared
from app.storage.tables.observations import CONTENDING, Observation, observations
from app.storage.tables.programs import Program

CLOCK_SLACK = 15 * 60  # seconds that a phone's clock may run ahead
# Each such wait counts as much as being e times as valuable, so that old items do not starve.
AGEING_SECONDS = 7 * 86_400
FLOOD_SETBACK = 10  # in the same terms
AUDIT_TOP = math.log(0.5)  # or an import's hundreds of audits would bury its plainest errors

AUDIT_REASON = "Picked at random for a routine check."
FUTURE_REASON = "Its time was in the future when it arrived: the date or the device's clock may be wrong."
REOPENED_REASON = "Its earlier verdict no longer holds, so it needs a new one."
CONFIRMED_REASON = "Its observer looked again, and stands by it."
FUTURE_PROMPT = {
    "code": "future_time",
    "text": "The time is in the future. Please check the date, and your device's clock.",
    "suggestion": None,
}

ASSESSED = ("model_version", "error_probability", "error_type", "doubt", "priority")
DECIDED = ("flag_reason", "flagged", "was_flagged", "selection", "rank")

_c = observations.c
_CONTENDERS = sa.select(*_c[Doubted._fields]).where(
    _c.program_id == sa.bindparam("program_id"),
    CONTENDING,
    _c.arrival > sa.bindparam("after"),
    _c.arrival <= sa.bindparam("last"),
    ~_c.withdrawn,
)
_LIVE = Prepared(_CONTENDERS.where(_c.import_id.is_(None)))
_IMPORTED = Prepared(_CONTENDERS.where(_c.import_id == sa.bindparam("import_id")))
_fields = attrgetter(*Doubted._fields)
_doubted = partial(tuple.__new__, Doubted)  # a third of the cost of `Doubted._make`


def is_future(observed_at: float | None, received_at: float) -> bool:
    return observed_at is not None and observed_at > received_at + CLOCK_SLACK


def is_flagged(row: Observation) -> bool:
    return row.flag_reason is not None and not (row.history or row.withdrawn)


def is_suspect(row: Observation) -> bool:
    """Whether it can be said to look wrong. A flag alone may mean only that it is worth a look."""
    return row.error_probability > PROBABLY or row.doubt in ("out_of_range", "future_time")


def enter(program: Program, rows: Sequence[Observation], before: int) -> None:
    """Number new observations, and draw the audit. Those that arrive together are weighed together."""
    for place, row in enumerate(rows):
        row.arrival = before + place + 1
        row.window_end = before + min((place // WINDOW + 1) * WINDOW, len(rows))
        row.audit = is_audit(program, row)


def is_audit(program: Program, row: Observation) -> bool:
    return not row.history and _draws(program, row)[1] < program.audit_share


def assess(program: Program, rows: Sequence[Observation], scores: Sequence[Score]) -> list[Row]:
    """Set the rows' ASSESSED columns. Gives their answers, for `shown` to complete."""
    answers, kind = [], kind_of(program)
    for row, (answer, priority) in zip(rows, scores, strict=True):
        mistakes = answer.get("error_types", {}).copy()
        mistakes.pop("none", None)
        row.model_version, row.error_probability = program.active_version, answer["error_probability"]
        row.error_type = max(mistakes, key=mistakes.get) if mistakes else None
        ruled = answer.pop("needs_verification", None)
        possible = kind.is_possible(program, row.value, row.quantity)
        row.doubt = _doubt(program, row, ruled) if possible else "out_of_range"
        if not (row.doubt or is_suspect(row)):
            # Most rescorings then leave the row alone. On PostgreSQL, a rewrite can grow every index.
            row.error_probability = max(round(row.error_probability, 2), 0.001)
        row.priority = 0.0 if row.doubt else None
        if row.doubt in budget.SHARING:
            # A draw breaks ties, which are many where most readings are the same.
            row.priority = math.log(priority + 1e-12) - _draws(program, row)[0] / 1000
        answers.append({"id": row.id, "model_version": program.active_version, **answer})
    return answers


def decide(connection: Connection, program: Program, rows: Sequence[Observation]) -> None:
    """Set the DECIDED columns of assessed rows. They stand in for whatever is stored under their keys."""
    windows: dict[int | None, dict[int, list[Observation]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.doubt or row.audit:
            windows[row.import_id][row.window_end].append(row)
        else:
            _set(program, row, None, 0)
    own = {row.key for row in rows}
    for import_id, by_end in windows.items():
        stored = _contenders(connection, program, import_id, [(end - WINDOW, end) for end in by_end])
        doubted = [one for one in stored if one.doubt and one.key not in own]
        new = (row for group in by_end.values() for row in group)
        doubted += [Doubted(*_fields(row)) for row in new if row.doubt and not row.withdrawn]
        doubted.sort(key=attrgetter("arrival"))
        arrivals = [one.arrival for one in doubted]
        for end, group in by_end.items():
            window = doubted[bisect_right(arrivals, end - WINDOW) : bisect_right(arrivals, end)]
            places = math.ceil(round(program.review_share * min(end, WINDOW), 6))
            _decide_within(program, group, budget.allot(window, places))


def rivals(connection: Connection, program: Program, rows: Sequence[Observation]) -> set[int]:
    """The keys of the contenders whose windows may hold one of these."""
    spans = defaultdict(list)
    for row in rows:
        spans[row.import_id].append((row.arrival - WINDOW, row.arrival + WINDOW))
    return {one.key for id, near in spans.items() for one in _contenders(connection, program, id, near)}


def shown(program: Program, answer: Row, row: Observation) -> Row:
    """A model's answer, or one that was given before, with the flag and the prompt that hold now."""
    ours = {
        REOPENED_REASON: row.reopened and not row.verdict,
        FUTURE_REASON: is_future(row.observed_at, row.received_at),
        AUDIT_REASON: row.flag_reason == "audit",
    }
    reasons = [sentence for sentence, holds in ours.items() if holds]
    reasons += [
        sentence for sentence in answer["reasons"] if sentence not in ours and sentence != CONFIRMED_REASON
    ]
    if row.confirmed:
        reasons.append(CONFIRMED_REASON)
    return answer | {
        "reasons": reasons,
        "needs_verification": bool(row.flag_reason),
        "flag_reason": row.flag_reason,
        "prompt": _prompt(program, answer, row),
    }


def _prompt(program: Program, answer: Row, row: Observation) -> Row | None:
    """Only with a flag that has a reason of its own, so that the audit's draw never decides it."""
    if row.flag_reason in (None, "audit") or row.confirmed or row.verdict or row.withdrawn:
        return None
    return (
        FUTURE_PROMPT if row.flag_reason == "future_time" else kind_of(program).prompt(program, row, answer)
    )


def _doubt(program: Program, row: Observation, ruled: bool | None) -> str | None:
    """`ruled` is the word of a model that picks for itself."""
    if is_future(row.observed_at, row.received_at):
        return "future_time"
    if row.reopened and not row.verdict:
        return "reopened"
    if ruled is False:
        return None
    if row.error_probability >= program.minimum_probability:
        return "likely_error"
    return "unusual" if ruled else None


def _contenders(
    connection: Connection, program: Program, import_id: int | None, spans: list[tuple[int, int]]
) -> Iterator[Doubted]:
    """The stored ones in these spans of arrivals, each once."""
    joined: list[list[int]] = []
    for after, last in sorted(spans):
        if joined and after <= joined[-1][1]:
            joined[-1][1] = last
        else:
            joined.append([after, last])
    query = _LIVE if import_id is None else _IMPORTED
    for after, last in joined:
        span = {"program_id": program.id, "import_id": import_id, "after": after, "last": last}
        yield from map(_doubted, query.run(connection, span)[1])


def _decide_within(program: Program, rows: Sequence[Observation], allotment: budget.Allotment) -> None:
    for row in rows:
        reason = row.doubt if row.key in allotment.picked else "audit" if row.audit else None
        priority = row.priority or 0.0
        if row.audit and reason in ("audit", *budget.SHARING):
            # A place among the flagged that ignores its score, or a half-worked queue would bias the audit.
            others = sorted(one for one in allotment.picked.values() if one < AUDIT_TOP) or [AUDIT_TOP]
            priority = others[int(_draws(program, row)[0] * len(others))]
        elif row.key in allotment.flooding:
            priority -= FLOOD_SETBACK
        _set(program, row, reason, priority)


def _set(program: Program, row: Observation, reason: str | None, priority: float) -> None:
    row.flag_reason = reason
    row.flagged = is_flagged(row)
    row.was_flagged |= row.flagged
    # Left alone outside the queue: on PostgreSQL, a change to it rewrites every index.
    row.rank = priority - row.received_at / AGEING_SECONDS if reason else 0
    if row.history:
        row.selection = None
    elif not (reason == "reopened" and row.audit):  # it still stands for those that the audit passed over
        row.selection = program.audit_share if reason in (None, "audit") else 1.0


def _draws(program: Program, row: Observation) -> tuple[float, float]:
    """Two uniform draws from a keyed hash of the id: the same on a retry, yet not foreseeable."""
    digest = blake2b(row.id.encode(), key=program.secret, digest_size=8).digest()
    second, first = divmod(int.from_bytes(digest, "little"), 2**32)
    return first / 2**32, second / 2**32
