"""How false records arise: a species that is there gets written down as another."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from app.inference.common import Floats
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch


@dataclass(frozen=True)
class Sources:
    """A row for each of `Batch.suspects`: how much that species is there to be mistaken."""

    instead: Floats  # its odds of a sighting, if it is missing from the list
    beside: Floats  # 1 if it is on the list

    @classmethod
    def of(cls, batch: Batch, of_records: Floats, of_suspects: Floats) -> Self:
        """From the logits of a real sighting."""
        listed = batch.listed[batch.suspects]
        # Of two records on one list, only the less expected can be the other's mistake.
        own = np.full(batch.listed.shape, -np.inf, np.float32)
        own[batch.reported] = of_records
        likelier = own[batch.suspects] > own[batch.reported][batch.behind[0]]
        return cls(np.exp(np.minimum(of_suspects, c.SUREST)) * ~listed, likelier.astype(float))


class Earned(NamedTuple):
    """The most mistakes that each rate of its own may explain."""

    pairs: Floats  # (species, width), as `Kinship.table`
    strays: Floats  # (species,)


@dataclass(frozen=True)
class Mistakes:
    """Rates at a carelessness of 1."""

    routes: Floats  # as FIRST_RATES
    pairs: Floats  # (species, width): a further rate from each source, which must be earned
    strays: Floats  # (species,): the same from any source

    def rates(self, batch: Batch, sources: Sources) -> tuple[Floats, Floats]:
        """The rates of false records, by cause.

        (3, suspects): as a relative instead, as a relative beside, as an earned pair.
        (2, records): as any species, as an earned stray.
        """
        share, pair, stray = self._of(batch)
        by_suspect = [
            self.routes[0] * share * sources.instead,
            self.routes[1] * share * sources.beside,
            pair * (sources.instead + sources.beside) / 2,
        ]
        length = batch.length[batch.reported.row].astype(float)
        return np.array(by_suspect), length * np.array([0 * stray + self.routes[2] / len(self.strays), stray])

    def expected(self, batch: Batch) -> Floats:
        """(lists,): the false records that its species would give rise to."""
        size = len(self.strays)
        sources, shares = batch.sources[:size], batch.shares[:size]
        rate = self.routes[:2].sum() * shares + self.pairs
        given = np.bincount(sources[sources >= 0], rate[sources >= 0], len(batch.sources))
        # A species that is on the list already cannot be added to it.
        share, pair, _ = self._of(batch)
        known = batch.reported.species[batch.behind[0]] < size
        taken = (self.routes[:2].sum() * share + pair) * batch.listed[batch.suspects] * known
        lists = len(batch.lists)
        return (
            np.bincount(batch.reported.row, given[batch.reported.species], lists)
            - np.bincount(batch.suspects.row, taken, lists)
            + batch.length * (self.routes[2] + self.strays.sum())
        )

    def restart(self, earned: Earned) -> Self:
        """EM never lifts a rate from 0, so those that are newly earned get a start."""
        pairs = np.where(self.pairs > 0, self.pairs, c.FIRST_RATES[0]) * (earned.pairs > 0)
        strays = np.where(self.strays > 0, self.strays, c.FIRST_RATES[2]) * (earned.strays > 0)
        return replace(self, pairs=pairs, strays=strays)

    def update(self, batch: Batch, made: tuple[Floats, Floats], carelessness: Floats, earned: Earned) -> Self:
        """The M-step: each rate is its expected mistakes over its chances.

        `made` is shaped like `rates`, and `carelessness` has a row a list.
        """
        (row, species), size = batch.reported, len(self.strays)

        def exposure(weight: Floats) -> tuple[np.ndarray, Floats]:
            sighted = np.bincount(species, weight[row], size + 1)  # the last is for the padding
            taken = batch.by_pair(weight[batch.suspects.row] * batch.listed[batch.suspects])
            return sighted, sighted[batch.sources] - taken

        # A casual record or two cannot tell a scarce species from a mistake, so the rates would drift.
        tells = batch.lists.complete | (batch.length > c.CASUAL)
        (sighted, chances), (seen, shown) = exposure(carelessness), exposure(carelessness * tells)
        of_relatives = (shown * batch.shares).sum()
        by_route = np.append(made[0][:2] @ tells[batch.suspects.row], made[1][0] @ tells[row])
        of_routes = np.array([of_relatives, of_relatives, seen.sum()])
        paired, strayed = batch.by_pair(made[0][2]), np.bincount(species, made[1][1], size)
        return replace(
            self,
            routes=(by_route + c.PRIOR_MISTAKES) / (of_routes + c.PRIOR_MISTAKES / c.FIRST_RATES),
            pairs=np.minimum(paired, earned.pairs) / (chances + c.PAIR_CHANCES),
            strays=np.minimum(strayed, earned.strays) / (sighted.sum() + c.PAIR_CHANCES),
        )

    def log_prior(self) -> float:
        """Of the gamma priors that `update` implies, up to a constant."""
        routes = c.PRIOR_MISTAKES * (np.log(self.routes) - self.routes / c.FIRST_RATES).sum()
        return float(routes - c.PAIR_CHANCES * (self.pairs.sum() + self.strays.sum()))

    def _of(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """Each suspect's share and earned rate, and each record's earned rate. A new species has none."""
        record, column = batch.behind
        species = batch.reported.species
        known, row = species < len(self.strays), species.clip(max=len(self.strays) - 1)
        pair = self.pairs[row[record], column] * known[record]
        return batch.shares[species[record], column], pair, self.strays[row] * known


def total(batch: Batch, rates: tuple[Floats, Floats]) -> Floats:
    """(records,): the rate of false records by all causes."""
    record = batch.behind[0]
    return np.bincount(record, rates[0].sum(axis=0), len(batch.records)) + rates[1].sum(axis=0)
