from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import norm

from app.inference.readings import methods
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.eisma2023.model import WILD

MODEL = methods.rainfall_starter("eisma2023", Quantity("mm", 0, 200))


def members(*communities):
    """Profiles of observers who are surely in these communities."""
    profiles = MODEL.profiles(Readings.of([], []), [{}] * len(communities))
    profiles[np.arange(len(communities)), communities] += 50
    return profiles


def test_15_15_and_154_give_15_whoever_sent_them():
    for who, values in product(product(range(4), repeat=3), set(permutations([15, 15, 154]))):
        estimate = MODEL.event(Readings.of([0, 1, 2], values, event=[0] * 3), members(*who))
        assert [estimate["median"], estimate["mode"], *estimate["interval"]] == pytest.approx(
            [15] * 4, abs=0.05
        )


@pytest.mark.parametrize(
    "values",
    [[2.5], [0], [199], [15, 154], [1.5, 17.3], [15, 15, 154], [4, 41, 44, 30], [2, 3, 22, 24, 23.5, 9, 26]],
)
def test_the_posterior_agrees_with_brute_force_integration(values):
    communities = np.arange(len(values)) % 4
    truth, lines = np.linspace(0, 200, 200_001)[:, None], MODEL.lines
    parts = []
    for value, rates in zip(values, MODEL.communities.rates[communities], strict=True):
        parts.append(rates * norm.pdf(value, lines.slope * truth + lines.offset, lines.sd))
        parts[-1][:, lines.unknown] += rates[lines.unknown] * WILD / 200
    mass = norm.pdf(truth[:, 0], 15, 2400**0.5) * np.prod([part.sum(1) for part in parts], axis=0)
    mass[[0, -1]] /= 2
    mass /= mass.sum()

    readings = Readings.of(np.arange(len(values)), values, event=np.zeros(len(values)))
    answers = MODEL.score(readings, members(*communities)).answers()
    for value, part, answer in zip(values, parts, answers, strict=True):
        types = mass @ (part / part.sum(1, keepdims=True))
        assert list(answer["error_types"].values()) == pytest.approx(types, abs=2e-3)
        assert answer["expected_error"] == pytest.approx(mass @ abs(truth[:, 0] - value), abs=0.1)
    for estimate in (answers[0]["true_value"], MODEL.event(readings, members(*communities))):
        assert estimate["mean"] == pytest.approx(mass @ truth[:, 0], abs=0.1)
        assert estimate["median"] == pytest.approx(truth[np.searchsorted(mass.cumsum(), 0.5), 0], abs=0.02)


def test_a_habit_is_named_only_from_the_observers_own_record():
    truth = np.r_[np.arange(10, 20), np.arange(10, 20)]
    record = Readings.of(
        [0] * 10 + [1] * 10, truth + np.repeat([2.3, 0], 10), true_value=truth, verdict=[2] * 20
    )
    careless, careful, newcomer = MODEL.describe_observers(MODEL.profiles(record, [{}] * 3))
    assert careless["habits"] == ["meniscus"]
    assert careless["community"]["meniscus"] > 0.99
    assert careful["habits"] == newcomer["habits"] == []
    assert len({careless["message"], careful["message"], newcomer["message"]}) == 3


def test_a_relative_tolerance_leaves_a_small_count_small():
    model = methods.starter("eisma2023", Quantity("birds", 0, 5000, relative_tolerance=0.3))
    counts = Readings.of([0, 0], [3, 800])
    assert model.score(counts, model.profiles(counts, [{}])).posterior.median() == pytest.approx(
        [3, 800], rel=0.1
    )
