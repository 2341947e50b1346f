import tracemalloc
from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from app.demo.checklists import bird_program
from app.inference.common import CannotFit, Verdict, no_progress
from app.inference.species import evaluation, methods
from app.inference.species.data import Checklists
from app.inference.species.profiles import blank_profiles
from app.inference.species.sites import other_visits
from benchmarks.checklists import flags
from benchmarks.simulated.district import district
from benchmarks.simulated.mistakes import careless_observers, swap_relatives

BIRDS = bird_program()
UNLABELLED = np.zeros(45)
COUNTED = replace(BIRDS.lists, counted=np.ones(len(BIRDS.lists), bool))


@pytest.fixture(scope="module")
def model():
    return methods.fit("adaptive", BIRDS.lists, UNLABELLED)


def score(model, lists):
    profiles = model.profiles(lists, np.zeros(lists.observer.max() + 1))
    return model.score(replace(lists, counted=np.ones(len(lists), bool)), profiles)


def test_misidentifications_are_found_and_named_without_verdicts(model):
    scores = score(model, BIRDS.lists)
    assert average_precision_score(BIRDS.wrong, scores.error_probability) > 0.6
    assert BIRDS.wrong[scores.error_probability > 0.5].mean() > 0.75
    answers = scores.answers()
    assert all(answer["reasons"] for answer in answers)
    caught = np.flatnonzero(BIRDS.wrong & (scores.error_probability > 0.5))
    named = [f"mistake for {BIRDS.lists.names[BIRDS.truth[i]]}" in answers[i]["reasons"][0] for i in caught]
    assert np.mean(named) > 0.7


def test_the_fit_raises_its_objective(model):
    gains = np.diff(model.method.objective)
    assert gains[0] > 0 and gains.min() > -gains[0] / 10


def test_novices_are_told_from_experts_and_hear_of_their_own_pairs(model):
    observers = model.describe_observers(model.profiles(BIRDS.lists, UNLABELLED))
    assert roc_auc_score(~BIRDS.novice, [one["expertise"] for one in observers]) > 0.85
    names = BIRDS.lists.names
    pairs = [pair for one in observers for pair in one["confusions"]]
    real = [names.index(pair["present"]) ^ 1 == names.index(pair["reported"]) for pair in pairs]
    assert len(real) > 5 and np.mean(real) > 0.9


def test_two_records_on_one_list_are_never_each_others_mistake(model):
    answers = score(model, BIRDS.lists).answers()
    blamed = {
        (row, answer["name"], other["name"])
        for row, answer in zip(BIRDS.lists.checklist, answers, strict=True)
        for other in answer["likely_instead"]
    }
    assert blamed and not blamed & {(row, other, name) for row, name, other in blamed}


def test_no_record_is_scored_with_its_own_verdict(model):
    before = score(model, BIRDS.lists).error_probability
    for record in (np.flatnonzero(BIRDS.wrong)[5], np.argmax(before * ~BIRDS.wrong)):
        after = score(model, BIRDS.reviewed([record])).error_probability
        assert after[record] == pytest.approx(before[record])
        assert not np.allclose(after, before)


def test_a_list_scores_the_same_new_as_once_it_is_in_the_profile(model):
    new = model.score(BIRDS.lists, blank_profiles(UNLABELLED)).error_probability
    assert new == pytest.approx(score(model, BIRDS.lists).error_probability)


def test_a_list_scores_the_same_alone_with_its_other_visits_as_among_all(model):
    profiles, others = model.profiles(BIRDS.lists, UNLABELLED), other_visits(BIRDS.lists)
    together = model.score(COUNTED, profiles).error_probability
    for row in range(0, len(COUNTED), 90):
        alone = model.score(COUNTED[np.append(row, others[row][others[row] >= 0])], profiles, 1)
        assert alone.error_probability == pytest.approx(together[COUNTED.checklist == row], rel=1e-9)


def test_a_profile_depends_on_its_observers_lists_alone_and_not_on_their_order(model):
    lists = BIRDS.reviewed(np.arange(0, len(BIRDS.truth), 3))
    own = lists[np.flatnonzero(lists.observer == 7)[::-1]]
    assert model.profiles(own, UNLABELLED)[7] == pytest.approx(model.profiles(lists, UNLABELLED)[7])


@pytest.mark.parametrize("trained", [True, False])
def test_one_correction_counts_at_once_against_that_observers_like_records(model, trained):
    model, lists = model if trained else methods.starter("adaptive"), BIRDS.lists
    cuckoo = lists.species == lists.names.index("Common Cuckoo")
    observer = lists.observer[lists.checklist]
    first, second = np.flatnonzero(cuckoo & (observer == observer[cuckoo][0]))[:2]
    verdict, true_species = lists.verdict.copy(), lists.true_species.copy()
    verdict[first], true_species[first] = Verdict.CORRECTED, lists.names.index("Common Buzzard")

    before = score(model, lists).answers([second])[0]
    after = score(model, replace(lists, verdict=verdict, true_species=true_species)).answers([second])[0]

    assert after["error_probability"] > 3 * before["error_probability"]
    assert after["likely_instead"][0]["name"] == "Common Buzzard"


def test_a_count_far_too_high_and_a_misspelt_name_are_named(model):
    lists = BIRDS.lists
    chaffinch = np.flatnonzero(lists.species == lists.names.index("Common Chaffinch"))[:3]
    count, species = lists.count.copy(), lists.species.copy()
    count[chaffinch[0]], species[chaffinch[1]] = 900, len(lists.names)
    count[chaffinch[2]] = lists.count[lists.species == lists.species[chaffinch[0]]].max() + 10
    odd = replace(lists, names=[*lists.names, "Common Chafinch"], count=count, species=species)
    counted, misspelt, high = score(model, odd).answers(chaffinch.tolist())
    assert counted["error_probability"] > 0.9 and "count of 900" in counted["reasons"][0]
    assert (
        misspelt["needs_verification"] and "Is it a misspelling of Common Chaffinch?" in misspelt["reasons"]
    )
    assert high["needs_verification"] and high["error_probability"] < 0.5


def test_a_roost_vouches_for_its_flocks_and_one_slip_hides_no_later_flock():
    lists = BIRDS.lists
    chaffinch = lists.species == lists.names.index("Common Chaffinch")
    site = lists.site[lists.checklist]
    roost = np.flatnonzero(chaffinch & (site == np.bincount(site[chaffinch]).argmax()))
    slip, flock = np.setdiff1d(np.flatnonzero(chaffinch), roost)[[0, 100]]

    def with_counts(records, counts):
        count = lists.count.copy()
        count[records] = counts
        return replace(lists, count=count)

    odd = with_counts([slip, flock], [900, 40])
    model = methods.fit("adaptive", odd, UNLABELLED)
    assert score(model, odd).judged.high_count[[slip, flock]].all()
    assert score(model, odd).error_probability[slip] > 0.5
    assert np.median(score(model, with_counts(roost, 900)).error_probability[roost]) < 0.1


def test_the_chances_come_true_on_held_out_lists_and_the_check_shows_when_they_do_not(model):
    def ratios(model):
        bands = model.describe()["sightings_check"]
        return np.array([band["found"] / band["expected"] for band in bands if band["expected"] > 200])

    assert len(ratios(model)) >= 2 and ratios(model) == pytest.approx(1, abs=0.25)
    # The held-out lists are said to have taken far longer than they did.
    held = model.method.tallies.bins.fold(BIRDS.lists) % 2 == 1
    padded = replace(BIRDS.lists, minutes=BIRDS.lists.minutes * np.where(held, 1_000, 1))
    assert ratios(methods.fit("adaptive", padded, UNLABELLED)).min() < 0.75


def test_a_saved_model_gives_the_same_answers(model):
    loaded = methods.load(orjson.loads(orjson.dumps(model.save())))
    assert score(loaded, BIRDS.lists).answers() == score(model, BIRDS.lists).answers()
    assert loaded.describe() == model.describe()


@pytest.mark.parametrize("named", [True, False])
def test_verdicts_teach_a_mistake_that_nothing_else_shows(named):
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
            score(methods.fit("adaptive", each, np.zeros(20)), simulated.lists).priority[
                simulated.wrong & ~first
            ]
        ).mean()
        for each in (simulated.lists, reviewed)
    ]
    assert losses[1] < losses[0] / 2


def test_corrections_that_the_shared_rates_foresee_give_no_pair_a_rate_of_its_own():
    simulated = swap_relatives(district(600, 120))
    error = flags.scores(simulated.lists).error_probability
    model = flags.scores(simulated.reviewed(error > 0.1)).model
    assert len(model.summary["confusions"]) >= 5
    assert (model.method.mistakes.pairs > 0).sum() < len(model.summary["confusions"]) / 3


def test_evaluation_ranks_the_default_first_and_needs_verdicts():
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


def test_a_second_species_is_no_mistake_where_most_records_come_alone():
    random, names = np.random.default_rng(0), [f"Bombus {letter * 5}" for letter in "abcdefghijkl"]
    sizes, shares = random.geometric(0.8, 800), 1 / np.arange(1, 13)
    species = [random.choice(12, size, replace=False, p=shares / shares.sum()) for size in sizes]
    checklist, observer = np.repeat(np.arange(800), sizes), np.arange(800) % 150
    lists = Checklists.of(names, observer=observer, checklist=checklist, species=np.concatenate(species))
    assert np.mean(score(methods.fit("adaptive", lists, np.zeros(150)), lists).error_probability > 0.5) < 0.01


def test_a_few_lists_of_very_many_species_train_in_little_memory():
    names = [f"Genus{number // 10} species{number}" for number in range(1_000)]
    checklist, species = np.divmod(np.arange(25_000), 1_000)
    lists = Checklists.of(
        names, observer=np.arange(25) % 5, checklist=checklist, species=species, complete=True
    )
    tracemalloc.start()
    try:
        methods.fit("adaptive", lists, np.zeros(5)).save()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
