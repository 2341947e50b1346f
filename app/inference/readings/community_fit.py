"""Finds communities from counts of error types and from characteristics, by variational Bayes.

In the search, every probability vector has a flat Dirichlet prior.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.special import digamma, entr, gammaln

from app.inference.common import Floats
from app.inference.readings.communities import Communities
from app.inference.readings.data import Characteristics
from app.inference.readings.mixture import shares

MOST_COMMUNITIES = 10
_RESTARTS = 6
_ALIKE = 0.17  # between the square roots of two communities' rates: as from 3% errors to 11%
_MOST_LEVELS = 30
_FEWEST_HOLDERS = 3  # a rarer level teaches nothing, and would put one person's details in the model


class Levels:
    """Who has which level of which characteristic."""

    def __init__(self, characteristics: Characteristics) -> None:
        holders = Counter(pair for known in characteristics for pair in known.items())
        by_name: dict[str, list[str]] = {}
        for (name, level), count in sorted(holders.items(), key=lambda item: (-item[1], item[0])):
            if count >= _FEWEST_HOLDERS:
                by_name.setdefault(name, []).append(level)
        by_name = {
            name: sorted(by_name[name][:_MOST_LEVELS]) for name in sorted(by_name) if by_name[name][1:]
        }
        self.pairs = [(name, level) for name, levels in by_name.items() for level in levels]
        self.sizes = np.array([len(levels) for levels in by_name.values()], np.int64)
        self._owner = np.repeat(np.eye(len(by_name)), self.sizes, axis=0)
        column = {pair: index for index, pair in enumerate(self.pairs)}
        cells = [
            (i, column[p]) for i, known in enumerate(characteristics) for p in known.items() if p in column
        ]
        where = np.array(cells, np.int64).reshape(-1, 2).T
        held = csr_array((np.ones(len(cells)), tuple(where)), (len(characteristics), len(column)))
        self.held = held.toarray() if held.shape[0] * held.shape[1] < 1e5 else held

    def posterior(self, membership: Floats) -> tuple[Floats, Floats]:
        """The tables' Dirichlet counts, (levels, communities), and their sums by characteristic."""
        counts = 1 + self.held.T @ membership
        return counts, self._owner.T @ counts


@dataclass
class Grouping:
    membership: Floats  # (observers, communities)
    evidence: float  # a lower bound on log p(error types, characteristics)


def expected_log(counts: Floats) -> Floats:
    """E[log p] under a Dirichlet along the last axis."""
    return digamma(counts) - digamma(counts.sum(-1, keepdims=True))


def regroup(membership: Floats, counts: Floats, levels: Levels) -> Floats:
    """One update of who belongs where."""
    tables, totals = levels.posterior(membership)
    return shares(
        expected_log(1 + membership.sum(0))
        + counts @ expected_log(1 + membership.T @ counts).T
        + levels.held @ (digamma(tables) - np.repeat(digamma(totals), levels.sizes, axis=0))
    )


def evidence(membership: Floats, counts: Floats, levels: Levels) -> float:
    """The bound, with each Dirichlet at its best for this membership."""
    tables, totals = levels.posterior(membership)
    bound = (
        entr(membership).sum()
        + gammaln(tables).sum()
        + (gammaln(levels.sizes)[:, None] - gammaln(totals)).sum()
    )
    for posterior in (1 + membership.sum(0)[None], 1 + membership.T @ counts):
        bound += gammaln(posterior).sum() + (gammaln(posterior.shape[1]) - gammaln(posterior.sum(1))).sum()
    return float(bound)


def group(counts: Floats, levels: Levels, size: int, random: np.random.Generator) -> Grouping:
    """The best of a few starts with `size` communities. The first start ranks observers by error rate."""
    rank = np.argsort(np.argsort((counts[:, 1:].sum(1) + 0.1) / (counts.sum(1) + 1)))
    starts = [np.eye(size)[rank * size // len(counts)]]
    starts += [random.dirichlet(np.ones(size), len(counts)) for _ in range(_RESTARTS - 1 if size > 1 else 0)]
    found = []
    for membership in starts:
        for _ in range(100):
            before, membership = membership, regroup(membership, counts, levels)
            if np.abs(membership - before).max() < 2e-3:
                break
        found.append(Grouping(membership, evidence(membership, counts, levels)))
    return max(found, key=lambda grouping: grouping.evidence)


def search(counts: Floats, levels: Levels, random: np.random.Generator) -> list[Grouping]:
    """One grouping for each number of communities, from 1."""
    return [group(counts, levels, size, random) for size in range(1, min(MOST_COMMUNITIES, len(counts)) + 1)]


def summarize(
    membership: Floats,
    counts: Floats,
    levels: Levels,
    types: Sequence[str],
    previous: Sequence[dict] = (),
    prior: Floats | float = 1.0,
) -> Communities:
    """Named communities, the most careful first. `previous` is the last model's described `communities`.

    `prior` is added to each community's counts of the types.
    """
    rates = shares(np.log(prior + membership.T @ counts))
    order = np.argsort(-rates[:, 0])
    membership, rates = membership[:, order], rates[order]
    tables, totals = levels.posterior(membership)
    by_name: dict[str, dict[str, list[float]]] = {}
    for (name, level), row in zip(
        levels.pairs, tables / np.repeat(totals, levels.sizes, axis=0), strict=True
    ):
        by_name.setdefault(name, {})[level] = [float(f"{chance:.5g}") for chance in row]
    return Communities(_names(rates, types, previous), shares(np.log(1 + membership.sum(0))), rates, by_name)


def fit_communities(
    counts: Floats,
    characteristics: Characteristics,
    types: Sequence[str],
    random: np.random.Generator,
    previous: Sequence[dict] = (),
    prior: Floats | float = 1.0,
) -> tuple[Communities, list[dict[str, float]]]:
    """The communities with the most evidence, and the evidence for each number of them."""
    seen = np.flatnonzero(counts.sum(1) > 0)
    counts, levels = counts[seen], Levels([characteristics[observer] for observer in seen.tolist()])
    found = search(counts, levels, random)
    best = max(found, key=lambda grouping: grouping.evidence)
    curve = [{"count": size, "evidence": grouping.evidence} for size, grouping in enumerate(found, 1)]
    return summarize(best.membership, counts, levels, types, previous, prior), curve


def _names(rates: Floats, types: Sequence[str], previous: Sequence[dict]) -> list[str]:
    """The name of the last version's community that is much like it, if any.

    Else `few` for the careful, and the commonest mistake for the rest, numbered where several share one.
    """
    if len(rates) == 1:
        return ["everyone"]
    names = [""] * len(rates)
    if len(previous) > 1:
        before = np.array([[old["error_types"].get(name, 0) for name in types] for old in previous])
        distance = np.linalg.norm(np.sqrt(rates[:, None]) - np.sqrt(before), axis=2)
        for new, old in zip(*linear_sum_assignment(np.minimum(distance, _ALIKE)), strict=True):
            names[new] = previous[old]["name"] if distance[new, old] < _ALIKE else ""
    for index, row in enumerate(rates):
        stem = "few" if row[0] >= 0.92 else types[1 + row[1:].argmax()]
        numbered = (stem, *(f"{stem}_{number}" for number in range(2, len(rates) + 1)))
        names[index] = names[index] or next(name for name in numbered if name not in names)
    return names
