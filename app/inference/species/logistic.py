"""Penalized logistic regression on fractional outcomes, with an offset: scikit-learn's takes neither."""

import numpy as np
from scipy.special import expit

from app.inference.common import Floats


def fit_logistic(
    design: Floats,
    outcome: Floats,
    penalty: Floats,
    weight: Floats | float = 1.0,
    offset: Floats | float = 0.0,
    start: Floats | None = None,
) -> Floats:
    """Iteratively reweighted least squares. `penalty` is the precision of each coefficient's normal prior."""
    coefficients = np.zeros(design.shape[1]) if start is None else start
    for _ in range(40):
        chance = expit(design @ coefficients + offset)
        gradient = (weight * (outcome - chance)) @ design - penalty * coefficients
        information = (design.T * (weight * chance * (1 - chance))) @ design + np.diag(penalty)
        step = np.linalg.solve(information, gradient)
        # A full step can overshoot where the outcomes are nearly separated.
        coefficients = coefficients + step * min(1, 4 / (np.abs(design @ step).max(initial=0) + 1e-12))
        if gradient @ step < 0.01:
            break
    return coefficients
