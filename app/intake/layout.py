"""Which column of a file holds which field."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.intake import formats
from app.intake.table import Table, key
from app.intake.times import Order
from app.intake.values import quoted, read_text
from app.problems import Refusal, validated

Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


def covariate_field(name: str) -> str:
    return f"covariates.{name}"


class Options(BaseModel):
    """What a user can say about a file that the file does not say itself."""

    model_config = ConfigDict(extra="forbid")

    columns: dict[Name, Name] = {}  # a column's name by field; an empty name leaves the field out
    covariates: list[Name] = []
    observer: Name | None = None  # of a file that has no such column
    unit: Name | None = None
    dates: Order | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: Name | None = None

    PLAIN: ClassVar = ("observer", "unit", "dates", "decimal", "sheet")

    @classmethod
    def of(cls, column: Sequence[str] | None, covariates: str, **plain: str | None) -> "Options":
        """From a command's or a request's text: `FIELD=NAME` pairs, and names with commas between."""
        pairs = [pair.partition("=") for pair in column or ()]
        for field, equals, _ in pairs:
            if not equals:
                raise Refusal(
                    f"column: write {quoted(field)} as FIELD=NAME, such as value=Rain", field="column"
                )
        names = [name.strip() for name in covariates.split(",") if name.strip()]
        return validated(
            cls, columns={field.strip(): name.strip() for field, _, name in pairs}, covariates=names, **plain
        )


class Remembered(BaseModel):
    """What a program keeps of the options given before. It applies wherever a file has the column."""

    columns: dict[str, list[str]] = {}  # by field, the newest first
    units: dict[str, str] = {}  # by column
    covariates: list[str] = []


@dataclass
class Layout:
    table: Table
    format: formats.Format
    options: Options
    places: dict[str, int]  # a column's index, by field
    covariates: dict[str, int]
    unit: str  # of the values, if an option or the format gives it

    @classmethod
    def of(cls, path: Path, kind: str, options: Options, remembered: Remembered) -> "Layout":
        fields = formats.FIELDS[kind]
        for field in options.columns.keys() - fields.keys():
            raise Refusal(f"There is no field {quoted(field)}. The fields are: {', '.join(fields)}.")
        known = [name for names in remembered.columns.values() for name in names]
        table = Table(path, [*formats.header_names(kind), *options.columns.values(), *known], options.sheet)
        format = formats.recognise(table.keys, kind)
        if format.kind != kind:
            raise Refusal(f"This is a {format.name} file of {format.kind}s, and the program takes {kind}s.")

        places = {field: table.index(name) for field, name in options.columns.items() if name}
        for names_by_field in (remembered.columns, format.names()):
            for field, names in names_by_field.items():
                if field in places or field in options.columns or (field == "observer" and options.observer):
                    continue
                found = (_find(table, name, format) for name in names)
                place = next((each for each in found if each is not None), None)
                if place is not None and place not in places.values():
                    places[field] = place
        if "observed_at" not in places and "time" in places:
            places["observed_at"] = places.pop("time")

        names = options.covariates or [name for name in remembered.covariates if key(name) in table.keys]
        # An export marks its covariates, so they need no option.
        covariates = {
            read_text(name.removeprefix(covariate_field(""))): place
            for place, name in enumerate(table.header)
            if name.startswith(covariate_field(""))
        }
        covariates |= {name: table.index(name) for name in names if name not in covariates}
        if covariates and kind != "checklist":
            raise Refusal("Only a checklist program has covariates.", field="covariates")
        unit = remembered.units.get(table.keys[places["value"]]) if "value" in places else None
        return cls(table, format, options, places, covariates, options.unit or unit or format.unit)

    def name(self, field: str) -> str:
        """The file's own name for a field."""
        return self.table.header[self.places[field]] if field in self.places else field

    def columns(self) -> dict[str, str]:
        return {field: self.name(field) for field in self.places}

    def unused(self) -> list[str]:
        used = {*self.places.values(), *self.covariates.values()}
        return [name for place, name in enumerate(self.table.header) if name and place not in used]

    def only_verdicts(self) -> bool:
        """Whether the file gives nothing but verdicts on observations that are stored already."""
        fields = self.places.keys()
        claims = fields & {"value", "species"}
        return "id" in fields and not claims and not fields.isdisjoint({"true_value", "verdict"})

    def lacking(self) -> list[str]:
        given = self.places.keys() | ({"observer"} if self.options.observer else set())
        if self.format is formats.EBIRD:
            given.add("species")  # Its file of sampling events lists the visits alone.
        return [field for field in formats.REQUIRED[self.format.kind] if field not in given]

    def require(self) -> None:
        if lacking := self.lacking():
            raise Refusal(
                f"No column holds {' or '.join(lacking)}. {self.table.columns_found()} "
                f"Say which does with the option column, as {lacking[0]}=NAME."
                + (" If all rows are one person's, set the option observer." * ("observer" in lacking)),
                field="column",
            )

    def remember(self, old: Remembered) -> Remembered:
        new = old.model_copy(deep=True)
        for field, name in self.options.columns.items():
            for names in new.columns.values():
                names[:] = [each for each in names if key(each) != key(name)]
            if name and key(name) != key(field):
                new.columns[field] = [name, *new.columns.get(field, [])][:20]
        # A column called `value` is in the program's unit in every export, so its unit is not kept.
        if self.options.unit and key(self.name("value")) != "value":
            new.units[key(self.name("value"))] = self.options.unit
        new.covariates = list(dict.fromkeys([*old.covariates, *self.options.covariates]))
        return new


def _find(table: Table, name: str, format: formats.Format) -> int | None:
    place = table.find(name)
    if place is None and format is formats.KOBO:
        ending = re.compile(rf"(.*/|_.*_|.*_(?=URL)){re.escape(name)}", re.IGNORECASE)
        endings = [index for index, each in enumerate(table.header) if ending.fullmatch(each)]
        return endings[0] if endings else None
    return place
