"""A multinomial regression whose penalties are chosen by evidence."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from app.inference.common import Floats
from app.inference.readings.adaptive.features import GROUPS, Design, Weights

ROUNDS = 4
# Before any evidence an effect is about this large, and that belief counts as much as this many effects.
USUAL_EFFECT, BELIEF = 0.2, 3.0


def fit_regression(design: Design, targets: Floats, start: Weights) -> tuple[Weights, dict[str, float]]:
    """Fit to `targets` (rows, types), whose rows sum to their weights, shrinking towards `start`.

    An effect is one part that all error types share and one that is each type's own.
    Also gives the prior sd of each group of effects.
    """
    errors = targets.shape[1] - 1
    usual = design.offset + design.tilt(start)
    used = design.plain.any(0)  # most classes of digits never occur
    design = Design(design.plain[:, used], design.typed, usual)
    plain, typed = design.plain.shape[1], design.typed.shape[2]
    width = plain + typed
    shared = np.array(GROUPS)[np.append(used, [True] * typed)].tolist()
    groups = [*shared, *(f"{name} by type" for name in shared[:plain] * errors)]
    names, group = np.unique(groups, return_inverse=True)
    # expand[k] turns the parameters into the weights of error type k.
    expand = np.zeros((errors, width, len(groups)))
    for k in range(errors):
        expand[k, :, :width] = np.eye(width)
        expand[k, :plain, width + k * plain : width + (k + 1) * plain] = np.eye(plain)
    columns = [np.hstack([design.plain, design.typed[:, k + 1]]) for k in range(errors)]
    size = targets.sum(1)

    def weights(effects: Floats) -> Weights:
        by_type = expand[:, :plain] @ effects
        return Weights(np.vstack([np.zeros(plain), by_type]).T, effects[plain:width])

    def loss(effects: Floats, penalty: Floats) -> tuple[float, Floats]:
        log_chance = log_softmax(design.offset + design.tilt(weights(effects)), axis=1)
        miss = np.exp(log_chance) * size[:, None] - targets
        slope = sum((miss[:, k + 1] @ columns[k]) @ expand[k] for k in range(errors))
        return penalty @ effects**2 / 2 - np.sum(targets * log_chance), slope + penalty * effects

    def information(effects: Floats) -> Floats:
        chance = np.exp(log_softmax(design.offset + design.tilt(weights(effects)), axis=1))[:, 1:]
        total, mean = np.zeros((len(groups), len(groups))), np.zeros((len(size), len(groups)))
        for k in range(errors):
            root = columns[k] * np.sqrt(size * chance[:, k])[:, None]
            total += expand[k].T @ (root.T @ root) @ expand[k]
            part = root * np.sqrt(chance[:, k, None])
            mean[:, :width] += part
            mean[:, width + k * plain : width + (k + 1) * plain] = part[:, :plain]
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
            variance = (squares + BELIEF * USUAL_EFFECT**2) / (determined + BELIEF)
    penalty = 1 / variance[group]
    effects = solve(effects, penalty, curvature)
    found, whole = weights(effects), start.plain.copy()
    whole[used] += found.plain
    strengths = dict(zip(names.tolist(), np.sqrt(variance).round(3).tolist(), strict=True))
    return Weights(whole, start.typed + found.typed), strengths
