"""Which species get mistaken for which, and where each lives once that is allowed for."""

from collections.abc import Sequence

from app.exchange.analyses.visits import Needs, Result, Tables, Visits, by_name, some
from app.inference.common import Progress
from app.inference.species.confusion import Confusion, Inference, Surveys, fit_cautious, fit_msod, informative

WORTH_SHOWING = 0.1  # the probability of a pair that is not selected
METHODS = {"cautious": fit_cautious, "msod": fit_msod}


def analyze(
    visits: Visits,
    occupancy: Sequence[str],
    detection: Sequence[str],
    method: str,
    inference: str,
    progress: Progress,
) -> Result:
    visits = visits.usable(Needs(occupancy, detection))
    (of_sites := visits.site_design(occupancy)).check("occupancy")
    (of_visits := visits.visit_design(detection)).check("detection")
    covariates = of_sites.values[:, 1:], of_visits.values[:, 1:]
    surveys = Surveys(
        visits.site.index, visits.detected, *covariates, visits.searched, visits.species, visits.time
    )
    model = METHODS[method](surveys, visits.corrections, Inference(inference), progress)

    names = visits.species
    gaps = _not_estimated(surveys, names)
    warnings = [*visits.warnings, *(f"{some(species)}: {why}" for why, species in gaps.items())]
    if model.unconverged:
        warnings.append(f"The fit did not converge for {some([names[one] for one in model.unconverged])}.")
    return {
        "confusions": [
            {
                "present": names[pair.present],
                "reported": names[pair.reported],
                "strength": pair.credible_strength,
                "selected": pair.selected,
                "finding": _finding(pair),
                "probability": pair.probability,
                "corrections": visits.corrections.get((pair.present, pair.reported), 0),
            }
            for pair in model.confusions
        ],
        "sites": by_name(visits.site.names, names, model.occupancy(surveys)),
        "not_estimated": {name: why for why, species in gaps.items() for name in species},
        "warnings": warnings,
    }


def _finding(pair: Confusion) -> str:
    if pair.selected:
        return "confusion"
    return "cannot tell" if pair.unclear or pair.probability >= WORTH_SHOWING else "unlikely"


def _not_estimated(surveys: Surveys, names: list[str]) -> dict[str, list[str]]:
    """The species about which the data say too little, by the reason."""
    gaps: dict[str, list[str]] = {}
    varied = set(informative(surveys))
    for species, name in enumerate(names):
        sites = (surveys.reports[:, species] > 0).sum()
        if not sites:
            why = "never reported, so occupancy, detection and confusions could not be estimated."
        elif sites == surveys.n_sites:
            why = "reported at every site, so occupancy and confusions could not be estimated."
        elif species not in varied:
            why = "too few reports, or too few visits without one, so confusions could not be estimated."
        elif surveys.visits.max() == 1:
            why = (
                "one visit a site, so occupancy could not be told from detection, nor confusion from habitat."
            )
        else:
            continue
        gaps.setdefault(why, []).append(name)
    return gaps


def shown(result: Result) -> list[dict]:
    return [pair for pair in result["confusions"] if pair["finding"] != "unlikely"]


def tables(result: Result) -> Tables:
    sites = list(result["sites"].values())
    occupied = [
        {
            "species": name,
            "sites_occupied": round(sum(site[name] for site in sites), 1),
            "estimated": name not in result["not_estimated"],
        }
        for name in sites[0]
    ]
    return {
        f"Occupancy of {len(sites):,} sites": occupied,
        "Confusions": shown(result) or [{"found": "none"}],
    }
