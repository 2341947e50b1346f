"""Weighs the evidence for each confusion within one group of species.

Species that share a habitat are reported at the same sites too. But they are then really there, and are
found on repeated visits at their usual rate, whereas a confusion leaves scattered reports where the
species is absent. So a confusion must beat rival models that know the habitat. In them the two species
live together, or also thrive together, or the scattered reports have nothing to do with the other species.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.inference.species.confusion.data import Pair
from app.inference.species.confusion.fitting import Fit, Group
from app.inference.species.confusion.terms import PRIORS, Coefficients, Kind, Term, basics, cause, link

MIN_STRENGTH = 0.02  # a fainter confusion cannot be told from the leak
FAINT = -3.0  # the log Bayes factor that such a one is given, without a refit
UNLIKELY = -1.5  # the log-odds below which a pair leaves the model. A doubtful one still aids prediction.
NEEDED = 3.0  # the log Bayes factor that keeps a link: a spurious one costs more than a missed one
CLEAR = 0.04  # log-odds for each visit: a lead that the further rivals are not tried against


@dataclass(frozen=True)
class Weighed:
    log_odds: dict[Pair, float]
    strength: dict[Pair, float]
    kept: Coefficients  # of the species, and of the confusions and links that were not ruled out


def weigh(group: Group, pairs: Sequence[Pair], prior_log_odds: Callable[[Pair], float]) -> Weighed:
    """Fits all pairs both ways at once. Then, weakest first, drops each confusion that its rival matches."""
    crosses = {cause(*ends) for pair in pairs for ends in (pair, pair[::-1])}
    terms = {*basics(group.evidence), *crosses, *(link(*pair) for pair in pairs)}
    fit = group.fit(terms, group.start(crosses))
    log_odds: dict[Pair, float] = {}
    strength: dict[Pair, float] = {}
    while crosses:
        if faint := {term for term in crosses if fit.strength[term] < MIN_STRENGTH}:
            log_odds |= {term.pair: prior_log_odds(term.pair) + FAINT for term in faint}
            strength |= {term.pair: fit.strength[term] for term in faint}
            crosses -= faint
            fit = group.fit(fit.coefficients.keys() - faint, fit.coefficients)
            continue
        cross = min(crosses, key=lambda term: (fit.strength[term], term))
        crosses.remove(cross)
        shared = link(*cross.pair)
        support = prior_log_odds(cross.pair) + _given_link(fit, shared)
        rival = group.fit(fit.coefficients.keys() - {cross}, fit.coefficients)
        against = _given_link(rival, shared)
        plain = rival
        for kind in (Kind.BOOST, Kind.STRAY):
            if UNLIKELY < support - against < CLEAR * len(group.evidence[cross.species].site):
                other = group.fit([*plain.coefficients, cross._replace(kind=kind)], fit.coefficients)
                if _given_link(other, shared) > against:
                    rival, against = other, _given_link(other, shared)
        log_odds[cross.pair], strength[cross.pair] = support - against, fit.strength[cross]
        if support - against < UNLIKELY:
            fit = rival
    kept = {
        term: values
        for term, values in fit.coefficients.items()
        if term.kind <= Kind.CROSS and (term.kind is not Kind.LINK or _link_log_odds(fit, term) > NEEDED)
    }
    return Weighed(log_odds, strength, kept)


def _link_log_odds(fit: Fit, term: Term) -> float:
    """The log Bayes factor for a link, by the Savage-Dickey ratio."""
    doubt = fit.doubt[term][0]
    z = fit.coefficients[term][0] / (doubt * PRIORS[Kind.LINK].intercept_sd)
    return float(z**2 / 2 + np.log(doubt))


def _given_link(fit: Fit, term: Term) -> float:
    """The fit's evidence, summed over having the link and not having it."""
    return fit.evidence + float(np.logaddexp(0, -_link_log_odds(fit, term)))
