"""The templates, and the words and figures that they use."""

import re
import time
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.common.fields import number
from app.core.kind.protocol import kind_of
from app.files import asking
from app.inference.audits import wilson
from app.kinds.readings.points import Point
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program

VERDICTS = {
    "correct": "Correct",
    "corrected": "Corrected",
    "rejected": "Rejected",
    "cannot_tell": "Cannot tell",
}
_CONTROLS = {
    "column": "Settle it under “Which column holds what”.",
    "dates": "Choose their order under “Dates”.",
    "decimal": "Choose the mark under “Decimals”.",
    "unit": "Type its unit under “How the file is written”.",
    "sheet": "Choose one under “Sheet”.",
    "encoding": "Choose another under “Encoding” on the upload page.",
    "observer": "The upload page asks for “The observer of rows that name none”.",
}
_SIGNS: dict[str | None, str] = {"at_least": "≥", "at_most": "≤"}
_SPANS = (
    (31_536_000, "year"),
    (2_592_000, "month"),
    (604_800, "week"),
    (86_400, "day"),
    (3600, "hour"),
    (60, "minute"),
)


def count(value: float, noun: str = "", plural: str = "") -> str:
    return f"{value:,.0f} {noun if value == 1 else plural or (noun and f'{noun}s')}".rstrip()


def percent(share: float, digits: int = 0) -> str:
    """Never rounded to never or always."""
    least = 10.0**-digits
    if 0 < 100 * share < least / 2:
        return f"<{least:g}%"
    return f">{100 - least:g}%" if 0 < 100 - 100 * share < least / 2 else f"{share:.{digits}%}"


def when(moment: float | str, zone: ZoneInfo) -> str:
    local = (
        datetime.fromisoformat(moment).astimezone(zone)
        if isinstance(moment, str)
        else datetime.fromtimestamp(moment, zone)
    )
    return f"{local.day} {local:%b %Y, %H:%M}"


def day(moment: float | date, zone: ZoneInfo | None = None) -> str:
    local = moment if isinstance(moment, date) else datetime.fromtimestamp(moment, zone)
    return f"{local.day} {local:%b} {local.year}"


def written(value: float, qualifier: str | None = None) -> str:
    """A reading with no unit, where room is scarce."""
    return "trace" if qualifier == "trace" else _SIGNS.get(qualifier, "") + f"{value + 0.0:.6g}"


def span(seconds: float) -> str:
    size, unit = next((unit for unit in _SPANS if seconds >= 1.5 * unit[0]), _SPANS[-1])
    if unit == "hour" and round(seconds / size) in (23, 24, 25):
        return "1 day"
    return count(max(round(seconds / size), 1), unit)


def age(moment: float) -> str:
    return span(time.time() - moment)


def plain(name: str) -> str:
    """One of our own names, such as an error type's, as words."""
    return name.replace("_", " ")


def for_page(message: str) -> str:
    """A message about a file, with the upload page's controls in place of options."""
    return asking.for_page(message, _CONTROLS)


def community(name: str) -> str:
    """Communities are named for their errors, such as `few`, `unit` and `unit_2`."""
    return name if name == "everyone" else plain(re.sub(r"(_\d+)?$", r" errors\1", name, count=1))


def _fields(observation: Observation | Point | Row) -> Row:
    if isinstance(observation, Point):
        return observation._asdict()
    return observation if isinstance(observation, dict) else asdict(observation)


def claim(observation: Observation | Point | Row, program: Program, named: bool = True) -> str:
    """What was submitted, from an observation or its view."""
    return kind_of(program).claim(program, _fields(observation), named)


def verdict(review: Observation | Point | Row, program: Program) -> str:
    """From an observation, its view, or a review with its `quantity`."""
    given = _fields(review)
    given = given | given.get("review", {})
    if given.get("finding") == "several_days":
        return f"Covers {given.get('days') or 'several'} days"
    if given.get("finding"):
        return "Belongs to " + {-1: "the day before", 1: "the day after"}.get(
            given.get("days", 0), "another day"
        )
    if given["verdict"] != "corrected":
        return VERDICTS[given["verdict"]]
    truth = {
        "species": given.get("true_species"),
        "value": given["true_value"],
        "quantity": given.get("quantity"),
    }
    return f"Corrected to {kind_of(program).claim(program, truth, named=False)}"


def sample(observation: Observation | Point | Row) -> str:
    """What tells a reading from the others of its quantity and visit."""
    given = _fields(observation)
    depth, replicate = given.get("depth"), given.get("replicate")
    words = (None if depth is None else f"{number(depth)} m deep", replicate and f"replicate {replicate}")
    return ", ".join(filter(None, words))


def options(names: Iterable[str], none: str) -> dict[str, str]:
    """For a choice that may be left empty."""
    return {"": none} | {name: name for name in names}


templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    words.__name__: words
    for words in (
        number,
        count,
        percent,
        when,
        day,
        span,
        written,
        age,
        plain,
        community,
        claim,
        verdict,
        sample,
        options,
    )
}
templates.filters["for_page"] = for_page
templates.filters["quoted"] = lambda text: quote(text, safe="")  # a browser would change an id's line ends
templates.globals |= {"VERDICTS": VERDICTS, "wilson": wilson}
