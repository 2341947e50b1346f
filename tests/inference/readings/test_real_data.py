"""The README's figures, on the public data sets. Here one seed stands for the benchmark's five."""

import numpy as np
import pytest

from app.inference.readings import metrics, trials
from benchmarks.readings import datasets, first_day
from benchmarks.readings.checks import plain_check
from benchmarks.readings.first_day import chances
from benchmarks.readings.networks import SERIES, plant

pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize(("name", "least"), [("vermont-rain", 0.84), ("sunapee-conductivity", 0.76)])
def test_simulated_errors_are_found_with_no_verdicts(name, least):
    load, kinds = SERIES[name]
    network = plant(load(), kinds, seed=0)
    found = first_day.precision(network, chances(network))
    assert found > least and found > first_day.precision(network, plain_check(network))


def test_import_training_and_export_give_the_models_own_scores():
    load, kinds = SERIES["back-bay-temperature"]
    network = plant(load(), kinds, seed=0)
    exported = first_day.judged(network)[0]
    assert first_day.precision(network, exported) > 0.8
    assert exported == pytest.approx(chances(network), abs=1e-3)


@pytest.mark.parametrize("name", ["vermont-rain", "back-bay-ph", "back-bay-salinity"])
def test_untouched_data_is_left_alone(name):
    assert np.mean(chances(SERIES[name][0]()) > 0.5) <= 0.005


def test_with_verdicts_the_top_tenth_of_nepals_readings_holds_over_half_of_the_errors():
    data = datasets.nepal()
    learn = trials.learner("adaptive", data.quantity, data.characteristics)
    held = trials.cross_validate(learn, data.readings, data.splits["fold"].astype(int))
    wrong = data.readings.value != data.readings.true_value
    figures = metrics.detection(held.error_probability, wrong, np.ones(len(wrong)))
    assert figures["average_precision"] >= 0.49 and figures["errors_in_top_share"] > 0.52
