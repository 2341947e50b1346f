"""The default method on real and simulated lists, as they are and with simulated mistakes laid over them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import expit
from sklearn.metrics import average_precision_score

from app.demo.checklists import Simulated, relatives
from app.inference.common import Bools, Floats
from app.inference.species import methods
from app.inference.species.adaptive import fitting, scoring, sightings
from app.inference.species.adaptive.batch import Batch, Cells
from app.inference.species.confusion import Confusion, Surveys, find_confusions, plain_confusions
from app.inference.species.data import Checklists
from app.inference.species.model import Scores
from benchmarks.checklists.data import survey
from benchmarks.simulated.casual import casual
from benchmarks.simulated.district import district
from benchmarks.simulated.mistakes import careless_observers, swap_relatives

Rows = Iterator[dict[str, Any]]
SETS = ("kerala-atlas", "mhb2014", "district", "casual atlas")
SEEDS = (100, 101)
MINIMUM_PROBABILITY, AUDIT_SHARE = 0.1, 0.02


@cache
def load(name: str) -> Checklists:
    if name == "casual atlas":
        return casual(load("kerala-atlas"), SEEDS[0])
    return district(3_800, seed=SEEDS[0]) if name == "district" else survey(name)


def scores(lists: Checklists, method: str = "adaptive") -> Scores:
    labels = np.zeros(lists.observer.max() + 1)
    model = methods.fit(method, lists, labels)
    return model.score(replace(lists, counted=np.ones(len(lists), bool)), model.profiles(lists, labels))


def figures(simulated: Simulated, error: Floats) -> dict[str, float]:
    wrong, species = simulated.wrong, simulated.lists.species
    top = np.argsort(-error)[: round(0.03 * len(error))]
    return {
        "share planted": wrong.mean(),
        "mean probability": error.mean(),
        "average precision": average_precision_score(wrong, error),
        "rarity alone": average_precision_score(wrong, -np.bincount(species)[species]),
        "found in the top 3%": wrong[top].sum() / wrong.sum(),
    }


def any_species(lists: Checklists, seed: int) -> Simulated:
    others = ~lists.vague & ~lists.vague[:, None] & ~np.eye(len(lists.names), dtype=bool)
    return careless_observers(lists, 0.25, others, rate=0.04, replaced=1, seed=seed)


def fixed_pairs(lists: Checklists, seed: int, related: bool) -> Simulated:
    """Half of the observers mix up 15 pairs of fairly common species, and half the time keep the real one."""
    share = lists.detections().mean(axis=0)
    common = (share[:, None] > 0.1) & (share > 0.015) & (share < 0.6) & ~np.eye(len(share), dtype=bool)
    possible = np.flatnonzero(common & (relatives(lists) == related))
    pairs = np.zeros_like(common)
    pairs.flat[np.random.default_rng(seed).choice(possible, 15, replace=False)] = True
    return careless_observers(lists, 0.5, pairs, rate=0.25, replaced=0.5, seed=seed)


KINDS = {
    "a relative instead": swap_relatives,
    "a relative besides, 20% novices": lambda lists, seed: careless_observers(lists, 0.2, seed=seed),
    "a relative besides, 50% novices": lambda lists, seed: careless_observers(lists, 0.5, seed=seed),
    "a relative besides, 80% novices": lambda lists, seed: careless_observers(lists, 0.8, seed=seed),
    "any species instead": any_species,
    "15 pairs of relatives": lambda lists, seed: fixed_pairs(lists, seed, True),
    "15 unrelated pairs": lambda lists, seed: fixed_pairs(lists, seed, False),
}


def kinds() -> Rows:
    """Each kind of mistake without verdicts, and then with those of half the lists' flags."""
    cases = [("mhb2014", kind) for kind in KINDS]
    cases += [(name, kind) for name in ("kerala-atlas", "district") for kind in KINDS if "0% n" not in kind]
    for name, kind in [*cases, ("hbef2015", "a relative instead")]:
        runs = []
        for seed in SEEDS:
            simulated = KINDS[kind](load(name), seed)
            before = scores(simulated.lists)
            after = average_precision_score(simulated.wrong, with_verdicts(simulated, before, seed))
            runs.append(figures(simulated, before.error_probability) | {"with verdicts": after})
        yield {"data": name, "mistake": kind} | {key: np.mean([run[key] for run in runs]) for key in runs[0]}


def with_verdicts(simulated: Simulated, before: Scores, seed: int) -> Floats:
    """Each half of the lists is scored after the flags and the audit of the other half were reviewed."""
    lists, random = simulated.lists, np.random.default_rng(seed)
    half = (random.random(len(lists)) < 0.5)[lists.checklist]
    seen: Bools = (before.error_probability >= MINIMUM_PROBABILITY) | (before.judged.worth > 0)
    seen |= random.random(len(seen)) < AUDIT_SHARE
    first, second = (scores(simulated.reviewed(seen & side)).error_probability for side in (~half, half))
    return np.where(half, first, second)


def calibration() -> Rows:
    """Sightings on the lists of a fifth of the sites, which the fit never saw: found over expected."""
    edges = np.array([0, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1])
    for name in SETS:
        lists = load(name)
        held = lists.site % 5 == 0
        model = methods.fit("adaptive", lists[np.flatnonzero(~held)], np.zeros(lists.observer.max() + 1))
        tallies, column = model.method.tallies, np.array([model.columns.get(one, -1) for one in lists.names])
        batch = Batch.of(lists[np.flatnonzero(held)], column, tallies.bins, tallies.kinship)
        cells = Cells(*np.indices((len(batch.lists), len(tallies.kinship.names))).reshape(2, -1))
        chance = expit(model.method.from_list.logit(*sightings.from_list(tallies, batch, cells)))
        found, expected = (
            np.histogram(chance, edges, weights=w)[0] for w in (batch.listed[cells] * 1.0, chance)
        )
        ratios = (f"{one:.0f} / {other:.0f}" for one, other in zip(found, expected, strict=True))
        yield {"data": name} | {
            f"up to {edge:g}": ratio for edge, ratio in zip(edges[1:], ratios, strict=True)
        }


def ablations() -> Rows:
    """Average precision on swapped relatives, without some of the features."""
    planted = {name: swap_relatives(load(name), SEEDS[0]) for name in SETS}
    groups = ["nothing", "season", "region", "hotspot", "covariate", "company", "length"]
    for dropped in [*groups, "duration", "rarity of the rest", "relative listed"]:

        def without(*arguments: Any, dropped: str = dropped) -> Any:
            first, features = sightings.from_list(*arguments)
            return first, {name: values for name, values in features.items() if not name.startswith(dropped)}

        with patch.object(fitting, "from_list", without), patch.object(scoring, "from_list", without):
            found = {name: figures(one, scores(one.lists).error_probability) for name, one in planted.items()}
        yield {"without": dropped} | {name: each["average precision"] for name, each in found.items()}


def msod_pairs() -> Rows:
    """Average precision if the pairs that MSOD selects earn a rate too."""
    for name, kind in (("mhb2014", "15 pairs of relatives"), ("kerala-atlas", "a relative instead")):
        simulated = KINDS[kind](load(name), SEEDS[0])
        row = {"data": name, "mistake": kind}
        for label, pairs in (("default", methods.plain_confusions), ("with MSOD's", _with_msod)):
            with patch.object(methods, "plain_confusions", pairs):
                error = scores(simulated.lists).error_probability
            row[label] = average_precision_score(simulated.wrong, error)
        yield row


def _with_msod(surveys: Surveys, corrections: dict[tuple[int, int], int]) -> list[Confusion]:
    selected = [replace(pair, takes_turns=True) for pair in find_confusions(surveys) if pair.selected]
    return plain_confusions(surveys, corrections) + selected
