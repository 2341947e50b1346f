"""Skill groups: a mixture over observers of the curve species = β0 + β1 √minutes.

An observer's lists enter only through six sums, so those sums are all that a profile must keep.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from app.inference.common import Bools, CannotFit, Floats, Ints

SUMS = 6  # lists, Σx, Σx², Σy, Σxy, Σy², with x the root of the minutes and y the species found
MOST_GROUPS = 6
FOLDS = 5
FEWEST_OBSERVERS = 3  # in a group
# Observers of one group may differ, but by no more than a quarter of the noise of a single list.
MOST_SPREAD = 1 / 16
NAMES = {
    1: ["all"],
    2: ["beginner", "advanced"],
    3: ["beginner", "intermediate", "advanced"],
    4: ["beginner", "intermediate", "advanced", "expert"],
    5: ["beginner", "improving", "intermediate", "advanced", "expert"],
    6: ["newcomer", "beginner", "improving", "intermediate", "advanced", "expert"],
}


def curve_sums(observer: Ints, minutes: Floats, species: Floats | Ints, observers: int) -> Floats:
    """(observers, SUMS), from complete lists. Those with no duration are left out."""
    timed = minutes > 0
    x, y = np.sqrt(minutes[timed]), species[timed]
    terms = (np.ones(len(x)), x, x * x, y, x * y, y * y)
    return np.array([np.bincount(observer[timed], term, observers) for term in terms], float).T


@dataclass(frozen=True)
class SkillGroups:
    """From the least skilled group to the most."""

    shares: Floats  # (groups,)
    curves: Floats  # (groups, 2): β0, β1
    variance: float  # of a list about its observer's curve
    spread: float  # the variance of an observer's level about their group's curve

    @property
    def names(self) -> list[str]:
        return NAMES[len(self.shares)]

    def expected(self, minutes: Floats) -> Floats:
        """(groups, minutes): the species found."""
        return np.maximum(self.curves[:, :1] + self.curves[:, 1:] * np.sqrt(minutes), 0)

    def membership(self, sums: Floats) -> Floats:
        """(observers, groups)."""
        return softmax(self.log_joint(sums), axis=1)

    def own_curves(self, sums: Floats) -> Floats:
        """(observers, 2): each one's β0 and β1, drawn towards their group's while they have few lists."""
        membership = self.membership(sums)
        level = self._residuals(sums)[0] * self._shrinkage(sums)
        return membership @ self.curves + np.outer((membership * level).sum(axis=1), [1, 0])

    def species_per_hour(self, sums: Floats) -> Floats:
        """The skill index: the species that each observer is expected to find in an hour."""
        return np.maximum(self.own_curves(sums) @ [1, np.sqrt(60)], 0)

    def log_joint(self, sums: Floats) -> Floats:
        lists = sums[:, :1]
        total, squares = self._residuals(sums)
        misfit = (squares - self._shrinkage(sums) * total**2) / self.variance
        volume = lists * np.log(2 * np.pi * self.variance) + np.log1p(lists * self.spread / self.variance)
        return np.log(self.shares) - (misfit + volume) / 2

    def _shrinkage(self, sums: Floats) -> Floats:
        return self.spread / (self.variance + sums[:, :1] * self.spread)

    def _residuals(self, sums: Floats) -> tuple[Floats, Floats]:
        """(observers, groups): the sum of the residuals about each curve, and of their squares."""
        n, x, xx, y, xy, yy = sums.T[:, :, None]
        a, b = self.curves.T
        return y - a * n - b * x, yy - 2 * (a * y + b * xy) + a * a * n + 2 * a * b * x + b * b * xx


NO_GROUPS = SkillGroups(np.ones(1), np.zeros((1, 2)), 1.0, 0.0)  # for a program with no timed lists


def fit_skill_groups(sums: Floats, groups: int | None = None) -> tuple[SkillGroups, dict[int, float]]:
    """The mixture, and the held-out log-likelihood a list of each number of groups that was tried.

    Left to choose, it takes the fewest groups within two standard errors of the best on held-out observers.
    """
    sums = sums[sums[:, 0] > 0]
    if sums[:, 0].sum() < 3:
        raise CannotFit("Skill groups need at least three complete checklists with a duration.")
    if groups is not None:
        if not 1 <= groups <= min(MOST_GROUPS, len(sums)):
            raise CannotFit(f"These observers allow from 1 to {min(MOST_GROUPS, len(sums))} groups.")
        return _fit(sums, groups), {}
    most = min(MOST_GROUPS, len(sums) // (FEWEST_OBSERVERS + 1))
    if most < 2:
        return _fit(sums, 1), {}
    fold = np.arange(len(sums)) % FOLDS
    held_out = np.empty((most, len(sums)))
    for index in range(most):
        for test in (fold == each for each in range(FOLDS)):
            held_out[index, test] = logsumexp(_fit(sums[~test], index + 1).log_joint(sums[test]), axis=1)
    shortfall = held_out[held_out.sum(axis=1).argmax()] - held_out
    close = shortfall.mean(axis=1) <= 2 * shortfall.std(axis=1) / np.sqrt(len(sums))
    tried = {index + 1: float(total / sums[:, 0].sum()) for index, total in enumerate(held_out.sum(axis=1))}
    return _fit(sums, int(close.argmax()) + 1), tried


def skill_over_time(
    groups: SkillGroups, observer: Ints, period: Ints, minutes: Floats, species: Floats | Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """For each observer and period with timed lists: observer, period, lists, and species in an hour."""
    pairs, row = np.unique(np.column_stack([observer, period]), axis=0, return_inverse=True)
    sums = curve_sums(row, minutes, species, len(pairs))
    pairs, sums = pairs[sums[:, 0] > 0], sums[sums[:, 0] > 0]
    return pairs[:, 0], pairs[:, 1], sums[:, 0].astype(np.int64), groups.species_per_hour(sums)


def hard_species(membership: Floats, detected: Bools, count: int = 6) -> tuple[Ints, Floats]:
    """The species whose detection most depends on skill, and (groups, species) the share of lists with them.

    `membership` is (lists, groups), that of each list's observer, and `detected` is (lists, species).
    """
    lists = membership.sum(axis=0)[:, None] + 1e-9
    reports = np.array([weights @ detected for weights in membership.T])
    # Adding a few reports keeps out the species that are merely rare.
    gap = (reports[-1] / lists[-1] + 5 / lists.min()) / (reports[0] / lists[0] + 5 / lists.min())
    hardest = np.argsort(-gap, kind="stable")[: count if len(lists) > 1 else 0]
    return hardest, (reports / lists)[:, hardest]


def _fit(sums: Floats, groups: int) -> SkillGroups:
    """The better of two starts: observers cut by their level into groups of equal size, or equal width."""
    whole = _em(sums, np.ones((len(sums), 1)))
    if groups == 1:
        return whole
    level = whole._residuals(sums)[0][:, 0] / sums[:, 0]
    cuts = np.linspace(0, 1, groups + 1)[1:-1]
    low, high = np.quantile(level, [0.02, 0.98])
    starts = (np.quantile(level, cuts), low + cuts * (high - low))
    fits = [_em(sums, np.eye(groups)[np.searchsorted(edges, level)]) for edges in starts]
    return max(fits, key=lambda fit: logsumexp(fit.log_joint(sums), axis=1).sum())


def _em(sums: Floats, membership: Floats) -> SkillGroups:
    n, x, xx, y, xy, yy = sums.T
    variance = max(yy.sum() / n.sum() - (y.sum() / n.sum()) ** 2, 0.1)
    spread, before = MOST_SPREAD * variance, -np.inf
    for _ in range(100):
        # Generalized least squares, with each observer's own level summed out.
        shrinkage = spread / (variance + n * spread)
        ones, roots = np.array([n, x]), np.array([y, xy])
        normal = np.array([[n, x], [x, xx]]) - shrinkage * ones[:, None] * ones
        weights = membership + 1e-6  # an emptied group falls back on everyone
        # The ridge settles the case of lists that are all of one duration, with a curve through the origin.
        matrix = (normal @ weights).transpose(2, 0, 1) + np.diag([1e-6, 0]) * weights.sum(axis=0)[
            :, None, None
        ]
        curves = np.linalg.solve(matrix, ((roots - shrinkage * ones * y) @ weights).T[..., None])[..., 0]
        total, squares = SkillGroups(weights.mean(axis=0), curves, variance, spread)._residuals(sums)
        level, doubt = shrinkage[:, None] * total, (shrinkage * variance)[:, None]
        misfit = squares - 2 * level * total + n[:, None] * (level**2 + doubt)
        variance = max((membership * misfit).sum() / n.sum(), 0.1)
        spread = min((membership * (level**2 + doubt)).sum() / len(sums), MOST_SPREAD * variance)
        fit = SkillGroups(weights.mean(axis=0), curves, variance, spread)
        joint = fit.log_joint(sums)
        each = np.logaddexp.reduce(joint, axis=1)
        membership = np.exp(joint - each[:, None])
        if each.sum() - before < 0.01:
            break
        before = each.sum()
    order = np.argsort(curves @ [1, x.sum() / n.sum()])
    return SkillGroups(fit.shares[order] / fit.shares.sum(), curves[order], float(variance), float(spread))
