"""What goes into a model of checklists."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.species.names import is_vague, may_hide

DAYS = 365
_OF_LISTS = {
    "observer": 0,
    "key": 0,
    "site": -1,
    "time": np.nan,
    "latitude": np.nan,
    "longitude": np.nan,
    "minutes": np.nan,
    "complete": False,
    "counted": False,
}
_OF_RECORDS = {"checklist": 0, "species": 0, "count": np.nan, "verdict": 0, "true_species": -1}


def key_of(text: str) -> int:
    """Of a list's id or a species' name."""
    return zlib.crc32(text.encode())


def among(values: Ints, ordered: Ints) -> Bools:
    """As `np.isin`, which would sort `ordered` again."""
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


@dataclass(frozen=True)
class Checklists:
    """Columns with a row a list, then with a row a record: one species on one list. NaN is unknown."""

    names: Sequence[str]

    observer: Ints  # a row of `profiles`
    key: Ints  # `key_of` its id, by which a model leaves a list out of its own evidence
    site: Ints  # equal for one named site; -1 for none
    time: Floats  # seconds since 1970
    latitude: Floats
    longitude: Floats
    minutes: Floats
    complete: Bools
    counted: Bools  # it is already in its observer's profile

    checklist: Ints  # ascending
    species: Ints  # a row of `names`, at most once a list
    count: Floats
    verdict: Ints
    true_species: Ints  # what a reviewer said that it was; -1 for none

    covariates: Mapping[str, Floats] = field(default_factory=dict)  # a row a list

    @classmethod
    def of(
        cls, names: Sequence[str], covariates: Mapping[str, Floats] | None = None, **given: ArrayLike
    ) -> Self:
        """From `observer`, `checklist`, `species` and any other columns, with the rest unknown."""
        lists, records = np.size(given["observer"]), np.size(given["species"])
        given.setdefault("key", np.arange(lists))
        columns: dict[str, Any] = {}
        for blanks, size in ((_OF_LISTS, lists), (_OF_RECORDS, records)):
            for name, blank in blanks.items():
                columns[name] = np.full(size, given.pop(name, blank), type(blank))
        return cls(names, covariates=covariates or {}, **columns, **given)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.observer)

    def __getitem__(self, rows: Ints) -> Self:
        records = self.records_of(rows)
        columns = {name: getattr(self, name)[rows] for name in _OF_LISTS}
        columns |= {name: getattr(self, name)[records] for name in _OF_RECORDS}
        columns["checklist"] = np.repeat(np.arange(len(rows)), np.diff(self.starts)[rows])
        return replace(self, covariates={k: v[rows] for k, v in self.covariates.items()}, **columns)

    def only(self, records: Bools) -> Self:
        """The same lists, with only these records."""
        return replace(self, **{name: getattr(self, name)[records] for name in _OF_RECORDS})

    @cached_property
    def starts(self) -> Ints:
        """(lists + 1,): where each list's records begin."""
        return np.searchsorted(self.checklist, np.arange(len(self) + 1))

    def records_of(self, rows: Ints) -> Ints:
        sizes = self.starts[rows + 1] - self.starts[rows]
        return np.repeat(self.starts[rows] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())

    @cached_property
    def day(self) -> Ints:
        """The day of the year from 0, or -1 if it is unknown."""
        days = self.time / 86400 % 365.2425
        return np.where(np.isnan(days), -1, np.minimum(days, DAYS - 1)).astype(np.int64)

    @cached_property
    def vague(self) -> Bools:
        """A row a name."""
        return np.array([is_vague(name) for name in self.names], bool)

    @cached_property
    def name_keys(self) -> list[int]:
        return [key_of(name) for name in self.names]

    @cached_property
    def by_key(self) -> dict[int, str]:
        return dict(zip(self.name_keys, self.names, strict=True))

    @cached_property
    def reviewed(self) -> bool:
        return bool(self.verdict.any())

    @cached_property
    def wrong(self) -> Bools:
        """A row a record. A correction that names no other species is of the count alone."""
        renamed = (self.true_species >= 0) & (self.true_species != self.species)
        return (self.verdict == Verdict.REJECTED) | renamed

    def corrected(self, size: int) -> Bools:
        """A row a record: whether a reviewer renamed it as one of the first `size` names."""
        return self.wrong & (self.true_species >= 0) & (self.true_species < size)

    @cached_property
    def sightings(self) -> tuple[Ints, Ints]:
        """The list and species of what stands after the verdicts: nothing rejected, and corrections made."""
        return np.divmod(self._sighted, max(len(self.names), 1))

    @cached_property
    def found(self) -> Ints:
        """How many species each list has, after the verdicts."""
        return np.bincount(self.sightings[0], minlength=len(self))

    def detections(self) -> Bools:
        """(lists, names) of `sightings`. False is an absence on a complete list, unless `hidden`."""
        table = np.zeros((len(self), len(self.names)), bool)
        table[self.sightings] = True
        return table

    def find(self, rows: Ints, species: Ints) -> Ints:
        """The record of each species on each list, or -1."""
        cells, records = self._index
        wanted = self._cells(rows, species)
        place = np.searchsorted(cells[:-1], wanted)
        return np.where(cells[place] == wanted, records[place], -1)

    @cached_property
    def hidden(self) -> tuple[Ints, Ints]:
        """The list and species of what is not on a complete list, but may be behind a vague entry there."""
        records = np.flatnonzero(self.vague[self.species] & self.complete[self.checklist])
        behind = {name: may_hide(self.names[name], self.names) for name in set(self.species[records])}
        pairs = {(self.checklist[i], species) for i in records for species in behind[self.species[i]]}
        rows, species = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
        missing = self.find(rows, species) < 0
        return rows[missing], species[missing]

    @cached_property
    def _sighted(self) -> Ints:
        species = np.where(self.wrong, self.true_species, self.species)
        stands = (species >= 0) & ~self.vague[species]
        return np.unique(self._cells(self.checklist[stands], species[stands]))

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        cells = self._cells(self.checklist, self.species)
        order = np.argsort(cells)
        return np.append(cells[order], -1), np.append(order, -1)

    def _cells(self, rows: Ints, species: Ints) -> Ints:
        return rows * len(self.names) + species
