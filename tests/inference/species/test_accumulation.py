import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from app.inference.common import CannotFit
from app.inference.species.accumulation import curve_sums, fit_skill_groups, hard_species, skill_over_time
from benchmarks.simulated.observers import planted_curves


def sums_of(groups):
    observer, minutes, species, group = planted_curves(groups, observers=60)
    return curve_sums(observer, minutes, species, 60), group


@pytest.mark.parametrize("planted", [1, 3])
def test_the_planted_groups_are_found_in_order_of_skill(planted):
    sums, group = sums_of(planted)
    groups, _ = fit_skill_groups(sums)
    assert groups.curves[:, 1] == pytest.approx(1.2 + 0.6 * np.arange(planted), abs=0.2)
    assert adjusted_rand_score(group, groups.membership(sums).argmax(axis=1)) > 0.9


def test_lists_of_one_duration_still_give_groups():
    random, observer = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    sums = curve_sums(observer, np.full(600, 10.0), random.poisson(np.where(observer < 15, 5, 15)), 30)
    groups, _ = fit_skill_groups(sums)
    assert groups.expected(np.array([10.0]))[:, 0] == pytest.approx([5, 15], abs=0.5)


def test_lists_with_no_duration_are_too_few():
    with pytest.raises(CannotFit, match="duration"):
        fit_skill_groups(curve_sums(np.arange(9), np.full(9, np.nan), np.ones(9), 9))


def test_an_observer_who_improves_is_seen_to():
    groups, _ = fit_skill_groups(sums_of(3)[0], groups=3)
    period = np.repeat([0, 1], 10)
    *_, lists, per_hour = skill_over_time(groups, period * 0, period, np.full(20, 60.0), 11 + 10 * period)
    assert lists.tolist() == [10, 10]
    assert per_hour == pytest.approx([11, 21], abs=1)


def test_a_hard_species_is_one_that_beginners_miss_and_not_one_that_is_rare():
    skilled = np.arange(400) % 2
    chance = np.where(skilled[:, None], [0.9, 0.6, 0.01], [0.8, 0.1, 0.0])
    hardest, shares = hard_species(np.eye(2)[skilled], np.random.default_rng(0).random((400, 3)) < chance, 1)
    assert hardest.tolist() == [1]
    assert shares[:, 0] == pytest.approx([0.1, 0.6], abs=0.1)
