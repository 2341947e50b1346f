import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from app.inference.readings.mixture import Mixture, Scale
from app.inference.readings.posterior import Posterior

LINEAR, LOG = Scale(0, 200), Scale(0, 200, log=True)


def drawn(seed, scale, rows=1, width=5):
    random = np.random.default_rng(seed)
    mean = scale.span * random.uniform(-0.05, 1.05, (rows, width))
    sd = scale.span * np.exp(random.uniform(-4, 0, (rows, width)))
    return Mixture.of(random.normal(0, 2, (rows, width)), mean, sd**2, np.arange(width) % 3)


def density(mixture, places):
    return (
        np.exp(mixture.log_weight[0]) * norm.pdf(places[:, None], mixture.mean[0], mixture.variance[0] ** 0.5)
    ).sum(1)


@given(st.integers(0, 999), st.sampled_from([LINEAR, LOG]), st.floats(-20, 250))
def test_summaries_agree_with_numerical_integration(seed, scale, value):
    posterior = Posterior.of(drawn(seed, scale), scale)
    edges = np.linspace(scale.low, scale.high, 40_001)
    places = (edges[1:] + edges[:-1]) / 2
    parts = norm.pdf(places[:, None], posterior.centre[0], posterior.sd[0])
    mass = (parts / parts.sum(0)) @ posterior.weight[0]
    values, cdf = scale.back(places), mass.cumsum()

    assert posterior.mean()[0] == pytest.approx(mass @ values, abs=1e-3)
    assert posterior.expected_error(np.array([value]))[0] == pytest.approx(
        mass @ abs(values - value), abs=1e-3
    )
    reached = np.interp(posterior.quantiles()[0], scale.back(edges[1:]), cdf)
    assert reached == pytest.approx([0.025, 0.5, 0.975], abs=1e-4)
    truth = np.clip(value, 0, 200)
    crps = (cdf - (values > truth)) ** 2 @ np.diff(scale.back(edges))
    assert posterior.crps(np.array([truth]))[0] == pytest.approx(crps, abs=0.03)


@pytest.mark.parametrize("scale", [LINEAR, LOG])
def test_points_give_exact_summaries_even_on_the_edge(scale):
    points = Mixture.of(np.log([0.3, 0.6, 0.1]), scale.forward([0, 12.5, 200]), 0, [1, 0, 1])
    posterior = Posterior.of(points, scale)
    (answer,) = posterior.true_values(["none", "unit"])
    assert (answer["mode"], answer["median"], answer["mean"], answer["interval"]) == (
        12.5,
        12.5,
        27.5,
        [0, 200],
    )
    assert posterior.expected_error(np.array([0.0]))[0] == pytest.approx(27.5)
    assert posterior.expected_error(np.array([12.5]))[0] == pytest.approx(22.5)


@given(st.integers(0, 999))
def test_pruning_keeps_the_chance_of_an_error_and_moves_at_most_a_thousandth(seed):
    mixture = drawn(seed, LINEAR, width=9)
    mixture.log_weight *= 2
    exact = np.exp(mixture.log_mass(LINEAR))[0]
    exact = np.bincount(mixture.kind[0], exact / exact.sum())
    (kept,) = Posterior.of(mixture, LINEAR).type_probabilities(3)
    assert kept[0] == pytest.approx(exact[0], abs=1e-8)
    assert kept == pytest.approx(exact, abs=0.001)
    assert kept.sum() == pytest.approx(1, abs=1e-12)


def test_a_crowd_of_like_components_is_merged():
    crowd = Mixture.of(0, np.linspace(49, 51, 100), 25.0)
    posterior = Posterior.of(crowd, LINEAR)
    assert (posterior.weight > 0).sum() <= 3
    assert posterior.quantiles()[0] == pytest.approx(norm.ppf([0.025, 0.5, 0.975], 50, 5.034), abs=0.01)


def test_a_row_gets_the_same_summaries_in_a_large_batch():
    mixture = drawn(0, LINEAR, rows=600)
    together = Posterior.of(mixture, LINEAR).quantiles()
    for row in range(0, 600, 37):
        assert Posterior.of(mixture[row : row + 1], LINEAR).quantiles()[0] == pytest.approx(
            together[row], abs=0.02
        )


@given(st.integers(0, 999))
def test_a_product_of_mixtures_is_the_product_of_their_densities(seed):
    one, other, places = drawn(seed, LINEAR), drawn(seed + 1, LINEAR, width=3), np.linspace(0, 200, 30)
    expected = density(one, places) * density(other, places)
    assert density(one.times(other, LINEAR), places) == pytest.approx(expected, rel=1e-9, abs=1e-60)


def test_points_multiply_only_where_they_meet():
    scale = Scale(0, 200, grain=0.1)
    product = Mixture.of(0, [15, 15.1], 0).times(Mixture.of(0, 15, 0), scale)
    assert np.exp(product.log_mass(scale))[0] == pytest.approx([10, 0])
