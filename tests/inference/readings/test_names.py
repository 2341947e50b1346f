import numpy as np
import pytest

from app.inference.readings.community_fit import Levels, summarize
from app.inference.readings.naming import name_line


@pytest.mark.parametrize(
    ("slope", "offset", "unit", "name", "words"),
    [
        (0.1, 0, "mm", "unit", "centimetres"),
        (0.1, 0, "birds", "unit", "10 times too small"),
        (0.0394, 0, "Millimeters", "inches", "in inches, not millimetres"),
        (100, 0, "birds", "100_times_too_large", "100 times too large"),
        (1, 2.3, "mm", "meniscus", "curve"),
        (1, 2.3, "°C", "too_high", "about 2.3 °C too high"),
        (1.8, 32, "C", "fahrenheit", "Fahrenheit"),
        (-1, 0, "°C", "sign", "sign"),
        (-1, 900, "cm", "reversed", "wrong end"),
        (0.7, 0, "birds", "underestimate", "70%"),
    ],
)
def test_a_line_is_named_for_what_it_does(slope, offset, unit, name, words):
    line = name_line(slope, offset, 0.3, unit, [])
    assert line.name == name
    assert words in line.label


def test_a_taken_name_is_numbered():
    assert name_line(1, 50, 1, "cm", ["too_high", "too_high_2"]).name == "too_high_3"


def test_like_communities_keep_their_names_when_their_order_changes():
    types = ["none", "unit", "unknown"]
    before = [
        {"name": "few", "error_types": {"none": 0.97, "unit": 0.03, "unknown": 0.0}},
        {"name": "few_2", "error_types": {"none": 0.96, "unit": 0.0, "unknown": 0.04}},
    ]
    now = summarize(np.eye(2), np.array([[960.0, 40, 0], [970, 0, 30]]), Levels([{}, {}]), types, before)
    assert now.names[now.rates[:, 1].argmax()] == "few"
    assert now.names[now.rates[:, 2].argmax()] == "few_2"


def test_a_level_that_could_identify_someone_stays_out_of_the_model():
    people = [{"name": f"person {index}", "school": "ab"[index % 2]} for index in range(8)]
    assert Levels(people).pairs == [("school", "a"), ("school", "b")]
