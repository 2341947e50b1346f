"""Simulated misidentifications, laid over any lists."""

import numpy as np

from app.demo.checklists import Simulated, misidentify, relatives
from app.inference.common import Bools
from app.inference.species.data import Checklists


def careless_observers(
    lists: Checklists,
    novices: float,
    pairs: Bools | None = None,
    rate: float = 0.1,
    replaced: float = 0.0,
    seed: int = 0,
) -> Simulated:
    """Real lists, with a share of their observers made novices. Experts err too, a tenth as often."""
    observers = lists.observer.max() + 1
    novice = np.random.default_rng(seed).permutation(observers) < novices * observers
    pairs = relatives(lists) if pairs is None else pairs
    return misidentify(lists, novice, np.where(novice, rate, rate / 10), pairs, replaced, seed + 1)


def swap_relatives(lists: Checklists, seed: int = 0) -> Simulated:
    """A quarter of the observers swap 6% of their records for another of the genus, and the rest 0.5%."""
    careless = np.random.default_rng(seed).random(lists.observer.max() + 1) < 0.25
    real = ~lists.vague & (np.bincount(lists.species, minlength=len(lists.names)) > 0)
    pairs = relatives(lists) & real & real[:, None]
    return misidentify(lists, careless, np.where(careless, 0.06, 0.005), pairs, 1.0, seed + 1)
