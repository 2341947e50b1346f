"""The whole model: learns the structure, refits with it, and predicts at any sites."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from app.inference.common import Floats, Progress, no_progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.data import Confusion, Pair, Surveys, standardized
from app.inference.species.confusion.fitting import Fit, Group
from app.inference.species.confusion.likelihood import Evidence, Network, Node
from app.inference.species.confusion.structure import Structure, connected
from app.inference.species.confusion.terms import Coefficients, Kind, Term, basics, cause

TOLERANCE = 0.01


@dataclass(frozen=True)
class Msod:
    confusions: list[Confusion]
    groups: list[Fit]  # no term joins two groups, so each is solved alone
    training: Surveys  # its covariates set the scale of the coefficients
    inference: Inference

    @property
    def unconverged(self) -> list[int]:
        return sorted({t.species for fit in self.groups if not fit.converged for t in fit.coefficients})

    def occupancy(self, surveys: Surveys) -> Floats:
        """(sites, species) the probability of presence, given each site's visits."""
        occupancy = np.empty((surveys.n_sites, surveys.n_species))
        for species, node, belief in self._beliefs(surveys, use_reports=True):
            occupancy[:, species] = node.present[:, 0] @ belief
        return occupancy.clip(0, 1)

    def reporting(self, surveys: Surveys) -> Floats:
        """(visits, species) the probability of a report, from the covariates alone."""
        reporting = np.zeros(surveys.reported.shape)
        for species, node, belief in self._beliefs(surveys, use_reports=False):
            chance = -np.expm1(-node.acts @ node.hazard)
            reporting[node.evidence.order, species] = (belief[:, node.evidence.site] * chance).sum(axis=0)
        return reporting

    def _beliefs(self, surveys: Surveys, use_reports: bool) -> Iterator[tuple[int, Node, Floats]]:
        for fit in self.groups:
            members = {term.species for term in fit.coefficients}
            network = Network(_evidence(surveys, self.training, members), fit.coefficients, self.inference)
            _, beliefs = network.infer(fit.coefficients, use_reports=use_reports)
            yield from zip(network.nodes, network.nodes.values(), beliefs, strict=True)


def fit_msod(
    surveys: Surveys,
    corrections: Mapping[Pair, int] | None = None,
    inference: Inference = Inference.AUTO,
    progress: Progress = no_progress,
) -> Msod:
    """Finds the confusions as `find_confusions` does, then refits every species with the selected ones."""
    structure = Structure(surveys, corrections or {}, inference)
    structure.search(surveys, lambda done, step: progress(0.8 * done, step))
    fits = refit(surveys, structure.kept, inference, lambda done, step: progress(0.8 + 0.2 * done, step))
    return Msod(with_strengths(structure.confusions(), fits), fits, surveys, inference)


def with_strengths(confusions: list[Confusion], fits: list[Fit]) -> list[Confusion]:
    """As the refit has them, where it does."""
    strength = {term: value for fit in fits for term, value in fit.strength.items()}
    return [
        replace(found, strength=strength.get(cause(found.present, found.reported), found.strength))
        for found in confusions
    ]


def refit(
    surveys: Surveys,
    kept: Coefficients,
    inference: Inference,
    progress: Progress = no_progress,
    leaks: Floats | None = None,
) -> list[Fit]:
    """Fits every species with the confusions and links that are in `kept`, starting from its values.

    `leaks` fixes each species' chance of a report with no cause.
    """
    joining = [term for term in kept if term.kind in (Kind.CROSS, Kind.LINK)]
    groups = connected([(s, s) for s in range(surveys.n_species)] + [term.pair for term in joining])
    fits = []
    for done, pairs in enumerate(groups):
        progress(done / len(groups), "Fitting each species")
        members = {species for pair in pairs for species in pair}
        terms = basics(members) + [term for term in joining if term.species in members]
        group = Group(_evidence(surveys, surveys, members), inference, TOLERANCE)
        fixed = {} if leaks is None else {Term(Kind.LEAK, s, s): logit(leaks[s]) for s in members}
        fits.append(group.fit(terms, kept, fixed=fixed))
    return fits


def _evidence(surveys: Surveys, training: Surveys, members: Iterable[int]) -> dict[int, Evidence]:
    def design(columns: Floats, like: Floats, unused: int) -> Floats:
        blank = np.zeros((len(columns), unused))
        return np.column_stack([np.ones(len(columns)), standardized(columns, like), blank])

    # What the other species show of the habitat and the visit serves only to choose the pairs.
    occupancy = design(surveys.site_covariates, training.site_covariates, unused=1)
    detection = design(surveys.visit_covariates, training.visit_covariates, unused=2)
    return {s: Evidence(surveys, s, occupancy, detection) for s in members}
