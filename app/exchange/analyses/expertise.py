"""Which observers are experts, and how each class detects and misreports each species."""

from collections.abc import Sequence

import numpy as np

from app.exchange.analyses.visits import Needs, Result, Tables, Visits, by_name
from app.inference.species.expertise import CLASSES, fit_expertise
from app.inference.species.occupancy import Design

MOST_SPECIES = 30  # more add time, and hardly any knowledge of the observers
RATES = [f"{name}_{part}" for part in ("detection", "false_positive") for name in CLASSES]


def analyze(
    visits: Visits, occupancy: Sequence[str], detection: Sequence[str], false_positive: Sequence[str]
) -> Result:
    visits = visits.usable(Needs(occupancy, [*detection, *false_positive]))
    warnings = []
    if len(visits.species) > MOST_SPECIES:
        telling = np.sort(np.argsort(-visits.detected.var(axis=0), kind="stable")[:MOST_SPECIES])
        warnings.append(f"Used the {MOST_SPECIES} of {len(visits.species)} species whose reports vary most.")
        visits = visits.only([visits.species[place] for place in telling])
    visits = visits.complete()
    observer = visits.observer
    lists = np.bincount(observer.index)
    reported = np.zeros((len(observer), len(visits.species)), dtype=bool)
    np.logical_or.at(reported, observer.index, visits.detected)
    record = {"log_lists": np.log(lists), "log_species": np.log1p(reported.sum(axis=1))}
    labels = observer.mean(visits.expert).round()
    designs = {
        "detection": visits.visit_design(detection),
        "false_positive": visits.visit_design(false_positive),
    }
    fit = fit_expertise(
        visits.site.index,
        observer.index,
        visits.detected,
        visits.site_design(occupancy),
        designs["detection"],
        designs["false_positive"],
        Design.of(len(observer), record),
        labels,
    )
    rates = [fit.probability(rate, designs[rate.partition("_")[2]]).mean(axis=0) for rate in RATES]
    return {
        "observers": {
            name: {"expertise": float(expertise), "visits": int(count), "labelled": not np.isnan(label)}
            for name, expertise, count, label in zip(
                observer.names, fit.expertise, lists, labels, strict=True
            )
        },
        "rates": by_name(visits.species, RATES, np.column_stack(rates)),
        "coefficients": dict(zip(visits.species, fit.coefficients, strict=True)),
        "standard_errors": dict(zip(visits.species, fit.standard_errors, strict=True)),
        "expertise_coefficients": fit.expertise_coefficients,
        "log_likelihood": fit.log_likelihood,
        "aic": fit.aic,
        "sites": by_name(visits.site.names, visits.species, fit.occupied),
        "converged": fit.converged,
        "warnings": [*visits.warnings, *warnings, *visits.confounding(), *fit.warnings],
    }


def tables(result: Result) -> Tables:
    ranked = sorted(result["observers"].items(), key=lambda item: -item[1]["expertise"])
    return {
        "Probability of being an expert": [{"observer": name, **row} for name, row in ranked],
        "The mean chance of a report on a visit": [
            {"species": name, **row} for name, row in result["rates"].items()
        ],
        "Fit": [{"log-likelihood": f"{result['log_likelihood']:.2f}", "AIC": f"{result['aic']:.2f}"}],
    }
