"""Sharing the reviewers' time among the doubted observations of one window."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

WINDOW = 500  # observations in order of arrival, so that the share follows the seasons
NEAR_CERTAIN = 0.9
# The parts of the budget that one observer, and one app, can keep from the others.
OBSERVER_PART = 1 / 4
APP_PART = 1 / 2
FEWEST_IN_A_FLOOD = 10

SHARING = ("likely_error", "unusual")  # any other doubt is flagged whatever the budget, and uses none of it


class Doubted(NamedTuple):
    key: int
    arrival: int
    doubt: str
    priority: float
    error_probability: float
    observer_key: int
    app_id: int | None


class Allotment(NamedTuple):
    picked: dict[int, float]  # priorities by key
    flooding: set[int]  # keys that should wait behind other observers'


def allot(window: Sequence[Doubted], places: int) -> Allotment:
    """The most valuable first, but what exceeds a sender's part comes after everyone else's."""
    observer_part, app_part = math.ceil(OBSERVER_PART * places), math.ceil(APP_PART * places)
    by_observer: Counter[tuple[int, bool]] = Counter()
    by_app: Counter[int | None] = Counter()
    within: list[Doubted] = []
    over_app: list[Doubted] = []
    over_observer: list[Doubted] = []
    picked, flooding = {}, set()
    for one in sorted(window, key=lambda one: (-one.priority, one.arrival)):
        shares = one.doubt in SHARING
        by_observer[one.observer_key, shares] += 1
        nth = by_observer[one.observer_key, shares]
        if nth > max(observer_part, FEWEST_IN_A_FLOOD):
            flooding.add(one.key)
        if not shares or one.error_probability >= NEAR_CERTAIN:
            picked[one.key] = one.priority
        if shares and nth > observer_part:
            over_observer.append(one)
        elif shares:
            by_app[one.app_id] += 1
            (within if by_app[one.app_id] <= app_part else over_app).append(one)
    picked |= {one.key: one.priority for one in [*within, *over_app, *over_observer][:places]}
    return Allotment(picked, flooding)
