"""Fair trials of a method on verified readings: held-out folds, and a replay of the review loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.inference.common import Bools, Floats, Ints, Progress, Verdict, no_progress
from app.inference.readings import methods
from app.inference.readings.data import Characteristics, Quantity, ReadingModel, Readings, Scores, unverified

Predict = Callable[[Readings, Bools], Scores]  # what is known, and which rows of it to score
Learn = Callable[[Readings], Predict]

_ROUNDS = 60  # of scoring and then reviewing, in a replay
_BACKLOG = 10_000  # the latest readings, of which the unreviewed are scored again in each round


def score_held_out(
    model: ReadingModel, characteristics: Characteristics, readings: Readings, rows: Bools
) -> Scores:
    """Score these rows without their verdicts. The others' verdicts are in the profiles, but give no context:
    when a reading arrives, its event and neighbours are seldom verified yet."""
    mates = np.isin(readings.event, readings.event[rows]) & (readings.event >= 0)
    theirs = np.isin(readings.observer, readings.observer[rows | mates])
    profiles = model.profiles(unverified(readings[theirs], rows[theirs]), characteristics)
    others = mates | (np.isfinite(readings.latitude) & (model.reach is not None))
    order = np.r_[np.flatnonzero(rows), np.flatnonzero(others & ~rows)]
    return model.score(unverified(readings[order]), profiles, int(rows.sum()))


def learner(method: str, quantity: Quantity, characteristics: Characteristics) -> Learn:
    return lambda known: partial(
        score_held_out, methods.fit(method, quantity, known, characteristics), characteristics
    )


@dataclass
class HeldOut:
    """For each reading, what a model that never saw its verdict said. NaN where it was in no fold."""

    error_probability: Floats
    priority: Floats
    crps: Floats
    quantiles: Floats  # (readings, 3): the 95% interval, with the median between


def random_folds(readings: Readings, count: int = 5) -> Ints:
    """A fold for each reading with a verdict, and -1 for the rest. An event stays in one fold."""
    judged = readings.verdict != Verdict.NONE
    group = np.where(readings.event >= 0, readings.event, -1 - np.arange(len(readings)))[judged]
    groups, member = np.unique(group, return_inverse=True)
    folds = np.full(len(readings), -1)
    folds[judged] = np.random.default_rng(0).permutation(len(groups))[member] % count
    return folds


def cross_validate(
    learn: Learn, readings: Readings, folds: Ints, progress: Progress = no_progress
) -> HeldOut:
    """Each fold's readings are there unverified during training, as they would be in a running program."""
    size, names = len(readings), np.unique(folds[folds >= 0])
    result = HeldOut(*(np.full(shape, np.nan) for shape in (size, size, size, (size, 3))))
    for done, name in enumerate(names):
        progress(done / len(names), f"Fold {done + 1} of {len(names)}")
        rows = folds == name
        scores = learn(unverified(readings, rows))(readings, rows)
        result.error_probability[rows], result.priority[rows] = scores.error_probability, scores.priority
        result.crps[rows] = scores.posterior.crps(readings.true_value[rows])
        result.quantiles[rows] = scores.posterior.quantiles()
    return result


def replay(
    learn: Learn,
    readings: Readings,
    start: int,
    review_share: float,
    audit_share: float,
    trainings: int = 6,
    seed: int = 0,
    progress: Progress = no_progress,
) -> tuple[Floats, Bools]:
    """Begin with `start` verdicts, stream the rest, and reveal only the verdicts of what is flagged.

    Each round's reviews go to the top of the whole backlog, scored again after the latest verdicts.
    Returns each streamed reading's error probability when it arrived, and whether it was ever flagged.
    """
    size = len(readings)
    audited = np.random.default_rng(seed).random(size) < audit_share
    reviewed, selection = np.arange(size) < start, np.full(size, np.nan)
    chance = np.zeros(size)

    def known(end: int) -> Readings:
        return unverified(replace(readings, selection=selection)[:end], ~reviewed[:end])

    rounds = np.array_split(np.arange(start, size), min(_ROUNDS, size - start))
    for done, rows in enumerate(rounds):
        first, end = int(rows[0]), int(rows[-1]) + 1
        if done % -(-len(rounds) // trainings) == 0:
            progress(done / len(rounds), "Replaying the review loop")
            predict = learn(known(first))
        waiting = ~reviewed[:end] & (np.arange(end) >= min(first, end - _BACKLOG))
        scores = predict(known(end), waiting)
        chance[rows], selection[rows] = scores.error_probability[-len(rows) :], audit_share
        due = int(review_share * (end - start)) - int(review_share * (first - start))
        flagged = np.flatnonzero(waiting)[np.argsort(-scores.priority, kind="stable")[:due]]
        reviewed[rows] = audited[rows]
        reviewed[flagged], selection[flagged] = True, 1.0
    return chance[start:], reviewed[start:]
