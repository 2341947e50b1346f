"""Which column of a file holds which field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from app.common.problems import Refusal, validated
from app.files import formats, kobo_export
from app.files.table import Table, key
from app.files.times import Order
from app.files.values import quoted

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

    def then(self, later: "Remembered") -> "Remembered":
        """A column means what the latest choice says, and under the field "" nothing."""
        chosen = {key(name) for names in later.columns.values() for name in names}
        columns = {
            field: [
                *later.columns.get(field, []),
                *(one for one in self.columns.get(field, []) if key(one) not in chosen),
            ][:20]
            for field in (self.columns | later.columns).keys() - {""}
        }
        covariates = list(dict.fromkeys([*self.covariates, *later.covariates]))
        return Remembered(
            columns=dict(sorted(columns.items())), units=self.units | later.units, covariates=covariates
        )


class Form(NamedTuple):
    """How the program reads what KoboToolbox posts."""

    questions: dict[str, str]  # by field
    unit: str


@dataclass
class Layout:
    table: Table
    plain: formats.Format
    format: formats.Format
    options: Options
    places: dict[str, int]  # a column's index, by field
    covariates: dict[str, int]
    unit: str  # of the values, if an option or the format gives it

    @classmethod
    def of(
        cls,
        path: Path,
        plain: formats.Format,
        unit: str,
        options: Options,
        remembered: Remembered,
        form: Form,
    ) -> "Layout":
        """`plain` and `unit` are the program's."""
        for field in options.columns.keys() - plain.columns.keys():
            raise Refusal(f"There is no field {quoted(field)}. The fields are: {', '.join(plain.columns)}.")
        known = [name for names in remembered.columns.values() for name in names]
        table = Table(path, [*formats.header_names(plain), *options.columns.values(), *known], options.sheet)
        format = formats.recognise(table, plain)
        if format.holds != plain.holds:
            raise Refusal(
                f"This {format.name} file holds {format.holds}s, and the program takes {plain.holds}s."
            )

        places = {field: table.index(name) for field, name in options.columns.items() if name}
        covariates = _covariates(table, plain, options, remembered)
        layout = cls(table, plain, format, options, places, covariates, format.unit)
        if "best_value_source" not in table.header:  # an export's names mean what they say
            layout._place(remembered.columns, Table.find)
        if format is formats.KOBO:
            layout._place(kobo_export.names(form.questions), kobo_export.find)
            layout.unit = form.unit
            if (
                "value" not in places
                and (only := kobo_export.only_number(table, places.values(), unit)) is not None
            ):
                places["value"] = only
        else:
            layout._place(format.names(), Table.find)
        if "observed_at" not in places and "time" in places:
            places["observed_at"] = places.pop("time")
        layout.unit = options.unit or remembered.units.get(key(layout.name("value"))) or layout.unit
        return layout

    def _place(self, names: dict[str, list[str]], find: Callable[[Table, str], int | None]) -> None:
        """Give each field that is still open the first free column of these names."""
        settled = {*self.places, *self.options.columns, "observer" if self.options.observer else ""}
        for field in [field for field in names if field not in settled]:
            for name in names[field]:
                if (place := find(self.table, name)) is not None and place not in self.places.values():
                    self.places[field] = place
                    break

    def name(self, field: str) -> str:
        """The file's own name for a field."""
        return self.table.header[self.places[field]] if field in self.places else field

    def columns(self) -> dict[str, str]:
        return {field: self.name(field) for field in self.plain.columns if field in self.places}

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
        return [field for field in self.format.required or self.plain.required if field not in given]

    def require(self) -> None:
        if lacking := self.lacking():
            raise Refusal(
                f"No column holds {' or '.join(lacking)}. {self.table.columns_found()} "
                f"Say which does with the option column, as {lacking[0]}=NAME."
                + (" If all rows are one person's, set the option observer." * ("observer" in lacking)),
                field="column",
            )

    def choices(self) -> Remembered:
        """What to remember of this file's options."""
        chosen = Remembered(covariates=self.options.covariates)
        for field, name in self.options.columns.items():
            if name:
                chosen.columns.setdefault(field if key(name) != key(field) else "", []).append(name)
        # A column called `value` is in the program's unit in every export, so its unit is not kept.
        if self.options.unit and key(self.name("value")) != "value":
            chosen.units[key(self.name("value"))] = self.options.unit
        return chosen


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
