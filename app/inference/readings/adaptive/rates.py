"""Learns how often each way occurs: from unverified readings, corrected by verdicts."""

from dataclasses import replace

import numpy as np

from app.inference.common import SECOND_LOOK, Floats, Verdict
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.faults import matters, misread
from app.inference.readings.adaptive.network import Network
from app.inference.readings.adaptive.observers import way_of_finding
from app.inference.readings.adaptive.second_looks import corrections
from app.inference.readings.adaptive.ways import (
    CAREFUL,
    FALSE_ZERO,
    FAULTS,
    LINES,
    NEAR,
    SEVERAL_DAYS,
    STUCK,
    WRONG_DAY,
    Ways,
    same,
)
from app.inference.readings.data import Readings
from app.inference.readings.mixture import shares


def fit_rates(network: Network, ways: Ways, densities: Floats, readings: Readings, strays: Floats) -> Floats:
    """Each way's share: by EM as if there were no verdicts, and then corrected by them.

    `ways` has the shares before any data, and `densities` is (readings, ways). `strays` has the same for
    readings outside the range, which show what slips are made but say nothing of the other ways.
    """
    if not len(readings):
        return ways.share
    exposed = exposure(network, readings.value, bool(len(strays))) * len(readings)
    densities = densities * (
        1 - np.nan_to_num(readings.confirmed)[:, None] * (np.arange(len(ways)) != CAREFUL)
    )
    # What observers have mended is gone from the data, but is as likely to happen again.
    first = corrections(readings)
    mended = (
        SECOND_LOOK * given_verdicts(ways, first, np.zeros((len(first), len(ways)))).sum(0)
        if len(first)
        else 0
    )

    def estimate(counts: Floats) -> Floats:
        share = (counts + mended + c.RATES_WORTH * ways.share) / (exposed + c.RATES_WORTH)
        return share / share.sum()

    share, least = ways.share, c.LEAST_UNEXPLAINED / np.maximum(exposed[NEAR:] / len(readings), c.FEWEST_WET)
    wary = densities.copy()
    wary[:, LINES] /= c.MISFIT
    for _ in range(c.RATE_STEPS):
        chances = wary * share / (wary @ share)[:, None]
        counts = chances.sum(0)
        beyond = strays[:, LINES] * share[LINES] / (strays @ share)[:, None]
        counts[LINES] += beyond.sum(0)
        counts[LINES] -= chances[:, LINES].max(0)  # one odd reading cannot vouch for the slip that suits it
        share = estimate(counts)
        share[NEAR:] = np.maximum(share[NEAR:], least)
    judged, history = readings.verdict != Verdict.NONE, np.isnan(readings.selection)
    for _ in range(c.VERDICT_STEPS if judged.any() else 0):
        joint = densities * share
        due, seen = joint / joint.sum(1, keepdims=True), np.zeros(joint.shape)
        seen[judged] = given_verdicts(replace(ways, share=share), readings[judged], joint[judged])
        counts, usual = seen.sum(0), np.ones(len(ways))
        counts[LINES] += beyond.sum(0)
        # Reviewers see more of the flagged than of the rest, so each stratum has its own correction.
        for stratum in (history, readings.selection == 1, readings.selection < 1):
            checked = stratum & judged
            ratio = (seen[checked].sum(0) + c.VERDICTS_WORTH) / (
                due[checked].sum(0) + c.VERDICTS_WORTH / usual
            )
            corrected = due[stratum & ~judged] * ratio
            counts += (corrected / corrected.sum(1, keepdims=True)).sum(0)
            usual = ratio if stratum is history else usual
        share = estimate(counts)
    return share


def exposure(network: Network, value: Floats, strays: bool = False) -> Floats:
    """The share of these values on which each way can show: a tenth of 0 is 0, for one.

    Without `strays`, the senders may be holding back what falls outside the range.
    """
    ways, result = network.ways, np.ones(len(network.ways))
    image = value[:, None] * ways.slope[LINES] + ways.offset[LINES]
    least = np.abs(value[value != 0]).min(initial=ways.step) / 2  # anything less is written as 0
    shows = (image != value[:, None]) & ((np.abs(image) >= least) | (value[:, None] == 0))
    result[LINES] = ((~ways.scale.outside(image) | strays) & shows).mean(0)
    result[FAULTS] = np.mean(value != 0)
    if network.sites.totals:
        full = matters(network.sites, value)
        result[[FALSE_ZERO, SEVERAL_DAYS, WRONG_DAY]] = full.mean()
        result[NEAR:] = misread(ways, full).mean(0)
    return result


def given_verdicts(ways: Ways, judged: Readings, joint: Floats) -> Floats:
    """(rows, ways): the chance of each, given the verdict. `joint` is P(way, reading) before it."""
    result, known = joint.copy(), ~np.isnan(judged.true_value)
    result[:, CAREFUL] = 0
    value, true = ways.tamed(judged.value[known]), ways.tamed(judged.true_value[known])
    log_joint = ways.log_joint(value, true)
    wrong = ~same(value, true)[:, None]
    log_joint[:, STUCK : WRONG_DAY + 1] = np.log(joint[known, STUCK : WRONG_DAY + 1] * wrong + 1e-300)
    result[known] = shares(log_joint)
    named = np.flatnonzero(~known & (judged.finding > 0))
    result[named] = np.eye(len(ways))[way_of_finding(judged.finding[named], ways)]
    return result / result.sum(1, keepdims=True)
