"""Where species live, by ensembles of classifier chains.

A chain puts the species in a random order, and predicts each from the environment and from species before
it. So a rare species can borrow from a common one that is easier to map.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.ensemble import GradientBoostingClassifier

from app.inference.common import Bools, Floats, Ints
from app.inference.species.logistic import fit_logistic

Learner = Literal["glm", "trees"]

FOLDS = 5
BLOCKS = 4 * FOLDS
PREDECESSORS = 8  # the species that one may lean on: a few hundred sites cannot support a hundred more terms
DRAWS = 10


def single_species(environment: Floats, present: Bools, new: Floats, learner: Learner) -> Floats:
    """(new sites, species) the probability of presence, by one model a species. Covariates are scaled."""
    return np.column_stack([_fit(learner, environment, column)(new) for column in present.T])


def chains(environment: Floats, present: Bools, new: Floats, learner: Learner, orders: int) -> Floats:
    """The same by `orders` chains, each fitted to a bootstrap sample.

    No species is known at a new site, so each is drawn in turn from its prediction, several times over.
    """
    rng = np.random.default_rng(0)
    n_sites, n_species = present.shape
    repeated = np.repeat(new, DRAWS, axis=0)
    total = np.zeros((len(new), n_species))
    for _ in range(orders):
        sample = rng.integers(n_sites, size=n_sites)
        known, seen = environment[sample], present[sample]
        closeness = _closeness(known, seen)
        drawn = np.zeros((len(repeated), n_species), dtype=bool)
        order = rng.permutation(n_species)
        for place, species in enumerate(order):
            before = order[np.argsort(-closeness[species, order[:place]])[:PREDECESSORS]]
            predict = _fit(learner, np.hstack([known, seen[:, before]]), seen[:, species])
            chance = predict(np.hstack([repeated, drawn[:, before]]))
            drawn[:, species] = rng.random(len(chance)) < chance
            total[:, species] += chance.reshape(-1, DRAWS).mean(axis=1)
    return total / orders


def spatial_folds(positions: Floats) -> Ints:
    """A fold for each site, with neighbours in one block. Random folds would flatter every model."""
    blocks = min(BLOCKS, len(np.unique(positions, axis=0)))
    return KMeans(blocks, n_init=1, random_state=0).fit_predict(positions).astype(np.int64) % FOLDS


def _closeness(environment: Floats, present: Bools) -> Floats:
    """(species, species) the size of each correlation that the environment does not explain."""
    design = np.column_stack([np.ones(len(present)), environment])
    residuals = present - design @ np.linalg.lstsq(design, present.astype(np.float64))[0]
    residuals /= np.linalg.norm(residuals, axis=0) + 1e-9
    return np.abs(residuals.T @ residuals)


def _fit(learner: Learner, features: Floats, present: Bools) -> Callable[[Floats], Floats]:
    if present.all() or not present.any():
        return lambda new: np.full(len(new), (present.sum() + 0.5) / (len(present) + 1))
    if learner == "trees":
        trees = GradientBoostingClassifier(n_estimators=40, max_depth=2, min_samples_leaf=5, random_state=0)
        trees.fit(features, present)
        return lambda new: trees.predict_proba(new)[:, 1]
    penalty = np.array([0.01] + [0.5] * features.shape[1])
    effects = fit_logistic(
        np.column_stack([np.ones(len(features)), features]), present.astype(np.float64), penalty
    )
    return lambda new: expit(effects[0] + new @ effects[1:])
