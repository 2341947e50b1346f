from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logsumexp

from app.inference.species.confusion import Inference, beliefs
from app.inference.species.confusion.habitat import Habitat
from app.inference.species.confusion.likelihood import Network
from app.inference.species.confusion.terms import Kind, Term, basics, cause, link
from benchmarks.simulated.confusions import simulate_world

EVERY_KIND = [*basics(range(3)), cause(0, 1), cause(2, 1), cause(1, 0), link(0, 1), link(0, 2)]
EVERY_KIND += [Term(Kind.BOOST, 2, 0), Term(Kind.STRAY, 2, 0)]


def small_model(seed, terms, searched=None):
    rng = np.random.default_rng(seed)
    surveys = simulate_world(rng, 3, 2).sample(rng, 12, (2, 2)).surveys
    habitat = Habitat(replace(surveys, searched=searched))
    evidence = {species: habitat.evidence(species) for species in range(3)}
    coefficients = {term: rng.normal(size=evidence[term.species].width(term)) / 2 for term in terms}
    return surveys, evidence, coefficients


@given(st.integers(0, 1000))
def test_the_likelihood_is_the_sum_over_all_states_of_a_noisy_or(seed):
    terms = [*basics(range(3)), cause(0, 1), cause(2, 1), link(0, 2)]
    surveys, evidence, beta = small_model(seed, terms)
    by_state = []
    for state in product([0, 1], repeat=3):
        total = np.zeros(surveys.n_sites)
        for species, data in evidence.items():
            shift = beta[link(0, 2)][0] * state[0] * (species == 2)
            psi = expit(data.occupancy @ beta[Term(Kind.OCCUPANCY, species, species)] + shift)
            silence = 1 - expit(data.detection @ beta[Term(Kind.LEAK, species, species)])
            for present in range(3):
                if state[present] and cause(present, species) in beta:
                    silence *= 1 - expit(data.detection @ beta[cause(present, species)])
            visits = np.where(surveys.reported[data.order, species], 1 - silence, silence)
            total += np.log(psi if state[species] else 1 - psi) + np.bincount(data.site, np.log(visits))
        by_state.append(total)

    value, _ = Network(evidence, terms, Inference.EXACT).infer(beta)

    assert value == pytest.approx(logsumexp(by_state, axis=0).sum())


@given(st.integers(0, 1000))
def test_the_gradient_is_the_slope_of_the_likelihood(seed):
    _, evidence, beta = small_model(seed, EVERY_KIND)
    network = Network(evidence, EVERY_KIND, Inference.EXACT)
    rng = np.random.default_rng(seed)
    step = {term: rng.normal(size=len(values)) * 1e-5 for term, values in beta.items()}
    for term in (link(0, 1), link(0, 2)):
        step[term][1:] = 0

    _, gradient = network.gradient(beta)
    above, below = (network.infer({t: beta[t] + sign * step[t] for t in beta})[0] for sign in (1, -1))

    assert sum(gradient[t] @ step[t] for t in beta) == pytest.approx((above - below) / 2, abs=1e-10)
    assert network.site_gradients(beta).sum(axis=0) == pytest.approx(np.concatenate([*gradient.values()]))


def test_a_visit_that_did_not_search_for_a_species_is_no_absence():
    surveys, evidence, _ = small_model(0, [], searched=np.zeros((24, 3), dtype=bool))

    assert len(evidence[0].site) == surveys.reported[:, 0].sum() < 24


@pytest.mark.parametrize(
    ("scopes", "error"),
    [
        ([(s, s + 1) for s in range(9)], 1e-3),
        ([tuple(sorted({s, (s + 1) % 10, (s + 3) % 10})) for s in range(10)], 0.1),
    ],
    ids=["a chain", "many loops"],
)
def test_variational_beliefs_are_close_to_exact_ones(scopes, error):
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(2 ** len(scope), 20)) / 2 for scope in scopes]

    exact, approximate = (solve(scopes, tables) for solve in (beliefs.exact, beliefs.variational))

    assert approximate[0] == pytest.approx(exact[0], abs=error)
    assert np.array(approximate[1]) == pytest.approx(np.array(exact[1]), abs=error)
