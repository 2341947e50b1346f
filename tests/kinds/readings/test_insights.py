from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.observations import store
from app.core.programs import service as programs
from app.inference.readings import corrections
from app.kinds.readings import around, insights
from tests.support.api import score

RAIN = SimpleNamespace(minimum=0, maximum=200)


def posterior(*parts, scale="linear"):
    names = ("error_type", "weight", "mean", "sd")
    return {"scale": scale, "components": [dict(zip(names, part, strict=True)) for part in parts]}


def test_likely_values_are_rounded_as_a_person_would_write_them_and_merged():
    parts = (
        ("meniscus", 0.3, 9.69, 0.45),
        ("none", 0.4, 12, 0),
        ("unknown", 0.15, 10, 0),
        ("unit", 0.15, 118, 30),
    )
    peaks = corrections.peaks(12, posterior(*parts), 0, 200)
    assert [(peak["value"], peak["error_type"], peak["sharp"]) for peak in peaks] == [
        (10, "meniscus", True),
        (12, "none", True),
        (118, "unit", False),
    ]


def test_a_hump_several_millimetres_wide_is_no_answer():
    [peak] = corrections.peaks(20.9, posterior(("unknown", 0.7, 19, 5), ("unknown", 0.3, 8, 2)), 0, 200)
    assert (peak["value"], peak["weight"], peak["sharp"]) == (19, 1, False)


def test_a_likely_value_on_the_log_scale_is_a_plain_value():
    [peak] = corrections.peaks(2.5, posterior(("unit", 1, round(np.log1p(25), 9), 0), scale="log1p"), 0, 200)
    assert peak["value"] == 25


@given(st.floats(0, 200), st.floats(-20, 220), st.floats(5, 100), st.floats(0, 1))
def test_the_plots_bars_hold_all_of_the_probability(point, mean, sd, weight):
    true_value = posterior(("none", weight, point, 0), ("unknown", 1 - weight, mean, sd))
    bars = insights.chances(RAIN, true_value, np.linspace(-3, 205, 60))
    assert bars.min() >= -1e-9 and bars.sum() == pytest.approx(1)


def test_places_too_close_to_square_their_distance_are_nearby(client, database):
    for id, latitude in (("a", 0), ("b", 1e-200)):
        score(client, observer=id, id=id, latitude=latitude, longitude=0)
    with database.read() as connection:
        program = programs.find(connection)
        [near] = around.of(connection, program, store.find(connection, program, "a")).nearest
    assert (near.point.id, near.kilometres) == ("b", 0)
