from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from app.inference.common import CannotFit, Verdict
from app.inference.readings import methods
from app.inference.readings.community_fit import Levels, evidence, regroup
from app.inference.readings.data import Quantity, Readings, unverified
from app.inference.readings.eisma2023 import regression
from benchmarks.readings import datasets
from benchmarks.simulated.readings import temperature

LINES = {"none": (1, 0, 0), "unit": (0.1, 0, 0.1), "meniscus": (1, 2.3, 0.5), "unknown": (0.9, 4, 10)}
RATES = np.array([[0.97, 0.005, 0.015, 0.01], [0.7, 0.02, 0.25, 0.03], [0.65, 0.15, 0.05, 0.15]])


def draw(seed=0, size=1.0, origin=0.0):
    """From the model itself: 90 observers in three communities, which their school hints at."""
    random = np.random.default_rng(seed)
    community, observer = np.arange(90) % 3, np.repeat(np.arange(90), 50)
    kind = np.array([random.choice(4, p=RATES[community[who]]) for who in observer])
    slope, offset, sd = np.array(list(LINES.values()))[kind].T
    truth = random.uniform(1, 80, len(kind))
    value, truth = origin + size * random.normal(slope * truth + offset, sd), origin + size * truth
    readings = Readings.of(observer, value, true_value=truth, verdict=1 + (value != truth))
    schools = np.where(random.random(90) < 0.8, community, random.integers(0, 3, 90))
    return Quantity("mm", origin, origin + 200 * size), readings, [{"school": "abc"[i]} for i in schools]


def fit(*data, **options):
    return methods.fit("eisma2023", *data, **options)


def lines_of(model):
    return {line["name"]: line for line in model.describe()["error_types"]}


@pytest.fixture(scope="module")
def model():
    return fit(*draw())


def test_simulated_lines_and_communities_are_recovered(model):
    found = lines_of(model)
    assert found.keys() == {*LINES, "slope_outlier"}
    for name, (slope, offset, sd) in LINES.items():
        assert found[name]["slope"] == pytest.approx(slope, abs=0.002 + sd / 100)
        assert found[name]["offset"] == pytest.approx(offset, abs=0.02 + sd / 3)
        assert found[name]["sd"] == pytest.approx(sd, rel=0.2, abs=0.01)
    rates = [[each["error_types"][name] for name in LINES] for each in model.describe()["communities"]]
    assert np.array(sorted(rates, key=lambda row: row[1])) == pytest.approx(RATES, abs=0.035)


def test_the_evidence_covers_the_whole_search_and_peaks_at_the_truth(model):
    for name, counts, best in (("communities", range(1, 11), 3), ("error_types", range(2, 11), 4)):
        curve = model.describe()["evidence"][name]
        assert [point["count"] for point in curve] == list(counts)
        assert max(curve, key=lambda point: point["evidence"])["count"] == best


def test_a_newcomers_community_comes_from_what_is_known_of_them(model):
    people = [{"school": "b"}, {}, {"school": "unseen", "hat": "red"}]
    known, missing, unseen = model.describe_observers(model.profiles(Readings.of([], []), people))
    assert known["community"]["meniscus"] > 0.7
    assert missing == unseen


def test_names_hold_from_one_version_to_the_next(model):
    later = fit(*draw(seed=1), previous=model, seed=5)
    assert lines_of(later).keys() == lines_of(model).keys()
    assert {*later.communities.names} == {*model.communities.names}


def test_wild_verified_rows_do_not_move_the_lines(model):
    quantity, readings, characteristics = draw()
    readings.value[:3], readings.true_value[3], readings.verdict[:4] = (
        (4500, 1e15, -1e15),
        1e12,
        Verdict.CORRECTED,
    )
    found = lines_of(fit(quantity, readings, characteristics))
    for name, line in lines_of(model).items():
        assert found[name]["sd"] == pytest.approx(line["sd"], rel=0.1)
        assert found[name]["slope"] == pytest.approx(line["slope"], abs=0.02)


@pytest.mark.parametrize(("size", "origin"), [(1e-4, 0), (1e5, 0), (0.5, 1e6), (1, -300)])
def test_the_same_lines_are_found_in_any_range(size, origin):
    slopes = sorted(fit(*draw(size=size, origin=origin)).lines.slope)
    assert slopes == pytest.approx([0.1, 0.9, 1, 1, 10], abs=0.08)


def test_lines_that_the_paper_never_saw_are_found_and_named():
    cold = temperature(events=600)
    model = fit(cold.quantity, cold.readings, cold.characteristics)
    assert lines_of(model).keys() == {"none", "unknown", "fahrenheit", "sign", "too_high", "slope_outlier"}
    assert (
        np.mean(
            (np.array(model.classify(cold.readings)) == "fahrenheit")
            == (np.array(cold.planted) == "fahrenheit")
        )
        > 0.995
    )


def test_rejections_count_against_an_observer():
    quantity, readings, characteristics = draw()
    rejected = readings.observer % 3 == 0
    readings = unverified(readings, rejected)
    model = fit(quantity, replace(readings, verdict=readings.verdict + 3 * rejected), characteristics)
    assert lines_of(model)["unknown"]["share"] > 0.33


def test_too_few_verdicts_are_refused_in_plain_words():
    quantity, readings, characteristics = draw()
    with pytest.raises(CannotFit, match=r"at least 10 readings with a verified true value.*there are 9"):
        fit(quantity, unverified(readings, np.arange(len(readings)) > 8), characteristics)


def test_the_bound_never_falls():
    _, readings, characteristics = draw()
    wrong, levels = readings[readings.verdict == Verdict.CORRECTED], Levels(characteristics)
    right = 50.0 - np.bincount(wrong.observer, minlength=90)
    pairs = regression.Pairs(
        wrong.observer, wrong.value, wrong.true_value, 0 * wrong.value, right, 0 * right, -17
    )
    lines = regression.Regression.empty(pairs)
    for slope in (1, 0.5, 1.2):
        lines = lines.extended(np.array(regression.VAGUE), slope, 0, 8)
    membership, bounds = np.random.default_rng(0).dirichlet(np.ones(3), 90), []
    for _ in range(30):
        lines = regression.update(lines, pairs, membership, levels)
        before, membership = membership, regroup(membership, lines.counts, levels)
        gain = evidence(membership, lines.counts, levels) - evidence(before, lines.counts, levels)
        bounds += [lines.bound, lines.bound + gain]
    assert all(later >= earlier - 1e-6 for earlier, later in pairwise(bounds))
    assert bounds[-1] > bounds[0] + 100


def test_the_papers_split_gives_the_papers_lines(shared):
    data = datasets.nepal("observers-as-published.csv")
    model = fit(data.quantity, data.readings[data.splits["published_split"] == "train"], data.characteristics)
    assert lines_of(model)["unit"]["slope"] == pytest.approx(0.1, abs=0.01)
    assert lines_of(model)["meniscus"]["offset"] == pytest.approx(2.3, abs=0.3)
    profiles = model.profiles(data.readings, data.characteristics)
    for first in range(0, 150, 3):
        event = Readings.of([first, first + 1, first + 2], [15, 15, 154], event=[0] * 3)
        assert model.event(event, profiles)["median"] == pytest.approx(15, abs=0.01)
