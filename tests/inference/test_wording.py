"""Words match numbers, and a named value has no more digits than the data."""

import math
import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.inference.readings import corrections, methods
from app.inference.readings.data import Quantity, Readings
from app.inference.species import reasons as species

RAIN = Quantity("mm", 0, 200)
starter = cache(lambda method: methods.rainfall_starter(method, RAIN))


@st.composite
def events(draw):
    """Readings of one event, with slips among them, and the decimals that they are written with."""
    decimals, truth = draw(st.integers(0, 2)), draw(st.floats(0, 60))
    factors = draw(st.lists(st.sampled_from([1, 1, 0.1, 10, 1 / 25.4, 1.2, -1]), min_size=1, max_size=4))
    values, sd = np.round(np.multiply(factors, truth), decimals), draw(st.sampled_from([math.nan, 2, 10]))
    same = np.ones(len(values))
    prior = {"prior_mean": same * (math.nan if math.isnan(sd) else truth), "prior_sd": same * sd}
    return Readings.of(np.arange(len(values)), values, event=0 * same, **prior), decimals


def answered(method, readings):
    model = starter(method)
    answers = model.score(readings, model.profiles(readings[:0], [{}] * len(readings))).answers()
    return zip(readings.value.tolist(), answers, strict=True)


@pytest.mark.parametrize("method", methods.METHODS)
@settings(max_examples=150)
@given(event=events())
def test_a_readings_words_match_its_numbers(method, event):
    lines = starter(method).lines.lines
    for value, answer in answered(method, event[0]):
        error, said = answer["error_probability"], answer["reasons"][0]
        if not 0 <= value <= 200:
            assert answer["correction"] is None and said.endswith("0 to 200 mm.")
            continue
        lead = (
            "Probably (?!right)" if error > 0.5 else "Possibly" if error >= 0.1 else "Probably right|Nothing"
        )
        assert re.match(lead, said)
        for line in lines:
            assert f"Probably {line.label}" not in said or answer["error_types"][line.name] > 0.5
        if error > 0.5 and "would be" in said:
            assert answer["correction"]["probability"] > 0.5


@pytest.mark.parametrize("method", methods.METHODS)
@settings(max_examples=150)
@given(event=events())
def test_the_named_value_is_the_first_suggestion_and_has_the_datas_digits(method, event):
    readings, decimals = event
    for value, answer in answered(method, readings):
        named, quoted = answer["correction"], re.findall(r"be about ([\d.]+) mm", " ".join(answer["reasons"]))
        assert list(map(float, quoted)) == ([named["value"]] if named else [])
        offered = [
            peak["value"] for peak in corrections.peaks(value, answer["true_value"], 0, 200) if peak["sharp"]
        ]
        assert all(round(each, decimals) == each for each in offered)
        if named:
            assert named["value"] == next(each for each in offered if each != value)
            assert named["probability"] <= answer["error_probability"] + 1e-9


@settings(max_examples=300)
@given(error=st.floats(0, 1), share=st.floats(0, 1), too_high=st.sampled_from([0, 0.3, 0.9]))
def test_a_records_words_match_its_numbers(error, share, too_high):
    judged = error, 0, False, False, 0.5, 0, 0, False, 0, too_high, 3, None
    facts = species.Facts(0.2, 20, 100, 25, 15, *judged, 90, 0.3, False, False, False)
    named = species.correction(facts, {"Marsh Tit": error * share})
    reasons = species.reasons(facts, named, [])
    said = " ".join(reasons)
    assert reasons[0].startswith("Probably") == (error > 0.5)
    assert reasons[0].startswith("Possibly") == (0.1 <= error <= 0.5)
    assert ("Marsh Tit" in said) == bool(named)
    assert "Probably a mistake" not in said or error * share > 0.5
    assert "Probably miscounted" not in said or too_high > 0.5
    assert ("count of 90" in said) == (too_high > 0)
