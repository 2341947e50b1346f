"""Which species are at each site, given one table of log-probabilities for each species.

A table has a row for each combination of presence and absence of the species in its scope, and a column
for each site. The joint probability is the product of all tables. Both methods return each site's
log-likelihood and, for each table, the posterior probability of its rows.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from app.inference.common import CannotFit, Floats

EXACT_LIMIT = 10  # species: each one more doubles time and memory
EXACT_BY_DEFAULT = 7
CLUSTER = 6  # species
SWEEPS = 30
SETTLED = 1e-3  # on the logit scale
TINY = 1e-200

Scope = tuple[int, ...]
Solver = Callable[[Sequence[Scope], Sequence[Floats]], tuple[Floats, list[Floats]]]


class Inference(StrEnum):
    AUTO = "auto"
    EXACT = "exact"
    VARIATIONAL = "variational"

    def solver(self, n_species: int) -> Solver:
        if self is Inference.EXACT and n_species > EXACT_LIMIT:
            raise CannotFit(
                f"Exact inference is limited to {EXACT_LIMIT} species, and there are {n_species}. "
                "Leave the choice to 'auto', which solves small groups of species exactly."
            )
        small = self is Inference.AUTO and n_species <= EXACT_BY_DEFAULT
        return exact if small or self is Inference.EXACT else variational


@cache
def states(n_species: int) -> Floats:
    """(2^n, n) every combination of absent (0) and present (1)."""
    return ((np.arange(2**n_species)[:, None] >> np.arange(n_species)) & 1).astype(np.float64)


def exact(scopes: Sequence[Scope], tables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    """Sums over every combination of all the species."""
    everyone = _union(*scopes)
    log_likelihood, posterior = _normalized(_joined(everyone, scopes, tables))
    return log_likelihood, [_rows(everyone, scope) @ posterior for scope in scopes]


def variational(scopes: Sequence[Scope], tables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    """Sums exactly within small clusters of tables, and passes beliefs between those.

    The thesis's bound on the noisy-OR loses that one present species explains away another's reports.
    """
    clusters = _clusters(tuple(scopes))
    joined = [
        _joined(cluster, [scopes[i] for i in parts], [tables[i] for i in parts])
        for cluster, parts in clusters
    ]
    log_likelihood, posteriors = _propagate([cluster for cluster, _ in clusters], joined)
    beliefs = {
        part: _rows(cluster, scopes[part]) @ posterior
        for (cluster, parts), posterior in zip(clusters, posteriors, strict=True)
        for part in parts
    }
    return log_likelihood, [beliefs[part] for part in range(len(scopes))]


def _propagate(scopes: Sequence[Scope], tables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    """Belief propagation minimizes the Bethe free energy, and is exact where the scopes form no loop."""
    n_sites = tables[0].shape[1]
    members = _union(*scopes)
    places = [np.searchsorted(members, scope) for scope in scopes]
    log_odds = np.zeros((len(members), n_sites))
    messages = [np.zeros((len(scope), n_sites)) for scope in scopes]
    for _ in range(SWEEPS):
        change = 0.0
        for place, table, message in zip(places, tables, messages, strict=True):
            present = states(len(place))
            from_others = log_odds[place] - message
            _, belief = _normalized(table + present @ from_others)
            updated = np.log((present.T @ belief + TINY) / ((1 - present.T) @ belief + TINY))
            change = max(change, np.abs(updated - log_odds[place]).max())
            log_odds[place], message[:] = updated, updated - from_others
        if change < SETTLED:
            break

    log_likelihood, beliefs = np.zeros(n_sites), []
    alone = np.logaddexp(0, log_odds)
    for place, table, message in zip(places, tables, messages, strict=True):
        total, belief = _normalized(table + states(len(place)) @ (log_odds[place] - message))
        log_likelihood += total - alone[place].sum(axis=0)
        beliefs.append(belief)
    return log_likelihood + alone.sum(axis=0), beliefs


def _normalized(log_weights: Floats) -> tuple[Floats, Floats]:
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=0)
    return top + np.log(total), weights / total


@lru_cache(maxsize=16)
def _clusters(scopes: tuple[Scope, ...]) -> list[tuple[Scope, list[int]]]:
    """Each cluster's species and tables. Tables that share species form the short loops that mislead most."""
    clusters = [(scope, [part]) for part, scope in enumerate(scopes)]
    while True:
        options = [
            (len(one[0]) + len(another[0]) - len(union), -len(union), one, another)
            for one, another in combinations(clusters, 2)
            if len(union := _union(one[0], another[0])) <= min(CLUSTER, len(one[0]) + len(another[0]) - 1)
        ]
        if not options:
            return clusters
        *_, one, another = max(options)
        clusters = [each for each in clusters if each not in (one, another)]
        clusters.append((_union(one[0], another[0]), one[1] + another[1]))


def _union(*scopes: Scope) -> Scope:
    return tuple(sorted(set().union(*scopes)))


def _joined(whole: Scope, scopes: Sequence[Scope], tables: Sequence[Floats]) -> Floats:
    """One table, of the species in `whole`, that is the product of these."""
    joint = np.zeros((2 ** len(whole), tables[0].shape[1]))
    for scope, table in zip(scopes, tables, strict=True):
        joint += table[_rows(whole, scope).argmax(axis=0)]
    return joint


@lru_cache(maxsize=256)
def _rows(whole: Scope, part: Scope) -> Floats:
    """The 0/1 matrix (states of the part, states of the whole) of which go together."""
    row = states(len(whole))[:, [whole.index(species) for species in part]] @ 2 ** np.arange(len(part))
    return (row == np.arange(2 ** len(part))[:, None]).astype(np.float64)
