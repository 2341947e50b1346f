"""A survey's real records, regrouped as if casual birders had sent them."""

import numpy as np
from scipy.spatial.distance import cdist

from app.inference.species.data import Checklists

OBSERVERS, HOTSPOTS = 150, 12
HOTSPOT_DEGREES = 0.07


def casual(lists: Checklists, seed: int = 0) -> Checklists:
    """Lists of a quarter of an hour become ones of up to hours, and no record is invented.

    A hotspot takes in all sites around it, whatever their habitat. The keenest observers get the outings with
    the most rarities, as experts do. A third of the other lists have a site of their own.
    """
    random = np.random.default_rng(seed)
    place = np.column_stack([lists.latitude, lists.longitude])
    centres = place[random.choice(len(lists), HOTSPOTS)]
    distance = cdist(place, centres)
    is_hot, hotspot = distance.min(axis=1) < HOTSPOT_DEGREES, distance.argmin(axis=1)
    place[is_hot] = centres[hotspot[is_hot]]
    site = np.where(is_hot, hotspot, HOTSPOTS + lists.site)

    order = np.lexsort((lists.time, site, lists.observer))
    outing = lists.observer[order]
    goes_on = random.choice([0, 0.3, 0.85], outing.max() + 1)[outing] > random.random(len(order))
    starts = np.r_[True, (np.diff(outing) != 0) | (np.diff(site[order]) != 0)] | ~goes_on
    first, joined = order[starts], (np.cumsum(starts) - 1)[np.argsort(order)]

    rarity = -np.log(np.bincount(lists.species)[lists.species])
    of_outing = lists.observer[lists.checklist]
    skill = np.bincount(of_outing, rarity) / np.bincount(of_outing).clip(1)
    skill += random.normal(0, skill.std(), len(skill))
    keenness = 1 / np.arange(1.5, OBSERVERS + 1) ** 1.15
    observer = np.sort(random.choice(OBSERVERS, len(skill), p=keenness / keenness.sum()))

    size = len(first)
    row, species = np.unique([joined[lists.checklist], lists.species], axis=1)
    complete = random.random(size) < 0.85
    mentioned = complete[row] | (
        random.random(len(row)) < 0.03 / (np.bincount(species)[species] / size + 0.06)
    )
    alone = ~is_hot[first] & (random.random(size) < 1 / 3)
    return Checklists.of(
        lists.names,
        observer=observer[np.argsort(np.argsort(-skill))][lists.observer[first]],
        site=np.where(alone, site.max() + 1 + np.arange(size), site[first]),
        time=lists.time[first],
        latitude=place[first, 0],
        longitude=place[first, 1],
        minutes=np.where(complete, np.bincount(joined, lists.minutes), np.nan),
        complete=complete,
        checklist=row[mentioned],
        species=species[mentioned],
    )
