"""Making a model of checklists: before any training, by fitting, or from its saved form."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from app.inference.common import CannotFit, Floats, Progress, no_progress
from app.inference.species import saving
from app.inference.species.accumulation import NO_GROUPS, SkillGroups, fit_skill_groups, hard_species
from app.inference.species.adaptive.constants import MOST_SPECIES
from app.inference.species.adaptive.scoring import Adaptive
from app.inference.species.confusion import Confusion, Surveys, plain_confusions
from app.inference.species.data import Checklists
from app.inference.species.frequency import FEWEST_LISTS, Frequency
from app.inference.species.judging import CURVE
from app.inference.species.model import FORMAT, ChecklistModel
from app.inference.species.profiles import blank_profiles, tally
from app.inference.species.sites import group_sites, sample_sites
from app.inference.species.yu2013 import TwoStep

METHODS = ("adaptive", "yu2013")
MOST_LISTS = 20_000  # for the summary


def starter(method: str) -> ChecklistModel:
    nothing = Frequency.fit(Checklists.of([], observer=[], species=[]))
    summary = {"checklists": 0, "records": 0, "confusions": [], "hard_species": []}
    return ChecklistModel(method, [], nothing, NO_GROUPS, TwoStep.untrained(), summary)


def fit(method: str, lists: Checklists, labels: Floats, progress: Progress = no_progress) -> ChecklistModel:
    """`labels` has a row an observer: 1 for a known expert, -1 for a known novice, else 0."""
    from app.inference.species.adaptive import fitting

    if not len(lists.sightings[0]):
        raise CannotFit("There are no species records to learn from yet.")
    lists = _commonest_first(lists)
    progress(0, "counting reports")
    profiles = tally(blank_profiles(labels), lists, np.arange(len(lists)))
    try:
        groups = fit_skill_groups(profiles[:, CURVE])[0]
    except CannotFit:
        groups = NO_GROUPS
    membership = groups.membership(profiles[:, CURVE])
    confusions = _confusions(lists)
    summary = {
        "checklists": len(lists),
        "records": len(lists.species),
        "confusions": [
            {
                "present": lists.names[pair.present],
                "reported": lists.names[pair.reported],
                "strength": pair.strength,
                "probability": pair.probability,
                "selected": True,
            }
            for pair in confusions
        ],
        "hard_species": _hard_species(lists, groups, membership),
    }
    model = replace(
        starter(method),
        names=list(lists.names),
        frequency=Frequency.fit(lists),
        groups=groups,
        summary=summary,
    )
    if method == "yu2013":
        model = replace(model, method=TwoStep.fit(lists, profiles))
    elif len(lists) >= FEWEST_LISTS and (~lists.vague).sum() > 1:
        adaptive = fitting.fit_adaptive(
            lists, profiles, confusions, lambda done, step: progress(0.1 + 0.8 * done, step)
        )
        model = replace(model, method=adaptive, summary=summary | {"sightings_check": adaptive.calibration})
        if lists.reviewed:
            progress(0.9, "learning from the verdicts")
            model = replace(model, method=fitting.calibrate(adaptive, lists, model.profiles(lists, labels)))
    return model


def load(saved: dict[str, Any]) -> ChecklistModel:
    if saved["format"] != FORMAT:
        raise ValueError(f"This release cannot read checklist models of format {saved['format']}.")
    judge: Any = saving.load({"Adaptive": Adaptive, "TwoStep": TwoStep}[saved["judge"]], saved["method"])
    return saving.load(ChecklistModel, saved | {"method": judge})


def _commonest_first(lists: Checklists) -> Checklists:
    """With vague entries last, and without names that no record has."""
    used = np.append(lists.species, lists.true_species[lists.true_species >= 0])
    reports = np.bincount(used, minlength=len(lists.names))
    order = np.lexsort((np.array(lists.names), -reports, lists.vague))
    order = order[reports[order] > 0]
    place = np.full(len(lists.names) + 1, -1)
    place[order] = np.arange(len(order))
    names = [lists.names[index] for index in order]
    return replace(lists, names=names, species=place[lists.species], true_species=place[lists.true_species])


def _confusions(lists: Checklists) -> list[Confusion]:
    """From the complete lists as submitted, and the reviewers' corrections."""
    size = min(int((~lists.vague).sum()), MOST_SPECIES)
    lists = lists.only(lists.species < size)
    named = lists.corrected(size)
    corrections = Counter(zip(lists.true_species[named].tolist(), lists.species[named].tolist(), strict=True))
    lists = sample_sites(lists[np.flatnonzero(lists.complete)], MOST_LISTS)
    reported = np.zeros((len(lists), size), bool)
    reported[lists.checklist, lists.species] = True
    site = group_sites(lists)
    no_covariates = np.empty((site.max(initial=-1) + 1, 0)), np.empty((len(lists), 0))
    surveys = Surveys(site, reported, *no_covariates, names=lists.names[:size], time=lists.time)
    return plain_confusions(surveys, corrections)


def _hard_species(lists: Checklists, groups: SkillGroups, membership: Floats) -> list[dict[str, Any]]:
    lists = lists[np.flatnonzero(lists.complete)[-MOST_LISTS:]]
    hardest, shares = hard_species(membership[lists.observer], lists.detections())
    return [
        {"name": lists.names[species], "detection": dict(zip(groups.names, share.tolist(), strict=True))}
        for species, share in zip(hardest, shares.T, strict=True)
    ]
