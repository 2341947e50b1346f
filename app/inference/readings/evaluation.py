"""Compares the methods on a program's own readings."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.inference.common import Bools, CannotFit, Floats, Ints, Progress, Verdict, no_progress
from app.inference.readings import metrics, trials
from app.inference.readings.data import Characteristics, Quantity, ReadingModel, Readings
from app.inference.readings.lines import choose_tolerance, was_right
from app.inference.readings.methods import METHODS

FEWEST_VERDICTS = 30
_FEWEST_REPLAYED = 300
_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def evaluate(
    quantity: Quantity,
    readings: Readings,
    characteristics: Characteristics,
    review_share: float,
    audit_share: float,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Cross-validated figures and a replay of the review loop for each method, as plain data.

    A figure that the data cannot give is None. A method that cannot be fitted has only a `problem`.
    """
    judged = readings.verdict != Verdict.NONE
    if judged.sum() < FEWEST_VERDICTS:
        raise CannotFit(
            f"An evaluation needs at least {FEWEST_VERDICTS} verdicts, and there are {judged.sum()}."
        )
    tolerance = choose_tolerance(
        quantity, readings
    )  # one for all methods, so that they look for the same errors
    quantity = replace(quantity, tolerance=tolerance[0], relative_tolerance=tolerance[1])
    verified = readings[judged]
    wrong = ~was_right(verified, tolerance)
    weight = 1 / np.where(verified.selection > 0, verified.selection, 1)
    why_no_replay = None
    if len(verified) < _FEWEST_REPLAYED:
        why_no_replay = f"A replay needs at least {_FEWEST_REPLAYED} verdicts."
    elif (verified.selection > 0).mean() > 0.5 and judged.mean() < 0.8:
        why_no_replay = "A replay needs readings that were verified whether or not they were flagged."

    by_method: dict[str, dict[str, Any]] = {}
    for index, method in enumerate(METHODS):
        learn = trials.learner(method, quantity, characteristics)
        try:
            held = trials.cross_validate(
                learn, readings, trials.random_folds(readings), _part(progress, method, 2 * index)
            )
            chance, priority = held.error_probability[judged], held.priority[judged]
            figures: dict[str, Any] = {
                **metrics.detection(chance, wrong, weight, review_share),
                **true_value_figures(
                    quantity, verified, held.crps[judged], held.quantiles[judged], wrong, weight
                ),
                "calibration": metrics.calibration(chance, wrong, weight),
                "errors_caught": metrics.caught(priority, wrong, weight, review_share),
                "by_review_share": [
                    {"review_share": share, "caught": metrics.caught(priority, wrong, weight, share)}
                    for share in sorted({*_SHARES, review_share})
                ],
                "closed_loop": None,
            }
            if not why_no_replay:
                start, step = min(600, len(verified) // 3), _part(progress, method, 2 * index + 1)
                order = arrival_order(verified)
                stream, later = verified[order], order[start:]
                streamed = trials.replay(learn, stream, start, review_share, audit_share, progress=step)
                figures["closed_loop"] = loop_figures(quantity, verified[later], wrong[later], *streamed)
        except CannotFit as refusal:
            figures = {"problem": str(refusal)}
        by_method[method] = figures
    progress(1.0, "Evaluated")
    return {
        "readings": len(readings),
        "verified": len(verified),
        "errors": int(wrong.sum()),
        "error_rate": float(np.average(wrong, weights=weight)),
        "tolerance": tolerance[0],
        "relative_tolerance": tolerance[1],
        "review_share": review_share,
        "audit_share": audit_share,
        "methods": by_method,
        "why_no_replay": why_no_replay,
    }


def arrival_order(verified: Readings) -> Ints:
    """Oldest first. Without times, events in random order, since such a file is often sorted by observer."""
    if np.isfinite(verified.time).any():
        return np.arange(len(verified))
    return np.argsort(trials.random_folds(verified, len(verified)), kind="stable")


def held_out_losses(
    model: ReadingModel, readings: Readings, characteristics: Characteristics, held_out: Bools
) -> Floats:
    """The log-loss of each held-out row that has a verdict, scored with those verdicts hidden.

    What counts as an error comes from the program and the data, so that two models' losses compare.
    """
    rows = held_out & (readings.verdict != Verdict.NONE)
    if not rows.any():
        return np.empty(0)
    chance = trials.score_held_out(model, characteristics, readings, rows).error_probability
    return metrics.log_losses(chance, ~was_right(readings[rows], choose_tolerance(model.quantity, readings)))


def true_value_figures(
    quantity: Quantity, verified: Readings, crps: Floats, quantiles: Floats, wrong: Bools, weight: Floats
) -> dict[str, float | None]:
    """On in-range readings alone, since one wild reading would outweigh all the rest."""
    truth, miss = verified.true_value, _miss(quantity, verified)
    rows = ~np.isnan(miss)
    slack = 1e-5 * (
        quantity.maximum - quantity.minimum
    )  # an interval that ends a hair from the truth covers it
    covered = (quantiles[:, 0] - slack <= truth) & (truth <= quantiles[:, 2] + slack)

    def mean(values: Floats | Bools, among: Bools) -> float | None:
        return float(np.average(values[among], weights=weight[among])) if among.any() else None

    return {
        "crps": mean(crps, rows),
        "crps_of_the_reading": mean(miss, rows),
        "coverage": mean(covered, rows),
        "coverage_when_wrong": mean(covered, rows & wrong),
    }


def loop_figures(
    quantity: Quantity, stream: Readings, wrong: Bools, chance: Floats, flagged: Bools
) -> dict[str, float | None]:
    """`error_size_caught` is the share of the summed size of in-range errors."""
    size = np.nan_to_num(_miss(quantity, stream)) * wrong
    return {
        "flagged_share": float(flagged.mean()),
        "errors_caught": float(flagged[wrong].mean()) if wrong.any() else None,
        "error_size_caught": float(size[flagged].sum() / size.sum()) if size.any() else None,
        "predicted_error_rate": float(chance.mean()),
        "error_rate": float(wrong.mean()),
    }


def _miss(quantity: Quantity, verified: Readings) -> Floats:
    inside = (verified.value >= quantity.minimum) & (verified.value <= quantity.maximum)
    return np.where(inside, np.abs(verified.value - verified.true_value), np.nan)


def _part(progress: Progress, method: str, index: int) -> Progress:
    return lambda done, step: progress((index + done) / (2 * len(METHODS)), f"{method}: {step}")
