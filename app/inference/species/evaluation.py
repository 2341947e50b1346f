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


def held_out(
    model: ChecklistModel, lists: Checklists, labels: Floats, records: Ints
) -> tuple[Floats, Floats]:
    """The error probability and frequency of these ascending records, with their verdicts hidden."""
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
    wanted = np.isin(lists.records_of(rows), records)
    return scores.error_probability[wanted], scores.rates.frequency[wanted]


def held_out_losses(model: ChecklistModel, lists: Checklists, labels: Floats, records: Ints) -> Floats:
    error = held_out(model, lists, labels, records)[0]
    return -np.log(np.where(lists.verdict[records] == Verdict.CORRECT, 1 - error, error))


def evaluate(lists: Checklists, labels: Floats, review_share: float, progress: Progress) -> dict[str, Any]:
    """Cross-validation over the reviewed lists, for each method and for rarity alone."""
    from sklearn.metrics import average_precision_score, log_loss

    records = np.flatnonzero(lists.verdict != Verdict.NONE)
    wrong = lists.verdict[records] != Verdict.CORRECT
    if min(wrong.sum(), (~wrong).sum()) < FEWEST_OF_EACH:
        raise CannotFit(
            f"Evaluating takes {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong records with verdicts, "
            f"and there are {(~wrong).sum()} and {wrong.sum()}."
        )
    fold = np.unique(lists.checklist[records], return_inverse=True)[1] % FOLDS
    predicted = {name: np.empty(len(records)) for name in (*methods.METHODS, "rarity")}
    for each in np.unique(fold):
        progress(each / FOLDS, f"Fold {each + 1} of {FOLDS}")
        hidden = records[fold == each]
        for method in methods.METHODS:
            model = methods.fit(method, without_verdicts(lists, hidden), labels)
            predicted[method][fold == each], frequency = held_out(model, lists, labels, hidden)
        predicted["rarity"][fold == each] = -np.nan_to_num(frequency, nan=1)
    top = max(round(review_share * len(records)), 1)
    figures = {
        name: {
            "average_precision": float(average_precision_score(wrong, score)),
            "log_loss": None if name == "rarity" else float(log_loss(wrong, score)),
            "errors_caught": float(wrong[np.argsort(-score, kind="stable")[:top]].sum() / wrong.sum()),
        }
        for name, score in predicted.items()
    }
    return {"verified": len(records), "errors": int(wrong.sum()), "methods": figures}
