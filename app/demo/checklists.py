"""Simulated checklists: the demo's bird program, with its misidentifications."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from scipy.special import expit

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.species.data import Checklists
from app.inference.species.names import kin

# Name, preferred elevation in km, and whether it comes only in summer. Look-alikes stand in pairs, first.
BIRDS = [
    ("Marsh Tit", 0.5, False),
    ("Willow Tit", 1.7, False),
    ("Short-toed Treecreeper", 0.4, False),
    ("Eurasian Treecreeper", 1.4, False),
    ("Tree Pipit", 1.0, True),
    ("Water Pipit", 2.2, True),
    ("Common Chiffchaff", 0.9, True),
    ("Willow Warbler", 0.3, True),
    ("Common Firecrest", 0.6, False),
    ("Goldcrest", 1.5, False),
    ("Eurasian Blackbird", 0.7, False),
    ("Ring Ouzel", 1.9, True),
    ("Common Chaffinch", 1.0, False),
    ("European Robin", 1.0, False),
    ("Eurasian Wren", 1.2, False),
    ("Eurasian Blackcap", 0.7, True),
    ("Carrion Crow", 0.6, False),
    ("Common Buzzard", 0.8, False),
    ("Barn Swallow", 0.5, True),
    ("Black Redstart", 1.6, True),
    ("House Sparrow", 0.4, False),
    ("Common Cuckoo", 1.3, True),
    ("Eurasian Nuthatch", 0.7, False),
    ("Great Spotted Woodpecker", 0.9, False),
    ("Northern Nutcracker", 1.9, False),
    ("Alpine Chough", 2.4, False),
    ("Northern Wheatear", 2.2, True),
    ("Yellowhammer", 0.6, False),
    ("Red-backed Shrike", 0.9, True),
    ("Eurasian Hoopoe", 0.4, True),
]
LOOK_ALIKES = 6


@dataclass(frozen=True)
class Simulated:
    lists: Checklists
    truth: Ints  # each record's real species
    novice: Bools  # a row an observer

    @property
    def wrong(self) -> Bools:
        return self.truth != self.lists.species

    def reviewed(self, records: Ints | Bools) -> Checklists:
        """The lists once a reviewer who never errs has seen these records."""
        verdict, true_species = self.lists.verdict.copy(), self.lists.true_species.copy()
        verdict[records] = np.where(self.wrong, Verdict.CORRECTED, Verdict.CORRECT)[records]
        true_species[records] = np.where(self.wrong, self.truth, -1)[records]
        return replace(self.lists, verdict=verdict, true_species=true_species)


def bird_program(
    checklists: int = 900, observers: int = 45, species: int = len(BIRDS), end: float = 1.78e9, seed: int = 0
) -> Simulated:
    """A year of lists in the Alps, up to `end`. Novices find fewer birds, and mix up the look-alikes."""
    random = np.random.default_rng(seed)
    birds = BIRDS[:species] + [
        (f"Genus{index // 3} species{index}", random.uniform(0, 2.8), random.random() < 0.4)
        for index in range(len(BIRDS), species)
    ]
    names, height, summer = (np.array(column) for column in zip(*birds, strict=True))
    sites = max(checklists // 9, 1)
    north, east = random.uniform(46.3, 47.3, sites), random.uniform(7.0, 8.5, sites)
    elevation = (0.4 + 1.7 * (47.3 - north) + random.normal(0, 0.3, sites)).clip(0.25, 2.6)
    commonness = random.normal(1.8, 0.8, species) - 4.5 * (np.arange(species) >= len(BIRDS))
    occupied = random.random((sites, species)) < expit(commonness - 4 * (elevation[:, None] - height) ** 2)

    level = random.permutation(observers) % 3  # beginners, intermediates and experts
    activity = random.gamma(3, size=observers)
    observer = random.choice(observers, checklists, p=activity / activity.sum())
    site, minutes = random.integers(sites, size=checklists), random.integers(3, 25, checklists) * 5.0
    time = np.sort(
        (end // 86400 - random.integers(1, 366, checklists)) * 86400
        + random.integers(5, 11, checklists) * 3600
    )
    away = summer & (np.abs(time / 86400 % 365.2425 - 180) > 85)[:, None]
    hardness = random.uniform(0, 1, species)
    skill = (level[observer, None] - 2) * (0.5 + 1.5 * hardness)
    seen = random.random(away.shape) < expit(2.2 - hardness + skill + 0.8 * np.log(minutes / 60)[:, None])
    row, kind = np.nonzero(occupied[site] & ~away & seen)
    lists = Checklists.of(
        names.tolist(),
        {"elevation": (1000 * elevation[site]).round()},
        observer=observer,
        site=site,
        time=time,
        latitude=north[site].round(4),
        longitude=east[site].round(4),
        minutes=minutes,
        complete=True,
        checklist=row,
        species=kind,
        count=1 + random.poisson(random.gamma(1.5, 1.2, species)[kind]),
    )
    pairs = relatives(lists) * (np.arange(species) >= len(BIRDS))
    for first in range(0, min(2 * LOOK_ALIKES, species - 1), 2):
        pairs[first, first + 1] = pairs[first + 1, first] = True
    return misidentify(lists, level == 0, np.array([0.3, 0.06, 0.01])[level], pairs, seed=seed)


def relatives(lists: Checklists) -> Bools:
    """(present, reported): the pairs of one genus."""
    genus = np.array([kin(name)[0] for name in lists.names])
    return (genus[:, None] == genus) & ~np.eye(len(genus), dtype=bool)


def misidentify(
    lists: Checklists, novice: Bools, rates: Floats, pairs: Bools, replaced: float = 0.5, seed: int = 0
) -> Simulated:
    """Each sighting of a species with look-alikes in `pairs` yields one of them, at its observer's rate.

    The share `replaced` of mistakes take the real record's place; the rest stand beside it. A false record's
    count is one of that species' real counts, and not always 1.
    """
    random = np.random.default_rng(seed)
    erring = random.random(len(lists.species)) < rates[lists.observer[lists.checklist]]
    source = np.flatnonzero(erring & (pairs.sum(axis=1) > 0)[lists.species])
    taken_for = np.array([random.choice(np.flatnonzero(pairs[s])) for s in lists.species[source]], np.int64)
    first = np.unique(lists.checklist[source] * len(pairs) + taken_for, return_index=True)[1]
    first = first[lists.find(lists.checklist[source[first]], taken_for[first]) < 0]
    source, taken_for = source[first], taken_for[first]
    count = np.ones(len(source))
    for species in np.intersect1d(taken_for, lists.species):
        chosen = taken_for == species
        count[chosen] = random.choice(lists.count[lists.species == species], chosen.sum())

    real = np.setdiff1d(np.arange(len(lists.species)), source[random.random(len(source)) < replaced])
    origin, species = np.append(real, source), np.append(lists.species[real], taken_for)
    order = np.lexsort((species, lists.checklist[origin]))
    mistaken = replace(
        lists,
        checklist=lists.checklist[origin][order],
        species=species[order],
        count=np.append(lists.count[real], count)[order],
        verdict=np.zeros(len(order), np.int64),
        true_species=np.full(len(order), -1),
    )
    return Simulated(mistaken, lists.species[origin][order], novice)


def as_submitted(lists: Checklists) -> list[dict[str, Any]]:
    """Bodies for `POST /checklists`. Their records come in the order of `lists`' own."""
    return [
        {
            "id": f"list-{row + 1}",
            "observer": f"birder-{lists.observer[row] + 1}",
            "observed_at": datetime.fromtimestamp(lists.time[row], UTC).isoformat(),
            "site": f"site-{lists.site[row] + 1}",
            "latitude": float(lists.latitude[row]),
            "longitude": float(lists.longitude[row]),
            "duration_minutes": None if np.isnan(lists.minutes[row]) else float(lists.minutes[row]),
            "complete": bool(lists.complete[row]),
            "covariates": {name: float(values[row]) for name, values in lists.covariates.items()},
            "species": [
                {"name": lists.names[lists.species[record]]}
                | ({} if np.isnan(lists.count[record]) else {"count": int(lists.count[record])})
                for record in range(lists.starts[row], lists.starts[row + 1])
            ],
        }
        for row in range(len(lists))
    ]
