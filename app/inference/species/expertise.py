"""ODE: occupancy when each observer is an expert or a novice, who detect and misreport differently."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import entr, expit

from app.inference.common import Bools, CannotFit, Floats, Ints
from app.inference.species.likelihood import Likelihood, Point, log_expit
from app.inference.species.logistic import fit_logistic
from app.inference.species.occupancy import Design, summarize

CLASSES = ("expert", "novice")
PENALTY = 0.1  # keeps a rate finite where a class never errs
ROUNDS = 60


@dataclass(frozen=True)
class ExpertiseFit:
    """A species' parts are `occupancy`, then `expert_` and `novice_` `detection` and `false_positive`."""

    coefficients: list[dict[str, dict[str, float]]]  # species, part, covariate
    standard_errors: list[dict[str, dict[str, float | None]]]  # with the observers' classes taken as known
    expertise_coefficients: dict[str, float]
    expertise: Floats  # (observers,): the probability of being an expert
    occupied: Floats  # (sites, species), given the visits
    log_likelihood: float  # a lower bound: sites and observers cross, so the exact sum is out of reach
    converged: bool
    warnings: list[str]

    @property
    def aic(self) -> float:
        size = sum(len(part) for species in self.coefficients for part in species.values())
        return 2 * (size + len(self.expertise_coefficients)) - 2 * self.log_likelihood

    def probability(self, part: str, design: Design) -> Floats:
        """(rows, species): what one part predicts from its covariates alone."""
        return expit(design.values @ np.array([list(each[part].values()) for each in self.coefficients]).T)


def fit_expertise(
    site: Ints,
    observer: Ints,
    detected: Bools,
    occupancy: Design,
    detection: Design,
    false_positive: Design,
    record: Design,
    labels: Floats | None = None,
) -> ExpertiseFit:
    """Variational EM, with the sites summed out exactly.

    `detected` is (visits, species): an observer has one class for all species. `record` has a row an
    observer, and `labels` is 1 for an expert, 0 for a novice and NaN where it is not known.
    """
    observers = len(record.values)
    labels = np.full(observers, np.nan) if labels is None else labels
    labelled = ~np.isnan(labels)
    if len(np.unique(observer)) < 2:
        raise CannotFit("Experts cannot be told from novices with fewer than two observers.")
    if not detected.any():
        raise CannotFit("Nothing was ever detected, so expertise cannot be estimated.")
    occupancy.check("occupancy")
    detection.check("detection")
    false_positive.check("false_positive")
    designs = {"occupancy": occupancy}
    designs |= {f"{name}_detection": detection for name in CLASSES}
    designs |= {f"{name}_false_positive": false_positive for name in CLASSES}

    # Each visit appears twice, as an expert's and as a novice's, weighted by its observer's expertise.
    doubled = [np.asfortranarray(linalg.block_diag(d.scaled, d.scaled)) for d in (detection, false_positive)]
    start = [np.eye(len(d.names))[0] * v for d, v in zip(designs.values(), (0, 1, 0, -4, -2.5), strict=True)]
    estimates = np.tile(np.concatenate(start), (detected.shape[1], 1))
    expertise = np.where(labelled, labels, _first_guess(site, observer, detected, observers))
    effects = np.zeros(len(record.names))
    for _ in range(ROUNDS):
        weight = np.concatenate([expertise[observer], 1 - expertise[observer]])
        points, evidence = [], np.zeros(len(site))
        for species, reports in enumerate(detected.T):
            likelihood = Likelihood(
                np.tile(site, 2), np.tile(reports, 2), occupancy.scaled, doubled[0], doubled[1], weight
            )
            estimates[species], point, _ = likelihood.maximize(estimates[species], PENALTY, steps=3)
            points.append(point)
            evidence += _for_expert(likelihood, estimates[species], point)
        effects = fit_logistic(record.scaled, expertise, np.ones(len(effects)), start=effects)
        prior = record.scaled @ effects
        before = expertise
        expertise = np.where(labelled, labels, expit(prior + np.bincount(observer, evidence, observers)))
        if converged := bool(np.abs(expertise - before).max() < 2e-3 and _at_rest(points, estimates)):
            break

    of_classes = (
        before * log_expit(prior) + (1 - before) * log_expit(-prior) + entr(before) + entr(1 - before)
    )
    summaries = [
        summarize(designs, estimate, point.information + PENALTY * np.eye(len(estimate)))
        for estimate, point in zip(estimates, points, strict=True)
    ]
    warnings = [] if converged else ["The fit did not converge."]
    if not 0.5 < expertise.sum() < observers - 0.5 or expertise.std() < 0.05:
        warnings.append("The observers do not fall into two classes, so expertise cannot be identified.")
    fit = ExpertiseFit(
        [summary[0] for summary in summaries],
        [summary[1] for summary in summaries],
        dict(zip(record.names, (record.scaling @ effects).tolist(), strict=True)),
        expertise,
        np.array([point.occupied for point in points]).T,
        sum(point.log_likelihood for point in points) + float(of_classes.sum()),
        converged,
        warnings,
    )
    return fit if labelled.any() else _experts_first(fit, detection, false_positive)


def _first_guess(site: Ints, observer: Ints, detected: Bools, observers: int) -> Floats:
    """Experts agree with the other visits to a site more than novices do."""
    totals = np.array([np.bincount(site, reports) for reports in detected.T]).T[site]
    others = (totals - detected + detected.mean(axis=0)) / np.bincount(site)[site, None]
    agreement = ((detected - detected.mean(axis=0)) * (others - detected.mean(axis=0))).sum(axis=1)
    total = np.bincount(observer, agreement - agreement.mean(), observers)
    mean = total / (np.bincount(observer, minlength=observers) + 2)
    return expit(mean / (mean.std() + 1e-12))


def _for_expert(likelihood: Likelihood, estimate: Floats, point: Point) -> Floats:
    """(visits,): how much likelier each visit's outcome is from an expert, as an expected log ratio."""
    assert likelihood.false_positive is not None
    _, beta, gamma = likelihood.split(estimate)
    sign, occupied = np.where(likelihood.detected, 1, -1), point.occupied[likelihood.site]
    expected = occupied * log_expit(sign * (likelihood.detection @ beta))
    expected += (1 - occupied) * log_expit(sign * (likelihood.false_positive @ gamma))
    expert, novice = expected.reshape(2, -1)
    return expert - novice


def _at_rest(points: list[Point], estimates: Floats) -> bool:
    return bool(np.abs(np.array([point.gradient for point in points]) - PENALTY * estimates).max() < 0.01)


def _experts_first(fit: ExpertiseFit, detection: Design, false_positive: Design) -> ExpertiseFit:
    """Without labels either class may come out first. The experts best tell occupied sites from empty."""
    expert, novice = (
        fit.probability(f"{name}_detection", detection).mean()
        - fit.probability(f"{name}_false_positive", false_positive).mean()
        for name in CLASSES
    )
    if expert >= novice:
        return fit
    other = {
        f"{name}_{part}": f"{opposite}_{part}"
        for name, opposite in (CLASSES, CLASSES[::-1])
        for part in ("detection", "false_positive")
    }
    return replace(
        fit,
        coefficients=[{part: each[other.get(part, part)] for part in each} for each in fit.coefficients],
        standard_errors=[
            {part: each[other.get(part, part)] for part in each} for each in fit.standard_errors
        ],
        expertise_coefficients={name: -value for name, value in fit.expertise_coefficients.items()},
        expertise=1 - fit.expertise,
    )
