"""Flags on real lists (mhb2014) with simulated misidentifications laid over them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import average_precision_score

from app.demo.checklists import Simulated, careless_observers, relatives
from app.inference.common import Bools, Floats
from app.inference.species import methods
from app.inference.species.adaptive import fitting, mistakes
from app.inference.species.data import Checklists
from app.inference.species.model import Scores, blank_profiles
from app.inference.species.yu2013 import FROM_NOVICE
from benchmarks.checklists_data import mhb2014

Rows = Iterator[dict[str, Any]]
SEEDS = (100, 101)
REVIEW_SHARE, AUDIT_SHARE = 0.05, 0.02


def flags() -> Rows:
    real = mhb2014()
    for novices in (0.2, 0.5, 0.8):
        runs = defaultdict(list)
        for seed in SEEDS:
            simulated = careless_observers(real, novices, seed=seed)
            lists, wrong = simulated.lists, simulated.wrong
            default = _scores("adaptive", lists)
            with _without_msod():  # the rule makes no use of it
                published = _scores("yu2013", lists)
                told = _scores("yu2013", lists, np.where(simulated.novice, -1.0, 1.0))
            rarity = -np.bincount(lists.species)[lists.species].astype(float)
            for name, score, flagged in (
                ("rarity alone", rarity, None),
                ("emergent frequency alone", -np.nan_to_num(default.rates.frequency, nan=1), None),
                ("two-step rule", published.priority, published.priority == FROM_NOVICE),
                ("two-step rule, told who is expert", told.priority, told.priority == FROM_NOVICE),
                ("default, no verdicts", default.priority, None),
                ("default, with verdicts", _with_verdicts(simulated, default.priority, seed), None),
            ):
                runs[name].append(_figures(wrong, score, flagged))
        rarity_alone = np.mean([run["average precision"] for run in runs["rarity alone"]])
        for name, figures in runs.items():
            mean = _mean(figures)
            yield {
                "novices": f"{novices:.0%}",
                "method": name,
                **mean,
                "× rarity": mean["average precision"] / rarity_alone,
            }


def confusions() -> Rows:
    """Half the observers mix up 15 planted pairs. What does knowing of pairs add to the flags?"""
    real = mhb2014()
    share = real.detections().mean(axis=0)
    common = (share[:, None] > 0.15) & (share > 0.02) & (share < 0.6) & ~np.eye(len(share), dtype=bool)
    for kind, allowed in (("relatives", relatives(real)), ("unrelated", ~relatives(real))):
        runs = defaultdict(list)
        for seed in SEEDS:
            pairs = np.zeros_like(common)
            pairs.flat[
                np.random.default_rng(seed).choice(np.flatnonzero(common & allowed), 15, replace=False)
            ] = True
            simulated = careless_observers(real, 0.5, pairs, rate=0.25, replaced=0.5, seed=seed)
            # Names that show no kinship, no MSOD, and one rate for all pairs.
            nameless = replace(simulated.lists, names=[f"species{index}" for index in range(len(share))])
            with (
                _without_msod(),
                patch.object(mistakes, "PAIR_SHAPES", (1e9, 1e9)),
            ):
                blind = _scores("adaptive", nameless).priority
            with _without_msod():
                without = _scores("adaptive", simulated.lists).priority
            default = _scores("adaptive", simulated.lists).priority
            for name, score in (
                ("knowing no pairs", blind),
                ("pairs from names and EM", without),
                ("and from MSOD (the default)", default),
                ("and from verdicts", _with_verdicts(simulated, default, seed)),
            ):
                runs[name].append(_figures(simulated.wrong, score))
        for name, figures in runs.items():
            yield {"planted pairs": kind, "model": name, **_mean(figures)}


def _without_msod() -> Any:
    return patch.object(fitting, "find_confusions", lambda *_: [])


def _scores(method: str, lists: Checklists, labels: Floats | None = None) -> Scores:
    labels = np.zeros(lists.observer.max() + 1) if labels is None else labels
    return methods.fit(method, lists, labels).score(lists, blank_profiles(labels))


def _with_verdicts(simulated: Simulated, before: Floats, seed: int) -> Floats:
    """Each half of the sites is scored after the flags and audit of the other half were reviewed."""
    lists, random = simulated.lists, np.random.default_rng(seed)
    half = (random.permutation(lists.site.max() + 1) % 2 == 0)[lists.site[lists.checklist]]
    seen = (before > np.quantile(before, 1 - REVIEW_SHARE)) | (random.random(len(before)) < AUDIT_SHARE)
    first, second = (_scores("adaptive", simulated.reviewed(seen & side)).priority for side in (~half, half))
    return np.where(half, first, second)


def _figures(wrong: Bools, score: Floats, flagged: Bools | None = None) -> dict[str, float]:
    if flagged is None:
        order = np.lexsort((np.random.default_rng(0).random(len(score)), -score))
        flagged = np.isin(np.arange(len(score)), order[: round(REVIEW_SHARE * len(score))])
    return {
        "errors": wrong.mean(),
        "mean probability": score.mean() if score.min() > 0 else np.nan,
        "flagged": flagged.mean(),
        "precision": wrong[flagged].mean(),
        "recall": flagged[wrong].mean(),
        "average precision": average_precision_score(wrong, score),
    }


def _mean(runs: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
