"""What every method promises."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.inference.common import CannotFit, Verdict
from app.inference.readings import methods
from app.inference.readings.data import Qualifier, Quantity, Readings, unverified

RAIN = Quantity("mm", 0, 200)
QUANTITIES = [
    RAIN,
    Quantity("°C", -40, 45, tolerance=0.5),
    Quantity("hPa", 950, 1050),
    Quantity("mg/l", 0, 0.01),
    Quantity("birds", 0, 1e9, relative_tolerance=0.2),
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def answers(model, readings):
    return model.score(readings, model.profiles(readings[:0], [{}] * (readings.observer.max() + 1))).answers()


def assert_well_formed(answer, quantity):
    json.dumps(answer, allow_nan=False)
    types, true_value = answer["error_types"], answer["true_value"]
    assert sum(types.values()) == pytest.approx(1, abs=1e-9)
    assert sum(answer["community"].values()) == pytest.approx(1, abs=1e-9)
    assert 0 <= answer["error_probability"] == pytest.approx(1 - types["none"], abs=1e-9)
    for name, chance in types.items():
        weights = [part["weight"] for part in true_value["components"] if part["error_type"] == name]
        assert sum(weights) == pytest.approx(chance, abs=1e-9)
    lower, upper = true_value["interval"]
    assert quantity.minimum <= lower <= true_value["median"] <= upper <= quantity.maximum
    assert answer["expected_error"] >= 0
    assert answer["reasons"]


@st.composite
def awkward_readings(draw, quantity):
    inside = st.floats(quantity.minimum, quantity.maximum)
    number = inside | st.sampled_from([quantity.minimum, quantity.maximum]) | st.floats(-1e15, 1e15)
    size = draw(st.integers(1, 6))

    def column(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    truth = np.array(column(st.just(math.nan) | inside))
    return Readings.of(
        column(st.integers(0, 3)),
        column(number),
        qualifier=column(st.sampled_from([0, 0, 0, Qualifier.AT_LEAST, Qualifier.AT_MOST])),
        event=column(st.integers(-1, 1)),
        time=column(st.sampled_from([math.nan, 0, 60])),
        latitude=column(st.sampled_from([math.nan, 27.7, 27.71, 90])),
        longitude=np.full(size, 85.3),
        prior_mean=column(st.just(math.nan) | number),
        prior_sd=column(st.sampled_from([1e-300, 1e-9, 1, 1e15, 1e300])),
        verdict=np.where(np.isnan(truth), column(st.sampled_from([0, Verdict.REJECTED])), Verdict.CORRECTED),
        true_value=truth,
    )


@pytest.mark.parametrize("method", methods.METHODS)
@pytest.mark.parametrize("quantity", QUANTITIES, ids=lambda quantity: quantity.unit)
@given(data=st.data())
def test_a_starter_answers_anything_in_the_promised_form(method, quantity, data):
    model, readings = methods.starter(method, quantity), data.draw(awkward_readings(quantity))
    for value, answer in zip(readings.value, answers(model, readings), strict=True):
        assert_well_formed(answer, quantity)
        assert any("untrained" in reason for reason in answer["reasons"])
        if not quantity.minimum <= value <= quantity.maximum:
            assert answer["error_probability"] > 0.999
            assert "outside the program's range" in answer["reasons"][0]
    json.dumps(model.event(readings, model.profiles(readings, [{}] * 4)), allow_nan=False)


@given(readings=awkward_readings(RAIN))
def test_a_trained_model_answers_anything_in_the_promised_form(valley_model, readings):
    for answer in answers(valley_model, readings):
        assert_well_formed(answer, RAIN)
        assert not any("untrained" in reason for reason in answer["reasons"])


def test_a_saved_model_is_small_and_scores_the_same(valley_model, valley):
    text = json.dumps(valley_model.save(), allow_nan=False)
    loaded, readings = methods.load(json.loads(text)), unverified(valley.readings[:60])
    assert len(text) < 200_000
    assert answers(loaded, readings) == answers(valley_model, readings)
    assert loaded.describe() == valley_model.describe()


def test_a_reading_is_never_scored_with_its_own_verdict(valley_model, valley):
    readings = valley.readings[:200]
    row = np.flatnonzero(readings.value != readings.true_value)[-1]
    readings = readings[: row + 1]
    hidden = unverified(readings, np.arange(row + 1) == row)
    seen, unseen = (
        valley_model.score(known[::-1][:], valley_model.profiles(known, valley.characteristics), 1)
        for known in (readings, hidden)
    )
    assert seen.error_probability == pytest.approx(unseen.error_probability, rel=0.1)


def test_verdicts_change_the_observers_next_score_at_once(valley_model):
    record = Readings.of(
        [0] * 8 + [1] * 8, [12] * 16, true_value=[10] * 8 + [12] * 8, verdict=[2] * 8 + [1] * 8
    )
    profiles = valley_model.profiles(record, [{}, {}])
    careless, careful = valley_model.score(Readings.of([0, 1], [22, 22]), profiles).error_probability
    assert careless > 2 * careful


@pytest.mark.parametrize("method", methods.METHODS)
def test_the_rainfall_starter_knows_centimetres_from_an_outside_estimate(method):
    model = methods.rainfall_starter(method, RAIN)
    (answer,) = answers(model, Readings.of([0], [2.5], prior_mean=[24], prior_sd=[4]))
    assert answer["error_types"]["unit"] > 0.5
    assert answer["true_value"]["median"] == pytest.approx(25, abs=1)
    assert "centimetres" in answer["reasons"][0]


@pytest.mark.parametrize("method", methods.METHODS)
@pytest.mark.parametrize(
    "values", [np.full(60, 5.0), np.zeros(60), np.arange(60.0)], ids=["fives", "zeros", "varied"]
)
def test_one_observer_with_no_errors_trains_or_is_told_why_not(method, values):
    readings = Readings.of(np.zeros(60), values, true_value=values, verdict=np.full(60, Verdict.CORRECT))
    try:
        model = methods.fit(method, RAIN, readings, [{}])
    except CannotFit as refusal:
        assert len(str(refusal).split()) > 5
    else:
        for answer in answers(model, Readings.of([0, 0, 0], [0, 5, 170.5])):
            assert_well_formed(answer, RAIN)


def test_no_readings_give_no_answers(valley_model):
    nothing = Readings.of([], [])
    assert valley_model.score(nothing, valley_model.profiles(nothing, [])).answers() == []


def test_15_15_and_154_give_15_whoever_sent_them(valley_model, valley):
    profiles = valley_model.profiles(valley.readings, valley.characteristics)
    for first in range(28):
        event = Readings.of([first, first + 1, first + 2], [15, 15, 154], event=[0] * 3)
        assert valley_model.event(event, profiles)["median"] == pytest.approx(15, abs=0.01)


@pytest.mark.parametrize("method", methods.METHODS)
def test_a_reason_never_offers_the_reading_as_its_own_correction(method):
    values = np.arange(0, 60)
    for value, answer in zip(
        values, answers(methods.rainfall_starter(method, RAIN), Readings.of(0 * values, values)), strict=True
    ):
        assert f"about {value} mm." not in answer["reasons"][0]
