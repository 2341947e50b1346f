"""The half of the model that verdicts teach: how the rates of error depend on the value and the observer."""

from dataclasses import dataclass, field

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive import digits, features, second_looks
from app.inference.readings.adaptive.consensus import with_consensus
from app.inference.readings.adaptive.features import Design, Weights
from app.inference.readings.adaptive.habits import Variety, settle
from app.inference.readings.adaptive.network import Network, blocks
from app.inference.readings.adaptive.profiles import (
    EXCUSED,
    IMPRECISE,
    Entries,
    Profiles,
    enter,
    layout,
    strike,
    summands,
)
from app.inference.readings.adaptive.ways import CAREFUL, SEVERAL_DAYS, Ways
from app.inference.readings.data import Readings
from app.inference.readings.lines import is_right
from app.inference.readings.mixture import log_sum, shares


@dataclass(frozen=True)
class Observers:
    tolerance: tuple[float, float]
    landmarks: (
        Floats  # evenly spaced quantiles of the program's values, from one end of the range to the other
    )
    weights: Weights
    variety: Variety = field(default_factory=Variety)
    by_consensus: bool = False  # whether the other readings of an event stand in for verdicts

    def rank(self, value: Floats) -> Floats:
        return np.interp(value, self.landmarks, np.linspace(0, 1, len(self.landmarks)))

    def unpacked(self, profiles: Floats, communities: int) -> Profiles:
        return np.ascontiguousarray(profiles).view(layout(self.weights.plain.shape[1], communities))[:, 0]

    def profiles(self, network: Network, record: Readings, background: Floats) -> Floats:
        """From each observer's readings, oldest first, and their log odds of each community."""
        size, communities = background.shape
        result = np.zeros((size, layout(len(network.ways), communities).itemsize // 8))
        profiles = self.unpacked(result, communities)
        profiles["background"] = background
        if len(record) and size:
            looks = second_looks.as_verdicts(record[(record.observer < size) & (record.side == 0)])
            record = with_consensus(record, network.ways) if self.by_consensus else record
            record = record[(record.observer < size) & (record.side == 0)]
            ordered = ~(np.isnan(record.time) & np.isnan(record.selection))
            enter(profiles, record.observer, self.entries(network, record), ordered)
            for some, worth in looks:
                each = summands(self.entries(network, some).stored(), len(network.ways))
                np.add.at(profiles["older"], some.observer, worth[:, None] * each)
        for rows in blocks(np.arange(size)):
            settle(profiles[rows[0] : rows[-1] + 1] if size else profiles, network.ways.share, self.variety)
        return result

    def recall(self, network: Network, readings: Readings, profiles: Floats, communities: int) -> Profiles:
        """What is known of each reading's observer from their other readings."""
        if (readings.observer >= len(profiles)).any():
            profiles = np.vstack([profiles, self.profiles(network, readings[:0], np.zeros((1, communities)))])
        result = self.unpacked(profiles[np.minimum(readings.observer, len(profiles) - 1)], communities)
        # By consensus it may be in the profile, judged by the very readings that are its context.
        held = (readings.verdict != Verdict.NONE) | (self.by_consensus & (readings.event >= 0))
        rows = np.flatnonzero(held & (readings.side == 0))
        if len(rows):
            mine = result[rows]
            strike(mine, self.entries(network, readings[rows]))
            settle(mine, network.ways.share, self.variety)
            result[rows] = mine
        return result

    def design(self, ways: Ways, value: Floats, own: Profiles) -> Design:
        value = ways.tamed(value)
        return features.design(value, self.rank(value), own, ways.share)

    def log_rates(self, ways: Ways, value: Floats, own: Profiles) -> Floats:
        """(readings, ways): log π + f, normalized."""
        tilt = self.design(ways, value, own).tilt(self.weights)
        log_rates = ways.log_shares(ways.tamed(value)) + np.maximum(tilt, tilt[:, :1] + own["least_tilt"])
        return log_rates - log_sum(log_rates)[:, None]

    def entries(self, network: Network, readings: Readings) -> Entries:
        ways = network.ways
        distinct, back = np.unique(ways.tamed(readings.value), return_inverse=True)
        rank, roundness = self.rank(distinct), digits.roundness(distinct)
        chances = np.empty((len(distinct), len(ways)))
        for rows in blocks(np.arange(len(distinct))):
            seen = features.of_value(distinct[rows], rank[rows], roundness[rows])
            chances[rows] = shares(
                network.log_odds_alone(distinct[rows]) + seen @ self.weights.plain[: seen.shape[1]]
            )
        chances, outcome, residual = chances[back], np.full(len(back), -1), np.zeros(len(back))
        rejected = readings.verdict == Verdict.REJECTED
        outcome[rejected] = 1 + chances[rejected, 1:].argmax(1)
        named = rejected & (readings.finding > 0)
        outcome[named] = way_of_finding(readings.finding[named], ways)
        for rows in blocks(
            np.flatnonzero((readings.verdict != Verdict.NONE) & ~np.isnan(readings.true_value))
        ):
            some = readings[rows]
            way, outcome[rows] = outcomes(ways, some, self.tolerance)
            off = ways.residual(ways.tamed(some.value), ways.tamed(some.true_value)).clip(-5, 5)
            # In a profile, a residual of exactly 0 means that there is none.
            residual[rows] = np.where(way == ways.scattered, off + 1e-5 * (off == 0), 0)
        return Entries(rank[back], roundness[back], chances, outcome, residual)


def way_of_finding(finding: Ints, ways: Ways) -> Ints:
    return len(ways) + SEVERAL_DAYS - 1 + finding


def outcomes(ways: Ways, verified: Readings, tolerance: tuple[float, float]) -> tuple[Ints, Ints]:
    """The likeliest way of each reading, given its true value, and its outcome."""
    value, true = ways.tamed(verified.value), ways.tamed(verified.true_value)
    way, right = ways.log_joint(value, true).argmax(1), is_right(value, true, tolerance)
    way = np.where(right & (way != CAREFUL), ways.scattered, way)
    outcome = np.where(right & (way != CAREFUL), len(ways) + 2 + EXCUSED, way)
    return way, np.where(~right & (way == CAREFUL), len(ways) + 2 + IMPRECISE, outcome)
