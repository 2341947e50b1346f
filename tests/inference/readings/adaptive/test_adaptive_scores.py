"""What a trained model says of readings and of observers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.demo import readings as simulated
from app.inference.common import Verdict
from app.inference.readings import methods
from app.inference.readings.data import Qualifier, Quantity, Readings, unverified


@pytest.fixture(scope="module")
def rain():
    return simulated.rain(observers=30, days=80)


@pytest.fixture(scope="module")
def model(rain):
    # In whole millimetres, as on a real gauge, so that the digits do not give a meniscus error away.
    value = np.where(np.array(rain.planted) == "meniscus", rain.readings.value.round(), rain.readings.value)
    placeless = replace(rain.readings, value=value, latitude=np.full(len(value), np.nan))
    return methods.fit("adaptive", rain.quantity, placeless, rain.characteristics)


def record(*runs, timed=True):
    """One observer's verdicts, oldest first, from runs of (how many, how far too high)."""
    miss = np.concatenate([np.full(count, off, float) for count, off in runs])
    true = 5.0 + np.arange(len(miss)) * 7 % 30
    return Readings.of(
        np.zeros(len(miss)),
        true + miss,
        true_value=true,
        verdict=np.where(miss == 0, Verdict.CORRECT, Verdict.CORRECTED),
        time=np.arange(len(miss)) if timed else np.full(len(miss), np.nan),
    )


def chance(model, history, value=41.0):
    return model.score(Readings.of([0], [value]), model.profiles(history, [{}])).error_probability[0]


def test_one_verdict_changes_the_next_score(model):
    assert chance(model, record((1, 2))) > chance(model, record((0, 0))) > chance(model, record((10, 0)))


def test_someone_who_has_learnt_stops_being_suspected(model):
    assert chance(model, record((12, 2))) > 0.5
    assert chance(model, record((12, 2), (40, 0))) < 0.1
    assert chance(model, record((40, 0), (12, 2))) > 0.4


def test_the_order_of_history_without_times_says_nothing(model):
    history = record((12, 2), (40, 0), timed=False)
    assert chance(model, history) == pytest.approx(chance(model, history[::-1]), abs=1e-5)


@pytest.mark.parametrize(("timed", "size", "row"), [(True, 20, 3), (True, 20, 25), (False, 200, 0)])
def test_a_reading_is_scored_as_if_it_had_no_verdict(model, timed, size, row):
    history = record((6, 2), (size, 0), timed=timed)
    others = history[np.arange(len(history)) != row]
    scored = model.score(history[row : row + 1], model.profiles(history, [{}]))
    unseen = model.score(unverified(history[row : row + 1]), model.profiles(others, [{}]))
    assert scored.error_probability == pytest.approx(unseen.error_probability, rel=1e-3)


def test_an_observer_is_taught_their_habit_and_thanked_once_it_is_gone(model):
    before, after = (
        model.describe_observers(model.profiles(history, [{}]))[0]
        for history in (record((12, 2)), record((12, 2), (40, 0)))
    )
    assert before["habits"] == ["meniscus"] and "eye level" in before["message"]
    assert after["habits"] == [] and after["message"].startswith("Thank you")


def test_an_overflow_means_at_least_the_reading(model):
    overflow = Readings.of([0], [150], qualifier=[Qualifier.AT_LEAST])
    assert model.score(overflow, model.profiles(overflow[:0], [{}])).posterior.median()[0] > 150


def test_a_saved_model_answers_the_same_in_a_batch_and_singly(model, rain):
    loaded = methods.load(json.loads(json.dumps(model.save(), allow_nan=False)))
    profiles = model.profiles(rain.readings, rain.characteristics)
    assert np.isfinite(profiles).all()
    some = Readings.of(rain.readings.observer[-40:], rain.readings.value[-40:])
    together = model.score(some, profiles)
    assert loaded.score(some, profiles).answers() == together.answers()
    singly = [loaded.score(some[row : row + 1], profiles).error_probability[0] for row in range(40)]
    assert singly == pytest.approx(together.error_probability, abs=1e-6)


def test_other_readings_of_the_event_expose_a_slip(model):
    event = Readings.of([0, 1, 2], [15, 15, 154], event=[0, 0, 0])
    profiles = model.profiles(event[:0], [{}] * 3)
    assert model.event(event, profiles)["median"] == 15
    assert (model.score(event, profiles).error_probability > 0.5).tolist() == [False, False, True]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(-1e300, 1e300) | st.floats(0, 200), min_size=1, max_size=4), st.booleans())
def test_any_number_gets_a_finite_answer(model, values, shared_event):
    readings = Readings.of(range(len(values)), values, event=[shared_event - 1] * len(values))
    for each in (model, methods.starter("adaptive", Quantity("°C", -40, 45, tolerance=0.5))):
        answers = each.score(readings, each.profiles(unverified(readings), [{}] * len(values))).answers()
        json.dumps(answers, allow_nan=False)
        assert all(sum(answer["error_types"].values()) == pytest.approx(1) for answer in answers)


def test_a_habit_that_nobody_has_shown_before_counts_after_a_few_verdicts():
    random = np.random.default_rng(0)
    clean = random.integers(10, 400, 600).astype(float)
    history = Readings.of(random.integers(0, 30, 600), clean, true_value=clean, verdict=np.ones(600))
    model = methods.fit("adaptive", Quantity("cm", 0, 900), history, [{}] * 30)

    def chance_after(mistakes):
        truth = clean[:mistakes]
        record = Readings.of(np.zeros(mistakes), truth + 7, true_value=truth, verdict=np.full(mistakes, 2))
        return model.score(Readings.of([0], [123]), model.profiles(record, [{}])).error_probability[0]

    assert chance_after(1) < 0.1
    assert chance_after(8) > 0.5
