"""Results below a limit of detection, and outside estimates, beside the local prior."""

from dataclasses import replace

import numpy as np
import pytest

from app.inference.readings import methods
from app.inference.readings.data import Qualifier, Quantity, Readings

SITES, WEEKS, LIMIT, NOISE = 8, 120, 10.0, 0.2
NOBODY, PHOSPHORUS = [{}] * SITES, Quantity("µg/L", 0, 5000)
TURN, SITE = np.divmod(np.arange(SITES * WEEKS), SITES)
_RANDOM = np.random.default_rng(0)
EXPECTED = np.geomspace(2, 50, SITES)[SITE] * np.exp(_RANDOM.normal(0, 0.4, WEEKS))[TURN]
TRUE = (EXPECTED * np.exp(_RANDOM.normal(0, NOISE, len(SITE)))).round(1)


def network(value, limit=0.0, **columns):
    qualifier, time = (value < limit) * Qualifier.AT_MOST, 1.6e9 + TURN * 604_800.0
    value = np.maximum(value, limit)
    return Readings.of(SITE, value, qualifier=qualifier, time=time, key=np.arange(len(SITE)), **columns)


def fitted(readings):
    return methods.fit("adaptive", PHOSPHORUS, readings, NOBODY)


def scores(model, readings):
    return model.score(readings, model.profiles(readings[:0], NOBODY))


@pytest.fixture(scope="module")
def model():
    return fitted(network(TRUE, LIMIT))


def test_a_series_may_be_half_below_the_limit(model):
    readings = network(TRUE, LIMIT)
    found, below = scores(model, readings), readings.side < 0
    assert 0.45 < below.mean() < 0.55 and found.error_probability.max() < 0.5
    faults = [model.lines.names.index(name) for name in ("stuck", "false_zero")]
    assert not found.type_probabilities[below][:, faults].any()
    median, often_above = found.posterior.median(), below & (SITE >= 2)
    assert median[below].max() <= LIMIT
    miss, of_half_the_limit = (np.abs(guess - TRUE)[often_above].mean() for guess in (median, LIMIT / 2))
    assert miss < 0.7 * of_half_the_limit


def test_a_false_bound_and_a_slip_among_bounds_are_found(model):
    value, rows = TRUE.copy(), [50 * SITES + 7, 60 * SITES + 1]
    value[rows] = 1, 60
    found = scores(model, network(value, LIMIT))
    assert set(np.flatnonzero(found.error_probability > 0.5)) == set(rows)
    assert found.posterior.median()[rows[0]] > 2 * LIMIT
    assert "It read under 10 µg/L before and under 10 µg/L after this." in found.evidence(rows[1])


def test_a_series_may_be_wholly_below_the_limit():
    readings = network(TRUE, 1000.0)
    assert scores(fitted(readings), readings).error_probability.max() < 0.05


def test_an_outside_estimate_that_repeats_the_local_prior_does_not_count_twice():
    usual = np.geomspace(2, 50, SITES)[SITE]
    readings = network(TRUE, prior_mean=usual, prior_sd=usual * NOISE)
    model = fitted(readings)
    assert model.trust.outside_stretch >= 5 and scores(model, readings).error_probability.max() < 0.5


def test_a_sharp_outside_estimate_shows_what_the_local_prior_cannot():
    estimate = TRUE * np.exp(np.random.default_rng(1).normal(0, 0.02, len(TRUE)))
    value, wrong = TRUE.copy(), np.arange(len(TRUE)) % 101 == 50
    value[wrong] = (1.5 * value[wrong]).round(1)
    readings = network(value, prior_mean=estimate, prior_sd=0.02 * estimate)
    model = fitted(readings)
    chance = scores(model, readings).error_probability
    alone = scores(model, replace(readings, prior_mean=np.nan * value)).error_probability
    assert (
        np.median(chance[wrong]) > 5 * np.median(alone[wrong]) and chance[wrong].min() > chance[~wrong].max()
    )
