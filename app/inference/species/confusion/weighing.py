"""Weighs the evidence for each confusion within one group of species.

Species that share a habitat are reported at the same sites too. But they are then really there, and are
found on repeated visits at their usual rate, whereas a confusion leaves scattered reports where the
species is absent. So a confusion must beat a rival model that knows the habitat, and that lets the two
species live together and thrive together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.inference.species.confusion.data import Pair
from app.inference.species.confusion.fitting import Fit, Group
from app.inference.species.confusion.terms import PRIORS, Coefficients, Kind, Term, basics, cause, link

MIN_STRENGTH = 0.02  # a fainter confusion cannot be told from the leak


@dataclass(frozen=True)
class Weighed:
    log_odds: dict[Pair, float]
    strength: dict[Pair, float]
    kept: Coefficients  # of the species, and of the confusions and links that are more likely than not


def weigh(group: Group, pairs: Sequence[Pair], prior_log_odds: Callable[[Pair], float]) -> Weighed:
    """Fits all pairs both ways at once. Then, weakest first, drops each confusion that its rival matches."""
    crosses = {cause(*ends) for pair in pairs for ends in (pair, pair[::-1])}
    terms = {*basics(group.evidence), *crosses, *(link(*pair) for pair in pairs)}
    fit = group.fit(terms, group.start(crosses))
    log_odds, strength = {}, {}
    while crosses:
        cross = min(crosses, key=lambda term: (fit.strength[term], term))
        faint = {term for term in crosses if fit.strength[term] < MIN_STRENGTH}
        for term in faint or {cross}:
            log_odds[term.pair] = prior_log_odds(term.pair) - fit.narrowing[term]
            strength[term.pair] = fit.strength[term]
        crosses -= faint or {cross}
        if faint:
            fit = group.fit(fit.coefficients.keys() - faint, fit.coefficients)
            continue
        boost = cross._replace(kind=Kind.BOOST)
        rival = group.fit(fit.coefficients.keys() - {cross} | {boost}, fit.coefficients)
        shared = link(*cross.pair)
        log_odds[cross.pair] += _given_link(fit, shared) - _given_link(rival, shared)
        if log_odds[cross.pair] <= 0:
            fit = rival
    kept = {
        term: values
        for term, values in fit.coefficients.items()
        if term.kind is not Kind.BOOST and (term.kind is not Kind.LINK or _link_log_odds(fit, term) > 0)
    }
    return Weighed(log_odds, strength, kept)


def _link_log_odds(fit: Fit, term: Term) -> float:
    """The log Bayes factor for a link, by the Savage-Dickey ratio."""
    precision = np.expm1(2 * fit.narrowing[term]) / PRIORS[Kind.LINK].intercept_sd ** 2
    return float(precision * fit.coefficients[term][0] ** 2 / 2 - fit.narrowing[term])


def _given_link(fit: Fit, term: Term) -> float:
    """The fit's score, less Occam's factor for the link as far as the fit needs it."""
    return fit.score - fit.narrowing[term] + float(np.logaddexp(0, -_link_log_odds(fit, term)))
