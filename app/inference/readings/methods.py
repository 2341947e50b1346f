"""The methods that a program of readings can choose, by name."""

from typing import Any

from app.inference.common import Progress, no_progress
from app.inference.readings.data import Characteristics, Quantity, ReadingModel, Readings
from app.inference.readings.eisma2023 import starters
from app.inference.readings.eisma2023.model import PublishedModel

METHODS = ("adaptive", "eisma2023")


def fit(
    method: str,
    quantity: Quantity,
    readings: Readings,
    characteristics: Characteristics,
    *,
    seed: int = 0,
    progress: Progress = no_progress,
    previous: ReadingModel | None = None,
) -> ReadingModel:
    """Train on readings, oldest first, or raise CannotFit. Names carry over from the `previous` model."""
    from app.inference.readings.eisma2023.fit import (
        fit,
    )  # a process that only scores never loads the optimizers

    return fit(quantity, readings, characteristics, previous=previous, seed=seed, progress=progress)


def starter(method: str, quantity: Quantity) -> ReadingModel:
    """An untrained model for any range."""
    return starters.starter(quantity)


def rainfall_starter(method: str, quantity: Quantity) -> ReadingModel:
    """An untrained model for rain in millimetres, from the figures of Eisma et al. (2023)."""
    return starters.rainfall_starter(quantity)


def load(saved: dict[str, Any]) -> ReadingModel:
    """The model whose `save` gave this."""
    return PublishedModel.load(saved)
