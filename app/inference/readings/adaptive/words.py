"""What the surroundings say, in words: hints for anyone, and evidence for reviewers."""

import calendar
import time

import numpy as np

from app.inference.common import Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.network import Seen
from app.inference.readings.adaptive.pool import Pool
from app.inference.readings.data import Qualifier, Quantity
from app.inference.readings.lines import Line
from app.inference.readings.reasons import Notes


def _type(name: str, label: str, advice: str, slope: float = 0.0) -> Line:
    return Line(name, label, advice, slope, 0.0, 0.0)


FAULTS = (
    _type(
        "false_zero",
        "a false zero",
        "Please send 0 only when you measured 0, and nothing when you did not look.",
    ),
    _type(
        "stuck",
        "a repeat of the reading before",
        "Please take a fresh reading each time, and check the instrument.",
    ),
    _type(
        "several_days",
        "the total of several days",
        "After missed days, please say how many days the total covers.",
    ),
    _type(
        "wrong_day",
        "entered under the wrong day",
        "Please enter each total under the day on which you read it.",
    ),
)
IMPRECISE = _type(
    "imprecise",
    "further from the true value than the tolerance allows",
    "Please take a little more time over each reading: some of yours were further off than we can use.",
    slope=1.0,
)
_SOURCES = "This site's other readings", "Nearby readings at about the same time"
_VERBS = "do not speak against it", "point to a lower value", "point to a higher value"
_HEARD = 0.15  # the share of the weight that a source needs, to be mentioned
_AGAINST = 2.0  # in the prior's sds
_COUNTS = "One", "Two", "Three"
_BOUNDS = "", "over ", "under "  # by side
_USUAL = 1.3  # in spreads: four readings in five


def hints(pool: Pool, seen: Seen) -> Notes:
    """Which way the weightier source points. Its values stay unsaid: they may be other people's."""
    prior, value = seen.prior, pool.readings.value[seen.rows]
    others = seen.share.sum(1)
    known = ~pool.is_new[seen.rows]
    nearby, place = others > _HEARD, pool.sites.axis.forward(value)
    z = (place - prior.mean) / prior.sd
    z = np.where((value == 0) & (prior.zero > 0), -2 * _AGAINST * (prior.zero < 0.02), z)
    z = np.where(pool.side[seen.rows] * z < 0, 0, z)  # a bound with room to spare
    guarded = (prior.weights >= c.BURST) & (np.abs(place[:, None] - prior.means) < _AGAINST * prior.sds)
    verb = (np.abs(z) > _AGAINST) * ~guarded[:, -2:].any(1) * (1 + (z < 0))
    said = nearby | ((verb > 0) & (known | (seen.own_share > _HEARD)))
    columns = (x[said].tolist() for x in (seen.rows, nearby, verb))
    return [(row, f"{_SOURCES[source]} {_VERBS[way]}.") for row, source, way in zip(*columns, strict=True)]


def evidence(pool: Pool, seen: Seen, index: int, quantity: Quantity) -> list[str]:
    """What a coordinator would point to, for one of the rows."""
    readings, sites, row, said = pool.readings, pool.sites, seen.rows[index], []
    own, others = seen.around.own[index], seen.around.others[index]

    def span(low: str, high: str) -> str:
        return f"{low} {quantity.unit}" if low == high else f"{low} to {high} {quantity.unit}"

    def read(rows: Ints) -> str:
        some, value = readings[rows], pool.value[rows]
        side = some.side * some.censored
        ends = np.lexsort((side, value))[[0, -1]]
        trace = (some.qualifier == Qualifier.TRACE) & (value == c.TRACE * pool.ways.step)
        low, high = ("a trace" if trace[at] else f"{_BOUNDS[side[at]]}{value[at]:,.10g}" for at in ends)
        return span(low, high).replace(f"trace {quantity.unit}", "trace")

    share = seen.share[index]
    best = np.argsort(-share, kind="stable")[: len(_COUNTS)]
    if share.sum() > _HEARD:
        others = others[best[share[best] > share.max() / 20]]
        km = pool.kilometres(np.array([row]), others[None]).max()
        noun = ("gauge" if quantity.accumulates else "other site") + "s" * (len(others) > 1)
        who = f"{_COUNTS[len(others) - 1]} {noun}"
        where = "" if np.isnan(km) else f" within {max(np.ceil(km), 1):.0f} km"
        said.append(f"{who}{where} read {read(others)} at about that time.")
    if not quantity.accumulates:
        if not pool.is_new[row]:
            ends = sites.axis.back(seen.usual[index] + seen.spread[index] * np.array([-_USUAL, _USUAL]))
            places = -int(np.floor(np.log10(max(np.ptp(ends) / 3, pool.ways.step))))
            month = (
                ""
                if np.isnan(readings.time[row])
                else calendar.month_name[time.gmtime(readings.time[row]).tm_mon]
            )
            usual = span(*(f"{end:,.10g}" for end in ends.round(places) + 0.0))
            said.append(f"This site usually reads {usual}{' in ' * bool(month)}{month}.")
        beside = [(word, own[c.OWN + side]) for word, side in (("before", -1), ("after", 1))]
        if parts := [f"{read(np.array([at]))} {word}" for word, at in beside if at >= 0 and pool.usable[at]]:
            said.append(f"It read {' and '.join(parts)} this.")
    return said
