"""How well the environment predicts each species, alone and in classifier chains."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from app.common.problems import Refusal
from app.exchange.analyses.visits import Needs, Result, Tables, Visits, by_name, some
from app.inference.common import Bools, Floats, Ints, Progress, positions
from app.inference.species.chains import FOLDS, Learner, chains, single_species, spatial_folds
from app.inference.species.confusion.data import standardized

RARE = 0.1  # of the sites
FEWEST_SITES = 5  # with a species, and without it, for an AUC
MODELS = ("single", "chains")


def analyze(
    visits: Visits,
    covariates: Sequence[str],
    learner: Learner,
    orders: int,
    new_sites: tuple[list[str], Floats] | None,
    progress: Progress,
) -> Result:
    visits = visits.usable(Needs(covariates))
    present = np.zeros((len(visits.site), len(visits.species)), dtype=bool)
    np.logical_or.at(present, visits.site.index, visits.detected)
    if len(present) < 2 * FEWEST_SITES:
        raise Refusal(f"This needs at least {2 * FEWEST_SITES} sites, and there are {len(present)}.")
    (design := visits.site_design(covariates)).check("occupancy")
    environment = standardized(design.values[:, 1:])

    def predict(known: Bools, new: Floats) -> Floats:
        """(models, sites, species)."""
        data = environment[known], present[known], new
        return np.array([single_species(*data, learner), chains(*data, learner, orders)])

    fold, spatial = _folds(visits)
    held_out = np.empty((len(MODELS), *present.shape))
    for each in np.unique(fold):
        progress(each / (FOLDS + 1), "Predicting held-out blocks")
        held_out[:, fold == each] = predict(fold != each, environment[fold == each])

    species = {name: _judge(present[:, one], held_out[..., one]) for one, name in enumerate(visits.species)}
    warnings = list(visits.warnings)
    if not spatial:
        warnings.append(
            "Sites lack a latitude and longitude, so the folds are random, which flatters the AUC."
        )
    if unjudged := [name for name, row in species.items() if row["single"] is None]:
        warnings.append(f"{some(unjudged)}: no AUC, as under {FEWEST_SITES} sites have it, or lack it.")
    summary = {
        "rare": _mean([row for row in species.values() if row["rare"]]),
        "common": _mean([row for row in species.values() if not row["rare"]]),
        "all": _mean(list(species.values())),
    }
    result = {"learner": learner, "spatial_blocks": spatial, "summary": summary, "species": species}
    if new_sites:
        progress(FOLDS / (FOLDS + 1), "Predicting the new sites")
        predicted = predict(
            np.ones(len(present), dtype=bool), standardized(new_sites[1], design.values[:, 1:])
        )
        result["predictions"] = {
            model: by_name(new_sites[0], visits.species, values)
            for model, values in zip(MODELS, predicted, strict=True)
        }
    return result | {"warnings": warnings}


def _folds(visits: Visits) -> tuple[Ints, bool]:
    """Each site's fold, and whether they are spatial."""
    if {"latitude", "longitude"} <= visits.columns.keys():
        places = positions(visits.at_sites("latitude"), visits.at_sites("longitude"))
        if not np.isnan(places).any() and len(np.unique(places, axis=0)) >= FOLDS:
            return spatial_folds(places), True
    return np.random.default_rng(0).permutation(len(visits.site)) % FOLDS, False


def _judge(present: Bools, predicted: Floats) -> Result:
    enough = min(present.sum(), (~present).sum()) >= FEWEST_SITES
    scores = (float(roc_auc_score(present, each)) if enough else None for each in predicted)
    return {
        "sites": int(present.sum()),
        "rare": bool(present.mean() < RARE),
        **dict(zip(MODELS, scores, strict=True)),
    }


def _mean(rows: list[Result]) -> Result:
    rows = [row for row in rows if row["single"] is not None]
    means = {model: float(np.mean([row[model] for row in rows])) if rows else None for model in MODELS}
    return {
        "species": len(rows),
        **means,
        "chains_better": sum(row["chains"] > row["single"] for row in rows),
    }


def tables(result: Result) -> Tables:
    predictions = result.get("predictions", {})
    ranked = sorted(result["species"].items(), key=lambda item: -item[1]["sites"])
    return {
        "Held-out AUC": [{"species": name, **row} for name, row in ranked],
        "Mean held-out AUC": [{"group": name, **row} for name, row in result["summary"].items()],
        "Probability at new sites": [
            {"site": site, "species": name, **{model: predictions[model][site][name] for model in MODELS}}
            for site in predictions.get("single", ())
            for name in result["species"]
        ],
    }
