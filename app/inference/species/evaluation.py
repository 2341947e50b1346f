"""How well a model predicts verdicts that it was not given."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.inference.common import CannotFit, Floats, Ints, Progress, Verdict
from app.inference.species import methods
from app.inference.species.data import Checklists
from app.inference.species.model import ChecklistModel
from app.inference.species.sites import other_visits

FOLDS = 3
FEWEST_OF_EACH = 5


def without_verdicts(lists: Checklists, records: Ints) -> Checklists:
    verdict, true_species = lists.verdict.copy(), lists.true_species.copy()
    verdict[records], true_species[records] = Verdict.NONE, -1
    return replace(lists, verdict=verdict, true_species=true_species)


def held_out(model: ChecklistModel, lists: Checklists, labels: Floats, records: Ints) -> Floats:
    """The error probability of these ascending records, with their verdicts hidden."""
    lists = replace(without_verdicts(lists, records), counted=np.ones(len(lists), bool))
    rows = np.unique(lists.checklist[records])
    others = other_visits(lists)

    def with_context(first: Ints) -> Checklists:
        return lists[np.append(first, np.setdiff1d(others[first], np.append(first, -1)))]

    involved = np.unique(with_context(rows).observer)
    theirs = np.flatnonzero(np.isin(lists.observer, involved))
    scores = model.score(
        with_context(rows), model.profiles(with_context(theirs), labels, len(theirs)), len(rows)
    )
    return scores.error_probability[np.isin(lists.records_of(rows), records)]


def held_out_losses(model: ChecklistModel, lists: Checklists, labels: Floats, records: Ints) -> Floats:
    error = held_out(model, lists, labels, records)
    return -np.log(np.where(lists.verdict[records] == Verdict.CORRECT, 1 - error, error))


def evaluate(
    lists: Checklists, labels: Floats, selection: Floats, review_share: float, progress: Progress
) -> dict[str, Any]:
    """Cross-validation over the reviewed lists, for each method.

    `selection` is each record's chance of having been flagged: a verdict from the audit stands for many.
    """
    from app.inference.readings import metrics

    records = np.flatnonzero(lists.verdict != Verdict.NONE)
    wrong = lists.verdict[records] != Verdict.CORRECT
    if min(wrong.sum(), (~wrong).sum()) < FEWEST_OF_EACH:
        raise CannotFit(
            f"Evaluating takes {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong records with verdicts, "
            f"and there are {(~wrong).sum()} and {wrong.sum()}."
        )
    fold = np.unique(lists.checklist[records], return_inverse=True)[1] % FOLDS
    predicted = {name: np.empty(len(records)) for name in methods.METHODS}
    for each in np.unique(fold):
        progress(each / FOLDS, f"Fold {each + 1} of {FOLDS}")
        hidden = records[fold == each]
        for method in methods.METHODS:
            model = methods.fit(method, without_verdicts(lists, hidden), labels)
            predicted[method][fold == each] = held_out(model, lists, labels, hidden)
    weight = 1 / selection[records]
    figures = {
        name: metrics.detection(chance, wrong, weight, review_share)
        | {"errors_caught": metrics.caught(chance, wrong, weight, review_share)}
        for name, chance in predicted.items()
    }
    return {
        "records": len(lists.species),
        "verified": len(records),
        "errors": int(wrong.sum()),
        "error_rate": float(np.average(wrong, weights=weight)),
        "review_share": review_share,
        "methods": figures,
    }
