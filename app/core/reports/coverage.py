"""How complete each site's record is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np

from app.core.kind.reporting import Log, Place
from app.core.reports.days import days_of, months_of, starts
from app.core.reports.periods import Period
from app.inference.common import Ints

TURNS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "quarter": 91, "year": 365}  # in days
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SLACK = 0.8  # visits a little further apart than a turn are still meant for every one


@dataclass(frozen=True)
class Site:
    place: Place
    entries: int
    observations: int
    flagged: int
    done: int  # turns in which it was read, or else complete entries
    due: int
    days: Ints  # on which it was read, as ordinals

    @property
    def share(self) -> float:
        return self.done / self.due

    @property
    def span(self) -> tuple[date, ...]:
        return tuple(map(date.fromordinal, self.days[[0, -1]].tolist())) if len(self.days) else ()

    @property
    def longest_gap(self) -> int:
        """In days without a reading, between its first and its last."""
        return int(np.diff(self.days).max(initial=1)) - 1


@dataclass(frozen=True)
class Coverage:
    turn: str | None  # None where sites are not read in turns, or no dates tell
    sites: list[Site]  # the busiest first
    silent: list[Place]


def of(logs: Sequence[Log], places: Sequence[Place], period: Period, zone: ZoneInfo) -> Coverage:
    place, time, value, size, flagged = (
        np.concatenate([getattr(log, name) for log in logs])
        for name in ("place", "time", "value", "size", "flagged")
    )
    start, end = period.seconds(zone)
    timed = (time >= start) & (time < end)
    where, day = np.divmod(np.unique(place[timed] << 32 | days_of(time[timed], zone)), 1 << 32)
    counts = (np.ones(len(place)), size, flagged, ~np.isnan(value))
    entries, size, flagged, done = (np.bincount(place, each, len(places)).astype(int) for each in counts)
    turn, due = _turn(where, day) if logs[0].is_regular and len(day) else None, entries
    if turn:
        ends = _turns(np.array([period.since.toordinal(), period.until.toordinal()]), turn, period)
        due = np.full(len(places), ends[1] - ends[0] + 1)
        done = np.bincount(where[starts(where, _turns(day, turn, period))], minlength=len(places))
    own = np.split(day, np.searchsorted(where, np.arange(1, len(places))))
    rows = zip(places, *(each.tolist() for each in (entries, size, flagged, done, due)), own, strict=True)
    sites = sorted(
        (Site(*row) for row in rows), key=lambda site: (-site.done, -site.entries, site.place.name)
    )
    return Coverage(
        turn, [one for one in sites if one.entries], [one.place for one in sites if not one.entries]
    )


def _turn(where: Ints, day: Ints) -> str:
    """The usual time between a site's visits, over the whole program."""
    gaps = np.diff(day)[np.diff(where) == 0]
    usual = np.median(gaps) if len(gaps) else 1
    return next((name for name, days in TURNS.items() if days >= _SLACK * usual), "year")


def _turns(day: Ints, turn: str, period: Period) -> Ints:
    if turn in _MONTHS:
        return months_of(day) // _MONTHS[turn]
    return (day - period.since.toordinal()) // TURNS[turn]
