"""Reading a submission as a visit: a reading for each answer that its mapping takes for a value."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from app.common import limits
from app.common.fields import UNNAMED
from app.common.problems import Refusal, validated
from app.exchange.forms.answers import Answers, is_asked, path_of
from app.exchange.forms.schemas import Mapping, Question
from app.exchange.forms.submission import LOCATION, Submission
from app.files import values
from app.files.formats import KOBO
from app.files.kobo_export import LAST_NAMES
from app.files.times import DayOrder, read_time
from app.kinds.readings.schemas import Reading
from app.storage.database import Row
from app.storage.tables.programs import Program, Quantity

# The names that a Kobo export's columns go by, so that a form reads the same by either way in.
# A question called `event` is seldom one true value that several read, so that is never assumed.
USUAL_NAMES = KOBO.names() | {"location": [LOCATION], "event": [], "quantity": []} | LAST_NAMES
USUAL_NAMES["observer"] = [*USUAL_NAMES["observer"], "__system/submitterName"]


class Answered(NamedTuple):
    reading: Reading  # it sets only the fields that the form speaks of
    number: int  # among the form's questions and rounds for its quantity, answered or not
    is_plain: bool  # the answer to `value`, in a form for one quantity


class _Slot(NamedTuple):
    """Where a reading may be."""

    answers: Answers
    path: str | None
    quantity: str | None  # none for the field `value`
    how: Question


class Visit:
    """One submission, seen through a mapping."""

    def __init__(self, submission: Submission, mapping: Mapping, program: Program) -> None:
        self._submission, self._mapping, self._program = submission, mapping, program
        self._fields, self._top = mapping.fields, Answers([submission.answers])
        self._values: set[str] = set()  # the paths that hold one
        self.uses: dict[str, str] = {}  # what `read` took each question for, by its path

    def observer(self) -> str | None:
        """Who sent it, if the mapping can tell."""
        try:
            return self._read(self._top, "observer", values.read_id)
        except Refusal:
            return None

    def read(self) -> tuple[list[Answered], list[str]]:
        """The readings, and why others could not be read. One bad answer costs no other its reading."""
        if self._submission.fault:
            return [], [self._submission.fault]
        too_many = f"It has more than the limit of {limits.FORM_READINGS:,} readings or rounds of repeats."
        if len(self._submission.repeats) > limits.FORM_READINGS:
            return [], [too_many]
        try:
            slots = list(self._slots())
        except Refusal as refusal:
            return [], [str(refusal)]
        if len(slots) > limits.FORM_READINGS:
            return [], [too_many]
        self._values = {slot.path for slot in slots if slot.path}
        answered, faults, numbers = [], [], Counter[str]()
        for slot in slots:
            try:
                if quantity := self._quantity(slot):
                    numbers[quantity.name] += 1
                    if reading := self._reading(slot, quantity):
                        is_plain = not (slot.quantity or self._fields.quantity)
                        answered.append(Answered(reading, numbers[quantity.name], is_plain))
            except Refusal as refusal:
                faults.append(str(refusal))
        return answered, list(dict.fromkeys(faults if answered or faults else [self._why_none(slots)]))

    def _slots(self) -> Iterator[_Slot]:
        mapping, fields, default = self._mapping, self._fields, self._program.default_quantity
        given = [(name, how) for name, questions in mapping.quantities.items() for how in questions]
        for name, how in given:
            yield from self._find(name, [how.question], how)
        # A quantity that is not mapped takes the question of its name, unless that is something else's.
        mapped = [*fields.questions(), *(how.question for _, how in given)]
        taken = {path for question in mapped for path in self._paths(question)}
        by_value = default and fields.value and not fields.quantity and default.name
        has_own = bool(default and default.name in mapping.quantities)
        for quantity in self._program.quantities.values():
            if quantity.name not in (*mapping.quantities, by_value, UNNAMED):
                for slot in self._find(
                    quantity.name, [quantity.name], Question(question=quantity.name), taken
                ):
                    if slot.path:
                        has_own |= quantity is default
                        yield slot
        if fields.value or fields.quantity or (default and not has_own):
            names = [fields.value] if fields.value else USUAL_NAMES["value"]
            others = ({*self._program.quantities} - {UNNAMED}) | {how.question for _, how in given}
            taken = set() if fields.value else {path for name in others for path in self._paths(name)}
            yield from self._find(None, names, Question(question=names[0], unit=mapping.unit), taken)

    def _find(
        self, quantity: str | None, names: list[str], how: Question, taken: set[str] | None = None
    ) -> list[_Slot]:
        """One slot, or one for each round of the repeat that holds the question."""
        field, rounds = quantity or "value", self._submission.repeats
        if path := self._top.first(field, names, taken or ()):
            return [_Slot(self._top, path, quantity, how)]
        paths = {place: Answers([own]).first(field, names, taken or ()) for place, own in rounds.items()}
        found = [_Slot(self._round(place), path, quantity, how) for place, path in paths.items() if path]
        return found or [_Slot(self._top, None, quantity, how)]

    def _round(self, place: str) -> Answers:
        around = (place.rsplit(".", cuts)[0] for cuts in range(place.count(".") + 1))
        return Answers([*(self._submission.repeats[one] for one in around), self._submission.answers])

    def _paths(self, question: str) -> set[str]:
        layers = (self._submission.answers, *self._submission.repeats.values())
        return {path for layer in layers if (path := path_of(question, question, layer))}

    def _quantity(self, slot: _Slot) -> Quantity | None:
        if slot.quantity or not self._fields.quantity:
            return self._program.quantity(slot.quantity)
        if slot.answers.read("value", slot.path, str) is None:
            return None
        return self._program.quantity(self._needed(slot.answers, "quantity", values.read_id))

    def _why_none(self, slots: list[_Slot]) -> str:
        if self.observer() is None:
            try:
                self._needed(self._top, "observer", values.read_id)
            except Refusal as refusal:
                return str(refusal)
        if len(slots) != 1:
            asked = dict.fromkeys(
                slot.path or slot.how.question for slot in slots if slot.path or slot.quantity
            )
            if asked:
                return f"value: none of the questions {', '.join(map(repr, asked))} has an answer"
            return str(self._top.lack("value", None))
        answers, path, quantity, how = slots[0]
        question = path or (how.question if quantity else self._fields.value)
        return str(answers.lack(quantity or "value", question))

    def _reading(self, slot: _Slot, quantity: Quantity) -> Reading | None:
        answers, name, how = slot.answers, slot.quantity or "value", slot.how
        given = (None if slot.quantity else self._read(answers, "unit", str)) or how.unit or ""
        self.uses |= {slot.path: name} if slot.path else {}
        found = answers.read(
            name,
            slot.path,
            partial(values.read_value, unit=quantity.unit, given=given, limit=quantity.detection_limit),
        )
        if found is None:
            return None
        fields = self._shared(answers) | {"quantity": quantity.name, "value": found[0], "qualifier": found[1]}
        # Kobo leaves out a skipped question, so a misspelt mapping looks the same. Neither may be assumed.
        if not slot.quantity and self._fields.unit and found[0] and not given:
            self._needed(answers, "unit", str)
        if not slot.quantity and self._fields.prior_mean:
            mean, sd = (
                self._read(answers, field, partial(read, unit=quantity.unit, given=given))
                for field, read in (("prior_mean", values.read_amount), ("prior_sd", values.read_spread))
            )
            fields["prior"] = None if mean is None else {"mean": mean, "sd": sd}
        if isinstance(how.depth, float):
            fields["depth"] = self._depth(f"{how.depth:f}")
        elif how.depth or self._path(answers, "depth"):
            fields["depth"] = self._read(answers, "depth", self._depth, how.depth)
        if how.replicate or self._path(answers, "replicate"):
            fields["replicate"] = how.replicate or self._read(answers, "replicate", values.read_id)
        return validated(Reading, **fields)

    def _shared(self, answers: Answers) -> Row:
        observer = self._needed(answers, "observer", values.read_id)
        read = self._needed if self._fields.observed_at else self._read
        observed_at = read(answers, "observed_at", lambda text: self._time(answers, text))
        latitude, longitude = self._location(answers)
        fields = {
            "observer": observer,
            "observed_at": observed_at or datetime.fromtimestamp(self._submission.submitted_at, UTC),
            "latitude": latitude,
            "longitude": longitude,
            "photo_url": self._photo(),
            "characteristics": {
                name: self._read(answers, name, values.read_text, question)
                for name, question in self._fields.characteristics.items()
            },
        }
        for name in ("event", "site"):
            if getattr(self._fields, name) or self._path(answers, name):
                fields[name] = self._read(answers, name, values.read_id)
        return fields

    def _needed(self, answers: Answers, field: str, read: Callable[[str], Any]) -> Any:
        if (found := self._read(answers, field, read)) is not None:
            return found
        path = self._path(answers, field)
        # The server's own fields are only a last resort.
        raise answers.lack(field, getattr(self._fields, field) or (path if path and is_asked(path) else None))

    def _read(
        self, answers: Answers, field: str, read: Callable[[str], Any], question: str | None = None
    ) -> Any:
        path = answers.path(field, question) if question else self._path(answers, field)
        self.uses |= {path: field} if path else {}
        return answers.read(field, path, read)

    def _path(self, answers: Answers, field: str) -> str | None:
        if question := getattr(self._fields, field):
            return answers.path(field, question)
        return answers.first(field, USUAL_NAMES.get(field, []), self._values)

    def _time(self, answers: Answers, text: str) -> datetime:
        shown = DayOrder()
        shown.see([1], [text])
        try:
            order = shown.decide("")
        except Refusal:
            cause = "is ambiguous: it does not show whether the day or the month comes first"
            raise ValueError(f"{values.quoted(text)} {cause}") from None
        clock = self._read(answers, "time", str) if self._fields.time or ":" not in text else None
        return read_time(text, self._program.zone, order, clock or "")

    def _depth(self, text: str) -> float:
        return values.read_amount(text, "m", given=self._mapping.depth_unit or "")

    def _location(self, answers: Answers) -> tuple[float | None, float | None]:
        if not self._fields.location:
            latitude, longitude = (
                self._read(answers, axis, partial(values.read_degrees, axis))
                for axis in ("latitude", "longitude")
            )
            if None not in (latitude, longitude) and (latitude or longitude):
                return latitude, longitude
        return self._read(answers, "location", _place) or (None, None)

    def _photo(self) -> str | None:
        photos, question = self._submission.photos, self._fields.photo
        path = next(iter(photos), None) if question is None else path_of("photo", question, photos)
        self.uses |= {path: "photo"} if path else {}
        return photos.get(path or "")


def _place(text: str) -> tuple[float, float] | None:
    """A geopoint may go on with altitude and accuracy. A phone with no fix gives zeros."""
    parts = text.split()
    if len(parts) < 2:
        raise ValueError(f"{values.quoted(text)} is not a latitude and a longitude")
    latitude, longitude = (values.read_number(part.rstrip(","), ".") for part in parts[:2])
    return (latitude, longitude) if latitude or longitude else None
