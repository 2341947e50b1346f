from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from app.common import limits
from app.common.fields import Id, Input, Time

Format = Literal["csv", "xlsx", "dwc"]


def _after_the_day(given: Any) -> Any:
    """Whoever asks for July up to the 31st wants the 31st."""
    try:
        return datetime.combine(date.fromisoformat(given) + timedelta(1), time())
    except (TypeError, ValueError, OverflowError):
        return given


Ids = Annotated[list[Id], Field(max_length=limits.PAGE_ROWS)]


class Wanted(Input):
    """Which observations to export, and how. An empty list leaves nothing out."""

    format: Format = "csv"
    since: Time | None = None
    until: Annotated[Time, BeforeValidator(_after_the_day)] | None = None
    site: Ids = Field(default=[])
    observer: Ids = Field(default=[])
    quantity: Ids = Field(default=[])
    estimates_above: float | None = None
