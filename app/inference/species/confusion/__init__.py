"""Which species get mistaken for which: the multi-species occupancy-detection model (MSOD)."""

from app.inference.species.confusion.beliefs import EXACT_LIMIT, Inference
from app.inference.species.confusion.caution import fit_cautious, plain_confusions
from app.inference.species.confusion.data import Confusion, Surveys
from app.inference.species.confusion.model import Msod, fit_msod
from app.inference.species.confusion.structure import find_confusions, informative

__all__ = [
    "EXACT_LIMIT",
    "Confusion",
    "Inference",
    "Msod",
    "Surveys",
    "find_confusions",
    "fit_cautious",
    "fit_msod",
    "informative",
    "plain_confusions",
]
