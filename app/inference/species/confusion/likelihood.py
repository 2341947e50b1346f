"""The likelihood of a group of species, with its gradient."""

from collections.abc import Iterable, Sequence

import numpy as np

from app.inference.common import Floats
from app.inference.species.confusion.beliefs import Inference, states
from app.inference.species.confusion.data import Surveys, summing
from app.inference.species.confusion.terms import Coefficients, Kind, Term


class Evidence:
    """One species' reports and design matrices, whose columns are laid out like `Coefficients`."""

    def __init__(self, surveys: Surveys, species: int, occupancy: Floats, detection: Floats) -> None:
        self.occupancy = occupancy  # (sites, p)
        reported = surveys.reported[:, species]
        silent = ~reported if surveys.searched is None else ~reported & surveys.searched[:, species]
        self.order = np.concatenate([np.flatnonzero(reported), np.flatnonzero(silent)])  # of the visits
        self.n_reports = int(reported.sum())
        self.site = surveys.site[self.order]
        self.detection = np.asfortranarray(detection[self.order])  # (visits, q)
        self.sum_visits = summing(self.site, len(occupancy))
        self.sum_reports = summing(self.site[: self.n_reports], len(occupancy))
        self.sum_silences = summing(self.site[self.n_reports :], len(occupancy))

    def width(self, term: Term) -> int:
        return (self.occupancy if term.kind <= Kind.LINK else self.detection).shape[1]


class Node:
    """One species' share of the likelihood: its occupancy and its reports, given the species in its scope."""

    def __init__(self, evidence: Evidence, terms: Sequence[Term]) -> None:
        self.evidence = evidence
        self.terms = sorted(terms)
        self.scope = tuple(sorted({term.other for term in terms}))
        self.n_links = sum(term.kind is Kind.LINK for term in terms)
        present = states(len(self.scope))
        acts = np.column_stack(
            [present[:, [self.scope.index(s) for s in term.needs]].prod(axis=1) for term in self.terms]
        )
        self.present = present[:, [self.scope.index(terms[0].species)]]  # (states, 1)
        self.shifts = acts[:, : 1 + self.n_links]  # (states, occupancy and links)
        self.distinct_shifts, self.shift = np.unique(self.shifts, axis=0, return_inverse=True)
        self.prior_row = self.shift + len(self.distinct_shifts) * self.present[:, 0].astype(np.int64)
        self.causes = self.terms[1 + self.n_links :]
        self.acts = acts[:, 1 + self.n_links :]  # (states, causes)

    def update(self, coefficients: Coefficients) -> None:
        """Sets `prior` and `table` (states, sites), and `chance` and `hazard` (causes, visits)."""
        data = self.evidence
        links = [0.0] + [coefficients[term][0] for term in self.terms[1 : 1 + self.n_links]]
        logit = (data.occupancy @ coefficients[self.terms[0]]).clip(-30, 30)
        logit = logit + (self.distinct_shifts @ links).clip(-30, 30)[:, None]
        odds = np.exp(logit)
        self.occupancy = (odds / (1 + odds))[self.shift]
        absent = -np.log1p(odds)
        self.prior = np.vstack([absent, absent + logit])[self.prior_row]

        logit = np.array([coefficients[term] for term in self.causes]) @ data.detection.T
        odds = np.exp(logit.clip(-30, 30))
        self.chance = odds / (1 + odds)
        self.hazard = np.log1p(odds)  # minus the log of the chance that the cause gives no report
        self.reporting = -np.expm1(self.hazard[:, : data.n_reports].T @ -self.acts.T)  # (reports, states)
        silent = data.sum_silences @ self.hazard[:, data.n_reports :].T
        self.table = self.prior + (data.sum_reports @ np.log(self.reporting)).T - self.acts @ silent.T

    def gradient(self, belief: Floats) -> list[Floats]:
        """Of the log-likelihood in each term's coefficients, given the (states, sites) posterior."""
        by_site, by_visit = self._residuals(belief)
        return [*(by_site @ self.evidence.occupancy), *(by_visit @ self.evidence.detection)]

    def site_gradients(self, belief: Floats) -> list[Floats]:
        """The same for each site by itself: (sites, coefficients) for each term."""
        data = self.evidence
        by_site, by_visit = self._residuals(belief)
        return [
            *(row[:, None] * data.occupancy for row in by_site),
            *(data.sum_visits @ (row[:, None] * data.detection) for row in by_visit),
        ]

    def _residuals(self, belief: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's slope in each term's logit: (occupancy and links, sites), (causes, visits)."""
        site, n = self.evidence.site, self.evidence.n_reports
        by_hazard = -(self.acts.T @ belief).take(site, axis=1)
        by_hazard[:, :n] += ((belief.T[site[:n]] / self.reporting) @ self.acts).T
        return self.shifts.T @ (belief * (self.present - self.occupancy)), by_hazard * self.chance


class Network:
    """A group of species, joined by terms."""

    def __init__(self, evidence: dict[int, Evidence], terms: Iterable[Term], inference: Inference) -> None:
        by_species: dict[int, list[Term]] = {}
        for term in sorted(terms):
            by_species.setdefault(term.species, []).append(term)
        self.nodes = {species: Node(evidence[species], own) for species, own in by_species.items()}
        self.terms = [term for node in self.nodes.values() for term in node.terms]
        self._solver = inference.solver(len(self.nodes))

    def infer(self, coefficients: Coefficients, *, use_reports: bool = True) -> tuple[float, list[Floats]]:
        """The log-likelihood, and each node's (states, sites) posterior."""
        nodes = self.nodes.values()
        for node in nodes:
            node.update(coefficients)
        tables = [node.table if use_reports else node.prior for node in nodes]
        log_likelihood, beliefs = self._solver([node.scope for node in nodes], tables)
        return float(log_likelihood.sum()), beliefs

    def gradient(self, coefficients: Coefficients) -> tuple[float, Coefficients]:
        """The log-likelihood and its gradient."""
        value, beliefs = self.infer(coefficients)
        parts = (node.gradient(belief) for node, belief in zip(self.nodes.values(), beliefs, strict=True))
        return value, dict(zip(self.terms, (row for part in parts for row in part), strict=True))

    def site_gradients(self, coefficients: Coefficients) -> Floats:
        """(sites, all terms' coefficients). Its square estimates the Fisher information."""
        _, beliefs = self.infer(coefficients)
        nodes = zip(self.nodes.values(), beliefs, strict=True)
        return np.hstack([part for node, belief in nodes for part in node.site_gradients(belief)])

    def chance(self, cause: Term) -> Floats:
        """(visits,) that the cause gives a report where it acts, under the last coefficients."""
        node = self.nodes[cause.species]
        return node.chance[node.causes.index(cause)]

    def strength(self, cause: Term) -> float:
        """The mean of that, and 0 for a species that was never searched for."""
        chance = self.chance(cause)
        return float(chance.sum() / max(len(chance), 1))
