import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import expit

from app.inference.common import CannotFit
from app.inference.species.likelihood import Likelihood
from app.inference.species.occupancy import Design, fit_occupancy
from benchmarks.checklists.data import reference_fits


def test_all_eleven_fits_of_unmarked_are_matched(shared):
    fits = list(reference_fits())
    assert len(fits) == 11
    for name, expected, fit in fits:
        assert fit.converged and not fit.warnings, name
        assert fit.aic == pytest.approx(expected["aic"], abs=0.01), name
        for field in ("coefficients", "standard_errors"):
            for part, values in expected[field].items():
                assert getattr(fit, field)[part] == pytest.approx(values, abs=0.005), name


def survey(sites=300, visits=3, seed=0):
    random = np.random.default_rng(seed)
    forest, site = random.normal(size=sites), np.repeat(np.arange(sites), visits)
    occupied = random.random(sites) < expit(forest)
    return site, occupied[site] & (random.random(len(site)) < 0.5), forest


@given(st.integers(0, 1000), st.booleans())
def test_the_gradient_and_information_are_the_derivatives(seed, false_positives):
    random = np.random.default_rng(seed)
    site = random.integers(0, 8, 20)
    false_positive = random.normal(size=(20, 1)) if false_positives else None
    designs = random.normal(size=(8, 2)), random.normal(size=(20, 2)), false_positive
    likelihood = Likelihood(site, random.random(20) < 0.3, *designs, random.random(20))
    at = random.normal(size=4 + false_positives)
    point = likelihood.at(at)
    assert point.gradient == pytest.approx(
        approx_fprime(at, lambda x: likelihood.at(x).log_likelihood), abs=1e-4
    )
    assert -point.information == pytest.approx(
        approx_fprime(at, lambda x: likelihood.at(x).gradient), abs=1e-4
    )


def test_a_site_with_a_detection_is_occupied_and_one_never_visited_keeps_its_prior():
    site, detected, forest = survey()
    occupancy, visited = Design.of(300, {"forest": forest}), site != 7
    fit = fit_occupancy(site[visited], detected[visited], occupancy, Design.of(visited.sum()))
    assert (fit.occupied[site[visited & detected]] == 1).all()
    assert fit.occupied[7] == pytest.approx(fit.probability("occupancy", occupancy)[7])


def test_the_units_of_a_covariate_do_not_change_the_fit():
    site, detected, forest = survey()
    plain, huge = (
        fit_occupancy(site, detected, Design.of(300, {"forest": values}), Design.of(900))
        for values in (forest, 1e9 + 1e6 * forest)
    )
    assert huge.aic == pytest.approx(plain.aic)
    assert 1e6 * huge.standard_errors["occupancy"]["forest"] == pytest.approx(
        plain.standard_errors["occupancy"]["forest"]
    )


def test_covariates_that_cannot_be_told_apart_are_named():
    site, detected, forest = survey()
    with pytest.raises(CannotFit, match="forest, cover on occupancy"):
        fit_occupancy(site, detected, Design.of(300, {"forest": forest, "cover": 2 * forest}), Design.of(900))
    with pytest.raises(CannotFit, match=r"wind on detection.*never varies"):
        fit_occupancy(site, detected, Design.of(300), Design.of(900, {"wind": np.full(900, 0.1)}))


def test_a_covariate_that_separates_the_detections_is_named():
    site, detected, _ = survey()
    fit = fit_occupancy(site, detected, Design.of(300), Design.of(900, {"heard": detected}))
    assert fit.standard_errors["detection"]["heard"] is None
    assert any("heard in detection" in warning for warning in fit.warnings)


def test_single_visits_cannot_identify_the_intercepts():
    site, detected, _ = survey(visits=1)
    fit = fit_occupancy(site, detected, Design.of(300), Design.of(300))
    assert fit.standard_errors["occupancy"]["intercept"] is None
    assert "second visit" in fit.warnings[0]


def test_a_species_never_detected_is_refused_unless_there_is_a_prior():
    site, detected, _ = survey()
    arguments = site, detected & False, Design.of(300), Design.of(900)
    with pytest.raises(CannotFit, match="never detected"):
        fit_occupancy(*arguments)
    assert fit_occupancy(*arguments, penalty=0.1).converged
