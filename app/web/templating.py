"""The templates, and the words and figures that they use."""

import re
import time
from datetime import datetime, timedelta
from urllib.parse import quote
from zoneinfo import ZoneInfo

from babel.dates import format_timedelta
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.database import Row
from app.programs.overview import wilson
from app.programs.service import Program

VERDICTS = {
    "correct": "Correct",
    "corrected": "Corrected",
    "rejected": "Rejected",
    "cannot_tell": "Cannot tell",
}


def number(value: float) -> str:
    """With every digit that was given, and no commas that could be taken for decimal ones."""
    return f"{value + 0.0:.12g}"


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


def age(seconds: float) -> str:
    return format_timedelta(
        timedelta(seconds=time.time() - seconds), granularity="minute", threshold=1.5, locale="en"
    )


def plain(name: str) -> str:
    """One of our own names, such as an error type's, as words."""
    return name.replace("_", " ")


def community(name: str) -> str:
    """Communities are named for their errors, such as `few`, `unit` and `unit_2`."""
    return name if name == "everyone" else plain(re.sub(r"(_\d+)?$", r" errors\1", name, count=1))


def claim(observation: Row, program: Program) -> str:
    """What was submitted, from an observation's row or its view."""
    if program.kind == "checklist":
        seen = observation.get("count") or observation.get("value")
        return observation["species"] + (f" ×{seen:,.0f}" if seen else "")
    if observation.get("qualifier") == "trace":
        return "A trace"
    bound = "At least " if observation.get("qualifier") == "at_least" else ""
    return f"{bound}{number(observation['value'])} {program.unit}"


def verdict(review: Row, program: Program) -> str:
    """From a review, or from an observation's row."""
    if review["verdict"] != "corrected":
        return VERDICTS[review["verdict"]]
    return (
        f"Corrected to {claim({'species': review['true_species'], 'value': review['true_value']}, program)}"
    )


templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    words.__name__: words for words in (number, count, percent, when, age, plain, community, claim, verdict)
}
templates.filters["quoted"] = lambda text: quote(text, safe="")  # a browser would change an id's line ends
templates.globals |= {"VERDICTS": VERDICTS, "wilson": wilson}
