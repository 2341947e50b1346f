"""Finds the most probable coefficients of a group of species."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import linear_sum_assignment, minimize

from app.inference.common import Floats
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.likelihood import Evidence, Network
from app.inference.species.confusion.terms import PRIORS, Coefficients, Kind, Term, basics, cause

MAX_STEPS = 200
ORDER_PENALTY = 2000.0  # on the square of how far a confusion's strength passes the species' own detection


@dataclass(frozen=True)
class Fit:
    coefficients: Coefficients
    evidence: float  # the log of the marginal likelihood, by Laplace's approximation
    strength: dict[Term, float]  # each cause's mean chance on a visit
    doubt: Coefficients  # each posterior standard deviation, as a share of the prior's
    converged: bool


@dataclass(frozen=True)
class Group:
    """Species that are fitted together."""

    evidence: dict[int, Evidence]
    inference: Inference
    tolerance: float  # in standard errors, roughly

    def fit(
        self,
        terms: Iterable[Term],
        start: Coefficients,
        *,
        ordered: bool = True,
        fixed: Mapping[Term, float] = {},
    ) -> Fit:
        """The posterior mode. Terms that `start` lacks begin at their prior's mean.

        If `ordered`, no species is taken for another more often than it is named rightly.
        The terms in `fixed` keep that intercept, and have no slopes.
        """
        network = Network(self.evidence, terms, self.inference)
        widths = {term: self.evidence[term.species].width(term) for term in network.terms}
        ends = np.cumsum(list(widths.values()))
        places = {term: slice(end - widths[term], end) for term, end in zip(widths, ends, strict=True)}
        mean = np.concatenate([PRIORS[term.kind].mean(width) for term, width in widths.items()])
        sd = np.concatenate([PRIORS[term.kind].sd(width) for term, width in widths.items()])
        for term, intercept in fixed.items():
            sd[places[term]] = 0
            start = start | {term: np.append(intercept, np.zeros(widths[term] - 1))}
        precision = np.divide(1, sd**2, out=np.zeros_like(sd), where=sd > 0)

        def split(flat: Floats) -> Coefficients:
            return {term: flat[place] for term, place in places.items()}

        def spread(flat: Floats) -> Floats:
            """A square root of the posterior's covariance, in units of the prior's standard deviations."""
            gradients = network.site_gradients(split(flat)) * sd
            root = cholesky(gradients.T @ gradients + np.eye(len(flat)))
            return solve_triangular(root, np.eye(len(flat)))

        origin = np.concatenate([start.get(term, mean[place]) for term, place in places.items()])
        unit = sd[:, None] * spread(origin)  # the optimizer is much faster in steps of one standard error

        def loss(step: Floats) -> tuple[float, Floats]:
            flat = origin + unit @ step
            value, gradient = network.gradient(split(flat))
            if ordered:
                value -= _disorder(network, gradient)
            pull = precision * (flat - mean)
            return pull @ (flat - mean) / 2 - value, (pull - np.concatenate(list(gradient.values()))) @ unit

        options = {"maxiter": MAX_STEPS, "gtol": self.tolerance, "ftol": 1e-10, "maxcor": 20}
        result = minimize(loss, np.zeros_like(origin), jac=True, method="L-BFGS-B", options=options)
        best = origin + unit @ result.x
        root = spread(best)
        evidence = float(np.log(root.diagonal()).sum() - result.fun)
        doubt = split(np.linalg.norm(root, axis=1))
        strength = {term: network.strength(term) for term in places if term.kind in (Kind.OWN, Kind.CROSS)}
        return Fit(split(best), evidence, strength, doubt, result.nit < MAX_STEPS)

    def start(self, crosses: Collection[Term]) -> Coefficients:
        """A good place to start from. Any one beginning sometimes ends on a poor local peak."""
        alone = self.fit(basics(self.evidence), {}).coefficients
        terms = [*alone, *crosses]

        def named_afterwards(start: Coefficients) -> Fit:
            return self.fit(terms, _renamed(self.fit(terms, start, ordered=False), list(self.evidence)))

        fits = [named_afterwards(alone)]
        if len(self.evidence) == 2:  # a rare species' reports may all be mistakes
            fits += [self.fit([*alone, cross], {}) for cross in sorted(crosses)]
        else:
            fits += [named_afterwards({}), self.fit(terms, {})]
        return max(fits, key=lambda fit: fit.evidence).coefficients


def _disorder(network: Network, gradient: Coefficients) -> float:
    """The penalty on confusions that are stronger than the species' own detection. Updates `gradient`."""
    penalty = 0.0
    for cross in (term for term in network.terms if term.kind is Kind.CROSS):
        own = cause(cross.other, cross.other)
        excess = network.strength(cross) - network.strength(own)
        if excess > 0:
            penalty += ORDER_PENALTY * excess**2 / 2
            for term, sign in ((cross, 1), (own, -1)):
                chance, design = network.chance(term), network.nodes[term.species].evidence.detection
                slope = (chance * (1 - chance)) @ design / len(design)
                gradient[term] -= sign * ORDER_PENALTY * excess * slope
    return penalty


def _renamed(fit: Fit, members: list[int]) -> Coefficients:
    """Species that are taken for each other fit as well with their names swapped.

    So each hidden species gets the name that it is most often reported under.
    """
    strengths = [[fit.strength.get(cause(present, name), 1e-9) for name in members] for present in members]
    _, best = linear_sum_assignment(np.log(strengths), maximize=True)
    name = {species: members[index] for species, index in zip(members, best, strict=True)}
    renamed = {}
    for term, values in fit.coefficients.items():
        if term.kind is Kind.OCCUPANCY:
            term = Term(Kind.OCCUPANCY, name[term.species], name[term.species])
        elif term.kind in (Kind.OWN, Kind.CROSS):
            term = cause(name[term.other], term.species)
        renamed[term] = values
    return renamed
