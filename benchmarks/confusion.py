"""Redraws the tables of Yu (2013) for MSOD and classifier chains, and tries both on real surveys.

python -m benchmarks.confusion [PART ...] [--sets N]
"""

import argparse
import resource
import time

import numpy as np
from sklearn.metrics import roc_auc_score

from app.exchange.analyses import distribution
from app.exchange.analyses.confusion import WORTH_SHOWING
from app.inference.common import no_progress
from app.inference.species.confusion import Inference, Msod, Surveys, find_confusions, fit_cautious, fit_msod
from app.inference.species.confusion.model import refit
from app.inference.species.confusion.terms import cause
from app.inference.species.names import kin
from benchmarks.checklists.data import survey
from benchmarks.confusion_data import (
    as_visits,
    held_out_reports,
    load,
    plain_surveys,
    single_species,
    true_predictions,
)
from benchmarks.simulated.confusions import plant, plant_beside, plant_swaps, simulate_world
from benchmarks.simulated.district import district

SLIDES = {variant: {"variant": variant} for variant in ("Syn", "Syn-I", "Syn-NL")}


def show(*cells):
    print(
        "| " + " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def heading(title, *columns):
    print(f"\n{title}\n")
    show(*columns)
    show(*["---"] * len(columns))


def mean_of(values):
    return f"{np.mean(values):.4f} ± {np.std(values) / np.sqrt(max(len(values) - 1, 1)):.4f}"


def auc(truth, predicted):
    """The mean over the species that are neither everywhere nor nowhere."""
    varied = truth.any(axis=0) & ~truth.all(axis=0)
    return roc_auc_score(truth[:, varied], predicted[:, varied])


def selected(confusions):
    return {(pair.present, pair.reported) for pair in confusions if pair.selected}


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def trial(seed, options):
    """A world, its training and test surveys, the fit, and the fit's seconds."""
    rng = np.random.default_rng(seed)
    world = simulate_world(rng, **options)
    training, test = world.sample(rng), world.sample(rng)
    return world, training, test, *timed(fit_msod, training.surveys)


def structure_auc(world, model):
    """Over all ordered pairs, ranked by the strength that `analyze confusion` prints."""
    strength = {(pair.present, pair.reported): pair.credible_strength for pair in model.confusions}
    species = range(len(world.occupancy))
    pairs = [(one, another) for one in species for another in species if one != another]
    return roc_auc_score([pair in world.pairs for pair in pairs], [strength.get(pair, 0) for pair in pairs])


def slides(sets, worlds=SLIDES):
    for variant, options in worlds.items():
        scores, structure = {}, []
        for seed in range(sets):
            world, training, test, model, seconds = trial(seed, options)
            predictions = {
                "true": true_predictions(world, test),
                "OD": single_species(training.surveys, test.surveys, leak=False),
                "ODLP": single_species(training.surveys, test.surveys, leak=True),
            }
            for name, fit in (("MSOD", model), ("MSOD told the pairs", given_structure(world, training))):
                predictions[name] = fit.occupancy(test.surveys), fit.reporting(test.surveys)
            for name, predicted in predictions.items():
                tasks = zip((test.present, test.surveys.reported), predicted, strict=True)
                row = [score for y, p in tasks for score in (auc(y, p), np.mean((p > 0.5) == y))]
                scores.setdefault(name, []).append(row)
            found = selected(model.confusions)
            structure.append((structure_auc(world, model), len(found & world.pairs), len(found), seconds))
        heading(
            f"{variant}, {sets} data sets",
            "model",
            "occupancy AUC",
            "accuracy",
            "report AUC",
            "accuracy",
            "occupancy AUC below true",
        )
        for name, rows in scores.items():
            show(name, *np.mean(rows, axis=0), mean_of(np.subtract(scores["true"], rows)[:, 0]))
        ranking, right, found, seconds = np.array(structure).T
        print(f"\nStructure AUC {mean_of(ranking)}.")
        print(f"Selected {right.sum():.0f} of {7 * sets} pairs, and {(found - right).sum():.0f} false ones.")
        print(f"CPU seconds a fit: median {np.median(seconds):.1f}, most {seconds.max():.1f}.")


def harsh(sets):
    slides(sets, {"Syn with confusions up to a species' own detection": {"strongest": 1.0}})


def variational(sets):
    """Up to six species fit in one cluster, where it is exact. So these worlds are larger."""
    heading(f"Variational inference, {sets} data sets", "world", "exact AUC", "AUC lost")
    for species, pairs, fit in ((7, 7, learned), (10, 20, given_structure)):
        scores = []
        for rng in map(np.random.default_rng, range(sets)):
            world = simulate_world(rng, species, pairs)
            training, test = world.sample(rng), world.sample(rng)
            models = [fit(world, training, each) for each in (Inference.EXACT, Inference.VARIATIONAL)]
            scores.append([auc(test.present, model.occupancy(test.surveys)) for model in models])
        exact, approximate = np.transpose(scores)
        show(f"{species} species, {pairs} pairs, {fit.__name__}", exact.mean(), mean_of(exact - approximate))


def learned(world, training, inference=Inference.AUTO):
    return fit_msod(training.surveys, inference=inference)


def given_structure(world, training, inference=Inference.AUTO):
    """Told the true pairs, and started from the true detection."""
    start = {cause(*pair): np.append(beta, [0, 0]) for pair, beta in world.detection.items()}
    return Msod([], refit(training.surveys, start, inference), training.surveys, inference)


def large(sets):
    heading(
        "150 species, 2,000 sites, 30 pairs", "hidden habitat factors", "found", "false", "CPU s", "peak MB"
    )
    for factors in (0, 3):
        rng = np.random.default_rng(0)
        world = simulate_world(rng, 150, 30, hidden_factors=factors, abundance=0.5)
        model, seconds = timed(fit_msod, world.sample(rng, 2000).surveys)
        found, memory = selected(model.confusions), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        show(factors, len(found & world.pairs), len(found - world.pairs), round(seconds), memory // 1024)


def habitat(sets):
    heading(
        f"4 species, a hidden habitat and no confusion, {sets} data sets", "habitat acts on", "pairs", "false"
    )
    for name, abundance in (("occupancy", 0.0), ("occupancy and detection", 0.5)):
        false = 0
        for rng in map(np.random.default_rng, range(sets)):
            world = simulate_world(rng, 4, 0, hidden_factors=1, abundance=abundance)
            false += len(selected(find_confusions(world.sample(rng, 500, (3, 3)).surveys)))
        show(name, 12 * sets, false)


def real(sets):
    heading("Real surveys as they are", "survey", "selected", "CPU s")
    for name in ("mhb2014", "hbef2015"):
        surveys, _ = load(name)
        confusions, seconds = timed(find_confusions, surveys)
        pairs = [f"{surveys.names[a]} → {surveys.names[b]}" for a, b in sorted(selected(confusions))]
        show(name, "; ".join(pairs) or "none", f"{seconds:.1f}")

    surveys, places = load("mhb2014")
    heading("mhb2014: AUC of held-out reports of look-alikes", "species", "OD", "ODLP", "MSOD")
    for group in LOOK_ALIKES:
        columns = [surveys.names.index(name) for name in group]
        few = Surveys(
            surveys.site, surveys.reported[:, columns], surveys.site_covariates, surveys.visit_covariates
        )
        show(", ".join(group), *(auc(few.reported, each) for each in held_out_reports(few, places)))


LOOK_ALIKES = [
    ("Parus palustris", "Parus montanus"),
    ("Certhia familiaris", "Certhia brachydactyla"),
    ("Regulus regulus", "Regulus ignicapilla"),
    ("Sylvia atricapilla", "Sylvia borin"),
    ("Passer domesticus", "Passer montanus"),
    ("Anthus trivialis", "Anthus spinoletta"),
]


def planted(sets):
    """Pairs of one genus, where the present species has at least 30 sites without the other."""
    surveys, _ = load("mhb2014")
    seen = (surveys.reports > 0).astype(int)
    genus = np.array([kin(name)[0] for name in surveys.names])
    possible = np.argwhere((genus[:, None] == genus) & (seen.T @ (1 - seen) >= 30))
    heading(
        "mhb2014 with planted confusions of strength 0.25",
        "corrections a pair",
        "planted",
        "found",
        "reversed",
        "other",
    )
    for corrections in (0, 2):
        counts = []
        for rng in map(np.random.default_rng, range(max(sets // 10, 1))):
            pairs = some_pairs(rng, possible)
            careless = plant(rng, surveys, dict.fromkeys(sorted(pairs), 0.25))
            found = selected(find_confusions(careless, dict.fromkeys(pairs, corrections)))
            counts.append(outcome(pairs, found))
        show(corrections, *np.sum(counts, axis=0))


def cautious(sets):
    """The default beside MSOD, on the thesis's worlds."""
    heading(f"Syn, {sets} data sets", "method", "occupancy AUC below true", "structure AUC", "found", "false")
    for fit in (fit_msod, fit_cautious):
        rows = []
        for rng in map(np.random.default_rng, range(sets)):
            world = simulate_world(rng)
            training, test = world.sample(rng), world.sample(rng)
            model = fit(training.surveys)
            true, found = true_predictions(world, test)[0], selected(model.confusions)
            lost = auc(test.present, true) - auc(test.present, model.occupancy(test.surveys))
            rows.append(
                (lost, structure_auc(world, model), len(found & world.pairs), len(found - world.pairs))
            )
        lost, ranking, right, false = np.transpose(rows)
        show(fit.__name__, mean_of(lost), ranking.mean(), int(right.sum()), int(false.sum()))


def messy(sets):
    heading(
        "Lists with no known confusion",
        "data",
        "method",
        "selected",
        "cannot tell",
        "least occupied ÷ reporting sites, of species at 100 or more",
        "CPU s",
    )
    for name, lists in (("kerala-atlas", survey("kerala-atlas")), ("district", district())):
        surveys = plain_surveys(lists)
        sites = (surveys.reports > 0).sum(axis=0)
        for fit in (fit_msod, fit_cautious):
            model, seconds = timed(fit, surveys)
            pairs = (
                "; ".join(f"{surveys.names[a]} → {surveys.names[b]}" for a, b in sorted(found)) or "none"
                for found in (
                    selected(model.confusions),
                    {(pair.present, pair.reported) for pair in model.confusions if pair.unclear},
                )
            )
            least = (model.occupancy(surveys).sum(axis=0)[sites >= 100] / sites[sites >= 100]).min()
            show(name, fit.__name__, *pairs, least, round(seconds))


def atlas(sets):
    """The present species has at least 60 sites without the other."""
    surveys = plain_surveys(survey("kerala-atlas"))
    seen = (surveys.reports > 0).astype(int)
    genus = np.array([kin(name)[0] for name in surveys.names])
    heading(
        "kerala-atlas with planted confusions of 0.25",
        "pairs",
        "mistake",
        "planted",
        "found",
        "reversed",
        "other",
        "cannot tell",
    )
    for kind, allowed in (("one genus", genus[:, None] == genus), ("unrelated", genus[:, None] != genus)):
        rng = np.random.default_rng(1)
        pairs = some_pairs(rng, np.argwhere(allowed & (seen.T @ (1 - seen) >= 60) & (seen.sum(axis=0) >= 10)))
        for mistake, lay in (("added", plant), ("swapped", plant_swaps), ("beside", plant_beside)):
            found = fit_cautious(lay(rng, surveys, dict.fromkeys(sorted(pairs), 0.25))).confusions
            unclear = {frozenset((one.present, one.reported)) for one in shown(found)}
            unclear -= set(map(frozenset, selected(found)))
            show(kind, mistake, *outcome(pairs, selected(found)), len(unclear & set(map(frozenset, pairs))))


def shown(confusions):
    return [pair for pair in confusions if pair.unclear or pair.probability >= WORTH_SHOWING]


def some_pairs(rng, possible):
    """Ten that share no species."""
    pairs = set()
    for pair in map(tuple, rng.permutation(possible).tolist()):
        if len(pairs) < 10 and set(pair).isdisjoint(np.ravel(list(pairs))):
            pairs.add(pair)
    return pairs


def outcome(pairs, found):
    backwards = {pair[::-1] for pair in pairs}
    return [len(each) for each in (pairs, found & pairs, found & backwards, found - pairs - backwards)]


def chains(sets):
    heading(
        "Held-out AUC on spatial blocks",
        "survey",
        "learner",
        "group",
        "species",
        "single",
        "chains",
        "chains better",
    )
    for name in ("hbef2015", "mhb2014"):
        visits, covariates = as_visits(*load(name))
        for learner, orders in (("glm", 20), ("trees", 20 if name == "hbef2015" else 5)):
            result = distribution.analyze(visits, covariates, learner, orders, None, no_progress)
            for group in ("rare", "common"):
                show(name, f"{learner}, {orders} orders", group, *result["summary"][group].values())


PARTS = {
    part.__name__: part
    for part in (slides, harsh, variational, large, habitat, real, planted, cautious, messy, atlas, chains)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--sets", type=int, default=30, help="simulated data sets for each table")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.sets)
