"""Field types and base classes that every subject's schemas use."""

import sys
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)

from app.common import limits

zone_names = cache(available_timezones)  # each call would walk the disk

Item = TypeVar("Item")

UNNAMED = "value"  # the quantity of a program that was given a plain unit and range
# PostgreSQL cannot store NUL, and both databases must accept the same text.
NO_NUL = r"^[^\x00]*$"

Id = Annotated[str, StringConstraints(min_length=1, max_length=limits.ID_LENGTH, pattern=NO_NUL)]
Text = Annotated[str, StringConstraints(max_length=limits.TEXT_LENGTH, pattern=NO_NUL)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Amount = Annotated[Number, Field(ge=-1e15, le=1e15)]
Latitude = Annotated[Number, Field(ge=-90, le=90)]
Longitude = Annotated[Number, Field(ge=-180, le=180)]


def _time(given: Any) -> datetime:
    """ISO 8601 only: Pydantic alone would read 20260714 as seconds since 1970."""
    try:
        time = given if isinstance(given, datetime) else datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError("must be an ISO 8601 time, such as 2026-07-14T07:00:00+05:45") from None
    if not 1000 <= time.year <= 9000:
        raise ValueError("the year must be from 1000 to 9000")
    return time


def _value(given: Any) -> float | str:
    """Text is read later, when the program's unit is known."""
    if isinstance(given, str) and len(given) <= limits.ID_LENGTH:
        return given
    if type(given) in (int, float) and abs(given) <= sys.float_info.max:
        return float(given)
    raise ValueError("must be a finite number")


def _level(given: Any) -> Any:
    """Apps send category codes as numbers and booleans too."""
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    return str(given).lower() if isinstance(given, int | float) else given


Time = Annotated[datetime, PlainValidator(_time, json_schema_input_type=datetime)]
Value = Annotated[float | str, PlainValidator(_value, json_schema_input_type=float | str)]
Level = Annotated[Text | None, BeforeValidator(_level, json_schema_input_type=str | float | bool | None)]
Characteristics = Annotated[dict[Id, Level], Field(max_length=limits.CHARACTERISTICS)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Placed(Input):
    """One that has the fields `latitude` and `longitude`."""

    @model_validator(mode="after")
    def whole_place(self) -> Self:
        given = vars(self)
        if (given["latitude"] is None) != (given["longitude"] is None):
            raise ValueError("latitude and longitude go together")
        return self


class Output(BaseModel):
    model_config = ConfigDict(extra="allow")


def example(body: dict[str, Any]) -> ConfigDict:
    """For a schema's `model_config`: what the API's documentation offers to send."""
    return ConfigDict(json_schema_extra={"examples": [body]})


def default_of(by_quantity: Mapping[str, Item]) -> Item | None:
    """That of the quantity which is meant where none is named."""
    return next(iter(by_quantity.values())) if len(by_quantity) == 1 else by_quantity.get(UNNAMED)


def seconds_of(time: datetime, zone: ZoneInfo) -> float:
    """Times are stored as seconds since 1970. One with no offset is in the program's zone."""
    return (time if time.tzinfo else time.replace(tzinfo=zone)).timestamp()


def time_of(seconds: float | None, zone: ZoneInfo | None = None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, zone or ZoneInfo("UTC")).isoformat()


def with_times(row: Mapping[str, Any], zone: ZoneInfo | None = None) -> dict[str, Any]:
    """A stored row as it is shown: the columns whose names end in `_at` become ISO 8601."""
    return {name: time_of(value, zone) if name.endswith("_at") else value for name, value in row.items()}


def number(value: float) -> str:
    """With every digit that was given, and no commas that could be taken for decimal ones."""
    return f"{value + 0.0:.12g}"
