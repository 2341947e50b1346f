"""Which species may be behind a false record of which: relatives, and pairs that were found."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.species.adaptive import constants as c
from app.inference.species.data import key_of
from app.inference.species.names import genus_comes_first, lineage


@dataclass(frozen=True)
class Kinship:
    names: list[str]  # the commonest first
    genus_first: bool
    named: Ints  # (pairs, 2): present and reported, the most often found first

    @classmethod
    def fit(cls, names: Sequence[str], found: list[tuple[int, int]]) -> Self:
        """`found` has a pair, present and reported, each time that it was found."""
        pairs = Counter(found).most_common()
        named = np.array([pair for pair, _ in pairs], np.int64).reshape(-1, 2)
        return cls(list(names), genus_comes_first(names), named)

    @cached_property
    def table(self) -> tuple[Ints, Floats]:
        """(species, width) each: a species' sources, padded with -1, and its share of their mistakes.

        A source's mistakes are spread evenly over its relatives. One that is no relative has a share of 0.
        """
        rows = [self._relatives(name) for name in self.names]
        added: Counter[int] = Counter()
        for present, reported in self.named.tolist():
            if present not in rows[reported] and added[reported] < c.MOST_NAMED:
                rows[reported][present] = 0.0
                added[reported] += 1
        # A new species has one relative more than its relatives have.
        return _padded(rows, max(map(len, rows), default=0) + 1)

    def with_new(self, names: Sequence[str]) -> tuple[Ints, Floats]:
        """The table, with a row for each of these species that training never saw."""
        sources, shares = self.table
        if not names:
            return sources, shares
        new = _padded([self._relatives(name) for name in names], sources.shape[1])
        return np.vstack([sources, new[0]]), np.vstack([shares, new[1]])

    @cached_property
    def by_key(self) -> dict[int, str]:
        return {key_of(name): name for name in self.names}

    def _relatives(self, name: str) -> dict[int, float]:
        genus, species = lineage(name, self.genus_first)
        others = [number for number, other in self._genera.get(genus, ()) if other != species]
        return {other: 1 / len(others) for other in others[: c.MOST_RELATIVES]}

    @cached_property
    def _genera(self) -> dict[str, list[tuple[int, str]]]:
        members = defaultdict(list)
        for number, name in enumerate(self.names):
            genus, species = lineage(name, self.genus_first)
            members[genus].append((number, species))
        return dict(members)


def _padded(rows: list[dict[int, float]], width: int) -> tuple[Ints, Floats]:
    sources, shares = np.full((len(rows), width), -1), np.zeros((len(rows), width))
    for index, row in enumerate(rows):
        sources[index, : len(row)], shares[index, : len(row)] = list(row), list(row.values())
    return sources, shares
