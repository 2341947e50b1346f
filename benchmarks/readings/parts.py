"""The trials. Each takes a contender's name and returns its figures, or None where it cannot take part."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from app.demo import readings as simulated
from app.inference.common import CannotFit
from app.inference.readings import methods, metrics, trials
from app.inference.readings.data import unverified
from app.inference.readings.evaluation import loop_figures, true_value_figures
from app.inference.readings.lines import was_right
from benchmarks.readings import datasets, peers
from benchmarks.readings.datasets import Data
from benchmarks.simulated.readings import river, temperature

CONTENDERS = (*methods.METHODS, "lightgbm", "titanlib")


def nepal_folds(split: str, contender: str) -> dict | None:
    data = datasets.nepal()
    folds = data.splits[split].astype(int)
    return _cross_validated(contender, data, folds, by_observer=split == "fold_by_observer")


def nepal_loop(contender: str) -> dict | None:
    """600 verdicts to start, then the top 10% and a 2% audit. The mean of five orders."""
    data = datasets.nepal()
    if not (learn := _learner(contender, data)):
        return None
    runs = []
    for seed in range(5):
        readings = data.readings[np.random.default_rng(seed).permutation(len(data.readings))]
        stream, answers = readings[600:], trials.replay(learn, readings, 600, 0.1, 0.02, seed=100 + seed)
        runs.append(loop_figures(data.quantity, stream, _wrong(data, stream), *answers))
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


def trentino(contender: str) -> dict | None:
    """Trained on 2003 and tested on 2004. A first answer sees only the readings that came before it."""
    data = datasets.trentino()
    day, test = data.splits["day"], data.splits["year"] == "2004"
    past, tested = data.readings[~test], data.readings[test]
    wrong = _wrong(data, tested)
    if contender == "titanlib":
        choices = [(radius, least_sd) for radius in (15e3, 30e3) for least_sd in (0.1, 0.3, 1.0)]

        def merit(choice: tuple[float, float]) -> float:
            return _precision(
                peers.buddy_check(np.sqrt(past.value), past, day[~test], *choice), _wrong(data, past)
            )

        graded = peers.buddy_check(np.sqrt(tested.value), tested, day[test], *max(choices, key=merit))
        flags = peers.buddy_check(tested.value, tested, day[test], 30e3, 1.0, thresholds=(2,))
        return {
            "average_precision": _precision(graded, wrong),
            "average_precision_of_plain_flags": _precision(flags, wrong),
        }

    predict = _learner(contender, data)(past)
    figures = _detection(predict(data.readings, test).error_probability, wrong)
    if contender == "adaptive":  # it also reads the days around, so each answer gets just the week before
        hidden, first = unverified(data.readings), np.zeros(len(day))
        model = methods.fit(contender, data.quantity, past, data.characteristics)
        profiles = model.profiles(past, data.characteristics)
        for row in np.flatnonzero(test):
            week = np.arange(row, np.searchsorted(day, day[row] - 7 * 86_400) - 1, -1)
            first[row] = model.score(hidden[week], profiles, 1).error_probability[0]
        return figures | {"first_answers_average_precision": _precision(first[test], wrong)}
    arrival, first = np.arange(len(day)) - np.searchsorted(day, day), np.zeros(len(day))
    for turn in range(arrival[test].max() + 1):  # days are too far apart to be each other's neighbours
        here = ~test | (arrival <= turn)
        rows = test & (arrival == turn)
        first[rows] = predict(unverified(data.readings, test)[here], rows[here]).error_probability
    return figures | {"first_answers_average_precision": _precision(first[test], wrong)}


def flocks(contender: str) -> dict | None:
    """Each flock is estimated by a model trained on the other 21. Errors are mean absolute, relative."""
    if contender not in methods.METHODS:
        return None
    data = datasets.flocks()
    readings, by_event, by_answer = data.readings, [], []
    for event in np.unique(readings.event):
        rows = readings.event == event
        model = methods.fit(contender, data.quantity, readings[~rows], data.characteristics)
        profiles, answers = model.profiles(readings[~rows], data.characteristics), unverified(readings[rows])
        truth = readings.true_value[rows][0]
        estimates = model.event(answers, profiles)["median"], np.median(answers.value)
        by_event.append(np.abs(np.array(estimates) / truth - 1))
        answers.event[:] = -1
        singly = model.score(answers, profiles).posterior.median(), answers.value
        by_answer.append(np.abs(np.array(singly) / truth - 1).mean(1))
    names = "event_error", "event_error_of_the_median", "single_answer_error", "single_answer_error_as_given"
    return dict(zip(names, [*np.mean(by_event, 0), *np.mean(by_answer, 0)], strict=True))


def program(simulate: Callable[[], simulated.Simulation], contender: str) -> dict | None:
    """A simulated program: with its events, each reading alone, and with no true values at all."""
    simulation = simulate()
    data, readings = (
        Data(simulation.quantity, simulation.readings, simulation.characteristics),
        simulation.readings,
    )
    folds = trials.random_folds(readings)
    figures = _cross_validated(contender, data, folds)
    if figures is None:
        return None
    figures = {key: figures[key] for key in ("average_precision", "log_loss")}
    singly = readings[np.arange(len(readings))]
    singly.event[:] = -1
    alone = _cross_validated(contender, Data(data.quantity, singly, data.characteristics), folds)
    figures |= {f"{key}_without_events": alone[key] for key in figures}
    if contender == "lightgbm":
        return figures

    model = methods.fit(contender, data.quantity, readings, data.characteristics)
    found, planted = np.array(model.classify(readings)), np.array(simulation.planted)
    patterns = sorted(set(simulation.planted) - {"none", "unknown"})
    shares = [
        max(np.mean(found[planted == kind] == name) for name in {*found} - {"none", "unknown"} or {""})
        for kind in patterns
    ]
    figures |= {"planted_types": len(patterns), "planted_types_found": sum(share > 0.8 for share in shares)}

    blind = unverified(readings)
    try:
        model = methods.fit(contender, data.quantity, blind, data.characteristics)
    except CannotFit:
        return figures
    estimate = model.score(blind, model.profiles(blind, data.characteristics)).posterior.median()
    medians = np.array([np.median(blind.value[blind.event == event]) for event in blind.event])
    return figures | {
        "miss_with_no_true_values": np.abs(estimate - readings.true_value).mean(),
        "miss_of_the_median": np.abs(medians - readings.true_value).mean(),
    }


def speed(contender: str) -> dict | None:
    """CPU time to train, and to score and word the answers."""
    if contender not in methods.METHODS:
        return None
    data, rain = datasets.nepal(), simulated.rain(observers=60)
    began = time.process_time()
    model = methods.fit(contender, data.quantity, data.readings, data.characteristics)
    figures = {"seconds_to_train_on_nepal": time.process_time() - began}
    profiles, readings = model.profiles(data.readings, data.characteristics), unverified(data.readings)
    for size in (1, 32, 5000):
        batches = [readings[start : start + size] for start in range(0, 1600, max(size, 4))]
        figures[f"ms_for_{size}"] = _milliseconds(model, profiles, batches, size)

    model = methods.fit(contender, rain.quantity, rain.readings, rain.characteristics)
    profiles, readings = model.profiles(rain.readings, rain.characteristics), unverified(rain.readings)
    readings.event[:] = -1
    for size, context in ((1, 8), (32, 32), (5000, 0)):
        batches = [readings[start : start + size + context] for start in range(0, 200, size)]
        figures[f"ms_for_{size}_with_coordinates"] = _milliseconds(model, profiles, batches, size)
    return figures


PARTS = {
    "nepal": partial(nepal_folds, "fold"),
    "nepal-by-repeat": partial(nepal_folds, "fold_by_repeat"),
    "nepal-by-observer": partial(nepal_folds, "fold_by_observer"),
    "nepal-loop": nepal_loop,
    "trentino": trentino,
    "flocks": flocks,
    "river": partial(program, river),
    "temperature": partial(program, temperature),
    "speed": speed,
}


def _learner(contender: str, data: Data, by_observer: bool = False) -> trials.Learn | None:
    if contender == "lightgbm":
        return partial(peers.boosted_trees, data, by_observer=by_observer)
    return (
        trials.learner(contender, data.quantity, data.characteristics)
        if contender in methods.METHODS
        else None
    )


def _cross_validated(contender: str, data: Data, folds: np.ndarray, by_observer: bool = False) -> dict | None:
    if not (learn := _learner(contender, data, by_observer)):
        return None
    readings, wrong = data.readings, _wrong(data, data.readings)
    if contender == "lightgbm":  # it has no posterior
        chance = np.zeros(len(readings))
        for rows in (folds == fold for fold in np.unique(folds)):
            chance[rows] = learn(unverified(readings, rows))(readings, rows).error_probability
        return _detection(chance, wrong)
    held = trials.cross_validate(learn, readings, folds)
    figures = true_value_figures(
        data.quantity, readings, held.crps, held.quantiles, wrong, np.ones(len(wrong))
    )
    return _detection(held.error_probability, wrong) | figures


def _wrong(data: Data, readings) -> np.ndarray:
    return ~was_right(readings, (data.quantity.tolerance or 0, 0))


def _detection(chance: np.ndarray, wrong: np.ndarray) -> dict:
    return metrics.detection(chance, wrong, np.ones(len(wrong)))


def _precision(chance: np.ndarray, wrong: np.ndarray) -> float:
    return _detection(chance, wrong)["average_precision"]


def _milliseconds(model, profiles, batches, count: int) -> float:
    model.score(batches[0], profiles, count).answers()
    began = time.process_time()
    for batch in batches:
        model.score(batch, profiles, count).answers()
    return 1000 * (time.process_time() - began) / len(batches)
