"""The ten-line checks that a coordinator could write. Each gives a distance from what is expected."""

import numpy as np
from scipy.stats import skew

from app.inference.common import positions
from benchmarks.readings.networks import DAY, Network


def plain_check(network: Network) -> np.ndarray:
    return _from_neighbours(network) if network.quantity.accumulates else _from_medians(network)


def _from_neighbours(network: Network) -> np.ndarray:
    """On square roots of millimetres, weighted by 1 / (km + 5)², in units of their spread plus 0.75."""
    readings, result = network.readings, np.zeros(len(network.readings))
    root = np.sqrt(readings.value * (25.4 if network.quantity.unit == "in" else 1))
    day, place = readings.time // DAY, positions(readings.latitude, readings.longitude)
    for rows in np.split(np.arange(len(day)), np.flatnonzero(np.diff(day)) + 1):
        if len(rows) > 1:
            weight = 1 / (np.linalg.norm(place[rows, None] - place[rows], axis=2) + 5) ** 2
            np.fill_diagonal(weight, 0)
            weight /= weight.sum(1, keepdims=True)
            mean = weight @ root[rows]
            spread = np.sqrt(np.maximum(weight @ root[rows] ** 2 - mean**2, 0))
            result[rows] = np.abs(root[rows] - mean) / (spread + 0.75)
    return result


def _from_medians(network: Network) -> np.ndarray:
    return np.abs(anomalies(network))


def evened(network: Network) -> np.ndarray:
    """The values, or their roots if they are totals, or their logs if they are skewed."""
    value = network.readings.value
    if network.quantity.accumulates:
        return np.sqrt(value)
    return np.log(value + value[value > 0].min()) if value.min() >= 0 and skew(value) > 2 else value


def anomalies(network: Network) -> np.ndarray:
    """From the month's median plus the site's, in the site's median deviations."""
    readings, value = network.readings, evened(network)
    month = readings.time.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12

    def median_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
        names, member = np.unique(group, return_inverse=True)
        return np.array([np.median(values[group == name]) for name in names])[member]

    left = value - median_by(month, value)
    left -= median_by(readings.site, left)
    return left / (median_by(readings.site, np.abs(left)) + 0.1 * np.abs(left).mean())
