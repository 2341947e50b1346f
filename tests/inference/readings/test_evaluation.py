import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from app.inference.common import CannotFit
from app.inference.readings import methods, metrics, trials
from app.inference.readings.data import unverified
from app.inference.readings.evaluation import arrival_order, evaluate, held_out_losses
from benchmarks.simulated.readings import river

RIVER = river(observers=12, events=110)


def test_a_replay_keeps_the_order_in_time_and_mixes_a_file_without_one():
    timed = RIVER.readings
    assert (arrival_order(timed) == np.arange(len(timed))).all()
    events = timed.event[arrival_order(replace(timed, time=np.full(len(timed), np.nan)))]
    assert np.count_nonzero(np.diff(events)) == 109 and (np.diff(events) < 0).sum() > 30


def test_ties_share_the_errors_that_a_review_catches():
    priority, wrong = np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False])
    assert metrics.caught(priority, wrong, np.ones(4), 0.5) == 0.75
    assert metrics.caught(priority, wrong & False, np.ones(4), 0.5) is None


def test_a_weight_counts_as_that_many_readings():
    chance, wrong, weight = (
        np.array([0.9, 0.6, 0.3, 0.05]),
        np.array([True, False, True, False]),
        [1, 2, 3, 9],
    )
    repeated = metrics.detection(chance.repeat(weight), wrong.repeat(weight), np.ones(15))
    assert metrics.detection(chance, wrong, np.array(weight, float)) == pytest.approx(repeated)


def test_an_event_stays_in_one_fold_and_unverified_readings_in_none():
    folds = trials.random_folds(unverified(RIVER.readings, RIVER.readings.event < 10))
    assert set(folds[RIVER.readings.event < 10]) == {-1}
    assert len(set(zip(RIVER.readings.event, folds, strict=True))) == 110
    assert set(folds) == {-1, 0, 1, 2, 3, 4}


def test_a_replay_reveals_only_what_was_flagged_earlier():
    readings, shown = river().readings, []

    def predict(known, rows):
        shown.append((known, rows))
        return SimpleNamespace(error_probability=known.value[rows] / 900, priority=known.value[rows])

    _, flagged = trials.replay(lambda known: predict, readings, 500, 0.1, 0.02)
    assert flagged.mean() == pytest.approx(0.118, abs=0.015)
    for known, rows in shown:
        assert np.isnan(known.true_value[rows]).all()
        assert np.array_equal(known.verdict > 0, ~rows) and flagged[: len(rows) - 500][~rows[500:]].all()
    assert set(known.selection[500:][known.verdict[500:] > 0]) == {1, 0.02}


def test_held_out_losses_ignore_the_held_out_verdicts_and_favour_the_trained_model(valley, valley_model):
    readings, held = valley.readings, np.arange(len(valley.readings)) >= 1000
    trained, untrained = (
        held_out_losses(model, readings, valley.characteristics, held)
        for model in (valley_model, methods.starter("eisma2023", valley.quantity))
    )
    assert len(trained) == held.sum()
    assert trained.mean() < untrained.mean()
    changed = replace(readings, true_value=np.where(held, 77, readings.true_value))
    one, other = (
        trials.score_held_out(valley_model, valley.characteristics, r, held) for r in (readings, changed)
    )
    assert np.array_equal(one.error_probability, other.error_probability)


def test_an_evaluation_weighs_by_selection_and_says_why_it_cannot_replay():
    readings = RIVER.readings[:150]
    wrong = np.array(RIVER.planted[:150]) != "none"
    selected = replace(readings, selection=np.where(wrong, 1, 0.1))
    result = evaluate(RIVER.quantity, selected, RIVER.characteristics, 0.15, 0.02)
    json.dumps(result, allow_nan=False)
    assert result["error_rate"] == pytest.approx(wrong.sum() / (wrong.sum() + 10 * (~wrong).sum()))
    assert "at least 300" in result["why_no_replay"]
    for figures in result["methods"].values():
        caught = [point["caught"] for point in figures["by_review_share"]]
        assert caught == sorted(caught)
        assert figures["errors_caught"] > 0.5
        assert sum(each["readings"] for each in figures["calibration"]) == 150


def test_too_few_verdicts_are_not_evaluated():
    with pytest.raises(CannotFit, match="at least 30 verdicts, and there are 20"):
        evaluate(RIVER.quantity, RIVER.readings[:20], RIVER.characteristics, 0.1, 0.02)
