"""A file's measured numbers, each in its quantity's unit and with its qualifier."""

import math
import re
from collections.abc import Mapping

from app.files import units, values
from app.files.asking import ask, fix
from app.files.layout import Scale
from app.files.survey import AMOUNTS, DEPTHS, Survey
from app.files.table import bracketed, key
from app.files.values import is_blank, is_missing, quoted

_UNIT_IN_TITLE = re.compile(r"(?:\bin |\bunits?:? |\()([^\s(),;.]{2,12})(?=[\s),;.]|$)", re.IGNORECASE)
_COUNT = Scale("individuals", 0, math.inf)
_DEPTH = Scale("m", 0, math.inf)


class Elsewhere(ValueError):
    """The fault is in another of the row's cells."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


class Amounts:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._layout = survey, survey.layout
        self._scales = self._layout.setting.quantities
        self.named = survey.quantities()  # by what the quantity's column calls them
        measures = self._layout.measures
        if "" in measures and survey.labels and not self.named:
            names = ", ".join(map(quoted, sorted(survey.labels)[:10]))
            cause = (
                f"The column {quoted(self._layout.name('quantity'))} names quantities that the program "
                f"lacks: {names}."
            )
            first = next(iter(self._scales))
            raise ask(
                f"{cause} Add them to it, or say which is which.",
                "column",
                f"{first}=NAME, or quantity= if all are one",
            )
        only = next(iter(measures)) if len(measures) == 1 else ""
        # The quantity of each column, where it is the same in all rows.
        self._whose = dict.fromkeys(AMOUNTS, only) | {field: name for name, field in measures.items()}
        fields = [field for field in survey.places if field.partition(".")[0] in (*AMOUNTS, *DEPTHS)]
        self.units = {field: self._unit_of(field) for field in fields}
        self._marks = {field: survey.mark(field) for field in (*fields, "detection_limit")}

    def beside(self, field: str) -> dict[str, str]:
        """The fields that bear on a cell of this one, by the names under which `read` takes them."""
        if field in DEPTHS:
            return {"unit": f"{field}_unit"}
        own = self._layout.measures.get(self._whose[field], "value").removeprefix("value")
        parts = (
            "unit",
            "quantity",
            *(("qualifier", "detection_limit", "limit_unit") * field.startswith("value")),
        )
        return {part: part + own if part + own in self._survey.places else part for part in parts}

    def read(self, field: str, text: str, **beside: str) -> tuple[float, str | None] | float | None:
        """A value comes with its qualifier."""
        beside = {part: cell for part, cell in beside.items() if not is_blank(cell) and cell != "None"}
        is_value, word = field.startswith("value"), beside.get("qualifier", "")
        said = values.qualifier_of(word) or values.qualifier_of(text)
        if is_missing(text) and not said:
            return None
        name = self._quantity(field, beside.get("quantity", ""))
        scale = _DEPTH if field in DEPTHS else self._scales.get(name, _COUNT)
        chosen = self._layout.options.units.get(name) if name and not self._whose[field] else None
        given = beside.get("unit") or chosen or self.units[field]
        if word and not values.qualifier_of(word) and key(word) not in ("", "detected"):
            raise Elsewhere(
                "qualifier", f"{quoted(word)} is not one of trace, at_most and at_least, nor < or >"
            )
        amount: tuple[float, str | None]
        if said and (is_missing(text) or values.qualifier_of(text)):
            amount = self._bound(word or text, said, scale, given, beside), values.qualifier_of(text) or said
        else:
            amount = values.read_value(text, scale.unit, self._marks[field], given)
            if values.is_missing_code(text) and not scale.minimum <= amount[0] <= scale.maximum:
                return None
            if said == "at_most" and amount[0] == 0:  # as laboratories write what they did not detect
                amount = self._bound(word, said, scale, given, beside), said
        if said and amount[1] not in (None, said):
            raise Elsewhere("qualifier", f"{quoted(word)} contradicts the value {quoted(text)}")
        if is_value:
            return amount[0], amount[1] or said
        if amount[1] and (field, amount[1]) != ("true_value", "trace"):
            raise ValueError(f"{quoted(text)} is not a plain number")
        if field == "prior_sd":
            return values.read_spread(text, scale.unit, self._marks[field], given)
        return amount[0]

    def _bound(self, text: str, qualifier: str, scale: Scale, given: str, beside: Mapping[str, str]) -> float:
        """The row's own limit, or else the quantity's."""
        limit = scale.detection_limit if qualifier == "at_most" else None
        if not is_missing(own := beside.get("detection_limit", "")):
            try:
                mark, given = self._marks["detection_limit"], beside.get("limit_unit", given)
                limit = values.read_value(own, scale.unit, mark, given)[0]
            except ValueError as error:
                raise Elsewhere("detection_limit", str(error)) from error
        return values.bound_of(text, qualifier, limit)

    def _quantity(self, field: str, label: str) -> str:
        if field in DEPTHS or not self._scales:
            return ""
        if name := self._whose[field] or self.named.get(label):
            return name
        if label:
            raise Elsewhere(
                "quantity", f"the program has no quantity {quoted(label)}. {fix('column', 'QUANTITY=NAME')}"
            )
        if len(self._scales) > 1:
            raise Elsewhere("quantity", "is empty")
        return next(iter(self._scales))

    def _unit_of(self, field: str) -> str:
        """From an option, else from the file, else as remembered. Other amounts follow the values."""
        layout, name, quantity = self._layout, self._layout.name(field), self._whose.get(field, "")
        is_value, written = field.startswith("value"), self._survey.ending_of(layout.places[field])
        scale = _DEPTH if field in DEPTHS else self._scales.get(quantity)
        usual = layout.read_as.units.get(field) or layout.setting.remembered.units.get(key(name))
        usual = usual or layout.usual_unit(field)
        fits = units.converter(written, scale.unit) if scale else units.is_known(written)
        # Such as the C of `Gauge C`, or the 24 h of `Rain (24 h)` once the user has explained it.
        if not fits and (usual or (len(written) == 1 and not bracketed(name))):
            written = ""
        unit = (layout.chosen_unit(quantity) if is_value else "") or written or usual
        if is_value and scale and not unit and len(layout.measures) == 1:
            stated = _UNIT_IN_TITLE.findall(self._survey.titles)
            unit = next(
                (one for one in stated if units.is_known(one) and units.converter(one, scale.unit)), ""
            )
        if not unit and field in AMOUNTS[1:] and len(layout.measures) == 1:
            return self._unit_of(*layout.measures.values())
        if scale and unit and not units.converter(unit, scale.unit):
            cause = f"Column {quoted(name)}: the unit {quoted(unit)} cannot be converted to {scale.unit}."
            if not is_value:
                raise ask(cause, "column", f"{field}= to leave it out, or change its heading")
            whose = f"{quantity}=" if len(self._scales) > 1 else ""
            raise ask(cause, "unit", f"{whose}{scale.unit} if that is what it is in")
        return unit
