"""What goes into a model of readings, and what every such model offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.readings.posterior import Posterior

Characteristics = Sequence[Mapping[str, str]]  # one mapping an observer


class Qualifier(IntEnum):
    NONE = 0
    TRACE = 1
    AT_LEAST = 2
    AT_MOST = 3  # below the limit of detection, which is the value


_SIDES = np.array([0, 0, 1, -1])  # by qualifier


class Finding(IntEnum):
    """What a reviewer who rejected a reading said was wrong with it."""

    NONE = 0
    SEVERAL_DAYS = 1
    WRONG_DAY = 2


@dataclass(frozen=True)
class Quantity:
    """What a program measures. With no tolerance set, a model decides how close is right."""

    unit: str
    minimum: float
    maximum: float
    tolerance: float | None = None
    relative_tolerance: float | None = None
    accumulates: bool = False


@dataclass(frozen=True)
class Reach:
    """Which stored readings can be a reading's neighbours."""

    kilometres: float
    seconds: float
    count: int  # the nearest this many, one an observer, are all that a model uses


@dataclass(frozen=True)
class Readings:
    """Columns of equal length. NaN is unknown."""

    key: Floats  # rises in order of arrival, and so orders a site's readings of one time
    site: Ints  # the same number in training and in scoring; by default the observer's
    observer: Ints  # a row of `characteristics` or `profiles`; past their end for a mere neighbour
    value: Floats
    qualifier: Ints
    event: Ints  # equal within an event; -1 for none
    time: Floats  # seconds since 1970; unknown if it lay in the future
    latitude: Floats
    longitude: Floats
    days: Floats  # above 1 where the reading may hold several days of a quantity that accumulates
    prior_mean: Floats
    prior_sd: Floats
    verdict: Ints
    finding: Ints
    true_value: Floats  # known for CORRECT and CORRECTED
    selection: Floats  # the chance it had of being put before a reviewer; unknown for imported history
    # Its observer's second look: what they said before they corrected it, and by how much their
    # confirmation lowers the odds of an error.
    first_value: Floats
    confirmed: Floats

    @classmethod
    def of(cls, observer: ArrayLike, value: ArrayLike, **given: ArrayLike) -> Self:
        """Readings from the columns given, with the rest unknown."""
        size = np.size(value)
        given = {"site": observer} | given | {"observer": observer, "value": value}
        whole = {"site": 0, "observer": 0, "qualifier": 0, "event": -1, "verdict": 0, "finding": 0}
        columns: dict[str, Any] = {}
        for name in cls.__dataclass_fields__:
            blank, kind = (whole[name], np.int64) if name in whole else (np.nan, np.float64)
            columns[name] = np.asarray(given.pop(name), kind) if name in given else np.full(size, blank, kind)
        return cls(**columns, **given)  # type: ignore[arg-type]

    @property
    def side(self) -> Ints:
        """On which side of the value the reading puts the true one: -1, 1, or 0 if it is no bound."""
        return _SIDES[self.qualifier]

    @property
    def censored(self) -> Bools:
        """Whether a bound is all that is known. A reviewer who confirms one has not measured the value."""
        return (self.side != 0) & (np.isnan(self.true_value) | (self.true_value == self.value))

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def unverified(readings: Readings, rows: Bools | bool = True) -> Readings:
    """With the verdicts of these rows hidden."""
    return replace(
        readings,
        verdict=np.where(rows, Verdict.NONE, readings.verdict),
        finding=np.where(rows, Finding.NONE, readings.finding),
        true_value=np.where(rows, np.nan, readings.true_value),
    )


class Usual(NamedTuple):
    """What each reading's site usually reads at that time, on the axis on which it is predicted."""

    forward: Callable[[Floats], Floats]  # from values to the axis
    back: Callable[[Floats], Floats]
    mean: Floats
    spread: Floats


class Visit(NamedTuple):
    """What the other quantities of their visits say of the scored readings."""

    mean: Floats  # with `sd`, a noisy measurement of the true value; NaN for none
    sd: Floats
    leeway: Floats  # the chance that the readings which rule this one out are wrong themselves; 1 for none
    notes: list[tuple[int, str]]  # for the rows that are ruled out


class Scores(Protocol):
    error_probability: Floats
    priority: Floats  # how much a review is worth, at least 0
    posterior: Posterior

    @property
    def evidence(self) -> Callable[[int], list[str]]:
        """Sentences on a row. They quote other people's readings, so only reviewers get them."""

    def answers(self) -> list[dict[str, Any]]:
        """A JSON-ready dict a reading: `error_probability`, `error_types`, `true_value`,
        `expected_error`, `community`, `correction` and `reasons`."""


class ReadingModel(Protocol):
    """A fitted model. It knows sites only by their keys, and no observer: that is in their profile."""

    quantity: Quantity

    @property
    def tolerance(self) -> tuple[float, float]:
        """Absolute and relative, as set or as learned."""

    @property
    def reach(self) -> Reach | None:
        """None if the model has no use for neighbours."""

    @property
    def own(self) -> int:
        """How many of its site's readings on either side bear on a reading."""

    @property
    def periods(self) -> tuple[int, int]:
        """How many periods of the reach's length before and after a reading's own hold its neighbours."""

    def links(self, sites: Ints, inward: bool = False) -> Ints:
        """The sites that bear on these wherever they lie, or, `inward`, on which these bear."""

    def swayed(self, series: Readings, changed: Bools) -> Bools:
        """Of sites' readings, by site and time: those on which their site's changed ones may bear."""

    def surprise(self, readings: Readings, rows: Ints, step: float) -> Floats:
        """Minus the log probability of each of these rows' values, written to this step, given the rest.

        Empty if the model predicts no readings.
        """

    def expected(self, readings: Readings, count: int, share: float) -> Floats:
        """(count, 2): where this share of true values would lie, going by all but each reading itself.

        Empty if the model predicts no readings.
        """

    def usual(self, site: Ints, time: Floats) -> Usual | None:
        """None if the model does not know."""

    def profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        """(observers, width): what is known of each observer, from their record, oldest first."""

    def score(
        self, readings: Readings, profiles: Floats, count: int | None = None, visit: Visit | None = None
    ) -> Scores:
        """Score the first `count` readings, with all the others as context.

        A scored reading with a verdict is in its observer's profile. It is scored as if it had none.
        """

    def event(self, readings: Readings, profiles: Floats) -> dict[str, Any]:
        """The `true_value` of the one event that these readings are of."""

    def classify(self, readings: Readings) -> list[str]:
        """The likeliest error type of each reading, given its true value, which all must have."""

    def describe(self) -> dict[str, Any]:
        """`error_types`, `communities` (each with a `message`), `evidence` and more, ready for JSON."""

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]:
        """For each: `community`, `error_types`, `habits` and `message`."""

    def save(self) -> dict[str, Any]:
        """Plain data with a `format` number, from which `methods.load` makes the same model."""
