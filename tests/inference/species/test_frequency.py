import numpy as np
import pytest

from app.inference.common import Verdict
from app.inference.species.data import Checklists
from app.inference.species.frequency import Frequency

NAMES = ["Parus major", "Parus minor", "Parus sp.", "Anas crecca"]
MAY = 130 * 86_400


def lists_of(species, **columns):
    """One record a list."""
    columns = {"time": MAY, "latitude": 47, "longitude": 8, "complete": True} | columns
    rows = np.arange(len(species))
    return Checklists.of(NAMES, observer=rows, checklist=rows, species=species, **columns)


def rate(lists, species=0, key=-1, **columns):
    return Frequency.fit(lists).rates(lists_of([species], key=key, **columns), np.arange(4), 1)


def test_the_published_window_is_used_where_it_has_enough_lists():
    lists = lists_of([0] * 10 + [3] * 90, time=MAY + 86_400 * np.repeat([3, 4], 50))
    rates = rate(lists)
    assert (rates.frequency, rates.lists, rates.days) == (0.2, 50, 3)


def test_thin_data_is_pooled_and_then_too_little():
    lists = lists_of([0, 3] * 25)
    assert (rate(lists, latitude=48.5).frequency, rate(lists, latitude=48.5).kilometres) == (0.5, 250)
    assert np.isnan(rate(lists, latitude=20).frequency)
    assert np.isnan(rate(lists, time=MAY + 180 * 86_400).frequency)


def test_the_window_runs_over_the_new_year():
    assert rate(lists_of([0] * 50, time=364 * 86_400), time=366 * 86_400).days == 3


def test_neither_an_incomplete_list_nor_a_vague_entry_is_an_absence():
    assert rate(lists_of([0] * 50 + [3] * 50, complete=np.arange(100) < 50)).frequency == 1
    with_vague = lists_of([0] * 25 + [2] * 50 + [3] * 25)
    assert (rate(with_vague).frequency, rate(with_vague, 3).frequency) == (0.5, 0.25)


def test_a_rejected_record_is_no_sighting_and_a_corrected_one_counts_for_the_right_species():
    verdict = np.repeat([Verdict.REJECTED, Verdict.CORRECTED, Verdict.NONE], [10, 20, 20])
    lists = lists_of([0] * 50, verdict=verdict, true_species=np.where(verdict == Verdict.CORRECTED, 1, -1))
    assert (rate(lists).frequency, rate(lists, 1).frequency) == (0.4, 0.4)


@pytest.mark.parametrize("verdict", [Verdict.NONE, Verdict.REJECTED])
def test_a_record_is_no_evidence_for_itself(verdict):
    lists = lists_of([0] * 5 + [3] * 46, verdict=np.r_[verdict, np.zeros(50)])
    assert rate(lists, key=0).frequency == 4 / 50
