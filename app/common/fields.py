"""Field types and base classes that every subject's schemas use."""

import sys
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, StringConstraints

from app.common import limits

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


class Output(BaseModel):
    model_config = ConfigDict(extra="allow")


def seconds_of(time: datetime, zone: ZoneInfo) -> float:
    """Times are stored as seconds since 1970. One with no offset is in the program's zone."""
    return (time if time.tzinfo else time.replace(tzinfo=zone)).timestamp()


def time_of(seconds: float | None, zone: ZoneInfo | None = None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, zone or ZoneInfo("UTC")).isoformat()


def number(value: float) -> str:
    """With every digit that was given, and no commas that could be taken for decimal ones."""
    return f"{value + 0.0:.12g}"
