"""What the model finds in a simulated network with no verdicts."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from app.inference.readings import methods
from app.inference.readings.adaptive import prior_fit
from app.inference.readings.adaptive.clues import gather
from app.inference.readings.data import Quantity, Readings

SITES, WEEKS, DAYS = 6, 160, 300
HEAT, RAIN = Quantity("°C", -30, 100), Quantity("mm", 0, 300, accumulates=True)


def network(values, days_apart, **columns):
    turn, site = np.divmod(np.arange(values.size), SITES)
    time = 1.6e9 + turn * days_apart * 86_400.0
    return Readings.of(site, values.ravel().round(1), time=time, key=np.arange(values.size), **columns)


def heat():
    """(weeks, sites) with seasons, shared weather, and levels that differ."""
    random = np.random.default_rng(0)
    shared = 8 - 12 * np.cos(np.arange(WEEKS) / 52.18 * 2 * np.pi) + random.normal(0, 2, WEEKS)
    return shared[:, None] + np.linspace(-2, 2, SITES) + random.normal(0, 0.5, (WEEKS, SITES))


def rain():
    random = np.random.default_rng(0)
    values = 9 * np.maximum(random.normal(0, 1, (DAYS, 1)) + random.normal(0, 0.15, (DAYS, SITES)), 0) ** 1.5
    values[100:104] = np.array([0, 16, 5, 2])[:, None] * np.linspace(0.9, 1.1, SITES)
    return values


def judged(quantity, readings, model=None):
    """Each reading's chance of each error type, by name, as (turns, sites) where none is missing."""
    model = model or methods.fit("adaptive", quantity, readings, [{}] * SITES)
    scores = model.score(readings, model.profiles(readings[:0], [{}] * SITES))
    return dict(zip(model.lines.names, scores.type_probabilities.T, strict=True))


@pytest.fixture(scope="module")
def heat_model():
    return methods.fit("adaptive", HEAT, network(heat(), 7), [{}] * SITES)


@pytest.fixture(scope="module")
def rain_model():
    return methods.fit("adaptive", RAIN, network(rain(), 1), [{}] * SITES)


def first_answer(model, readings, row):
    return model.score(readings[: row + 1][::-1], model.profiles(readings[:0], [{}] * SITES), 1)


def test_clean_data_is_left_alone(heat_model, rain_model):
    assert judged(HEAT, network(heat(), 7), heat_model)["none"].min() > 0.5
    assert np.mean(judged(RAIN, network(rain(), 1), rain_model)["none"] < 0.5) < 0.002


def test_an_empty_gauge_is_seldom_misread_and_retraining_does_not_change_that(rain_model):
    readings = network(rain(), 1)
    pool = rain_model.network.pool(readings)
    dry, wet = rain_model.network.see(pool, np.array([100, 101]) * SITES).faults.unexplained
    assert (dry < 0.2).all() and (wet > 0.8).all()
    again = methods.fit("adaptive", RAIN, readings, [{}] * SITES, previous=rain_model)
    assert again.ways.at_zero == pytest.approx(rain_model.ways.at_zero)


def test_a_summer_value_in_winter_is_doubted_with_no_coordinates_and_no_other_site(heat_model):
    alone = Readings.of([0, 1], [20, 20], time=[1.6e9, 1.6e9 + 182 * 86_400])
    winter, summer = heat_model.score(alone, heat_model.profiles(alone[:0], [{}, {}])).error_probability
    assert winter > 0.5 > 0.05 > summer


def test_a_stuck_value_is_named_and_the_reading_that_it_repeats_is_not_blamed(heat_model):
    values = heat()
    values[60:65, 0] = values[60, 0]
    types = judged(HEAT, network(values, 7), heat_model)
    assert types["none"][60 * SITES] > 0.9 and types["stuck"][61 * SITES : 65 * SITES : SITES].min() > 0.5


def test_replicates_may_agree_but_a_run_through_them_is_still_stuck(heat_model):
    values = heat()
    values[60:65, 0], values[101, 0] = values[60, 0], values[100, 0]
    readings = network(values, 7)
    readings.time[np.array([62, 101]) * SITES] -= 7 * 86_400
    stuck = judged(HEAT, readings, heat_model)["stuck"][::SITES]
    assert stuck[61:65].min() > 0.5 and stuck[101] < 1e-6


def test_sites_may_sit_at_the_top_of_their_tube():
    values = np.minimum(np.random.default_rng(0).normal(np.linspace(80, 150, SITES), 20, (WEEKS, SITES)), 120)
    assert judged(Quantity("cm", 0, 2000), network(values.round(), 7))["none"].min() > 0.5


def test_a_few_counts_may_reach_the_top_of_their_tray():
    random = np.random.default_rng(0)
    values = np.exp(random.normal(3.5, 1, (WEEKS, SITES)))
    values[::40, :4] = 2420
    assert (
        judged(Quantity("MPN", 0, 100_000), network(values.round(), 7))["none"][values.ravel() == 2420].min()
        > 0.5
    )


def test_a_lone_gauges_drizzle_is_not_taken_for_inches():
    values = (12 * np.maximum(np.random.default_rng(0).normal(-0.3, 1, 900), 0) ** 1.8).round(1)
    alone = Readings.of(np.zeros(900), values, time=1.6e9 + np.arange(900) * 86_400.0, key=np.arange(900))
    assert judged(RAIN, alone)["inches"].max() < 0.5


def test_a_value_copied_from_another_site_is_doubted_more_than_one_just_beside_it():
    random = np.random.default_rng(0)
    values = np.geomspace(300, 600, SITES) * np.exp(
        random.normal(0, 0.04, (WEEKS, 1)) + random.normal(0, 0.03, (WEEKS, SITES))
    )
    values[[50, 100], 2] = values[[50, 100], 3] + [0, 0.3]
    copied, beside = (
        1
        - judged(Quantity("µS/cm", 0, 10_000), network(values, 7))["none"][[50 * SITES + 2, 100 * SITES + 2]]
    )
    assert copied > 3 * beside


def test_a_coarse_kit_may_repeat_itself():
    values = (7 + heat() / 25) // 0.5 * 0.5
    assert judged(Quantity("pH", 0, 14), network(values, 7))["none"].min() > 0.5


@pytest.mark.parametrize(
    ("sent", "wrong", "name"),
    [
        ([0, 0, 4.5, 2], [101], "false_zero"),
        ([14.5, 0, 4.5, 2], [100, 101], "wrong_day"),
        ([0, 0, 0, 21], [103], "several_days"),
        ([0, np.nan, np.nan, 21], [103], "several_days"),
    ],
)
def test_a_mistake_of_days_is_named(rain_model, sent, wrong, name):
    values = rain()
    values[100:104, 0] = sent
    readings = network(values, 1)
    readings = readings[~np.isnan(readings.value)]
    rows = np.isin(readings.key, np.multiply(wrong, SITES))
    assert judged(RAIN, readings, rain_model)[name][rows].min() > 0.5


def test_one_wet_gauge_does_not_make_false_zeros_of_the_dry_ones(rain_model):
    values = rain()
    values[100, 0] = 40
    assert judged(RAIN, network(values, 1), rain_model)["none"][100 * SITES + 1 : 101 * SITES].min() > 0.9


def test_a_step_change_is_doubted_at_first_and_then_accepted():
    random = np.random.default_rng(0)
    values = np.geomspace(50, 600, SITES) * np.exp(random.normal(0, 0.04, (WEEKS, SITES)))
    values[150:, 0] *= 2.5
    readings = network(values, 7)
    model = methods.fit("adaptive", Quantity("µS/cm", 0, 10_000), readings[: 150 * SITES], [{}] * SITES)
    chances = [first_answer(model, readings, week * SITES).error_probability[0] for week in range(150, 160)]
    assert chances[0] > 0.5 > max(chances[2:]) and np.median(chances[2:]) < 0.01


@pytest.mark.parametrize("weeks", [30, WEEKS])
def test_a_site_cannot_teach_the_model_that_fahrenheit_is_normal(weeks):
    values = heat()
    values[-weeks:, 0] = 1.8 * values[-weeks:, 0] + 32
    assert np.mean(judged(HEAT, network(values, 7))["fahrenheit"][::SITES][-weeks:] > 0.5) > 0.9


def test_fifteen_cloudbursts_at_one_gauge_make_none_normal():
    values = rain()
    values[-15:, 0] = np.linspace(145, 155, 15)
    assert np.mean(judged(RAIN, network(values, 1))["none"][::SITES][-15:] < 0.5) > 0.9


def test_a_new_site_is_judged_by_its_own_few_readings():
    random = np.random.default_rng(0)
    values = np.geomspace(50, 600, SITES) * np.exp(random.normal(0, 0.04, (WEEKS, SITES)))
    model = methods.fit("adaptive", Quantity("µS/cm", 0, 10_000), network(values, 7), [{}] * SITES)
    new = Readings.of(
        [0] * 6, [300, 310, 295, 305, 30.2, 299], site=[99] * 6, time=1.7e9 + np.arange(6) * 6e5
    )
    chances = model.score(new, model.profiles(new[:0], [{}])).error_probability
    assert (chances > 0.5).tolist() == [False] * 4 + [True, False]


def test_the_saved_model_holds_no_place_and_evidence_stays_out_of_the_answers():
    places = {
        "latitude": np.tile(44.1234 + np.arange(SITES) / 100, DAYS),
        "longitude": np.full(DAYS * SITES, -72.5678),
    }
    values = rain()
    values[101, 0] = 0
    readings = network(values, 1, **places)
    model = methods.fit("adaptive", RAIN, readings, [{}] * SITES)
    scores = model.score(readings, model.profiles(readings[:0], [{}] * SITES))
    assert "gauges within" in scores.evidence(101 * SITES)[0]
    assert "gauges" not in json.dumps(scores.answers()) and "-72.5" not in json.dumps(model.save())


def test_the_gradient_of_the_priors_loss_is_right(rain_model):
    for totals in (True, False):
        found = replace(rain_model.network, sites=replace(rain_model.network.sites, totals=totals))
        pool, rows = found.pool(network(rain(), 1)), np.arange(300)
        around = pool.surroundings.around(rows)
        targets = prior_fit.Targets(
            pool.value[rows], np.resize([0, 0, 0, 1, -1], 300), np.full(300, 0.1), np.full(300, 1e-3)
        )
        data = gather(pool, rows, around, pool.runs(rows, around.own)), found.sites, targets

        def loss(numbers, data=data, like=found.predictor):
            return prior_fit.loss(prior_fit.unpacked(numbers, like), *data)

        start = prior_fit.packed(type(found.predictor).usual(zeros=True)) * 0.5
        assert loss(start)[1] == pytest.approx(approx_fprime(start, lambda x: loss(x)[0], 1e-7), abs=2e-3)


def test_a_slip_that_always_leaves_the_range_is_learnt_from_there():
    values = heat().clip(5).round(1)
    slipped = np.random.default_rng(1).random(values.shape) < 0.03
    types = judged(Quantity("°C", -5, 40), network(np.where(slipped, 1.8 * values + 32, values), 7))
    assert np.quantile(types["fahrenheit"][slipped.ravel()], 0.2) > 0.5  # 41 could as well be 4.1
