"""What characteristics say of an observer before their record does.

A leaning has a factor on the error rate, one on each way's rate, a bias, and a factor on the variance.
"""

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive.habits import Effects, Leanings
from app.inference.readings.adaptive.records import EXPECTED, RESIDUAL, SCATTERED, SQUARE
from app.inference.readings.community_fit import Levels
from app.inference.readings.data import Characteristics

_SIZES = np.array([0.0, 0.05, 0.1, 0.2, 0.4, 0.8])  # the sds of effects that are tried
_CONVINCING = 2.0  # the log evidence that a characteristic must bring


def fit_leanings(
    total: Floats, mix: Floats, bias_variance: float, characteristics: Characteristics
) -> Leanings:
    """From the sum of each observer's verdicts. An observer counts once, however long their record."""
    seen = np.flatnonzero(total[:, EXPECTED] > 0)
    levels = Levels([characteristics[observer] for observer in seen.tolist()])
    if not levels.pairs:
        return Leanings({})
    total, ways = total[seen], len(mix)
    wrong, due = total[:, :ways].copy(), total[:, [EXPECTED]] * mix / mix[1:].sum() + 1e-9
    wrong[:, 0], due[:, 0] = wrong[:, 1:].sum(1), due[:, 1:].sum(1)
    count = total[:, SCATTERED] + 1e-9
    estimate = np.c_[wrong / due, total[:, RESIDUAL] / count, total[:, SQUARE] / count]
    weight = 1 / np.c_[1 + 1 / due, bias_variance + 1 / count, 0.3 + 2 / count]
    held = levels.held @ np.eye(len(levels.pairs))
    owner = np.repeat(np.arange(len(levels.sizes)), levels.sizes)
    effects = np.array([_effects(held, owner, y, w) for y, w in zip(estimate.T, weight.T, strict=True)]).T
    result: Effects = {}
    for (name, level), row in zip(levels.pairs, effects.round(4).tolist(), strict=True):
        if any(row):
            result.setdefault(name, {})[level] = row
    return Leanings(result)


def _effects(held: Floats, owner: Ints, estimate: Floats, weight: Floats) -> Floats:
    """Each level's effect. A characteristic has none unless the evidence is clear."""
    left = estimate - np.average(estimate, weights=weight)
    weight = weight / max(1.0, float(np.mean(weight * left**2)))
    effects = np.zeros(held.shape[1])
    waiting = set(owner.tolist())
    while waiting:
        precision, pull = weight @ held, (weight * left) @ held
        shrunk = _SIZES[:, None] ** 2 / (1 + _SIZES[:, None] ** 2 * precision)
        evidence = (shrunk * pull**2 - np.log1p(_SIZES[:, None] ** 2 * precision)) / 2
        gain, name, size = max(
            (evidence[i, owner == n].sum(), n, i) for n in waiting for i in range(len(_SIZES))
        )
        if gain < _CONVINCING:
            break
        found = shrunk[size] * pull * (owner == name)
        effects, left = effects + found, left - held @ found
        waiting.remove(name)
    return effects
