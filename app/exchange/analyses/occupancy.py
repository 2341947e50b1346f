"""Where one species lives, allowing for visits that miss it."""

from collections.abc import Sequence

from app.common.problems import Refusal
from app.exchange.analyses.visits import Needs, Result, Tables, Visits, some
from app.inference.audits import Z_95
from app.inference.species.occupancy import fit_occupancy


def analyze(
    visits: Visits, occupancy: Sequence[str], detection: Sequence[str], false_positive: Sequence[str] | None
) -> Result:
    if len(visits.species) > 1:
        raise Refusal(f"Choose one species with --species: {some(visits.species)}.")
    visits = visits.usable(Needs(occupancy, [*detection, *(false_positive or ())]))
    fit = fit_occupancy(
        visits.site.index,
        visits.detected[:, 0],
        visits.site_design(occupancy),
        visits.visit_design(detection),
        None if false_positive is None else visits.visit_design(false_positive),
    )
    return {
        "coefficients": fit.coefficients,
        "standard_errors": fit.standard_errors,
        "log_likelihood": fit.log_likelihood,
        "aic": fit.aic,
        "sites": dict(zip(visits.site.names, fit.occupied.tolist(), strict=True)),
        "visits": len(visits.time),
        "sites_with_a_report": len(visits.site[visits.detected[:, 0]]),
        "converged": fit.converged,
        "warnings": [*visits.warnings, *fit.warnings],
    }


def coefficient_rows(result: Result) -> list[dict]:
    rows = []
    for part, estimates in result["coefficients"].items():
        for name, estimate in estimates.items():
            error = result["standard_errors"][part][name]
            low, high = (None, None) if error is None else (estimate - Z_95 * error, estimate + Z_95 * error)
            row = {"part": part.replace("_", " "), "covariate": name, "estimate": estimate}
            rows.append(row | {"standard_error": error, "2.5%": low, "97.5%": high})
    return rows


def tables(result: Result) -> Tables:
    summary = {
        "sites": len(result["sites"]),
        "visits": result["visits"],
        "sites_with_a_report": result["sites_with_a_report"],
        "sites_occupied": round(sum(result["sites"].values()), 1),
        "log-likelihood": f"{result['log_likelihood']:.2f}",
        "AIC": f"{result['aic']:.2f}",
    }
    return {"Coefficients, on the logit scale": coefficient_rows(result), "Fit": [summary]}
