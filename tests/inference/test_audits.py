import numpy as np
import pytest
from scipy.special import expit

from app.inference.audits import Population
from app.inference.readings.metrics import caught


def simulated_program(random, size, audit_share):
    """A population with the verdicts that a program might hold, and which of its rows are truly wrong."""
    risk = random.normal(random.uniform(-5.5, -3), random.uniform(1, 3.5), size)
    wrong = random.random(size) < expit(risk)
    # An older version filled the queue, and the one that is shown may be far worse than it believes.
    older, shown = (expit(risk + random.normal(0, random.choice([0.3, 1, 4]), size)) for _ in range(2))
    audit = random.random(size) < audit_share
    flagged = audit | (older > max(np.quantile(older, 0.9), 0.1))
    turn = np.where(audit, random.random(size), (-older).argsort().argsort() / (0.1 * size))
    judged = flagged & (turn < random.choice([0.5, 1]))
    voided = judged & (random.random(size) < random.choice([0, 0.5]))
    judged &= ~voided | (random.random(size) < 0.5)
    judged |= random.random(size) < random.choice([0, 0.3]) * np.where(wrong, 1, 0.02)  # found by browsing
    from_file = (np.arange(size) < random.choice([0, size // 4])) & wrong & (older > 0.05)
    judged |= from_file
    return Population(shown, judged, wrong & judged, ~from_file, audit, flagged), wrong


def trial(seed, size, audit_share):
    """How many of 50 intervals hold the truth, for errors caught and for calibration; and the widths."""
    random, held, widths = np.random.default_rng(seed), np.zeros(2, int), []
    for _ in range(50):
        population, wrong = simulated_program(random, size, audit_share)
        found, band = population.caught(0.1), population.chance < 0.1
        rate, truth = population.error_rate(band), caught(population.chance, wrong, np.ones(size), 0.1)
        held += [found.low - 1e-9 <= truth <= found.high + 1e-9, rate.low <= wrong[band].mean() <= rate.high]
        widths.append(found.high - found.low)
    return held, widths


@pytest.mark.parametrize(
    "size, audit_share, widest", [(2_000, 0.01, 1), (20_000, 0.02, 0.5), (20_000, 0.1, 0.25)]
)
def test_the_intervals_hold_the_truth_and_narrow_with_more_audits(size, audit_share, widest):
    held, widths = trial(0, size, audit_share)
    assert held.min() >= 45
    assert np.median(widths) < widest


def test_with_every_verdict_in_the_share_is_exact_and_few_errors_still_leave_it_open():
    population, wrong = simulated_program(np.random.default_rng(0), 1_000, 0)
    every = np.ones(1_000, bool)
    found = Population(population.chance, every, wrong, ~every, ~every, ~every).caught(0.1)
    assert found.value == pytest.approx(caught(population.chance, wrong, np.ones(1_000), 0.1))
    one = np.arange(1_000) == population.chance.argmax()
    found = Population(population.chance, every, one, ~every, ~every, ~every).caught(0.1)
    assert found.value == 1 and not found.known


def test_no_error_among_the_audits_says_nothing_of_errors_caught():
    audit = np.arange(1_000) % 10 == 0
    assert (
        not Population(np.linspace(0, 1, 1_000), audit, audit & False, audit | True, audit, audit)
        .caught(0.1)
        .known
    )
