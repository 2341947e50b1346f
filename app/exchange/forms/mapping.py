"""Reading a submission's answers as the fields of a reading."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from app.common.problems import Refusal, validated
from app.exchange.forms.schemas import Mapping
from app.exchange.forms.submission import LOCATION, Submission
from app.files import values
from app.files.formats import KOBO
from app.files.table import key
from app.files.times import DayOrder, read_time
from app.kinds.readings.schemas import Reading
from app.storage.tables.programs import Program

# The names that a Kobo export's columns go by, so that a form reads the same by either way in.
# A question called `event` is seldom one true value that several read, so that is never assumed.
USUAL_NAMES = KOBO.names() | {"location": [LOCATION], "event": []}
USUAL_NAMES["observer"] = [*USUAL_NAMES["observer"], "__system/submitterName"]

_key = lru_cache(maxsize=10_000)(key)


class Answers:
    """One submission, seen through a mapping."""

    def __init__(self, submission: Submission, mapping: Mapping, program: Program) -> None:
        self._submission, self._mapping, self._program = submission, mapping, program

    def observer(self) -> str | None:
        """Who sent it, if the mapping can tell."""
        try:
            return self._read("observer", values.read_id)
        except Refusal:
            return None

    def reading(self) -> Reading:
        """Sets only the fields that the form speaks of, so that an edit leaves the others alone."""
        if self._submission.fault:
            raise Refusal(self._submission.fault)
        given = self._read("unit", str) or self._mapping.unit or ""
        observer = self._needed("observer", values.read_id)
        value, qualifier = self._needed(
            "value", lambda text: values.read_value(text, self._program.quantity().unit, given=given)
        )
        # Kobo leaves out a skipped question, so a misspelt mapping looks the same. Neither may be assumed.
        if self._mapping.fields.unit and value and not given:
            self._needed("unit", str)
        observed_at = (self._needed if self._mapping.fields.observed_at else self._read)(
            "observed_at", self._time
        )
        latitude, longitude = self._location()
        fields = {
            "id": self._submission.id,
            "observer": observer,
            "value": value,
            "qualifier": qualifier,
            "observed_at": observed_at or datetime.fromtimestamp(self._submission.submitted_at, UTC),
            "latitude": latitude,
            "longitude": longitude,
            "photo_url": self._photo(),
            "characteristics": {
                name: self._answer(name, question, values.read_text)
                for name, question in self._mapping.fields.characteristics.items()
            },
        }
        if self._mapping.fields.event:
            fields["event"] = self._read("event", values.read_id)
        if self._question("site"):
            fields["site"] = self._read("site", values.read_id)
        if self._mapping.fields.prior_mean:
            mean, sd = (self._read(name, values.read_number) for name in ("prior_mean", "prior_sd"))
            fields["prior"] = None if mean is None else {"mean": mean, "sd": sd}
        return validated(Reading, **fields)

    def _needed(self, field: str, read: Callable[[str], Any]) -> Any:
        if (found := self._read(field, read)) is not None:
            return found
        question, answers = self._question(field), self._submission.answers
        if question and question.startswith("_") and not getattr(self._mapping.fields, field):
            question = None  # the server's own field was only a last resort
        if question and _path(field, question, answers):
            raise Refusal(f"{field}: the question {question!r} has no answer")
        lack = f"{question!r} is not among its answers" if question else "no question is mapped to it"
        found = ", ".join([path for path in answers if not path.startswith(("_", "meta/", "formhub/"))][:40])
        raise Refusal(f"{field}: {lack}. It has: {found or 'nothing'}.")

    def _read(self, field: str, read: Callable[[str], Any]) -> Any:
        question = self._question(field)
        return question and self._answer(field, question, read)

    def _answer(self, field: str, question: str, read: Callable[[str], Any]) -> Any:
        """None for a question that was skipped."""
        path = _path(field, question, self._submission.answers)
        text = self._submission.answers[path] if path else ""
        # A person or a place may be called NA.
        if text.strip() in ("", "NaN") or (read is not values.read_id and values.is_missing(text)):
            return None
        try:
            return read(text)
        except ValueError as error:
            raise Refusal(f"{field}: {error}") from None

    def _question(self, field: str) -> str | None:
        usual = (name for name in USUAL_NAMES.get(field, []) if _path(field, name, self._submission.answers))
        return getattr(self._mapping.fields, field) or next(usual, None)

    def _time(self, text: str) -> datetime:
        shown = DayOrder()
        shown.see([1], [text])
        try:
            order = shown.decide("")
        except Refusal:
            cause = "is ambiguous: it does not show whether the day or the month comes first"
            raise ValueError(f"{values.quoted(text)} {cause}") from None
        clock = self._read("time", str) if self._mapping.fields.time or ":" not in text else None
        return read_time(text, self._program.zone, order, clock or "")

    def _location(self) -> tuple[float | None, float | None]:
        if not self._mapping.fields.location:
            latitude, longitude = (self._read(name, values.read_number) for name in ("latitude", "longitude"))
            if latitude is not None and longitude is not None:
                return latitude, longitude
        return self._read("location", _place) or (None, None)

    def _photo(self) -> str | None:
        photos, question = self._submission.photos, self._mapping.fields.photo
        if question is None:
            return next(iter(photos.values()), None)
        return photos.get(_path("photo", question, photos) or "")


def _path(field: str, question: str, paths: Collection[str]) -> str | None:
    """Find a question by its whole path or its last part, however it is spelt."""
    if question in paths:
        return question
    wanted = _key(question)
    found = [path for path in paths if _key(path) == wanted]
    found = found or [path for path in paths if _key(path.rpartition("/")[2]) == wanted]
    if len(found) > 1:
        raise Refusal(
            f"{field}: {question!r} could be {found[0]!r} or {found[1]!r}. Map it by its whole path."
        )
    return found[0] if found else None


def _place(text: str) -> tuple[float, float] | None:
    """A geopoint may go on with altitude and accuracy. A phone with no fix gives zeros."""
    parts = text.split()
    if len(parts) < 2:
        raise ValueError(f"{values.quoted(text)} is not a latitude and a longitude")
    latitude, longitude = (values.read_number(part.rstrip(","), ".") for part in parts[:2])
    return (latitude, longitude) if latitude or longitude else None
