import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from app.inference.common import CannotFit
from app.inference.species.expertise import fit_expertise
from app.inference.species.occupancy import Design
from benchmarks.simulated.observers import experts_and_novices

DATA = experts_and_novices(species=3)
EXPERT = DATA.expert.astype(float)


def fit(labels=None, observer=DATA.observer):
    visits = len(DATA.site)
    designs = (
        Design.of(1200, {"forest": DATA.forest}),
        Design.of(visits, {"effort": DATA.effort}),
        Design.of(visits),
    )
    return fit_expertise(DATA.site, observer, DATA.detected, *designs, Design.of(60), labels)


def test_the_experts_are_found_without_labels():
    found = fit()
    assert found.converged and not found.warnings
    assert roc_auc_score(EXPERT, found.expertise) > 0.95
    for species in found.coefficients:
        assert species["expert_false_positive"]["intercept"] < species["novice_false_positive"]["intercept"]
        assert species["expert_detection"]["effort"] == pytest.approx(0.6, abs=0.3)


def test_labels_are_kept_even_where_the_data_disagree():
    labels = np.where(np.arange(60) < 10, EXPERT, np.nan)
    labels[0] = 1 - labels[0]
    found = fit(labels)
    assert (found.expertise[:10] == labels[:10]).all()
    assert roc_auc_score(EXPERT[10:], found.expertise[10:]) > 0.95


def test_two_real_classes_fit_better_than_shuffled_observers():
    assert fit().aic < fit(observer=np.random.default_rng(0).permutation(DATA.observer)).aic - 100


def test_one_observer_or_one_class_is_said_to_be_too_few():
    with pytest.raises(CannotFit, match="fewer than two observers"):
        fit(observer=DATA.observer * 0)
    assert "cannot be identified" in fit(np.ones(60)).warnings[-1]
