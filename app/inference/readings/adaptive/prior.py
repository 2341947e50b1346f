"""What true values are like: a few points, such as a dry day's 0, and a Gaussian mixture."""

import warnings

import numpy as np

from app.inference.common import Floats
from app.inference.readings.mixture import Mixture, Scale

MOST_POINTS, MOST_GAUSSIANS, MOST_ROWS = 2, 5, 4000


def fit_prior(values: Floats, scale: Scale, rng: np.random.Generator) -> Mixture:
    """From true values or the best guesses of them, all in range. The points come last."""
    places = scale.forward(values)
    # Anything in range stays possible, and the more so the fewer values there are.
    vague = 0.003 + 3 / (len(places) + 3.1)
    points, counts = _points(places)
    point_share = counts / max(len(places), 1) * (1 - vague)
    rest = rng.permutation(places[~np.isin(places, points)])[:MOST_ROWS]
    share, mean, sd = _gaussians(rest, scale.grain) if len(rest) > 1 else np.zeros((3, 0))
    share = share * max(1 - vague - point_share.sum(), 1e-9)
    middle = np.median(places) if len(places) else (scale.low + scale.high) / 2
    return Mixture.of(
        np.log(np.r_[share, vague, point_share]),
        np.r_[mean, middle, points],
        np.r_[sd, scale.span / 2.5, 0 * points] ** 2,
    )


def _points(values: Floats) -> tuple[Floats, Floats]:
    """The common values that are far more common than those on either side."""
    distinct, counts = np.unique(values, return_counts=True)
    if not len(distinct):
        return distinct, distinct
    around = np.lib.stride_tricks.sliding_window_view(np.pad(counts, 3), 7)
    beside = np.delete(around, 3, axis=1).max(1)
    fewest = np.where(distinct == 0, 5, 20)  # a few zeros are dry days; a few of any other value are chance
    stands_out = np.flatnonzero((counts >= np.maximum(fewest, 0.05 * len(values))) & (counts >= 3 * beside))
    chosen = stands_out[np.argsort(-counts[stands_out])][:MOST_POINTS]
    return distinct[chosen], counts[chosen].astype(float)


def _gaussians(values: Floats, step: float) -> Floats:
    """Rows of shares, means and sds, with as many Gaussians as the values support."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    centre, spread = values.mean(), max(values.std(), step)
    standard = ((values - centre) / spread)[:, None]
    distinct = len(np.unique(values))
    blur = (step / spread) ** 2 / 2 + 1 / len(values)  # so that no Gaussian sits on one value
    fits: list[GaussianMixture] = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for size in range(1, min(MOST_GAUSSIANS, 1 + len(values) // 30, distinct) + 1):
            fits.append(GaussianMixture(size, covariance_type="spherical", reg_covar=blur, random_state=0))
            fits[-1].fit(standard)
    best = min(fits, key=lambda fit: fit.bic(standard))
    return np.array([best.weights_, centre + spread * best.means_[:, 0], spread * np.sqrt(best.covariances_)])
