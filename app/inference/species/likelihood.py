"""The likelihood that OD, ODLP and ODE share: visits to sites that are either occupied or empty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize
from scipy.special import expit

from app.inference.common import Bools, Floats, Ints


def log_expit(logit: Floats) -> Floats:
    """As SciPy's, which takes four times as long."""
    return np.minimum(logit, 0) - np.log1p(np.exp(-np.abs(logit)))


@dataclass(frozen=True)
class Point:
    """The likelihood at one vector of coefficients."""

    log_likelihood: float
    gradient: Floats
    information: Floats  # minus the Hessian
    occupied: Floats  # (sites,), given each one's visits


@dataclass(frozen=True)
class Likelihood:
    """The coefficients are one vector: occupancy's, then detection's, then those of false positives."""

    site: Ints  # (visits,), a row of `occupancy`
    detected: Bools  # (visits,)
    occupancy: Floats  # (sites, covariates)
    detection: Floats  # (visits, covariates): a report where the species is
    false_positive: Floats | None  # (visits, covariates): a report where it is not. None rules that out.
    weight: Floats | float = 1.0  # ODE shares a visit between its two classes of observer

    @cached_property
    def _sign(self) -> Floats:
        return np.where(self.detected, 1.0, -1.0)

    def split(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        first = self.occupancy.shape[1]
        second = first + self.detection.shape[1]
        return coefficients[:first], coefficients[first:second], coefficients[second:]

    def at(self, coefficients: Floats) -> Point:
        """The information is by Louis's identity: that of complete data, less what the hidden state loses."""
        alpha, beta, gamma = self.split(coefficients)
        logit = self.occupancy @ alpha
        if_occupied, beta_score, beta_curvature = self._visits(self.detection, beta)
        if self.false_positive is None:
            if_empty = np.where(self._by_site(self.detected) > 0, -np.inf, 0.0)
        else:
            if_empty, gamma_score, gamma_curvature = self._visits(self.false_positive, gamma)
        odds = logit + if_occupied - if_empty
        occupied, prior = expit(odds), expit(logit)
        log_likelihood = (log_expit(logit) + if_occupied - log_expit(odds)).sum()

        gradients = [(occupied - prior) @ self.occupancy, occupied @ beta_score]
        differences = [self.occupancy, beta_score]
        complete = [
            (self.occupancy, prior * (1 - prior)),
            (self.detection, occupied[self.site] * beta_curvature),
        ]
        if self.false_positive is not None:
            gradients.append((1 - occupied) @ gamma_score)
            differences.append(-gamma_score)
            complete.append((self.false_positive, (1 - occupied)[self.site] * gamma_curvature))
        difference = np.hstack(differences)
        information = -(difference.T * (occupied * (1 - occupied))) @ difference
        start = 0
        for design, curvature in complete:
            block = slice(start, start := start + design.shape[1])
            information[block, block] += (design.T * curvature) @ design
        return Point(float(log_likelihood), np.concatenate(gradients), information, occupied)

    def maximize(self, start: Floats, penalty: float = 0.0, steps: int = 200) -> tuple[Floats, Point, bool]:
        """The coefficients, the likelihood there, and whether they converged. `penalty` is a ridge."""
        last: dict[bytes, Point] = {}

        def point(coefficients: Floats) -> Point:
            key = coefficients.tobytes()
            if key not in last:
                last.clear()
                last[key] = self.at(coefficients)
            return last[key]

        tolerance = 1e-6 * np.sqrt(len(self.site))
        result = optimize.minimize(
            lambda x: penalty * (x @ x) / 2 - point(x).log_likelihood,
            start,
            jac=lambda x: penalty * x - point(x).gradient,
            hess=lambda x: penalty * np.eye(len(x)) + point(x).information,
            method="trust-exact",
            options={"gtol": tolerance, "maxiter": steps, "initial_trust_radius": 2.0},
        )
        # Rounding can end the search a hair before the tolerance.
        return result.x, point(result.x), bool(np.linalg.norm(result.jac) < 100 * tolerance)

    def _visits(self, design: Floats, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """In one state: each site's log-likelihood and its gradient, and each visit's curvature."""
        log_chance = log_expit(self._sign * (design @ coefficients))
        chance = np.exp(log_chance)
        miss = self.weight * (1 - chance)
        residual = self._sign * miss
        score = np.array([self._by_site(residual * column) for column in design.T]).T
        return self._by_site(self.weight * log_chance), score, chance * miss

    def _by_site(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.site, values, len(self.occupancy)), float)
