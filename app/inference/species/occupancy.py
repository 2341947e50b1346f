"""OD and ODLP: where one species lives, when visits can miss it, and perhaps report it wrongly."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from app.inference.common import Bools, CannotFit, Floats, Ints
from app.inference.species.likelihood import Likelihood

PARTS = ("occupancy", "detection", "false_positive")
# On the logit scale, for a covariate of unit spread. Past this the data allow every probability from 0 to 1.
WIDEST_STANDARD_ERROR = 10.0


@dataclass(frozen=True)
class Design:
    """The covariates of one logistic part, with the intercept first."""

    names: tuple[str, ...]
    values: Floats  # (rows, names)

    @classmethod
    def of(cls, size: int, columns: Mapping[str, Floats] | None = None) -> Self:
        columns = columns or {}
        values = np.array([np.ones(size), *columns.values()], float).T
        for name, column in zip(columns, values.T[1:], strict=True):
            if name == "intercept":
                raise CannotFit("A covariate cannot be called intercept: one is always included.")
            if not np.isfinite(column).all():
                raise CannotFit(f"The covariate {name} has missing or infinite values.")
        return cls(("intercept", *columns), values)

    @cached_property
    def scaling(self) -> Floats:
        """`values @ scaling` is centred with unit spread, so that no fit depends on the covariates' units."""
        mean, spread = self.values.mean(axis=0), self.values.std(axis=0)
        spread[spread <= 1e-12 * np.abs(mean)] = 1
        scaling = np.diag(1 / spread)
        scaling[0, 1:] = -mean[1:] / spread[1:]
        return scaling

    @cached_property
    def scaled(self) -> Floats:
        return np.asfortranarray(self.values @ self.scaling)

    def check(self, part: str) -> None:
        """Refuse covariates whose effects no data could tell apart."""
        sizes, directions = np.linalg.eigh(self.scaled.T @ self.scaled / len(self.values))
        if sizes[0] > 1e-10:
            return
        tied = np.abs(directions[:, sizes <= 1e-10]).max(axis=1) > 1e-3
        names = [name for name, is_tied in zip(self.names, tied, strict=True) if is_tied]
        cause = "it never varies" if len(names) == 1 else "each is constant or follows from the others"
        raise CannotFit(f"The effect of {', '.join(names)} on {_words(part)} cannot be identified: {cause}.")


@dataclass(frozen=True)
class OccupancyFit:
    coefficients: dict[str, dict[str, float]]  # part, then covariate; on the logit scale
    standard_errors: dict[str, dict[str, float | None]]  # None where the data do not identify one
    log_likelihood: float
    occupied: Floats  # (sites,), given each one's visits
    converged: bool
    warnings: list[str]

    @property
    def aic(self) -> float:
        return 2 * sum(map(len, self.coefficients.values())) - 2 * self.log_likelihood

    def probability(self, part: str, design: Design) -> Floats:
        """What one part predicts from its covariates alone."""
        return expit(design.values @ np.array(list(self.coefficients[part].values())))


def fit_occupancy(
    site: Ints,
    detected: Bools,
    occupancy: Design,
    detection: Design,
    false_positive: Design | None = None,
    penalty: float = 0.0,
) -> OccupancyFit:
    """OD, or with `false_positive` ODLP, by maximum likelihood.

    `occupancy` has a row a site, and all else a row a visit, in any order. With a `penalty`, which is the
    precision of a normal prior on the scaled coefficients, every data set has a finite fit.
    """
    designs = dict(zip(PARTS, filter(None, (occupancy, detection, false_positive)), strict=False))
    if not len(site):
        raise CannotFit("There are no visits.")
    if not penalty:
        if not detected.any():
            raise CannotFit("The species was never detected, so occupancy and detection cannot be estimated.")
        for part, design in designs.items():
            design.check(part)
    likelihood = Likelihood(
        site, detected, occupancy.scaled, detection.scaled, false_positive.scaled if false_positive else None
    )

    warnings = []
    for intercepts in _starts(site, detected, false_positive is not None):
        start = [
            np.eye(len(d.names))[0] * value for d, value in zip(designs.values(), intercepts, strict=False)
        ]
        estimate, point, converged = likelihood.maximize(np.concatenate(start), penalty)
        _, beta, gamma = likelihood.split(estimate)
        if false_positive is None or beta[0] > gamma[0]:
            break
    else:
        warnings.append("False reports came out as likely as true ones, so occupancy cannot be identified.")
    if not converged:
        warnings.append("The fit did not converge.")
    if np.bincount(site).max() == 1:
        warnings.append("No site has a second visit, so occupancy can hardly be told from detection.")

    information = point.information + penalty * np.eye(len(estimate))
    coefficients, errors, unidentified = summarize(designs, estimate, information)
    return OccupancyFit(
        {part: coefficients.get(part, {}) for part in PARTS},
        {part: errors.get(part, {}) for part in PARTS},
        point.log_likelihood,
        point.occupied,
        converged,
        warnings + unidentified,
    )


def summarize(
    designs: Mapping[str, Design], estimate: Floats, information: Floats
) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, float | None]], list[str]]:
    """Coefficients and standard errors in the covariates' own units, and warnings of the unidentified."""
    sizes, directions = np.linalg.eigh(information)
    covariance = (directions / np.maximum(sizes, 1e-10)) @ directions.T
    coefficients: dict[str, dict[str, float]] = {}
    errors: dict[str, dict[str, float | None]] = {}
    warnings = []
    start = 0
    for part, design in designs.items():
        block = slice(start, start := start + len(design.names))
        known = np.diag(covariance)[block] < WIDEST_STANDARD_ERROR**2
        spread = np.sqrt(np.diag(design.scaling @ covariance[block, block] @ design.scaling.T))
        coefficients[part] = dict(zip(design.names, (design.scaling @ estimate[block]).tolist(), strict=True))
        errors[part] = {name: float(spread[i]) if known[i] else None for i, name in enumerate(design.names)}
        if unknown := [name for name, error in errors[part].items() if error is None]:
            warnings.append(
                f"The data cannot identify {', '.join(unknown)} in {_words(part)}: "
                "the likelihood is flat there, or the probability runs to 0 or 1."
            )
    return coefficients, errors, warnings


def _starts(site: Ints, detected: Bools, false_positives: bool) -> list[tuple[float, ...]]:
    """Intercepts to start from. ODLP has a mirror solution, so it gets more tries at the right side."""
    if false_positives:
        return [(0, 0.85, -2.2), (-1.5, 1.5, -4), (1.5, 0, -4)]
    reports, visits = np.bincount(site, detected), np.bincount(site)
    seen = reports > 0
    odds = (seen.sum() + 1) / ((~seen).sum() + 1), (reports.sum() + 1) / ((visits - reports)[seen].sum() + 1)
    return [tuple(np.log(odds))]


def _words(part: str) -> str:
    return part.replace("_", " ")
