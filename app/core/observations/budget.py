"""Sharing the reviewers' time among the doubted observations of one window."""

import math
from collections.abc import Sequence
from operator import attrgetter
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


_priority = attrgetter("priority")


class Allotment(NamedTuple):
    picked: dict[int, float]  # priorities by key
    flooding: set[int]  # keys that should wait behind other observers'


def allot(window: Sequence[Doubted], places: int) -> Allotment:
    """The most valuable first, but what exceeds a sender's part comes after everyone else's.

    The window is in order of arrival, which breaks ties. This runs for most requests, so it is one lean loop.
    """
    observer_part, app_part = math.ceil(OBSERVER_PART * places), math.ceil(APP_PART * places)
    flood = max(observer_part, FEWEST_IN_A_FLOOD)
    by_observer: dict[tuple[int, bool], int] = {}
    by_app: dict[int | None, int] = {}
    within: list[tuple[int, float]] = []
    over_app: list[tuple[int, float]] = []
    over_observer: list[tuple[int, float]] = []
    picked, flooding = {}, set()
    for key, _, doubt, priority, chance, observer, app in sorted(window, key=_priority, reverse=True):
        shares = doubt in SHARING
        nth = by_observer[observer, shares] = by_observer.get((observer, shares), 0) + 1
        if nth > flood:
            flooding.add(key)
        if not shares or chance >= NEAR_CERTAIN:
            picked[key] = priority
        if shares and nth > observer_part:
            over_observer.append((key, priority))
        elif shares:
            nth = by_app[app] = by_app.get(app, 0) + 1
            (within if nth <= app_part else over_app).append((key, priority))
    picked.update([*within, *over_app, *over_observer][:places])
    return Allotment(picked, flooding)
