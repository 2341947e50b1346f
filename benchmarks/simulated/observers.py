"""Simulated observers of known skill."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from app.inference.common import Bools, Floats, Ints


@dataclass(frozen=True)
class Observed:
    """Visits by experts and novices, as ODE takes them."""

    site: Ints
    observer: Ints
    detected: Bools  # (visits, species)
    forest: Floats  # a row a site
    effort: Floats  # a row a visit
    expert: Bools  # a row an observer


def experts_and_novices(species: int = 1, sites: int = 1200, observers: int = 60, seed: int = 0) -> Observed:
    """One to five visits a site. Novices miss more and misreport more, and send somewhat fewer lists."""
    random = np.random.default_rng(seed)
    expert = random.permutation(observers) < 0.4 * observers
    site = np.repeat(np.arange(sites), random.integers(1, 6, sites))
    activity = random.gamma(6, size=observers) * np.where(expert, 1.2, 1)
    observer = random.choice(observers, len(site), p=activity / activity.sum())
    forest, effort = random.normal(size=sites), random.normal(size=len(site))
    occupied = random.random((sites, species)) < expit(np.outer(forest, random.choice([-1.5, 1.5], species)))
    skilled = expert[observer, None]
    detection = expit(np.where(skilled, 1.2, -0.4) + 0.6 * effort[:, None] + random.normal(0, 0.3, species))
    chance = np.where(occupied[site], detection, np.where(skilled, 0.02, 0.12))
    return Observed(site, observer, random.random(chance.shape) < chance, forest, effort, expert)


def planted_curves(groups: int, observers: int = 120, seed: int = 0) -> tuple[Ints, Floats, Ints, Ints]:
    """Each list's observer, minutes and species, and each observer's group. Each sends 20 to 40 lists."""
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=observers)
    observer = np.repeat(np.arange(observers), random.integers(20, 41, observers))
    minutes = random.uniform(5, 120, len(observer))
    own = 2 + random.normal(0, 0.5, observers)
    return (
        observer,
        minutes,
        random.poisson(own[observer] + (1.2 + 0.6 * group[observer]) * minutes**0.5),
        group,
    )
