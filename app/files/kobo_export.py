"""The columns of a KoboToolbox export, named for the form's questions or, by default, their labels."""

import re
from collections.abc import Callable
from typing import NamedTuple

from app.common.problems import Refusal
from app.files.asking import ask
from app.files.formats import KOBO
from app.files.options import Options
from app.files.table import Table
from app.files.units import is_known
from app.files.values import is_blank, qualifier_of, quoted, split_amount

FIELDS = ("instance", "status")
NO_NAME = "username not found"  # what Enketo writes for someone who is not signed in
# What the server knows, which stands in where the form does not ask.
STAND_INS = {"observer": ("username", "_submitted_by"), "observed_at": ("start", "_submission_time")}

_NOT_QUESTIONS = {"deviceid", "phonenumber", "simserial", "subscriberid", "today", "start", "end", "username"}
_AFTER_A_QUESTION = ("latitude", "longitude", "URL")  # as in _gps_latitude and photo_URL
# Looked for last, since a form's only number is its value whatever it is called.
LAST_NAMES = {"depth": ["depth_m", "sample_depth", "depth"], "replicate": ["replicate"]}
_WORDS = {
    "observer": re.compile(r"\b(observer|volunteer|your name|who)\b|^name\W*$", re.IGNORECASE),
    "site": re.compile(r"\b(site|station)\b", re.IGNORECASE),
}
_ANSWERS = {"observed_at": re.compile(r"\d{4}-\d\d-\d\d.*"), "time": re.compile(r"\d\d:\d\d(:.*)?")}


class Form(NamedTuple):
    """How the program reads what KoboToolbox posts."""

    questions: dict[str, str]  # by field
    units: dict[str, str | None]
    is_plain: bool  # whether each quantity has one question, with no depth or replicate of its own
    is_live: bool  # whether the program may have had submissions otherwise than in a file


def names(form: Form) -> dict[str, list[str]]:
    """The questions that the program has mapped for Kobo's posts come first, so both ways read alike."""
    if not form.is_plain:
        raise Refusal(
            "The linked form has several questions for a quantity, or a depth or replicate for one, "
            "so its export cannot be read safely. Let the program poll the form instead."
        )
    questions = form.questions
    last = {field: path.rpartition("/")[2] for field, path in questions.items()}
    own = {field: [questions[field], last[field]] for field in questions.keys() - {"location", "photo"}}
    if "location" in last:
        own |= {axis: [f"_{last['location']}_{axis}"] for axis in ("latitude", "longitude")}
    if "photo" in last:
        own["photo_url"] = [f"{last['photo']}_URL"]
    usual = {
        field: [name for name in found if name not in STAND_INS.get(field, ())]
        for field, found in KOBO.names().items()
        if field != "event"
    }
    return usual | own | {"instance": ["_uuid"], "status": ["_validation_status"]}


def find(table: Table, name: str) -> int | None:
    """A question by its whole path, or by its last part."""
    before = ".*[/_]" if name in _AFTER_A_QUESTION else ".*/"
    pattern = re.compile(f"({before})?{re.escape(name)}", re.IGNORECASE)
    found = (at for at, each in enumerate(table.header) if pattern.fullmatch(each))
    return next(found, table.find(name) if name[0] != "_" else None)


def guess(
    table: Table, places: dict[str, int], is_open: Callable[[str], bool], form: Form, options: Options
) -> list[str]:
    """Add to `places` what only one question could hold. Gives the fields that the user has to settle."""
    chunk = next(table.chunks(), None)
    asked = [
        at
        for at, name in enumerate(table.header)
        if chunk and name not in _NOT_QUESTIONS and not re.match(r"meta/|(.*/)?_|.*_URL$", name)
    ]
    answers = {
        at: {text.strip() for text in chunk.column(at) if not (is_blank(text) or text[0] == "#")}
        for at in asked
        if chunk
    }

    def free(fits: Callable[[str], object]) -> list[int]:
        return [
            at for at in asked if at not in places.values() and answers[at] and all(map(fits, answers[at]))
        ]

    is_labelled, unsure = any(re.search(r"[\s?]", table.header[at]) for at in asked), []
    candidates = {"value": free(_is_amount)} if not any(one.startswith("value.") for one in places) else {}
    if is_labelled:
        candidates |= {field: free(shape.fullmatch) for field, shape in _ANSWERS.items()}
        candidates |= {
            field: [at for at in free(bool) if words.search(table.header[at])]
            for field, words in _WORDS.items()
        }
    for field, found in reversed(candidates.items()):
        found = [at for at in found if at not in places.values()]
        if is_open(field) and len(found) == 1:
            places[field] = found[0]
        elif is_open(field) and found and field != "value":
            unsure.append(field)
    if is_labelled and is_open("observer") and not options.observer and free(lambda text: text[0].isalpha()):
        unsure.append("observer")  # the account may be one that everybody shares
    for field, usual in LAST_NAMES.items():
        for at in (find(table, name) for name in usual):
            if at is not None and is_open(field) and at not in places.values():
                places[field] = at
    for field, stand_ins in STAND_INS.items():
        found = [table.header.index(name) for name in stand_ins if name in table.header]
        if (
            found
            and is_open(field)
            and field not in unsure
            and not (field == "observer" and options.observer)
        ):
            places[field] = found[0]
    for field in _WORDS if is_labelled and form.is_live else ():
        if places.get(field) in asked and field not in options.columns:
            cause = (
                f"This export has labels, so a choice in {quoted(table.header[places[field]])} may not be "
                "spelt as the form sends it, and would count as another."
            )
            raise ask(
                f"{cause} Export with XML values and headers, or confirm it.", "column", f"{field}=NAME"
            )
    return unsure


def _is_amount(text: str) -> bool:
    try:
        unit = "" if qualifier_of(text) else split_amount(text, ".")[1]
    except ValueError:
        return False
    return not unit or is_known(unit)
