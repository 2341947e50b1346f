import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from app.inference.species.chains import FOLDS, chains, single_species, spatial_folds


@pytest.mark.parametrize("learner", ["glm", "trees"])
def test_chains_predict_new_sites_from_the_environment_alone(learner):
    rng = np.random.default_rng(0)
    environment = rng.normal(size=(600, 2))
    host = rng.random(600) < expit(3 * environment[:, 0])
    present = np.column_stack([host, host & (rng.random(600) < 0.3), np.zeros(600, bool)])
    data = environment[:300], present[:300], environment[300:], learner

    for predicted in (chains(*data, orders=4), single_species(*data)):
        assert roc_auc_score(present[300:, :2], predicted[:, :2]) > 0.78
        assert predicted.mean(axis=0) == pytest.approx(present.mean(axis=0), abs=0.05)


def test_neighbours_share_a_fold():
    rng = np.random.default_rng(0)
    villages = np.repeat(rng.random((20, 2)) * 1000, 5, axis=0)

    fold = spatial_folds(villages + rng.random(villages.shape) / 100).reshape(20, 5)

    assert (fold == fold[:, :1]).all()
    assert len(np.unique(fold)) == FOLDS
