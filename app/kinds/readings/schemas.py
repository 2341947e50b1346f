from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from app.common import limits
from app.common.fields import (
    Amount,
    Characteristics,
    Id,
    Input,
    Latitude,
    Longitude,
    Output,
    Placed,
    Text,
    Time,
    Value,
    example,
)
from app.core.observations.schemas import ObservationOut, Score

EXAMPLE: dict[str, Any] = {
    "observer": "asha",
    "value": 2.5,
    "id": "a1",
    "observed_at": "2026-07-14T07:00:00+05:45",
    "event": "gauge-3/2026-07-14",
    "prior": {"mean": 22, "sd": 8},
}


class Prior(Input):
    """What an outside source says about the true value."""

    mean: Amount
    sd: Annotated[Amount, Field(gt=0)]


class Reading(Placed):
    model_config = example(EXAMPLE)

    observer: Id
    value: Value
    id: Id | None = None
    quantity: Id | None = Field(None, description="Needed if the program measures several.")
    qualifier: Literal["trace", "at_least", "at_most"] | None = None
    observed_at: Time | None = None
    event: Id | None = None
    site: Id | None = Field(None, description="A fixed place that is read again and again.")
    depth: Annotated[Amount, Field(ge=0)] | None = Field(None, description="In metres below the surface.")
    replicate: Id | None = Field(None, description="Tells apart readings that are otherwise alike.")
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    characteristics: Characteristics | None = None
    prior: Prior | None = None
    photo_url: Text | None = None


class SiteIn(Placed):
    model_config = example({"name": "Mill bridge", "latitude": 43.4, "longitude": -72.0})

    name: Text | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None

    @model_validator(mode="after")
    def both_named(self) -> Self:
        if len(self.model_fields_set & {"latitude", "longitude"}) == 1:
            raise ValueError("latitude and longitude go together")
        return self


class SiteOut(Output):
    id: str
    name: str | None
    latitude: float | None
    longitude: float | None
    readings: int


class Batch(Input):
    model_config = example(
        {"observations": [{"observer": "asha", "value": 12}, {"observer": "bir", "value": 1.2}]}
    )

    # Each is validated apart, so that one bad row does not refuse the others.
    observations: list[SkipValidation[Reading]] = Field(max_length=limits.BATCH_ROWS)


class Component(Output):
    error_type: str
    weight: float
    mean: float
    sd: float


class TrueValue(Output):
    mode: float
    median: float
    mean: float
    interval: tuple[float, float]
    scale: Literal["linear", "log1p"]
    components: list[Component]
    decimals: int | None = Field(None, description="In a score: how many the readings are written with.")


class Correction(Output):
    value: float
    probability: float
    error_type: str


class ReadingScore(Score):
    error_types: dict[str, float]
    true_value: TrueValue
    correction: Correction | None = Field(None, description="The value that the reasons name.")
    expected_error: float
    community: dict[str, float]


class RefusedRow(Output):
    problem: dict[str, Any]


class BatchOut(Output):
    results: list[ReadingScore | RefusedRow]


class EventOut(Output):
    event: str
    quantity: str
    model_version: int
    true_value: TrueValue
    observations: list[ObservationOut]
