"""What a program would use instead: LightGBM, titanlib's buddy check, and ioos_qc's tests."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from types import SimpleNamespace

import lightgbm
import numpy as np
import titanlib

from app.inference.readings import neighbours
from app.inference.readings.data import Reach, Readings, unverified
from app.inference.readings.lines import was_right
from app.inference.readings.mixture import Scale
from benchmarks.readings.checks import anomalies, evened
from benchmarks.readings.datasets import Data
from benchmarks.readings.networks import DAY, Network

_REACH = Reach(kilometres=40, seconds=6 * 3600, count=8)
_LADDER = (0.5, 1, 1.5, 2, 3, 4, 6, 9)
_SETTINGS = {"objective": "binary", "learning_rate": 0.04, "verbose": -1, "num_threads": 1, "seed": 0}


def boosted_trees(data: Data, known: Readings, by_observer: bool = False):
    """LightGBM, its leaves, smoothing and number of trees chosen by cross-validation on the verdicts.

    Where it will be tested on newcomers, it is tuned on held-out observers and not told who is who.
    """
    judged = known.verdict > 0
    features = partial(_features, data, named=not by_observer)
    table = features(known)[judged]
    wrong = ~was_right(known[judged], (data.quantity.tolerance or 0, 0))
    group = known.observer[judged] if by_observer else np.random.default_rng(0).permutation(len(wrong))
    folds = [(np.flatnonzero(group % 4 != fold), np.flatnonzero(group % 4 == fold)) for fold in range(4)]
    categories = list(range(len(_names(data)) + (not by_observer)))

    def rows() -> lightgbm.Dataset:
        return lightgbm.Dataset(table, wrong, categorical_feature=categories)

    tried = []
    for leaves, smallest in product((4, 8, 24), (5, 30)):
        settings = _SETTINGS | {"num_leaves": leaves, "min_data_in_leaf": smallest, "lambda_l2": 3}
        settings |= {"min_data_per_group": smallest, "feature_fraction": 0.7}
        stop = lightgbm.early_stopping(30, verbose=False)
        losses = lightgbm.cv(settings, rows(), 800, folds=folds, callbacks=[stop])[
            "valid binary_logloss-mean"
        ]
        tried.append((losses[-1], len(losses), settings))
    _, trees, settings = min(tried, key=lambda trial: trial[0])
    booster = lightgbm.train(settings, rows(), trees)

    def predict(readings: Readings, scored: np.ndarray) -> SimpleNamespace:
        chance = booster.predict(features(readings)[scored], num_threads=1)
        return SimpleNamespace(error_probability=chance, priority=chance)

    return predict


def buddy_check(
    values: np.ndarray,
    readings: Readings,
    day: np.ndarray,
    radius: float,
    least_sd: float,
    thresholds=_LADDER,
) -> np.ndarray:
    """How many of the thresholds each value fails. A ladder of them turns flags into a ranking."""
    failed = np.zeros(len(readings))
    for rows in np.split(np.arange(len(day)), np.flatnonzero(np.diff(day)) + 1):
        points = titanlib.Points(readings.latitude[rows], readings.longitude[rows])
        for threshold in thresholds:
            failed[rows] += titanlib.buddy_check(
                points, values[rows], [radius], [3], threshold, -1, 0, least_sd, 1
            )
    return failed


def _names(data: Data) -> list[str]:
    return sorted({name for known in data.characteristics for name in known})


def _features(data: Data, readings: Readings, named: bool) -> np.ndarray:
    """Who, the value and its digits, and the context that our methods get."""
    value = readings.value
    levels = [[known.get(name, "") for known in data.characteristics] for name in _names(data)]
    columns = [np.unique(column, return_inverse=True)[1][readings.observer] for column in levels]
    columns += [readings.observer] if named else []
    columns += [value, value % 1 != 0, value % 1 == 0.5, value % 2 == 0, value % 5 == 0, value % 10 == 0]
    for other in (*_mates(readings), *_neighbours(data, readings)):
        columns += [other, value - other, (np.abs(value) + 0.5) / (np.abs(other) + 0.5)]
    return np.column_stack(columns).astype(float)


def _mates(readings: Readings) -> np.ndarray:
    """The nearest, the median and the farthest of the event's other readings."""
    if (readings.event < 0).all():
        return np.empty((0, len(readings)))
    result = np.full((3, len(readings)), np.nan)
    for row in np.flatnonzero(readings.event >= 0):
        others = readings.value[
            (readings.event == readings.event[row]) & (readings.observer != readings.observer[row])
        ]
        if len(others):
            gap = np.abs(others - readings.value[row])
            result[:, row] = others[gap.argmin()], np.median(others), others[gap.argmax()]
    return result


def _neighbours(data: Data, readings: Readings) -> np.ndarray:
    """The middle, low and high of the neighbours, as our methods summarize them, and their closeness."""
    scale = Scale(data.quantity.minimum, data.quantity.maximum)
    nearby = neighbours.find(unverified(readings), np.arange(len(readings)), _REACH, scale)
    if nearby is None:
        return np.empty((0, len(readings)))
    result = np.full((4, len(readings)), np.nan)
    result[:, nearby.rows] = *nearby.bands.T, nearby.closeness
    return result


def buddy_checks(network: Network) -> Iterator[Callable[[], np.ndarray]]:
    """A way to titanlib's ranking for each setting. Sites with no place are put side by side."""
    readings = network.readings
    place = {name: getattr(readings, name) for name in ("latitude", "longitude")}
    apart = readings.site * 1e-5  # titanlib takes no buddy from the very same point
    place = {name: np.where(np.isnan(x), np.nanmean([*x, 45]) + apart, x) for name, x in place.items()}
    readings = replace(readings, **place)
    for values in (evened(network), anomalies(network)):
        for radius, least_sd in product((30e3, 100e3), values.std() * np.array([0.1, 0.3, 1])):
            yield partial(buddy_check, values, readings, readings.time // DAY, radius, least_sd)


def qartod_checks(network: Network) -> Iterator[Callable[[], np.ndarray]]:
    """A way to ioos_qc's ranking for each setting: range and spikes of the anomalies, and flat lines."""
    from ioos_qc import qartod

    order = np.argsort(network.readings.site, kind="stable")
    anomaly, value, back = anomalies(network)[order], network.readings.value[order], np.argsort(order)
    ladder = 1.25 ** np.arange(3, 20)
    far = sum(qartod.gross_range_test(anomaly, (-limit, limit)).data == 4 for limit in ladder)
    spikes = sum(qartod.spike_test(anomaly, limit, limit).data == 4 for limit in ladder)
    hours = np.arange(len(value)).astype("datetime64[h]").astype("datetime64[s]")
    for run in (2, 3):
        flat = (qartod.flat_line_test(value, hours, 3600 * run, 3600 * run, 1e-9).data == 4) & (value != 0)
        for ranking, worth in product(
            (far, spikes, (far + spikes) / 2, np.minimum(far, spikes)), (0, 6, 10, 14)
        ):
            yield partial(np.take, np.maximum(ranking, worth * flat), back)
