from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from app.demo.checklists import bird_program, careless_observers
from app.inference.common import CannotFit, Verdict, no_progress
from app.inference.species import evaluation, methods
from app.inference.species.data import Checklists
from app.inference.species.model import blank_profiles
from benchmarks.checklists_data import mhb2014

BIRDS = bird_program()
UNLABELLED = np.zeros(45)


@pytest.fixture(scope="module")
def model():
    return methods.fit("adaptive", BIRDS.lists, UNLABELLED)


@pytest.fixture
def without_msod(monkeypatch):
    """It takes most of a fit's time."""
    monkeypatch.setattr("app.inference.species.adaptive.fitting.find_confusions", lambda *_: [])


def score(model, lists):
    return model.score(lists, blank_profiles(np.zeros(lists.observer.max() + 1)))


def test_misidentifications_are_found_and_named_without_verdicts(model):
    scores = score(model, BIRDS.lists)
    assert average_precision_score(BIRDS.wrong, scores.error_probability) > 0.6
    assert BIRDS.wrong[scores.error_probability > 0.5].mean() > 0.75
    answers = scores.answers()
    assert all(answer["reasons"] for answer in answers)
    caught = np.flatnonzero(BIRDS.wrong & (scores.error_probability > 0.5))
    named = [f"mistake for {BIRDS.lists.names[BIRDS.truth[i]]}" in answers[i]["reasons"][0] for i in caught]
    assert np.mean(named) > 0.7


def test_novices_are_told_from_experts_and_hear_of_their_own_pairs(model):
    observers = model.describe_observers(model.profiles(BIRDS.lists, UNLABELLED))
    assert roc_auc_score(~BIRDS.novice, [one["expertise"] for one in observers]) > 0.85
    names = BIRDS.lists.names
    pairs = [pair for one in observers for pair in one["confusions"]]
    real = [names.index(pair["present"]) ^ 1 == names.index(pair["reported"]) for pair in pairs]
    assert len(real) > 5 and np.mean(real) > 0.9


def test_real_lists_beat_rarity_by_far_and_the_errors_are_counted_rightly(shared, without_msod):
    simulated = careless_observers(mhb2014(), 0.5)
    lists, wrong = simulated.lists, simulated.wrong
    error = score(methods.fit("adaptive", lists, np.zeros(191)), lists).error_probability
    rarity = -np.bincount(lists.species)[lists.species]
    assert average_precision_score(wrong, error) > 3.5 * average_precision_score(wrong, rarity)
    assert error.sum() == pytest.approx(wrong.sum(), rel=0.3)


def test_no_record_is_scored_with_its_own_verdict(model):
    before = score(model, BIRDS.lists).error_probability
    for record in (np.flatnonzero(BIRDS.wrong)[5], np.argmax(before * ~BIRDS.wrong)):
        after = score(model, BIRDS.reviewed([record])).error_probability
        assert after[record] == pytest.approx(before[record])
        assert not np.allclose(after, before)


def test_a_list_scores_the_same_new_as_once_it_is_in_the_profile(model):
    counted = replace(BIRDS.lists, counted=np.ones(len(BIRDS.lists), bool))
    again = model.score(counted, model.profiles(BIRDS.lists, UNLABELLED), 50).error_probability
    assert again == pytest.approx(score(model, BIRDS.lists).error_probability[: len(again)])


def test_a_count_far_too_high_and_a_misspelt_name_are_named(model):
    lists = BIRDS.lists
    chaffinch = np.flatnonzero(lists.species == lists.names.index("Common Chaffinch"))[:2]
    count, species = lists.count.copy(), lists.species.copy()
    count[chaffinch[0]], species[chaffinch[1]] = 900, len(lists.names)
    odd = replace(lists, names=[*lists.names, "Common Chafinch"], count=count, species=species)
    counted, misspelt = score(model, odd).answers(chaffinch.tolist())
    assert counted["error_probability"] > 0.9 and "count of 900" in counted["reasons"][0]
    assert "Is it a misspelling of Common Chaffinch?" in misspelt["reasons"]


def test_a_saved_model_gives_the_same_answers(model):
    loaded = methods.load(orjson.loads(orjson.dumps(model.save())))
    assert score(loaded, BIRDS.lists).answers() == score(model, BIRDS.lists).answers()
    assert loaded.describe() == model.describe()


@pytest.mark.parametrize("named", [True, False])
def test_verdicts_teach_a_mistake_that_nothing_else_shows(without_msod, named):
    pairs = np.zeros((20, 20), bool)
    pairs[12, 17] = True
    simulated = careless_observers(bird_program(400, 20, species=20, seed=1).lists, 0.5, pairs, 0.4, 0.5)
    first = simulated.lists.checklist < 200
    reviewed = simulated.reviewed(first & (simulated.lists.species == 17))
    if not named:
        verdict = np.where(reviewed.wrong, Verdict.REJECTED, reviewed.verdict)
        reviewed = replace(reviewed, verdict=verdict, true_species=simulated.lists.true_species)
    losses = [
        -np.log(
            score(methods.fit("adaptive", lists, np.zeros(20)), lists).priority[simulated.wrong & ~first]
        ).mean()
        for lists in (simulated.lists, reviewed)
    ]
    assert losses[1] < losses[0] / 2


def test_evaluation_ranks_the_default_first_and_needs_verdicts(without_msod):
    small = bird_program(200, 10, species=14)
    selection = np.ones(len(small.truth))
    with pytest.raises(CannotFit, match="verdicts"):
        evaluation.evaluate(small.lists, np.zeros(10), selection, 0.1, no_progress)
    figures = evaluation.evaluate(small.reviewed(np.arange(600)), np.zeros(10), selection, 0.1, no_progress)[
        "methods"
    ]
    assert max(figures, key=lambda name: figures[name]["average_precision"]) == "adaptive"


@settings(max_examples=25)
@given(
    st.sampled_from(methods.METHODS),
    st.sampled_from([1, 25, 60]),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([1, 6]),
    st.sampled_from([0, 0.5, 1]),
    st.sets(st.sampled_from(["site", "time", "latitude", "minutes", "count", "verdict"])),
)
def test_any_thin_or_odd_program_trains_and_scores(method, size, species, observers, complete, known):
    random = np.random.default_rng(size + species)
    listed = random.random((size, species)) < 0.6
    listed[0, 0] = True
    rows, kinds = np.nonzero(listed)
    columns = {
        "site": random.integers(3, size=size),
        "time": random.uniform(0, 1e7, size),
        "latitude": random.uniform(-90, 90, size),
        "minutes": np.full(size, 10),
        "count": random.integers(1, 10**9, len(rows)),
        "verdict": np.r_[0, random.integers(4, size=len(rows) - 1)],
    }
    lists = Checklists.of(
        ["Parus major", "Parus sp.", "Parus minor", "x", "Anas crecca"][:species],
        {"flat": np.ones(size), "blank": np.full(size, np.nan)},
        observer=np.arange(size) % observers,
        longitude=8,
        complete=random.random(size) < complete,
        checklist=rows,
        species=kinds,
        **{name: columns[name] for name in known},
    )
    with np.errstate(divide="raise", invalid="raise"):
        model = methods.load(
            orjson.loads(orjson.dumps(methods.fit(method, lists, np.zeros(observers)).save()))
        )
        scores = score(model, lists)
    assert ((scores.error_probability > 0) & (scores.error_probability < 1)).all()
    assert len(scores.answers()) == len(rows)
    assert all(0 <= one["expertise"] <= 1 for one in model.describe_observers(scores.profiles))
    assert orjson.loads(orjson.dumps(model.describe())) == model.describe()
