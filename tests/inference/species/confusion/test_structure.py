from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.inference.common import CannotFit
from app.inference.species.confusion import (
    Inference,
    Surveys,
    find_confusions,
    fit_cautious,
    fit_msod,
    plain_confusions,
    structure,
)
from benchmarks.checklists.data import survey
from benchmarks.confusion import auc, selected
from benchmarks.confusion_data import load, plain_surveys, single_species, true_predictions
from benchmarks.simulated.confusions import plant, plant_swaps, simulate_world


def simulate(sites=500, **options):
    rng = np.random.default_rng(1)
    world = simulate_world(rng, **options)
    return world, world.sample(rng, sites, (3, 3)), world.sample(rng, sites, (3, 3))


def test_planted_pairs_are_found_with_their_strength_and_occupancy_is_nearly_the_true_models():
    world, training, test = simulate(species=4, pairs=3)

    model = fit_msod(training.surveys)

    assert selected(model.confusions) == world.pairs
    for pair in model.confusions[:3]:
        assert pair.strength == pytest.approx(training.chances[pair.present, pair.reported].mean(), abs=0.06)
    occupancy, reporting = true_predictions(world, test)
    odlp, _ = single_species(training.surveys, test.surveys, leak=True)
    score = auc(test.present, model.occupancy(test.surveys))
    assert score > max(auc(test.present, occupancy) - 0.01, auc(test.present, odlp))
    assert np.abs(model.reporting(test.surveys) - reporting).mean() < 0.05


def test_pairs_are_found_among_many_species():
    world, training, _ = simulate(species=20, pairs=3)

    found = find_confusions(training.surveys)

    assert selected(pair for pair in found if pair.probability > 0.9) == world.pairs


@pytest.mark.parametrize("abundance", [0, 0.5])
def test_species_that_share_an_unmeasured_habitat_are_not_called_confused(abundance):
    rng = np.random.default_rng(1)
    world = simulate_world(rng, 3, 0, hidden_factors=1, abundance=abundance)
    world.loadings[:] = 3
    surveys = world.sample(rng, 500, (3, 3)).surveys

    assert np.corrcoef(surveys.reports.T).min() > 0.15
    assert not selected(find_confusions(surveys))


def test_real_surveys_show_a_planted_pair_and_no_other(shared):
    surveys, _ = load("mhb2014")
    pair = surveys.names.index("Anthus trivialis"), surveys.names.index("Anthus spinoletta")

    assert selected(find_confusions(plant(np.random.default_rng(0), surveys, {pair: 0.3}))) == {pair}


def test_the_default_cannot_tell_two_kites_that_go_about_together_and_leaves_the_myna_its_sites(shared):
    atlas = plain_surveys(survey("kerala-atlas"))
    names = ["Haliastur indus", "Milvus migrans", "Acridotheres tristis"]
    columns = [atlas.names.index(name) for name in names]
    few = replace(atlas, reported=atlas.reported[:, columns], searched=None, names=names)

    model = fit_cautious(few)

    assert not selected(model.confusions)
    assert (0, 1) in {(pair.present, pair.reported) for pair in model.confusions if pair.unclear}
    assert model.occupancy(few)[:, 2].sum() > 0.9 * (few.reports[:, 2] > 0).sum()


def test_on_patchy_lists_msod_must_pay_for_its_misfit_and_relatives_may_stand_out(shared, monkeypatch):
    atlas = plain_surveys(survey("kerala-atlas"))
    atlas = replace(
        atlas,
        reported=atlas.reported[:, (common := atlas.commonest(60))],
        searched=None,
        names=[atlas.names[one] for one in common],
    )
    kites, parakeets = (
        tuple(map(atlas.names.index, names))
        for names in (
            ("Haliastur indus", "Milvus migrans"),
            ("Psittacula krameri", "Psittacula cyanocephala"),
        )
    )
    monkeypatch.setattr(structure, "candidates", lambda *_: [tuple(sorted(p)) for p in (kites, parakeets)])

    found = fit_cautious(plant(np.random.default_rng(0), atlas, {parakeets: 0.3})).confusions

    assert list(map(set, selected(found))) == [set(parakeets)]
    assert [pair.unclear for pair in found if (pair.present, pair.reported) == kites] == [True]


def test_a_swap_is_found_by_taking_turns_but_a_subspecies_is_no_mistake(shared):
    atlas = plain_surveys(survey("kerala-atlas"))
    pair = atlas.names.index("Pycnonotus cafer"), atlas.names.index("Pycnonotus luteolus")
    swapped = plant_swaps(np.random.default_rng(0), atlas, {pair: 0.2})
    renamed = [name.replace("Pycnonotus luteolus", "Pycnonotus cafer cafer") for name in atlas.names]

    assert not plain_confusions(atlas, {})
    assert selected(plain_confusions(swapped, {})) == {pair}
    assert not plain_confusions(replace(swapped, names=renamed), {})


def test_a_chain_of_suspect_pairs_is_cut_into_small_groups():
    groups = structure.connected(structure._few_partners((n, n + 1) for n in range(100)))

    assert max(map(len, groups)) == structure.MAX_GROUP - 1


def test_no_pair_is_selected_from_one_visit_a_site():
    rng = np.random.default_rng(0)

    assert not find_confusions(simulate_world(rng).sample(rng, visits=(1, 1)).surveys)


@pytest.mark.filterwarnings("error")
def test_a_species_that_was_never_searched_for_is_fitted_without_a_fault():
    surveys = simulate(sites=20, species=2, pairs=0)[1].surveys
    surveys.reported[:, 0] = False

    model = fit_msod(replace(surveys, searched=np.tile([False, True], (60, 1))))

    assert np.isfinite(model.occupancy(surveys)).all()


def test_repeated_corrections_select_a_pair_even_without_surveys_and_one_slip_does_not():
    nothing = Surveys(np.empty(0, int), np.empty((0, 100), bool), np.empty((0, 0)), np.empty((0, 0)))

    found = find_confusions(nothing, {(3, 7): 4, (5, 9): 1})

    assert selected(found) == {(3, 7)}
    assert found[0].strength > 0


def test_exact_inference_on_too_many_species_is_refused_with_the_limit():
    _, training, _ = simulate(sites=20, species=11, pairs=0)

    with pytest.raises(CannotFit, match="limited to 10 species, and there are 11"):
        fit_msod(training.surveys, inference=Inference.EXACT)


def test_a_large_survey_is_searched_on_many_sites_and_not_on_its_busiest():
    site = np.concatenate([np.zeros(50_000, int), np.repeat(np.arange(1, 9000), 3)])
    surveys = Surveys(site, np.zeros((len(site), 2), bool), np.empty((9000, 0)), np.empty((len(site), 0)))

    sample = structure._sample(surveys)

    assert len(sample.site) == structure.MAX_VISITS
    assert sample.visits.max() <= 10


@settings(max_examples=15)
@given(
    st.sampled_from([fit_msod, fit_cautious]),
    st.integers(0, 1000),
    st.integers(1, 25),
    st.integers(1, 3),
    st.integers(1, 8),
    st.integers(0, 1),
)
def test_any_thin_survey_gives_probabilities(fit, seed, sites, visits, species, covariates):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(sites), visits)
    reported = rng.random((len(site), species)) < rng.choice([0, 0.3, 1], species)
    surveys = Surveys(
        site, reported, rng.normal(size=(sites, covariates)) * 1e6, np.ones((len(site), covariates))
    )

    model = fit(surveys)

    numbers = [*model.occupancy(surveys).flat, *(pair.strength for pair in model.confusions)]
    assert all(0 <= number <= 1 for number in numbers)
