"""How good predictions of errors are. Each reading has a weight, which undoes the reviewers' selection."""

import numpy as np

from app.inference.common import Bools, Floats

_BINS = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8])


def log_losses(chance: Floats, wrong: Bools) -> Floats:
    return -np.log(np.maximum(np.where(wrong, chance, 1 - chance), 1e-6))


def caught(priority: Floats, worth: Floats | Bools, weight: Floats, share: float) -> float | None:
    """How much of the worth is found by reviewing this share, highest priority first. Ties share alike."""
    tie = np.unique(-priority, return_inverse=True)[1]
    reviewed, found = (np.r_[0, np.bincount(tie, amount).cumsum()] for amount in (weight, weight * worth))
    return float(np.interp(share * reviewed[-1], reviewed, found) / found[-1]) if found[-1] else None


def detection(chance: Floats, wrong: Bools, weight: Floats, share: float = 0.1) -> dict[str, float | None]:
    """Figures that need an error are None where there is none."""
    from sklearn.metrics import average_precision_score  # takes a second, which a training need not spend

    precision = float(average_precision_score(wrong, chance, sample_weight=weight)) if wrong.any() else None
    return {
        "average_precision": precision,
        "log_loss": float(np.average(log_losses(chance, wrong), weights=weight)),
        "errors_in_top_share": caught(chance, wrong, weight, share),
        "predicted_error_rate": float(np.average(chance, weights=weight)),
    }


def calibration(chance: Floats, wrong: Bools, weight: Floats) -> list[dict[str, float]]:
    """Predicted against observed error rates, in bins of the prediction."""
    which = np.searchsorted(_BINS, chance, "right")
    return [
        {
            "predicted": float(np.average(chance[rows], weights=weight[rows])),
            "observed": float(np.average(wrong[rows], weights=weight[rows])),
            "readings": int(rows.sum()),
        }
        for rows in (which == index for index in np.unique(which))
    ]
