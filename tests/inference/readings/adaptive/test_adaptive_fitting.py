"""What training finds, in simulated programs."""

import json
from dataclasses import replace

import numpy as np
import pytest

from app.demo import readings as simulated
from app.inference.common import CannotFit, Verdict
from app.inference.readings import methods
from app.inference.readings.data import Quantity, Readings, unverified
from benchmarks.simulated.readings import river, temperature

RAIN = Quantity("mm", 0, 200)


def judged(observer, value, true, **more):
    verdict = np.where(np.equal(value, true), Verdict.CORRECT, Verdict.CORRECTED)
    return Readings.of(observer, value, true_value=true, verdict=verdict, **more)


def lines(model):
    return {kind["name"]: (kind["slope"], kind["offset"]) for kind in model.describe()["error_types"]}


def test_planted_error_types_are_found_and_named():
    program = temperature(seed=3, events=700)
    found = lines(methods.fit("adaptive", program.quantity, program.readings, program.characteristics))
    assert found["fahrenheit"] == (1.8, 32) and found["sign"] == (-1, 0)
    assert found["too_high"] == pytest.approx((1, 5), abs=0.4)


def test_a_small_slip_that_only_verdicts_show_gets_its_share_and_is_not_left_to_unknown():
    random = np.random.default_rng(0)
    true, lot = random.gamma(2, 10, 3000).round(1), random.random(3000)
    slip = np.select([lot < 0.05, lot < 0.08], [random.normal(2.3, 0.4, 3000), random.normal(0, 8, 3000)])
    readings = judged(np.arange(3000) % 10, np.abs(true + slip).round(1), true)
    ways = methods.fit("adaptive", RAIN, readings, [{}] * 10).ways
    assert ways.share[np.abs(ways.offset - 2.3) < 0.3].sum() == pytest.approx(np.mean(lot < 0.05), rel=0.15)


def test_a_few_right_readings_do_not_make_errors_look_common():
    values = np.arange(20.0, 40)
    model = methods.fit("adaptive", Quantity("cm", 0, 900), judged(np.zeros(20), values, values), [{}])
    assert model.describe()["error_types"][0]["share"] > 0.95


def test_a_value_seen_a_few_times_is_not_taken_for_certain():
    values = np.array([3.0] * 7 + [15, 15, 1, 22])
    model = methods.fit("adaptive", RAIN, judged(np.arange(11), values, values), [{}] * 11)
    again = Readings.of([0], [3], prior_mean=[30], prior_sd=[2])
    assert model.score(again, model.profiles(again[:0], [{}])).error_probability[0] > 0.1


def test_with_no_true_values_the_estimate_beats_the_median():
    program = river(seed=3, events=600)
    blind = unverified(program.readings)
    model = methods.fit("adaptive", program.quantity, blind, program.characteristics)
    estimate = model.score(blind, model.profiles(blind, program.characteristics)).posterior.median()
    median = np.array([np.median(blind.value[blind.event == event]) for event in blind.event])
    true = program.readings.true_value
    assert np.abs(estimate - true).mean() < 0.8 * np.abs(median - true).mean()
    assert "inches" in lines(model)


def test_counts_get_a_log_scale_a_tolerance_and_each_observers_bias():
    random = np.random.default_rng(0)
    observer, true = np.arange(1200) % 20, random.lognormal(4, 1, 1200).round()
    value = (true * np.exp(random.normal(0, 0.15, 1200) - 0.35 * (observer < 4))).round()
    readings = judged(observer, value, true)
    model = methods.fit("adaptive", Quantity("birds", 0, 5000), readings, [{}] * 20)
    profiles = model.profiles(readings, [{}] * 20)
    assert model.describe()["scale"] == "log1p" and model.tolerance[1] > 0.2
    estimates = model.score(Readings.of([0, 10], [100, 100]), profiles).posterior.median()
    assert estimates == pytest.approx([140, 100], rel=0.08)
    assert "too low" in model.describe_observers(profiles[:1])[0]["message"]


def test_a_drifting_line_keeps_its_name():
    random = np.random.default_rng(0)
    true, wrong = random.gamma(2, 10, 600).round(1), random.random(600) < 0.15
    model = None
    for offset in (3.6, 4.5):
        readings = judged(np.arange(600) % 10, (true + offset * wrong).round(1), true)
        model = methods.fit("adaptive", RAIN, readings, [{}] * 10, previous=model)
        assert lines(model)["meniscus"][1] == pytest.approx(offset, abs=0.1)


def test_verdicts_on_flagged_readings_do_not_inflate_the_error_rate():
    program = simulated.rain(seed=1, observers=50, days=100)
    readings = replace(program.readings, latitude=np.full(len(program.readings), np.nan))
    wrong = readings.value != readings.true_value
    # The flag knows who is careless, as a model would.
    rate = np.bincount(readings.observer, wrong) / np.bincount(readings.observer)
    flagged = (rate[readings.observer] > np.quantile(rate, 0.8)) & (readings.value > 0)
    seen = flagged | (np.random.default_rng(0).random(len(wrong)) < 0.05)
    known = unverified(replace(readings, selection=np.where(flagged, 1, 0.05)), ~seen)
    model = methods.fit("adaptive", program.quantity, known, program.characteristics)
    scores = model.score(unverified(known), model.profiles(known, program.characteristics))
    assert wrong[seen].mean() > 2 * wrong.mean()
    assert scores.error_probability.mean() == pytest.approx(wrong.mean(), abs=0.015)


def test_a_few_verdicts_keep_the_starters_types_and_errors_alone_set_no_tolerance():
    true = np.arange(5.0, 35)
    readings = judged(np.arange(30) % 5, true + 2, true, selection=np.ones(30))
    model = methods.fit(
        "adaptive", RAIN, readings, [{}] * 5, previous=methods.rainfall_starter("adaptive", RAIN)
    )
    assert list(lines(model)) == [
        "none",
        "unit",
        "meniscus",
        "10_times_too_large",
        "false_zero",
        "stuck",
        "unknown",
    ]
    assert model.tolerance == (0, 0)


VALUES = np.arange(40.0)
DEGENERATE = {
    "no errors": judged(np.arange(40) % 2, VALUES, VALUES),
    "one reading": judged([0], [3.0], [3.0]),
    "one value": judged(np.zeros(40), np.full(40, 7.0), np.full(40, 7.0)),
    "one wrong value": judged(np.zeros(40), np.full(40, 7.0), np.full(40, 5.0)),
    "only zeros in events": Readings.of(np.arange(90) % 2, np.zeros(90), event=np.arange(90) // 2),
    "unverified": Readings.of(np.zeros(40), VALUES),
    "rejections": Readings.of(np.zeros(40), VALUES, verdict=np.full(40, Verdict.REJECTED)),
    "a wild row": judged(np.zeros(41), [*VALUES, 1e300], [*VALUES, 4]),
    "a wild truth": judged(np.zeros(41), [*VALUES, 4], [*VALUES, 1e300]),
}


@pytest.mark.parametrize("readings", DEGENERATE.values(), ids=DEGENERATE)
def test_a_degenerate_program_trains_and_scores(readings):
    model = methods.fit("adaptive", RAIN, readings, [{}, {}])
    profiles = model.profiles(readings, [{}, {}])
    scores = model.score(Readings.of([0, 1, 0, 0], [7, 0, 12.5, 900]), profiles)
    said = model.save(), model.describe(), model.describe_observers(profiles), scores.answers()
    json.dumps([*said, model.score(readings, profiles).answers()], allow_nan=False)
    assert scores.error_probability[3] == 1


def test_with_nothing_in_range_it_says_so():
    with pytest.raises(CannotFit, match="range"):
        methods.fit("adaptive", RAIN, Readings.of([0], [900]), [{}])
