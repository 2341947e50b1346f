"""Dates and times in a file. The whole column decides whether the day or the month comes first."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal

from dateutil import parser

from app.common.problems import Refusal
from app.files.values import quoted

Order = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"\s*(?:[^\W\d]+\.?,? )?(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(r"(?:[\s,T]|^)(\d\d?(?::\d\d|\s?[ap]\.?m\b).*)", re.IGNORECASE)
_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?")  # a spreadsheet's count of days: 1954 to 2119
_SERIAL_ZERO = datetime(1899, 12, 30)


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
        raise Refusal(
            f"The dates in column {quoted(column)} are ambiguous: they {cause} ({examples}). "
            "Set the option dates to day-first or month-first.",
            field="dates",
        )


def read_time(text: str, zone: tzinfo, order: Order | None = None, clock: str = "") -> datetime:
    """A moment, in `zone` unless it has an offset. `clock` gives a bare date its time."""
    if len(longest := max(text.strip(), clock.strip(), key=len)) > 100:  # which the caches would keep
        raise ValueError(f"{quoted(longest)} is too long for a time")
    moment = _moment(text.strip(), order)
    if clock and moment.time() == time():
        of_day = _clock(clock.strip())
        moment = datetime.combine(moment.date(), of_day, of_day.tzinfo or moment.tzinfo)
    if not 1600 <= moment.year <= 2999:
        raise ValueError(f"{quoted(text)} has an impossible year")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _moment(text: str, order: Order | None) -> datetime:
    if text[4:5] == text[7:8] == "-" and text[10:11] in ("", "T", " ") and "/" not in text:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass  # Such as a 12-hour time, which the general reading below knows.
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    # Days and clock times repeat far more than moments do, so reading them apart lets both be cached.
    if (found := _CLOCK.search(text)) and found.start():
        return datetime.combine(_day(text[: found.start()], order), _clock(found[1]))
    return datetime.combine(_day(text, order), time())


@lru_cache(maxsize=50_000)
def _day(text: str, order: Order | None) -> date:
    numeric = _YEAR_LAST.match(text)
    dayfirst = bool(numeric) and order == "day-first"
    # dateutil takes a missing part from its default, which two defaults bring to light.
    day, other = (_parse(text, datetime(2000 + n, n, n), dayfirst) for n in (1, 3))
    if day != other or day.time() != time():
        raise ValueError(f"{quoted(text)} is not one whole date")
    if numeric and day.day != int(numeric[1 if dayfirst else 2]):
        raise ValueError(f"{quoted(text)} is not a {order or 'valid'} date")
    if str(day.year) not in text and day.year > date.today().year + 1:
        day = day.replace(year=day.year - 100)
    return day.date()


@lru_cache(maxsize=100_000)
def _clock(text: str) -> time:
    if re.fullmatch(r"0[.,]\d{3,}", text):  # a spreadsheet's fraction of a day
        return (_SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))).time()
    if not _CLOCK.search(text):
        raise ValueError(f"{quoted(text)} is not a time of day such as 07:30")
    # dateutil reads GMT+3 the POSIX way, as three hours behind.
    return _parse(re.sub(r"(GMT|UTC) ?(?=[-+])", "", text), _SERIAL_ZERO).timetz()


def _parse(text: str, default: datetime, dayfirst: bool = False) -> datetime:
    try:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_offset)
    except LookupError as error:
        raise ValueError(f"{quoted(text)} names a time zone; write its offset, such as +05:45") from error
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"{quoted(text)} is not a date or time such as 2026-07-14 07:30") from error


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and seconds is None:
        raise LookupError(name)
    return None if seconds is None else timezone(timedelta(seconds=seconds))
