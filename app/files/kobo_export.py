"""The columns of a KoboToolbox export, which the form's author has named."""

import re
from collections.abc import Collection, Mapping

from app.files.formats import KOBO
from app.files.table import Table
from app.files.values import is_blank, read_value

_NOT_QUESTIONS = {"deviceid", "phonenumber", "simserial", "subscriberid", "today", "start", "end"}
_AFTER_A_QUESTION = ("latitude", "longitude", "URL")  # as in _gps_latitude and photo_URL


def names(questions: Mapping[str, str]) -> dict[str, list[str]]:
    """The questions that the program has mapped for Kobo's posts come first, so both ways read alike."""
    last = {field: path.rpartition("/")[2] for field, path in questions.items()}
    own = {field: [questions[field], last[field]] for field in questions.keys() - {"location", "photo"}}
    if "location" in last:
        own |= {axis: [f"_{last['location']}_{axis}"] for axis in ("latitude", "longitude")}
    if "photo" in last:
        own["photo_url"] = [f"{last['photo']}_URL"]
    usual = {field: found for field, found in KOBO.names().items() if field != "event"}
    return usual | own | {"instance": ["_uuid"]}


def find(table: Table, name: str) -> int | None:
    """A question by its whole path, or by its last part."""
    before = ".*[/_]" if name in _AFTER_A_QUESTION else ".*/"
    pattern = re.compile(f"({before})?{re.escape(name)}", re.IGNORECASE)
    found = (at for at, each in enumerate(table.header) if pattern.fullmatch(each))
    return next(found, table.find(name) if name[0] != "_" else None)


def only_number(table: Table, taken: Collection[int], unit: str) -> int | None:
    """The one question that is answered with numbers, if there is just one."""
    chunk = next(table.chunks(), None)
    found = [
        at
        for at, name in enumerate(table.header)
        if chunk
        and at not in taken
        and name not in _NOT_QUESTIONS
        and not name.rpartition("/")[2].startswith("_")
        and _are_numbers({text for text in chunk.column(at) if not is_blank(text)}, unit)
    ]
    return found[0] if len(found) == 1 else None


def _are_numbers(texts: Collection[str], unit: str) -> bool:
    try:
        return bool([read_value(text, unit) for text in texts])
    except ValueError:
        return False
