"""Which column of a file holds which field."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from app.common.fields import UNNAMED, default_of
from app.common.problems import Refusal
from app.files import formats, kobo_export, units
from app.files.asking import ask
from app.files.options import Options, ReadAs, Remembered
from app.files.table import Table, bracketed, key
from app.files.values import quoted

NOBODY = "unknown"  # the observer of rows that need name none
DATE_PARTS = [f"observed_at.{part}" for part in ("year", "month", "hour", "minute")]

_OF_ONE_READING = ("true_value", "verdict", "prior_mean", "prior_sd", "unit", "qualifier", "detection_limit")


def covariate_field(name: str) -> str:
    return f"covariates.{name}"


def stem_and_ending(name: str) -> tuple[str, str]:
    """`Rain (cm)`, `rain_cm` and `Rain in cm?` end in a unit, and `time_utc` in a zone."""
    name = name[:300].rstrip("?:* ")
    if ending := bracketed(name):
        return name[: name.rindex(ending) - 1].rstrip("([（［【 "), ending
    words = re.split(r"[\s_-]+", name)
    for size in (2, 1):
        ending = "/".join(words[-size:])
        if len(words) > size and (units.is_known(ending) or ending.upper() in ("UTC", "GMT")):
            return " ".join(words[:-size]).removesuffix(" in"), ending
    return name, ""


class Scale(NamedTuple):
    """What reading a cell needs to know of a quantity."""

    unit: str
    minimum: float
    maximum: float
    detection_limit: float | None = None


@dataclass(frozen=True)
class Setting:
    """What reading a file needs to know of the program."""

    plain: formats.Format
    quantities: Mapping[str, Scale]
    zone: ZoneInfo
    remembered: Remembered
    form: kobo_export.Form


class Layout:
    """Where each quantity has a column, their fields are `value.ph`, `value.oxygen` and so on."""

    def __init__(self, path: Path, setting: Setting, options: Options) -> None:
        self.setting, self.plain, kept = setting, setting.plain, setting.remembered
        expected = [*formats.header_names(self.plain), *options.columns.values(), *setting.quantities]
        expected += [name for names in kept.columns.values() for name in names]
        self.table = table = Table(path, expected, options.sheet, options.header_row, options.encoding)
        self.format = format = formats.recognise(table, self.plain)
        if format.holds != self.plain.holds:
            takes = f"the program takes {self.plain.holds}s"
            raise Refusal(f"This {format.name} file holds {format.holds}s, and {takes}.")
        try:
            self.read_as = ReadAs.model_validate_json(table.read_as or "{}")
        except ValidationError:
            raise Refusal(
                "The heading that starts `read as` is damaged. Download the refused rows again."
            ) from None
        self.options = options = self.read_as.under(options)
        self.is_export = "best_value_source" in table.header  # whose names mean what they say
        self.places: dict[str, int] = {}  # a column's index, by field
        self.labels: dict[str, str] = {}  # what the options say the quantity's column calls each
        self.unsure: dict[str, str] = {}  # fields that some column seems to hold, each with any cause
        self.covariates = _covariates(table, self.plain, options, kept)
        self._place_all()
        self.measures = self._measures()  # the field of each quantity's values; under "" if a column names it
        has_visits = len(setting.quantities) > 1 and "site" in self.places
        self.observer = options.observer or (NOBODY if format.nameless or has_visits else None)

    def _place_all(self) -> None:
        table, chosen, quantities = self.table, self.options.columns, self.setting.quantities
        fields = {*self.plain.columns, *self.format.columns, *kobo_export.FIELDS}
        for field in chosen.keys() - fields - quantities.keys():
            known = ", ".join([*self.plain.columns, *(name for name in quantities if name != UNNAMED)])
            raise Refusal(f"There is no field or quantity {quoted(field)}. There are: {known}.")
        kept = {} if self.is_export else self.setting.remembered.columns
        usual = kobo_export.names(self.setting.form) if self.format is formats.KOBO else self.format.names()
        find = kobo_export.find if self.format is formats.KOBO else _find
        # Whether a column names the quantity decides what the names of quantities mean.
        taken = {key(name) for field, name in chosen.items() if field != "quantity"}
        says = [
            name for name in (*kept.get("quantity", ()), *usual.get("quantity", ())) if key(name) not in taken
        ]
        is_long = (
            bool(chosen["quantity"])
            if "quantity" in chosen
            else any(
                key(one) in table.keys or (self.format is formats.KOBO and find(table, one) is not None)
                for one in says
            )
        )
        wide = {} if is_long else {name: f"value.{name}" for name in quantities if name != UNNAMED}
        self._left_out = {wide.get(field, field) for field, name in chosen.items() if not name}
        if self.format is formats.KOBO:
            self._left_out |= {
                field for field, question in self.setting.form.questions.items() if question == "-"
            }
        for field, name in chosen.items():
            if name and is_long and field in quantities and not (field in fields and key(name) in table.keys):
                self.labels[name] = field
            elif name:
                self.places[wide.get(field, field)] = table.index(name)
        self._place(
            {wide.get(name, name): kept[name] for name in kept if name in wide or name in fields}, Table.find
        )
        self._place({field: [*usual.get(field, ()), name] for name, field in wide.items()}, find)
        self._place({field: [name] for name, field in wide.items()}, _find)
        for column, names in self.format.quantities.items():
            named = (name for name in quantities if key(name) in map(key, names.split()))
            if name := next(named, UNNAMED if UNNAMED in names and len(quantities) == 1 else ""):
                self._place({wide.get(name, name): [column]}, Table.find)
        if UNNAMED not in quantities and not self.places.keys().isdisjoint(wide.values()):
            self._left_out.add("value")
        self._place({field: names for field, names in usual.items() if field in fields}, find)
        if self.format is formats.KOBO:
            unsure = kobo_export.guess(table, self.places, self.is_open, self.setting.form, self.options)
            self.unsure |= dict.fromkeys(unsure, "")
        self._place_date_parts()
        if "observed_at" not in self.places and "time" in self.places:
            self.places["observed_at"] = self.places.pop("time")

    def _place_date_parts(self) -> None:
        """Where the year and the month have columns of their own, that of the day stands for the date."""
        if {"year", "month", "day"} <= set(self.table.keys):
            self._place({"observed_at": ["day"]}, Table.find)
            if key(self.name("observed_at")) == "day":
                parts = DATE_PARTS[:2] if "time" in self.places else DATE_PARTS
                self._place({part: [part.removeprefix("observed_at.")] for part in parts}, Table.find)

    def _place(self, names: Mapping[str, Sequence[str]], find: Callable[[Table, str], int | None]) -> None:
        """Give each field that is still open the first free column of these names."""
        for field in [field for field in names if self.is_open(field)]:
            try:
                for name in names[field]:
                    if (place := find(self.table, name)) is not None and place not in self.places.values():
                        self.places[field] = place
                        break
            except Refusal as several:
                self.unsure[field.removeprefix("value.")] = str(several)
                self._left_out.add(field)

    def _measures(self) -> dict[str, str]:
        quantities = self.setting.quantities
        found = {field.removeprefix("value."): field for field in self.places if field.startswith("value.")}
        if quantities and "value" in self.places and "quantity" in self.places:
            return {"": "value"}
        if "value" in self.places and (default := default_of({name: name for name in quantities})):
            found = {default: "value"} | found
        for field in found.values():
            stem = stem_and_ending(self.name(field))[0]
            own = {
                f"{part}{field[5:]}": [f"{stem} {part}", f"{stem} {part}s"] for part in ("unit", "qualifier")
            }
            self._place(own, Table.find)
        return {name: found[name] for name in quantities if name in found}

    def is_open(self, field: str) -> bool:
        return field not in self.places and field not in self._left_out

    def name(self, field: str) -> str:
        """The file's own name for a field."""
        return self.table.header[self.places[field]] if field in self.places else field

    def columns(self) -> dict[str, str]:
        """By field, or by quantity."""
        order = [*self.plain.columns, *self.format.columns, *self.places]
        return {field.removeprefix("value."): self.name(field) for field in order if field in self.places}

    def unused(self) -> dict[int, str]:
        used = {*self.places.values(), *self.covariates.values()}
        return {place: name for place, name in enumerate(self.table.header) if name and place not in used}

    def only_verdicts(self) -> bool:
        """Whether the file gives nothing but verdicts on observations that are stored already."""
        fields = self.places.keys()
        claims = self.measures or fields & {"value", "species"}
        return "id" in fields and not claims and not fields.isdisjoint({"true_value", "verdict"})

    def lacking(self) -> list[str]:
        if self.only_verdicts():
            return []
        given = {*self.places, "observer" if self.observer else "", "value" if self.measures else ""}
        needed = [*(self.format.required or self.plain.required)]
        needed += ["quantity"] * ("value" in self.places and not self.measures)
        return list(dict.fromkeys([*(field for field in needed if field not in given), *self.unsure]))

    def require(self) -> None:
        quantities = self.setting.quantities
        if self.only_verdicts():
            return
        if self.plain.holds == "reading" and not quantities:
            raise Refusal("The program measures nothing yet. Give it its quantities first.")
        for field, cause in self.unsure.items():
            if cause:
                raise ask(cause, "column", f"{field}=NAME, spelt exactly, if they differ at all")
        if lacking := self.lacking():
            field = (
                next(iter(quantities)) if lacking[0] == "value" and UNNAMED not in quantities else lacking[0]
            )
            what = " or ".join(lacking).replace(
                "value", "value" if UNNAMED in quantities else " or ".join(quantities)
            )
            cause = f"No column is known to hold {what}. {self.table.columns_found()}"
            if lacking == ["observer"]:
                raise ask(cause, "column", "observer=NAME, or else name the one observer of all rows")
            raise ask(cause, "column", f"{field}=NAME")
        for field in _OF_ONE_READING if len(self.measures) > 1 else ():
            if field in self.places:
                cause = (
                    f"The column {quoted(self.name(field))} does not say which of the row's quantities it "
                    "is for."
                )
                raise ask(cause, "column", f"{field}= to leave it out, or give each reading a row")

    def choices(self) -> Remembered:
        """What to remember of this file's options."""
        chosen = Remembered(covariates=self.options.covariates)
        for field, name in self.options.columns.items() if not self.table.read_as else ():
            if name and name not in self.labels:
                is_plain = key(name) == key(field) and field in self.plain.columns
                chosen.columns.setdefault("" if is_plain else field, []).append(name)
        for quantity, field in self.measures.items():
            # A column called `value` is in the program's unit in every export, so its unit is not kept.
            if (unit := self.chosen_unit(quantity)) and key(self.name(field)) != "value":
                chosen.units[key(self.name(field))] = unit
        return chosen

    def usual_unit(self, field: str) -> str:
        """That of the format, or of the form."""
        if self.format is formats.KOBO:
            return self.setting.form.units.get(field) or ""
        return self.format.unit if field.startswith("value") else ""

    def chosen_unit(self, quantity: str) -> str:
        return self.options.units.get(quantity) or self.options.units.get("", "")


def _find(table: Table, name: str) -> int | None:
    """The column of that name, or else the only one of that name and a unit or a zone."""
    if (place := table.find(name)) is not None:
        return place
    found = [at for at, each in enumerate(table.keys) if each.startswith(key(name))]
    found = [at for at in found if key(stem_and_ending(table.header[at])[0]) == key(name)]
    if len(found) > 1:
        raise Refusal(
            f"The columns {' and '.join(quoted(table.header[at]) for at in found[:5])} differ only in unit."
        )
    return found[0] if found else None


def _covariates(
    table: Table, plain: formats.Format, options: Options, remembered: Remembered
) -> dict[str, int]:
    if not plain.has_covariates:
        if options.covariates:
            raise Refusal("Only a checklist program has covariates.", field="covariates")
        return {}
    # An export marks its covariates, so they need no option.
    mark = covariate_field("")
    marked = {name.removeprefix(mark): at for at, name in enumerate(table.header) if name.startswith(mark)}
    names = options.covariates or [name for name in remembered.covariates if key(name) in table.keys]
    return marked | {name: table.index(name) for name in names if name not in marked}
