"""Which checklists are visits to one place in one season."""

import numpy as np
from scipy.spatial import KDTree

from app.inference.common import Ints, positions
from app.inference.species.data import Checklists

SITE_KILOMETRES = 1.6
SEASON_DAYS = 120
OTHER_VISITS = 8


def group_sites(
    lists: Checklists,
    kilometres: float = SITE_KILOMETRES,
    days: float = SEASON_DAYS,
    split_named: bool = False,
) -> Ints:
    """A site for each list, numbered from 0. Named sites stay whole, unless they are to be split by season.

    The others are grouped within `kilometres` of a site's first place and `days` of its first visit, so a
    row of places never chains into one site. A list with neither a site nor a place is a site of its own.
    """
    place = _places(lists, kilometres)
    site = np.empty(len(lists), np.int64)
    number, current, opened = -1, -1, np.nan
    for row in np.lexsort((lists.time, place)).tolist():
        over = (split_named or lists.site[row] < 0) and lists.time[row] - opened > days * 86400
        if over or place[row] != current:
            number, current, opened = number + 1, place[row], lists.time[row]
        site[row] = number
    return site


def other_visits(lists: Checklists) -> Ints:
    """(lists, up to OTHER_VISITS): the visits to the same place that are nearest in time, padded with -1."""
    place, time = _places(lists, SITE_KILOMETRES), np.nan_to_num(lists.time)
    order = np.lexsort((lists.key, time, place))
    steps = np.r_[-OTHER_VISITS:0, 1 : OTHER_VISITS + 1]
    position = np.argsort(order)[:, None] + steps
    others = order[position.clip(0, max(len(lists) - 1, 0))]
    apart = np.abs(time[others] - time[:, None])
    near = (position >= 0) & (position < len(lists)) & (place[others] == place[:, None])
    near &= (apart <= SEASON_DAYS * 86400) & (lists.key[others] != lists.key[:, None])
    nearest = np.argsort(np.where(near, apart, np.inf), axis=1, kind="stable")
    width = min(OTHER_VISITS, near.sum(axis=1).max(initial=0))
    return np.take_along_axis(np.where(near, others, -1), nearest[:, :width], axis=1)


def sample_sites(lists: Checklists, most: int) -> Checklists:
    """At most so many lists, in runs of visits to one site, and those with verdicts before others."""
    if len(lists) <= most:
        return lists
    site = group_sites(lists)
    order = np.lexsort((lists.time, site))
    visit = np.arange(len(lists)) - np.searchsorted(site[order], site[order])
    run = np.cumsum(visit % (2 * OTHER_VISITS) == 0)[np.argsort(order)]
    rank = np.random.default_rng(0).random(run.max() + 1)
    # Half of the room at most, or a much-reviewed program would train on its oddest lists alone.
    reviewed = np.unique(run[lists.checklist[lists.verdict > 0]])
    reviewed = reviewed[np.argsort(rank[reviewed])]
    rank[reviewed[np.cumsum(np.bincount(run)[reviewed]) <= most // 2]] -= 1
    return lists[np.sort(np.argsort(rank[run], kind="stable")[:most])]


def _places(lists: Checklists, kilometres: float) -> Ints:
    """Equal for the lists of one named site, or of one cluster of coordinates."""
    place = np.where(lists.site >= 0, len(lists) + lists.site, np.arange(len(lists)))
    loose = np.flatnonzero((lists.site < 0) & ~np.isnan(lists.latitude + lists.longitude))
    if len(loose) < 2:
        return place
    points, first, point, visits = np.unique(
        positions(lists.latitude[loose], lists.longitude[loose]), True, True, True, axis=0
    )
    tree, leader = KDTree(points), np.full(len(points), -1)
    for index in np.lexsort((first, -visits)).tolist():  # the most visited places lead
        if leader[index] < 0:
            near = np.array(tree.query_ball_point(points[index], kilometres))
            leader[near[leader[near] < 0]] = index
    place[loose] = loose[first[leader[point]]]
    return place
