"""The default method's figures on whole data sets, with no verdicts. The mistakes are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.checklists.flags import figures, load, scores
from benchmarks.simulated.district import district
from benchmarks.simulated.mistakes import careless_observers, swap_relatives


@pytest.mark.parametrize("name", ["kerala-atlas", "casual atlas"])
def test_the_untouched_atlas_is_left_in_peace_and_its_rarities_are_shown(shared, name):
    lists = load(name)
    found, records = scores(lists), np.bincount(lists.species)
    high = found.error_probability > 0.5
    assert high.mean() <= 0.002
    assert (np.bincount(lists.species, high) / records.clip(1))[records > 500].max() <= 0.005
    rare = ((records < 0.005 * len(lists)) & ~lists.vague)[lists.species]
    assert (found.judged.worth[rare] > 0).all() and (found.judged.worth > 0).mean() < 0.04


def test_a_district_with_no_mistakes_is_left_in_peace_though_companions_send_copies():
    lists = district(2_000)
    rows = np.sort(np.r_[0:2_000, np.repeat(np.arange(0, 2_000, 6), 3)])
    copied = replace(lists[rows], key=np.arange(len(rows)))
    assert (scores(copied).error_probability > 0.5).mean() <= 0.002


def assert_found(simulated, least):
    found = figures(simulated, scores(simulated.lists).error_probability)
    assert found["average precision"] >= least
    assert 1 / 1.5 <= found["mean probability"] / found["share planted"] <= 1.5


def test_swaps_are_found_in_a_district():
    assert_found(swap_relatives(district(2_000)), 0.6)


@pytest.mark.parametrize(
    ("name", "plant", "least"),
    [("kerala-atlas", swap_relatives, 0.6), ("mhb2014", lambda lists: careless_observers(lists, 0.5), 0.7)],
)
def test_mistakes_are_found_on_real_lists(shared, name, plant, least):
    assert_found(plant(load(name)), least)
