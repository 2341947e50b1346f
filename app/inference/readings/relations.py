"""How the quantities of one visit move together, and so what the others say of each.

An anomaly is a reading's distance from what its site usually reads then, in spreads. Each is taken to be the
common cause of the others: u_j = ρ_j · u + noise. That makes them a noisy measurement of u, which multiplies
the local prior without counting the site or the season twice.
"""

import numpy as np

from app.inference.common import Floats
from app.inference.readings.data import Usual

FEWEST_VISITS = 30
WEAKEST = 0.3  # a weaker correlation says too little to be worth a reason, and may be a shared drift
STRONGEST = 0.95  # one quantity may be the other in another unit, and so share its mistakes
CLIPPED = 2.5  # anomalies beyond this count as this in the fit, since many of them are mistakes
STRETCH = 1.2  # on the measurement's sd, as real anomalies have heavier tails than a Gaussian


def anomalies(usual: Usual, value: Floats) -> Floats:
    return (usual.forward(value) - usual.mean) / usual.spread


def fit(table: Floats) -> Floats:
    """One quantity's covariances, with itself first, from a row of anomalies for each of its readings.

    The rows and columns of the quantities that say too little of it are 0.
    """
    known = np.isfinite(table)
    values, pairs = np.where(known, table.clip(-CLIPPED, CLIPPED), 0), known.T.astype(float) @ known
    pairs = np.maximum(pairs, 1)
    means = values.T @ known / pairs  # of the row's quantity, where the column's is known too
    variances = np.maximum((values**2).T @ known / pairs - means**2, 1e-9)
    correlation = (values.T @ values / pairs - means * means.T) / np.sqrt(variances * variances.T)
    correlation = np.where(pairs >= FEWEST_VISITS, correlation.clip(-STRONGEST, STRONGEST), 0)
    np.fill_diagonal(correlation, 1)
    useful = np.abs(correlation[0]) >= np.maximum(WEAKEST, 3 / np.sqrt(pairs[0]))
    # Pairs rest on different visits, so together they may describe no distribution.
    sizes, directions = np.linalg.eigh(correlation * np.outer(useful, useful))
    correlation = (directions * np.maximum(sizes, 1 - STRONGEST)) @ directions.T
    sd = np.sqrt(variances.diagonal()) * useful
    return correlation * np.outer(sd, sd)


def measurement(covariance: Floats, others: Floats, usual: Usual) -> tuple[Floats, Floats]:
    """The mean and sd that the others' anomalies give each reading's true value. NaN if they give none."""
    estimate, sd = np.full((2, len(others)), np.nan)
    slope = covariance[0, 1:] / max(covariance[0, 0], 1e-300)
    noise = covariance[1:, 1:] - np.outer(slope, covariance[0, 1:])
    known = np.isfinite(others) & (covariance.diagonal()[1:] > 0)
    pattern = known @ 2.0 ** np.arange(len(slope))
    for rows in (np.flatnonzero(pattern == one) for one in np.unique(pattern[pattern > 0])):
        used = np.flatnonzero(known[rows[0]])
        weights = np.linalg.solve(noise[np.ix_(used, used)], slope[used])
        precision = weights @ slope[used]
        estimate[rows], sd[rows] = others[np.ix_(rows, used)] @ weights / precision, STRETCH / precision**0.5
    low, middle, high = (
        usual.back(usual.mean + usual.spread * (estimate + side * sd)) for side in (-1, 0, 1)
    )
    return middle, np.where(high > low, np.maximum(high - middle, middle - low), np.nan)
