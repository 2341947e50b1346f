"""What a kind of program tells a period's report."""

from dataclasses import dataclass
from typing import NamedTuple

from app.inference.common import Floats, Ints


class Place(NamedTuple):
    """A site or, for what was sent with none, an observer."""

    name: str
    is_observer: bool
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True)
class Log:
    """One quantity's readings, or the checklists, as columns of equal length. NaN is unknown."""

    title: str
    unit: str
    is_total: bool  # whether its values add up over a month
    # Whether a site is meant to be read in turns. If not, an entry with a value is complete.
    is_regular: bool
    place: Ints  # among the places that come with it
    series: Ints  # equal for values that measure the same thing at one place
    observer: Ints  # their keys
    time: Floats
    value: Floats  # the best that is known, if it can be used
    size: Floats  # how many observations it holds
    flagged: Floats  # of those


class Mistake(NamedTuple):
    observer_key: int
    what: str
    advice: str
    found: bool  # by a reviewer. Else the model holds it probable, and nobody has checked.
