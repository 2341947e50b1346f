from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from app.inference.common import Verdict
from app.inference.readings import context_fit, methods, neighbours
from app.inference.readings.context import Trust
from app.inference.readings.data import Qualifier, Quantity, Readings, unverified
from app.inference.readings.mixture import Mixture, Scale

RAIN, SCALE = Quantity("mm", 0, 200), Scale(0, 200)
NAN = np.nan


@pytest.fixture(params=methods.METHODS)
def starter(request):
    return methods.rainfall_starter(request.param, RAIN)


def score(model, values, observers=None, **columns):
    observers = np.arange(len(values)) if observers is None else np.array(observers)
    columns = {name: np.broadcast_to(column, len(values)) for name, column in columns.items()}
    readings = Readings.of(observers, values, **columns)
    return model.score(readings, model.profiles(readings[:0], [{}] * (observers.max() + 1)))


def first(model, values, **columns):
    return score(model, values, **columns).error_probability[0]


def near(count):
    return {"latitude": 27.7 + np.arange(count) / 200, "longitude": 85.3, "time": 0}


def test_an_observer_counts_once_in_an_event(starter):
    once = first(starter, [2.5, 25], event=0)
    assert first(starter, [2.5, 25, 25, 25], observers=[0, 1, 1, 1], event=0) == pytest.approx(once, abs=1e-3)
    assert first(starter, [2.5, 2.5], observers=[0, 0], event=0) == pytest.approx(first(starter, [2.5]))


def test_an_observers_latest_reading_speaks_for_them(starter):
    assert first(starter, [25, 90, 25], observers=[0, 1, 1], event=0, time=[0, 1, 2]) < 0.01
    assert first(starter, [25, 90, 25], observers=[0, 1, 1], event=0, time=[0, 2, 1]) > 0.1


@pytest.mark.parametrize(("value", "wrong"), [(40, 0), (41, 1), (4, 1), (190, 1)])
def test_a_verified_mate_gives_the_true_value(starter, value, wrong):
    scores = score(starter, [value, 43], event=0, true_value=[NAN, 40], verdict=[0, Verdict.CORRECTED])
    assert scores.error_probability[0] == pytest.approx(wrong, abs=1e-3)
    assert scores.posterior.median()[0] == pytest.approx(40)


def test_a_rejected_mate_says_nothing(starter):
    rejected = first(starter, [2.5, 25], event=0, verdict=[0, Verdict.REJECTED])
    assert rejected == pytest.approx(first(starter, [2.5]), abs=1e-3)


def test_a_thousand_readings_of_an_event_agree_on_its_true_value(starter):
    values = np.random.default_rng(0).choice([15, 1.5, 17, 154, 60], 1000, p=[0.7, 0.1, 0.1, 0.05, 0.05])
    scores = score(starter, values, event=0)
    assert scores.posterior.median() == pytest.approx(15, abs=0.01)
    assert scores.error_probability == pytest.approx((values != 15).astype(float), abs=0.01)


def test_the_order_of_rows_does_not_matter(valley_model, valley):
    readings = unverified(valley.readings[:300])
    readings.event[:40] = 10**6
    profiles = valley_model.profiles(valley.readings, valley.characteristics)
    order = np.random.default_rng(0).permutation(300)
    shuffled = valley_model.score(readings[order], profiles).error_probability
    assert shuffled == pytest.approx(
        valley_model.score(readings, profiles).error_probability[order], abs=1e-8
    )


def test_a_reading_gets_the_same_score_as_one_target_or_one_of_many(valley_model, valley):
    readings, profiles = (
        unverified(valley.readings[:100]),
        valley_model.profiles(valley.readings, valley.characteristics),
    )
    together = valley_model.score(readings, profiles).error_probability
    for row in range(0, 100, 9):
        single = valley_model.score(readings[np.roll(np.arange(100), -row)], profiles, 1)
        assert single.error_probability[0] == pytest.approx(together[row], abs=1e-6)


def test_neighbours_expose_a_unit_error_and_clear_a_right_reading(valley_model):
    scores = score(valley_model, [2.5, 24, 27, 22, 30, 25], **near(6))
    assert scores.error_probability[0] > 0.8 > 0.2 > scores.error_probability[1:].max()
    assert "Nearby readings at about the same time point to a higher value." in scores.answers()[0]["reasons"]


@pytest.mark.parametrize("values", [[15, 150], [15, 0], [15, 150, 14], [15, 150, 14, 17, 13], [15, 4500]])
def test_one_bad_neighbour_does_not_condemn_a_good_reading(valley_model, starter, values):
    for model in (valley_model, starter):
        assert first(model, values, **near(len(values))) < 0.35


def test_close_neighbours_count_before_any_training(starter):
    answer = score(starter, [2.5, 24, 27, 22, 30], **near(5)).answers()[0]
    assert answer["error_probability"] > 0.4
    assert "Nearby readings at about the same time point to a higher value." in answer["reasons"]


@pytest.mark.parametrize("tolerance", [{"tolerance": 5}, {"relative_tolerance": 0.05}])
def test_before_any_training_readings_within_the_tolerance_agree(tolerance):
    model = methods.starter("adaptive", Quantity("cm", 0, 900, **tolerance))
    chances = score(model, [100, 103, 98, 140], event=0).error_probability
    assert chances[:3].max() < 0.05 and chances[3] > 0.99
    assert first(model, [0]) < 0.1


def test_a_cloudburst_that_several_gauges_saw_is_no_error(valley_model, starter):
    for model in (valley_model, starter):
        assert score(model, [120, 110, 124, 12, 9, 11, 14], **near(7)).error_probability[:3].max() < 0.35
        reasons = score(model, [120, 110, 124, 12, 9, 11, 14], **near(7)).answers()[0]["reasons"]
        assert "Nearby readings at about the same time do not speak against it." in reasons
    assert first(valley_model, [120, 12, 9, 11, 14], **near(5)) > 0.9


@pytest.mark.parametrize("apart", [{"time": [0, 1e7, 1e7]}, {"latitude": [0, 27, 27]}])
def test_readings_far_off_are_no_neighbours(starter, apart):
    assert first(starter, [60, 6, 6], **near(3) | apart) == pytest.approx(first(starter, [60]))


@pytest.mark.parametrize("days", [[3, 1, 1], [1, 3, 3]])
def test_the_published_model_leaves_out_what_may_be_several_days(days):
    model = methods.rainfall_starter("eisma2023", RAIN)
    assert first(model, [60, 6, 6], days=days, **near(3)) == pytest.approx(first(model, [60]))


def test_neighbours_meet_across_the_date_line(starter):
    place = {"latitude": 0, "longitude": [179.99, -179.99, -179.98], "time": 0}
    assert first(starter, [2.5, 25, 26], **place) > 1.5 * first(starter, [2.5])


def test_a_mate_is_not_also_a_neighbour(starter):
    assert first(starter, [2.5, 25], event=0, **near(2)) == pytest.approx(first(starter, [2.5, 25], event=0))


def test_an_outside_estimate_sent_with_each_reading_of_an_event_counts_once(starter):
    once = first(starter, [2.5, 25], event=0, prior_mean=[NAN, 8], prior_sd=[NAN, 9])
    assert first(starter, [2.5, 25], event=0, prior_mean=8, prior_sd=9) == pytest.approx(once)
    assert once < first(starter, [2.5, 25], event=0)


def test_an_overflow_puts_the_true_value_at_or_above_the_reading(starter):
    for value in (100, 200):
        (answer,) = score(starter, [value], qualifier=Qualifier.AT_LEAST).answers()
        assert answer["error_probability"] < 0.05
        assert answer["true_value"]["interval"][0] >= value
        assert "overflowed" in " ".join(answer["reasons"])
    assert first(starter, [130, 100], event=0, qualifier=[0, Qualifier.AT_LEAST]) < 0.2


def test_a_result_below_the_limit_of_detection_puts_the_true_value_at_or_below_it(starter):
    (answer,) = score(starter, [20], qualifier=Qualifier.AT_MOST).answers()
    assert answer["error_probability"] < 0.05 and answer["correction"] is None
    assert answer["true_value"]["median"] < 20 and answer["true_value"]["interval"][1] < 60
    assert "limit of detection" in " ".join(answer["reasons"])
    assert first(starter, [12, 20], event=0, qualifier=[0, Qualifier.AT_MOST]) < 0.2
    assert first(starter, [20, 90, 90], event=0, qualifier=[Qualifier.AT_MOST, 0, 0]) > 0.5


def test_a_confirmed_bound_is_no_true_value_for_its_event(starter):
    confirmed = {"verdict": [0, Verdict.CORRECT], "true_value": [NAN, 20]}
    assert first(starter, [12, 20], event=0, qualifier=[0, Qualifier.AT_MOST], **confirmed) < 0.2


def test_an_overflow_beyond_the_range_leaves_the_true_value_at_its_top(starter):
    within, beyond = score(starter, [150, 250], qualifier=Qualifier.AT_LEAST).answers()
    assert beyond["true_value"]["median"] == pytest.approx(200)
    assert "would be about" not in " ".join(within["reasons"] + beyond["reasons"])


def test_a_divided_event_does_not_speak_against_its_majority(starter):
    agreeing, _, odd = score(starter, [15, 15, 154], event=0).answers()
    assert "The other readings of this event do not speak against it." in agreeing["reasons"]
    assert "The other readings of this event point to a lower value." in odd["reasons"]


def test_a_suggested_value_has_no_decimals_that_are_mere_noise(starter):
    (answer,) = score(starter, [2.5], prior_mean=24, prior_sd=2).answers()
    assert answer["reasons"][0].endswith("about 25 mm.")


def test_a_trace_and_days_of_silence_are_put_in_words(starter):
    trace, total = score(starter, [0, 60], qualifier=[Qualifier.TRACE, 0], days=[1, 3]).answers()
    assert trace["true_value"]["median"] < 0.05
    assert "A trace" in " ".join(trace["reasons"])
    assert "up to 3 days" in " ".join(total["reasons"])


def trust_from(readings):
    return context_fit.fit_trust(readings, SCALE, Mixture.of(0.0, 100.0, 1e4), np.random.default_rng(0))


def test_an_overconfident_outside_source_is_believed_less():
    random = np.random.default_rng(0)
    truth = random.uniform(20, 180, 500)
    readings = Readings.of(np.zeros(500), truth, prior_mean=random.normal(truth, 6), prior_sd=np.full(500, 2))
    assert trust_from(readings).outside_stretch == 3


def test_the_reach_follows_how_far_and_how_long_values_are_alike():
    random = np.random.default_rng(0)
    km, hours = random.uniform(0, 3000, 1500), random.uniform(0, 900, 1500)

    def reach(pattern):
        columns = {"latitude": km / 111, "longitude": np.zeros(1500), "time": hours * 3600}
        return trust_from(Readings.of(np.arange(1500), 100 + 50 * np.sin(pattern), **columns)).reach

    local, passing = reach(km / 10), reach(hours / 4)
    assert local.kilometres < passing.kilometres
    assert local.seconds > passing.seconds


def test_neighbours_that_tell_nothing_come_to_count_for_nothing(valley):
    values = np.random.default_rng(0).uniform(0, 200, len(valley.readings))
    trust = trust_from(replace(unverified(valley.readings), value=values))
    learned, cautious = (
        replace(methods.rainfall_starter("eisma2023", RAIN), trust=t) for t in (trust, Trust())
    )
    alone, group = first(learned, [9.5]), [9.5, 95]
    assert first(learned, group, **near(2)) < 1.3 * alone < first(cautious, group, **near(2))


def test_the_gradient_of_the_neighbours_loss_is_right(valley):
    readings = valley.readings[:300]
    nearby = neighbours.find(readings, np.arange(300), Trust().reach, SCALE)
    truth = readings.true_value[nearby.rows]
    data = *neighbours.clues(nearby, SCALE), nearby.voices, truth, context_fit.histogram(truth), SCALE
    start = neighbours.CAUTIOUS.ravel() + np.random.default_rng(0).normal(0, 0.1, neighbours.CAUTIOUS.size)
    numerical = approx_fprime(start, lambda strength: context_fit.neighbour_loss(strength, *data)[0], 1e-7)
    assert context_fit.neighbour_loss(start, *data)[1] == pytest.approx(numerical, abs=1e-4)
