"""Which species are at each site, given one table of log-probabilities for each species.

A table has a row for each combination of presence and absence of the species in its scope, and a column
for each site. The joint probability is the product of all tables. Both methods return each site's
log-likelihood and, for each table, the posterior probability of its rows.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache

import numpy as np

from app.inference.common import CannotFit, Floats

EXACT_LIMIT = 10  # species: each one more doubles time and memory
EXACT_BY_DEFAULT = 7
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
    rows = _table_rows(tuple(scopes))
    joint = tables[0][rows[0].argmax(axis=0)]
    for row, table in zip(rows[1:], tables[1:], strict=True):
        joint += table[row.argmax(axis=0)]
    log_likelihood, posterior = _normalized(joint)
    return log_likelihood, [row @ posterior for row in rows]


def variational(scopes: Sequence[Scope], tables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    """Minimizes the Bethe free energy by belief propagation, which is exact where the pairs form no loop.

    Jensen's bound on the noisy-OR would lose that one present species explains away another's reports.
    """
    n_sites = tables[0].shape[1]
    members = sorted({species for scope in scopes for species in scope})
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


def _table_rows(scopes: tuple[Scope, ...]) -> list[Floats]:
    """For each table, the 0/1 matrix (its rows, joint states) of which row each joint state falls in."""
    members = sorted({species for scope in scopes for species in scope})
    return [_rows(len(members), tuple(members.index(species) for species in scope)) for scope in scopes]


@cache
def _rows(n_species: int, places: Scope) -> Floats:
    row = states(n_species)[:, places] @ 2 ** np.arange(len(places))
    return (row == np.arange(2 ** len(places))[:, None]).astype(np.float64)
