"""What a user says about a file, and what a program keeps of it."""

import io
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.common.problems import Refusal, validated
from app.files.table import key
from app.files.times import Order
from app.files.values import quoted

Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class Options(BaseModel):
    """What a user can say about a file that the file does not say itself."""

    model_config = ConfigDict(extra="forbid")

    # By field or quantity: a column's name, or what the quantity's column calls it. "" leaves it out.
    columns: dict[Name, Name] = {}
    covariates: list[Name] = []
    observer: Name | None = None  # of the rows that name none
    units: dict[Name, Name] = {}  # by quantity, and under "" for all
    dates: Order | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: Name | None = None
    header_row: Annotated[int, Field(ge=1, le=100)] | None = None
    encoding: Name | None = None

    PLAIN: ClassVar = ("observer", "dates", "decimal", "sheet", "header_row", "encoding")

    @field_validator("encoding")
    @classmethod
    def known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and io.TextIOWrapper(io.BytesIO(), name).encoding
        except LookupError:
            raise ValueError(f"{quoted(name or '')} is not an encoding, such as cp1250 or utf-8") from None

    @classmethod
    def of(
        cls,
        column: Sequence[str] | None,
        covariates: str,
        unit: Sequence[str] | None,
        **plain: str | int | None,
    ) -> "Options":
        """From a command's or a request's text: `FIELD=NAME` pairs, and names with commas between."""
        pairs = [pair.partition("=") for pair in column or ()]
        for field, equals, _ in pairs:
            if not equals:
                raise Refusal(
                    f"column: write {quoted(field)} as FIELD=NAME, such as value=Rain", field="column"
                )
        names = [name.strip() for name in covariates.split(",") if name.strip()]
        columns = {field.strip(): name.strip() for field, _, name in pairs}
        units = {name.strip(): each.strip() for name, _, each in (one.rpartition("=") for one in unit or ())}
        return validated(cls, columns=columns, covariates=names, units=units, **plain)


class ReadAs(BaseModel):
    """How an import read its file. Its refused rows carry this, since they alone may not show it."""

    options: Options = Options()
    units: dict[str, str] = {}  # by field
    labels: dict[str, str] = {}  # the quantity for each name in the quantity's column
    zone: str = ""
    import_id: int | None = None

    def under(self, given: Options) -> Options:
        """With these options on top."""
        newer = given.model_dump(exclude_defaults=True) | {"columns": self.options.columns | given.columns}
        return self.options.model_copy(update=newer)


class Remembered(BaseModel):
    """What a program keeps of the options given before. It applies wherever a file has the column."""

    columns: dict[str, list[str]] = {}  # by field, the newest first
    units: dict[str, str] = {}  # by column
    covariates: list[str] = []
    labels: dict[str, str] = {}  # the quantity for each name in a quantity's column
    extracts: bool = False  # whether a file held only some species of its lists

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
            columns=dict(sorted(columns.items())),
            units=self.units | later.units,
            covariates=covariates,
            labels=self.labels | later.labels,
            extracts=self.extracts or later.extracts,
        )
