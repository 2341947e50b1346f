import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.inference.common import positions
from app.inference.species.data import Checklists
from app.inference.species.sites import group_sites, other_visits, sample_sites

DAY = 86_400


def visits(size, **columns):
    return Checklists.of([], observer=np.zeros(size), species=[], **columns)


def test_lists_are_grouped_by_distance_and_season_also_across_the_date_line():
    site = group_sites(
        visits(
            5,
            latitude=[0, 0, 0.1, 0, np.nan],
            longitude=[179.999, -179.999, 179.999, 179.999, np.nan],
            time=np.array([0, 30, 0, 200, 0]) * DAY,
        )
    )
    assert site[0] == site[1] and len(set(site)) == 4


def test_a_named_site_is_split_by_season_only_when_asked():
    lists = visits(2, site=0, time=[0, 365 * DAY])
    assert group_sites(lists).tolist() == [0, 0]
    assert group_sites(lists, split_named=True).tolist() == [0, 1]


@given(st.integers(0, 1000))
def test_a_row_of_places_never_chains_into_one_site(seed):
    lists = visits(60, latitude=np.random.default_rng(seed).uniform(0, 0.2, 60), longitude=0, time=0)
    site, points = group_sites(lists), positions(lists.latitude, lists.longitude)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    assert apart[site[:, None] == site].max() <= 3.2


def test_the_other_visits_are_the_nearest_in_time_at_the_site():
    others = other_visits(visits(22, site=[0] * 20 + [1, 0], time=np.r_[0:21, 900] * DAY))
    assert sorted(others[10]) == [6, 7, 8, 9, 11, 12, 13, 14]
    assert (others[20:] == -1).all()


def test_a_sample_keeps_the_visits_to_a_site_together():
    sample = sample_sites(visits(300, site=np.arange(300) % 100, time=0), 30)
    assert np.unique(sample.site, return_counts=True)[1].tolist() == [3] * 10
