"""The one form that every analysis starts from, whether it was a file or a program."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np

from app.common.problems import Refusal
from app.files.values import quoted
from app.inference.common import Bools, Floats, Ints
from app.inference.species.occupancy import Design

Result = dict[str, Any]  # as `--json` prints it
Tables = dict[str, list[dict[str, Any]]]  # rows, by title


@dataclass(frozen=True)
class Labels:
    """A name for each row, as the distinct names and each row's place among them."""

    names: list[str]
    index: Ints

    @classmethod
    def of(cls, values: Sequence[str]) -> Self:
        places = {name: place for place, name in enumerate(dict.fromkeys(values))}
        return cls(list(places), np.array([places[value] for value in values], dtype=np.int64))

    def __getitem__(self, rows: Bools | Ints) -> "Labels":
        used, index = np.unique(self.index[rows], return_inverse=True)
        return Labels([self.names[place] for place in used], index)

    def __len__(self) -> int:
        return len(self.names)

    def mean(self, values: Floats) -> Floats:
        """For each name, the mean of its rows' values that are known."""
        known = ~np.isnan(values)
        counts = np.bincount(self.index[known], minlength=len(self))
        return np.bincount(self.index[known], values[known], len(self)) / np.where(counts, counts, np.nan)


@dataclass(frozen=True)
class Needs:
    """What an analysis asks of its source."""

    of_sites: Sequence[str] = ()  # covariates
    of_visits: Sequence[str] = ()
    sites: bool = True
    species: bool = False
    observers: bool = False
    times: bool = False  # where known, as are places
    places: bool = False
    as_submitted: bool = False  # with the records that reviewers rejected or corrected


@dataclass(frozen=True)
class Visits:
    site: Labels
    observer: Labels
    species: list[str]
    detected: Bools  # (visits, species)
    searched: Bools  # where False in `detected` means that it was not found
    columns: dict[str, Floats]  # a number a visit, NaN where unknown
    time: Floats  # seconds since 1970
    expert: Floats  # 1 on a known expert's visit, 0 on a known novice's, else NaN
    corrections: dict[tuple[int, int], int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def usable(self, needs: Needs) -> Self:
        """Without the visits that say nothing, or that lack a covariate."""
        visits = self._without(self.searched.sum(axis=1) == 0, "no result")
        for name in needs.of_sites:
            visits = visits._without(np.isnan(visits.at_sites(name))[visits.site.index], f"no {name}")
        for name in needs.of_visits:
            visits = visits._without(np.isnan(visits.columns[name]), f"no {name}")
        return visits

    def only(self, names: Sequence[str]) -> Self:
        """These species alone."""
        places = {name.casefold(): place for place, name in enumerate(self.species)}
        places |= {name: place for place, name in enumerate(self.species)}
        chosen = []
        for name in names:
            if (place := places.get(name, places.get(name.casefold()))) is None:
                close = " or ".join(map(quoted, get_close_matches(name, self.species)))
                raise Refusal(f"There is no species {quoted(name)}." + f" Is it {close}?" * bool(close))
            chosen.append(place)
        new = {old: place for place, old in enumerate(dict.fromkeys(chosen))}
        return replace(
            self,
            species=[self.species[old] for old in new],
            detected=self.detected[:, list(new)],
            searched=self.searched[:, list(new)],
            corrections={(new[a], new[b]): n for (a, b), n in self.corrections.items() if {a, b} <= set(new)},
        )

    def at_sites(self, name: str) -> Floats:
        return self.site.mean(self.columns[name])

    def site_design(self, names: Sequence[str]) -> Design:
        return Design.of(len(self.site), {name: self.at_sites(name) for name in names})

    def visit_design(self, names: Sequence[str]) -> Design:
        return Design.of(len(self.time), {name: self.columns[name] for name in names})

    def confounding(self) -> list[str]:
        """A warning, if the observers cannot be compared on the same ground."""
        visited = np.unique([self.site.index, self.observer.index], axis=1)
        if visited.shape[1] > len(self.site):
            return []
        return ["No site is known to have two observers, so skill is hard to tell from rich sites."]

    def complete(self) -> Self:
        """Without the visits whose silence on some species is no absence."""
        return self._without(self.searched.sum(axis=1) < len(self.species), "no result for some species")

    def _without(self, dropped: Bools, why: str) -> Self:
        if dropped.all():
            raise Refusal(f"Nothing can be analysed: every visit has {why}.")
        if not dropped.any():
            return self
        keep = ~dropped
        return replace(
            self,
            site=self.site[keep],
            observer=self.observer[keep],
            detected=self.detected[keep],
            searched=self.searched[keep],
            columns={name: column[keep] for name, column in self.columns.items()},
            time=self.time[keep],
            expert=self.expert[keep],
            warnings=(
                *self.warnings,
                f"Left out {dropped.sum():,} of {len(keep):,} visits, which have {why}.",
            ),
        )


def by_name(rows: Sequence[str], columns: Sequence[str], values: Floats) -> dict[str, dict[str, float]]:
    return {
        row: dict(zip(columns, numbers, strict=True))
        for row, numbers in zip(rows, values.round(6).tolist(), strict=True)
    }


def some(names: Sequence[str], most: int = 8) -> str:
    """Names for a message."""
    return ", ".join(map(quoted, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)
