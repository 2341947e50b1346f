"""The methods that a program of readings can choose, by name."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from app.inference.common import Progress, no_progress
from app.inference.readings.adaptive import starters as adaptive_starters
from app.inference.readings.adaptive.model import AdaptiveModel
from app.inference.readings.data import Characteristics, Quantity, ReadingModel, Readings
from app.inference.readings.eisma2023 import starters as published_starters
from app.inference.readings.eisma2023.model import PublishedModel

_STARTERS = {"adaptive": adaptive_starters, "eisma2023": published_starters}
METHODS = tuple(_STARTERS)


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
    # A process that only scores never loads the optimizers.
    from app.inference.readings.adaptive.fitting import fit as fit_adaptive
    from app.inference.readings.eisma2023.fit import fit as fit_published

    chosen = fit_adaptive if method == "adaptive" else fit_published
    return chosen(quantity, readings, characteristics, previous=previous, seed=seed, progress=progress)


def starter(method: str, quantity: Quantity) -> ReadingModel:
    """An untrained model for any range."""
    return _STARTERS[method].starter(quantity)


def rainfall_starter(method: str, quantity: Quantity) -> ReadingModel:
    """An untrained model for rain in millimetres, from the figures of Eisma et al. (2023)."""
    return _STARTERS[method].rainfall_starter(quantity)


def without_sites(saved: dict[str, Any], sites: Collection[int]) -> dict[str, Any]:
    """A saved model with nothing of these sites. It is the same object if it had nothing of them."""
    if saved.get("method") != "adaptive" or not set(saved["network"]["sites"]["table"]["key"]) & {*sites}:
        return saved
    model = AdaptiveModel.load(saved)
    known = model.network.sites
    left = replace(known, table=known.table.without(np.array([*sites])))
    return replace(model, network=replace(model.network, sites=left)).save()


def load(saved: dict[str, Any]) -> ReadingModel:
    """The model whose `save` gave this."""
    return AdaptiveModel.load(saved) if saved["method"] == "adaptive" else PublishedModel.load(saved)
