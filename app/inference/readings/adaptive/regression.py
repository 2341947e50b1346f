"""A multinomial regression whose penalties are chosen by evidence."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from app.inference.common import Floats
from app.inference.readings.adaptive.constants import EFFECT_WORTH, ROUNDS, USUAL_EFFECT
from app.inference.readings.adaptive.features import GROUPS, Design, Weights

_FEWEST = 3  # errors of one way, for it to have effects of its own


def fit_regression(design: Design, offset: Floats, targets: Floats) -> tuple[Weights, dict[str, float]]:
    """Fit to `targets` (rows, ways), whose rows sum to their weights. `offset` is the log odds before.

    An effect is its usual value, a part that all mistakes share, and a part that is each way's own.
    Also gives the prior sd of each group of effects.
    """
    start, size = Weights.usual(targets.shape[1]), targets.sum(1)
    offset, used = offset + design.tilt(start), design.plain.any(0)  # most classes of digits never occur
    design = Design(design.plain[:, used], design.typed)
    common = 1 + np.flatnonzero(targets[:, 1:].sum(0) >= _FEWEST)
    plain, width = used.sum(), used.sum() + len(start.typed)
    shared = np.array(GROUPS)[np.append(used, [True] * len(start.typed))].tolist()
    groups = [*shared, *(f"{name} by type" for name in shared[:plain] * len(common))]
    names, group = np.unique(groups, return_inverse=True)

    def weights(effects: Floats) -> Weights:
        by_way = np.outer(effects[:plain], np.arange(targets.shape[1]) > 0)
        by_way[:, common] += effects[width:].reshape(-1, plain).T
        return Weights(by_way, effects[plain:width])

    def log_chances(effects: Floats) -> Floats:
        return log_softmax(offset + design.tilt(weights(effects)), axis=1)

    def loss(effects: Floats, penalty: Floats) -> tuple[float, Floats]:
        log_chance = log_chances(effects)
        miss = np.exp(log_chance) * size[:, None] - targets
        by_way = miss.T @ design.plain
        slope = np.concatenate([by_way[1:].sum(0), np.tensordot(miss, design.typed), by_way[common].ravel()])
        return float(penalty @ effects**2 / 2 - np.sum(targets * log_chance)), slope + penalty * effects

    def information(effects: Floats) -> Floats:
        """The covariance, over each row's ways, of the features that go with the effects."""
        chance, total = np.exp(log_chances(effects)), np.zeros((len(groups), len(groups)))
        mean = np.zeros((len(size), len(groups)))
        for way in range(1, chance.shape[1]):
            root = np.hstack([design.plain, design.typed[:, way]]) * np.sqrt(size * chance[:, way])[:, None]
            square, weighted = root.T @ root, root * np.sqrt(chance[:, way, None])
            own = columns = np.arange(width)
            mean[:, :width] += weighted
            if way in common:  # its own effects go with the plain features again
                first = width + plain * common.searchsorted(way)
                own, columns = np.r_[:width, first : first + plain], np.r_[:width, :plain]
                mean[:, first : first + plain] = weighted[:, :plain]
            total[np.ix_(own, own)] += square[np.ix_(columns, columns)]
        return total - mean.T @ mean

    def solve(effects: Floats, penalty: Floats, curvature: Floats) -> Floats:
        # In coordinates where the last known curvature is round, a few steps are enough.
        axes = np.linalg.inv(np.linalg.cholesky(curvature + np.diag(penalty))).T

        def whitened(step: Floats) -> tuple[float, Floats]:
            value, slope = loss(effects + axes @ step, penalty)
            return value, slope @ axes

        options = {"gtol": 0.01, "maxiter": 40}
        return (
            effects + axes @ minimize(whitened, 0 * effects, jac=True, method="L-BFGS-B", options=options).x
        )

    variance = np.full(len(names), USUAL_EFFECT**2)
    effects = np.zeros(len(groups))
    curvature = information(effects)
    for _ in range(ROUNDS):
        effects = solve(effects, 1 / variance[group], curvature)
        curvature = information(effects)
        pull = (curvature + np.diag(1 / variance[group])) @ effects
        for _ in range(3):  # MacKay's updates, on the quadratic approximation
            covariance = np.linalg.inv(curvature + np.diag(1 / variance[group]))
            determined = np.bincount(group, 1 - np.diag(covariance) / variance[group])
            squares = np.bincount(group, (covariance @ pull) ** 2)
            variance = (squares + EFFECT_WORTH * USUAL_EFFECT**2) / (determined + EFFECT_WORTH)
    penalty = 1 / variance[group]
    effects = solve(effects, penalty, curvature)
    found, whole = weights(effects), start.plain.copy()
    whole[used] += found.plain
    strengths = dict(zip(names.tolist(), np.sqrt(variance).round(3).tolist(), strict=True))
    return Weights(whole, start.typed + found.typed), strengths
