"""Whether the chances of a sighting come true on lists that the prediction was not fitted to."""

import numpy as np
from scipy.special import expit

from app.inference.common import Bools, Floats
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.sightings import Features, Regression


def held_out_chances(
    first: Floats, features: Features, outcome: Floats, weight: Floats, held: Bools, start: Regression
) -> Floats:
    """Of the `held` cells, by a regression on the others. Their tallies already leave out their own fold."""

    def part(cells: Bools) -> tuple[Floats, Features]:
        return first[cells], {name: values[cells] for name, values in features.items()}

    return expit(Regression.fit(*part(~held), outcome[~held], weight[~held], start).logit(*part(held)))


def bands(chance: Floats, found: Bools, weight: Floats) -> list[dict[str, float]]:
    """For each band of chance, the sightings that were expected and the records that there were."""
    band = np.searchsorted(c.BANDS, chance)
    sums = (np.bincount(band, weight * each, len(c.BANDS)).tolist() for each in (chance, found))
    return [
        {"up_to": up_to, "expected": round(expected, 1), "found": round(records, 1)}
        for up_to, expected, records in zip(c.BANDS, *sums, strict=True)
    ]
