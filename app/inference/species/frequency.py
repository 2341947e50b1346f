"""The emergent filter: the share of complete lists that report a species, by region and time of year."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from app.inference.common import Floats, Ints, positions
from app.inference.species.data import DAYS, Checklists, among

UNUSUAL = 0.05
ENOUGH_LISTS = 40  # pooling stops here, where 5% is two lists
FEWEST_LISTS = 20  # below this at the widest pooling there is too little data
# Kilometres and days either side, from the published window outwards. Regions are at least 0.5° across.
POOLS = np.array([(0, 3), (0, 7), (0, 14), (100, 14), (250, 14), (250, 30), (600, 45)])
MOST_ENTRIES = 10_000_000  # regions grow until the table is this small

Counts = NDArray[np.signedinteger]


@dataclass(frozen=True)
class Rates:
    """A row a record."""

    frequency: Floats  # NaN where there is too little data
    reports: Ints
    lists: Ints
    kilometres: Ints  # how far it was pooled
    days: Ints


@dataclass(frozen=True)
class Frequency:
    """The last region is for lists with no place, the last day for those with no date."""

    degrees: float
    centres: Floats  # (regions, 2)
    lists: Counts  # (regions + 1, DAYS + 1)
    reports: Counts  # (regions + 1, DAYS + 1, species)
    hidden: Counts  # the same, of lists where a vague entry may be the species
    keys: Ints  # of the lists counted, sorted
    struck: Ints  # `_cell` of their records that were left out as wrong, sorted

    @classmethod
    def fit(cls, lists: Checklists) -> Self:
        lists = lists[np.flatnonzero(lists.complete)]
        most = min(60, max(MOST_ENTRIES // (DAYS * max(len(lists.names), 1)), 8))
        degrees = 0.25
        while True:
            degrees *= 2
            centre = _centres(lists.latitude, lists.longitude, degrees)
            placed = ~np.isnan(centre).any(axis=1)
            centres, index = np.unique(centre[placed], axis=0, return_inverse=True)
            if len(centres) <= most:
                break
        region = np.full(len(lists), -1)
        region[placed] = index
        totals = np.zeros((len(centres) + 1, DAYS + 1), np.int32)
        np.add.at(totals, (region, lists.day), 1)
        reports, hidden = np.zeros((2, *totals.shape, len(lists.names)), np.int32)
        for table, (rows, species) in ((reports, lists.sightings), (hidden, lists.hidden)):
            np.add.at(table, (region[rows], lists.day[rows], species), 1)
        struck = _cell(lists.key[lists.checklist], lists.species)[lists.wrong]
        return cls(
            degrees, centres, totals, _narrow(reports), _narrow(hidden), np.sort(lists.key), np.sort(struck)
        )

    def rates(self, lists: Checklists, column: Ints, count: int) -> Rates:
        """For the records of the first `count` lists. `column` is each name's here, or -1."""
        size = lists.starts[count]
        reports, totals, pools = np.zeros((3, size), np.int64)
        own = among(lists.key[:count], self.keys)
        centres = _centres(lists.latitude[:count], lists.longitude[:count], self.degrees)
        for row in range(count):
            records = slice(lists.starts[row], lists.starts[row + 1])
            pool, regions, days = self._pool(centres[row], lists.day[row], ENOUGH_LISTS + own[row])
            species = column[lists.species[records]]
            known, block = species >= 0, (regions[:, None], days)
            cells = regions[:, None, None], days[:, None], species[known]
            totals[records], pools[records] = self.lists[block].sum(), pool
            reports[records][known] = self.reports[cells].sum(axis=(0, 1))
            if self._any_hidden:
                totals[records][known] -= self.hidden[cells].sum(axis=(0, 1))
        rows = lists.checklist[:size]
        stood = ~among(_cell(lists.key[rows], column[lists.species[:size]]), self.struck)
        totals = np.maximum(totals - own[rows], 0)
        reports = np.clip(reports - (own[rows] & stood), 0, totals)
        frequency = np.where(totals >= FEWEST_LISTS, reports / np.maximum(totals, 1), np.nan)
        return Rates(frequency, reports, totals, *POOLS[pools].T)

    def season(self, species: int, latitude: float, longitude: float) -> Rates:
        """A row for the middle of each of the 52 weeks."""
        centre = _centres(np.array([latitude]), np.array([longitude]), self.degrees)[0]
        weeks = []
        for week in range(52):
            pool, *within = self._pool(centre, 7 * week + 3, ENOUGH_LISTS)
            block = np.ix_(*within)
            reports, hidden = (t[:, :, species][block].sum() if species >= 0 else 0 for t in self._tables)
            weeks.append((reports, self.lists[block].sum() - hidden, *POOLS[pool]))
        reports, lists, kilometres, days = np.array(weeks, np.int64).T
        share = np.where(lists >= FEWEST_LISTS, reports / np.maximum(lists, 1), np.nan)
        return Rates(share, reports, lists, kilometres, days)

    @property
    def _tables(self) -> tuple[Counts, Counts]:
        return self.reports, self.hidden

    @cached_property
    def _any_hidden(self) -> bool:
        return bool(self.hidden.any())

    @cached_property
    def _positions(self) -> Floats:
        return positions(*self.centres.T)

    def _pool(self, centre: Floats, day: int, enough: int) -> tuple[int, Ints, Ints]:
        """The narrowest pool with enough lists, or else the widest: its number, regions and days."""
        # What has no place or date is near everything at the widest pooling only.
        distance, apart = np.zeros(len(self.lists)), np.zeros(DAYS + 1)
        if not np.isnan(centre).any():
            distance = np.append(cdist(positions(*centre[:, None]), self._positions)[0], POOLS[-1, 0])
        if day >= 0:
            apart = np.append(np.abs((np.arange(DAYS) - day + DAYS // 2) % DAYS - DAYS // 2), POOLS[-1, 1])
        regions, days = distance <= POOLS[:, :1] + 1e-3, apart <= POOLS[:, 1:]
        totals = (regions @ self._lists * days).sum(axis=1)
        pool = min(int((totals < enough).sum()), len(POOLS) - 1)
        return pool, np.flatnonzero(regions[pool]), np.flatnonzero(days[pool])

    @cached_property
    def _lists(self) -> Floats:
        return self.lists.astype(float)


def _narrow(table: Counts) -> Counts:
    """Most counts fit in a byte, and these tables are most of a model's memory."""
    return table.astype(np.min_scalar_type(-1 - int(table.max(initial=0))))


def _centres(latitude: Floats, longitude: Floats, degrees: float) -> Floats:
    return (np.floor(np.column_stack([latitude, longitude]) / degrees) + 0.5) * degrees


def _cell(key: Ints, species: Ints) -> Ints:
    return key << 24 | species
