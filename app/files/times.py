"""Dates and times in a file. The whole column decides whether the day or the month comes first."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil import parser

from app.common.fields import zone_names
from app.common.memory import text_cache
from app.files.asking import ask
from app.files.values import quoted

Order = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"\s*(?:[^\W\d]+\.?,? )?(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(
    r"(?:[\s,T]|^)(\d\d?(?::\d\d|h(?:\d\d)?\b|\s?[ap]\.?m\b|\.\d\d(?![.\d])).*)", re.IGNORECASE
)
_TYPED_CLOCK = re.compile(r"(\d\d?)[.h]?(\d\d)(?=\s*([ap]\.?m\.?|h|hrs)?$)", re.IGNORECASE)  # 0730, 7.30
_DAY_ZERO = re.compile(r"^(1899-12-3[01]|1900-01-0[01]|1904-01-01)[T ]")  # before a spreadsheet's bare time
_DAY_SPAN = re.compile(r"(\d{4}-\d\d-\d\d[^/]*)/(.+)")
_CLOCK_SPAN = re.compile(r"(\d\d?:\d\d[^/]*?)(?:\s*[/–]\s*| - | to )(\d\d?:\d\d.*)")
_SPAN_OR_OFFSET = re.compile(r"(\d\d?:\d\d)-(\d\d?:\d\d)")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)? ?(?:([-+]?)(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)
_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?")  # a spreadsheet's count of days: 1954 to 2119
_SERIAL_ZERO = datetime(1899, 12, 30)


class ClockError(ValueError):
    """The fault is in the cell with the time of day."""


class DayOrder:
    """Gathers what a column shows about the order of day and month."""

    def __init__(self) -> None:
        self.examples: dict[Order | None, tuple[int, str]] = {}

    def see(self, numbers: Iterable[int], column: Iterable[str]) -> None:
        for number, text in zip(numbers, column, strict=True):
            if found := _YEAR_LAST.match(text):
                first, second = int(found[1]), int(found[2])
                if max(first, second) <= 12:
                    if first != second:
                        self.examples.setdefault(None, (number, text))
                elif min(first, second) <= 12 and max(first, second) <= 31:
                    self.examples.setdefault("day-first" if first > 12 else "month-first", (number, text))

    def decide(self, column: str, usual: Order | None = None) -> Order | None:
        """`usual` is the order of a known format, which holds where the column shows none."""
        shown = [order for order in self.examples if order]
        if len(shown) == 1:
            return shown[0]
        if not self.examples or (usual and not shown):
            return usual
        rows = [self.examples[order] for order in shown] or [self.examples[None]]
        examples = " and ".join(f"{quoted(text)} in row {number}" for number, text in rows)
        cause = "are in both orders" if shown else "do not show whether the day or the month comes first"
        cause = f"The dates in column {quoted(column)} are ambiguous: they {cause} ({examples})."
        raise ask(cause, "dates", "day-first or month-first")


def read_time(text: str, zone: tzinfo, order: Order | None = None, clock: str = "") -> datetime:
    """A moment, in `zone` unless it has an offset. `clock` gives a bare date its time."""
    moment, end = read_span(text, zone, order, clock)
    if end:
        raise ValueError(f"{quoted(f'{text} {clock}')} is a span of time, not one time")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def read_span(
    text: str, home: tzinfo, order: Order | None, clock: str = ""
) -> tuple[datetime, datetime | None]:
    """A start and any end, with a zone only if one is written. `home` explains abbreviations such as CEST."""
    text, clock = text.strip(), clock.strip()
    if len(longest := max(text, clock, key=len)) > 100:  # caches would keep it
        raise ValueError(f"{quoted(longest)} is too long for a time")
    first, last = found.groups() if "/" in text and (found := _DAY_SPAN.fullmatch(text)) else (text, "")
    start = _moment(first, home, order)
    if not 1600 <= start.year <= 2999:
        raise ValueError(f"{quoted(text)} has an impossible year")
    if not (clock or last):
        return start, None
    clock, until = found.groups() if (found := _CLOCK_SPAN.fullmatch(clock)) else (clock, "")
    end = _parse(last, start, home) if last else None
    if end and end.date() < start.date():
        raise ValueError(f"{quoted(text)} ends before it starts")
    try:
        start = _with_clock(start, clock, home, order) if clock else start
        end = _parse(until, end or start, home) if until else end
    except ValueError as error:
        raise ClockError(error) from error
    if end:
        start = start.replace(tzinfo=start.tzinfo or end.tzinfo)
        end = end.replace(tzinfo=end.tzinfo or start.tzinfo)
        end += timedelta(days=end < start)
    return start, end


@text_cache(1_000)
def read_zone(text: str, home: tzinfo) -> tzinfo:
    """A name such as Asia/Kathmandu, an offset, or what the program's zone is called for short."""
    text = text.strip()
    if text and (found := _OFFSET.fullmatch(text)) and int(found[2] or 0) <= 14:
        ahead = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(-ahead if found[1] == "-" else ahead)
    if "/" in text and text in zone_names():
        return ZoneInfo(text)
    for month in (1, 7):  # other abbreviations are ambiguous: there are three each of CST and IST
        if (then := datetime(date.today().year, month, 15, tzinfo=home)).tzname() == text.upper():
            return timezone(then.utcoffset() or timedelta())
    raise ValueError(
        f"{quoted(text)} is no time zone that can be told for sure; write its offset, such as +05:45"
    )


def _moment(text: str, home: tzinfo, order: Order | None) -> datetime:
    if text[4:5] == text[7:8] == "-" and text[10:11] in ("", "T", " ") and text[13:14] in ("", ":"):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass  # Such as a 12-hour time, which the general reading below knows.
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + _days(text)
    # Days and clock times repeat far more than moments do, so reading them apart lets both be cached.
    if (found := _CLOCK.search(text)) and found.start():
        return _at(_day(text[: found.start()], order), *_clock(found[1], home))
    return _at(_day(text, order))


def _with_clock(moment: datetime, clock: str, home: tzinfo, order: Order | None) -> datetime:
    """The time's cell may hold a whole stamp, and the date's a time. What both say must agree."""
    bare = _DAY_ZERO.sub("", clock)
    if _SERIAL.fullmatch(bare) or _YEAR_LAST.match(bare) or re.search(r"\d{4}[-/]\d\d?[-/]|, \d{4}", bare):
        other = _moment(bare, home, order)
        # With a zone it may be another day than the observer's.
        if abs(other.date() - moment.date()).days > bool(other.tzinfo):
            raise ValueError(f"{quoted(clock)} is not on the row's date")
    else:
        other = _at(moment.date(), *_clock(bare, home))
    if moment.time() == time():
        return other.replace(tzinfo=other.tzinfo or moment.tzinfo)
    if moment.tzinfo:
        return moment
    if abs(other.replace(tzinfo=None) - moment) < timedelta(minutes=1):
        return moment.replace(tzinfo=other.tzinfo)
    if other.tzinfo and other.astimezone(UTC).time() == moment.time():
        return moment.replace(tzinfo=UTC)
    raise ValueError(f"{quoted(clock)} is not the time that the row's date has, {moment:%H:%M}")


def _at(day: date, since_midnight: timedelta = timedelta(), zone: tzinfo | None = None) -> datetime:
    return datetime.combine(day, time(), zone) + since_midnight


def _days(text: str) -> timedelta:
    return timedelta(seconds=round(float(text.replace(",", ".")) * 86400))


@lru_cache(maxsize=50_000)
def _day(text: str, order: Order | None) -> date:
    numeric = _YEAR_LAST.match(text)
    dayfirst = bool(numeric) and order == "day-first"
    # dateutil takes a missing part from its default, which two defaults bring to light.
    day, other = (_parse(text, datetime(2000 + n, n, n), UTC, dayfirst) for n in (1, 3))
    if day != other or day.time() != time() or day.year > 2999:
        raise ValueError(f"{quoted(text)} is not one whole date")
    if numeric and day.day != int(numeric[1 if dayfirst else 2]):
        raise ValueError(f"{quoted(text)} is not a {order or 'valid'} date")
    if str(day.year) not in text and day.year > date.today().year + 1:
        day = day.replace(year=day.year - 100)
    return day.date()


@lru_cache(maxsize=100_000)
def _clock(text: str, home: tzinfo) -> tuple[timedelta, tzinfo | None]:
    """How long after midnight, and in which zone if it says."""
    if re.fullmatch(r"0[.,]\d{3,}", text):  # a spreadsheet's fraction of a day
        return _days(text), None
    if re.fullmatch(r"0[.,](5|25|75)", text):
        raise ValueError(f"{quoted(text)} may be a time or a fraction of a day; write it as 07:30")
    if (found := _SPAN_OR_OFFSET.fullmatch(text)) and found[1].zfill(5) < found[2].zfill(5):
        either = f"write {found[1]}/{found[2]} or {found[1]}:00-{found[2]}"
        raise ValueError(f"{quoted(text)} may be a span or a time with an offset; {either}")
    usual = (
        f"{found[1]}:{found[2]}{text[found.end() :].rstrip('hrs')}"
        if (found := _TYPED_CLOCK.match(text))
        else text
    )
    if not _CLOCK.match(usual):
        raise ValueError(f"{quoted(text)} is not a time of day such as 07:30")
    usual, days = re.subn(r"^24(?=:00(:00)?(?![:.\d]))", "00", usual)
    # dateutil reads GMT+3 the POSIX way, as three hours behind.
    moment = _parse(re.sub(r"(GMT|UTC) ?(?=[-+])", "", usual), _SERIAL_ZERO, home)
    if moment.date() != _SERIAL_ZERO.date():
        raise ValueError(f"{quoted(text)} is not a time of day such as 07:30")
    return moment.replace(tzinfo=None) - _SERIAL_ZERO + timedelta(days), moment.tzinfo


def _parse(text: str, default: datetime, home: tzinfo, dayfirst: bool = False) -> datetime:
    try:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=partial(_offset, home))
    except LookupError as error:
        raise ValueError(f"{quoted(text)} names a time zone; write its offset, such as +05:45") from error
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"{quoted(text)} is not a date or time such as 2026-07-14 07:30") from error


def _offset(home: tzinfo, name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    try:
        return read_zone(name, home) if name else None
    except ValueError:
        raise LookupError(name) from None
