"""What each part of the adaptive model is worth with no verdicts: it is switched off by its constants."""

from unittest.mock import patch

import numpy as np
from rich.console import Console
from rich.table import Table

from app.inference.readings.adaptive import constants
from benchmarks.readings.first_day import chances, precision
from benchmarks.readings.networks import SERIES, plant

SEED = 10  # not one of those that the figures come from
NAMES = (
    "vermont-rain",
    "back-bay-temperature",
    "sunapee-conductivity",
    "back-bay-salinity",
    "back-bay-oxygen",
    "sunapee-turbidity",
)
WITHOUT = {
    "the program's season": {"SEASON_PENALTY": (1e9, 0)},
    "sites' seasons": {"SITE_SEASON_PENALTY": (1e9, 0)},
    "sites' trends": {"TREND_PENALTY": (1e9, 0)},
    "sites' bias and noise": {"BIAS_WORTH": 1e9, "NOISE_WORTH": 1e9},
    "links between sites": {"MOST_LINKED": 0},
    "learning the prior": {"STIFFNESS": 1e9},
    "learning the rates": {"RATES_WORTH": 1e9},
    "digits": {"ODD_DIGITS": (1, 1)},
    "copied values": {"COPIED": 0},
    "the guard for misleading clues": {"CLUE_DOUBT": 1e-9},
}


def report(console: Console) -> None:
    runs = [plant(SERIES[name][0](), SERIES[name][1], SEED) for name in NAMES]

    def precisions() -> np.ndarray:
        return np.array([precision(run, chances(run)) for run in runs])

    table, whole = Table("change in AP without", *NAMES), precisions()
    for part, values in WITHOUT.items():
        with patch.multiple(constants, **values):
            table.add_row(part, *(f"{change:+.3f}" for change in precisions() - whole))
    console.print(table)
