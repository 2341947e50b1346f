import re
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from app.common import limits
from app.common.fields import Amount, Id, Input, Number, Output, Text, example, zone_names

KindName = Literal["reading", "checklist"]
Share = Annotated[Number, Field(ge=0, le=1)]


class QuantitySettings(Input):
    unit: Id | None = None
    minimum: Amount | None = None
    maximum: Amount | None = None
    tolerance: Annotated[Amount, Field(ge=0)] | None = Field(None, description="How close is right.")
    relative_tolerance: Share | None = Field(None, description="The same, as a share of the true value.")
    accumulates: StrictBool = Field(False, description="Whether a gauge left unread keeps filling.")
    detection_limit: Amount | None = Field(None, description="What a bare `BDL` or `ND` is at most.")
    never_above: Id | None = Field(None, description="A quantity that this never exceeds on one visit.")

    @model_validator(mode="after")
    def ordered_range(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.maximum - self.minimum < 1e-9:
            raise ValueError("maximum must be above minimum")
        return self


class ProgramSettings(QuantitySettings):
    """A new program takes the defaults. An existing one keeps what is not named.

    A program with one quantity can give its settings here, in place of `quantities`.
    """

    model_config = example(
        {"kind": "reading", "unit": "cm", "minimum": 0, "maximum": 900, "review_share": 0.1}
    )

    kind: KindName = "reading"
    quantities: dict[Id, QuantitySettings | None] = Field(
        {}, max_length=limits.QUANTITIES, description="By name. Null removes one that has no readings."
    )
    method: Id = "adaptive"
    timezone: Id = "UTC"
    review_share: Share = Field(0.1, description="The most that the reviewers can look at.")
    audit_share: Share = Field(0.02, description="The share flagged at random besides.")
    minimum_probability: Share = Field(0.1, description="Below it, nothing is flagged as a likely error.")
    tile_url: Text | None = Field(None, description="Pictures behind the maps, with `{z}`, `{x}` and `{y}`.")
    tile_credit: Id | None = Field(None, description="Shown under each map, as the tile server's terms ask.")
    default: StrictBool = Field(False, description="Whether calls that name no program mean this one.")

    @field_validator("timezone")
    @classmethod
    def known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in zone_names():
            raise ValueError(f"{name!r} is not a time zone's name, such as Asia/Kathmandu")
        return name

    @field_validator("tile_url")
    @classmethod
    def tile_pattern(cls, address: str | None) -> str | None:
        """Its host goes into a page's security policy, so it must be nothing but a host."""
        is_plain = address and re.fullmatch(r"https?://[A-Za-z0-9.-]+(:\d+)?/\S+", address, re.ASCII)
        if address is not None and not (is_plain and all(part in address for part in ("{z}", "{x}", "{y}"))):
            raise ValueError("give an address like https://tiles.example.org/{z}/{x}/{y}.png")
        return address


class ProgramOut(Output):
    name: str
    kind: str
    unit: str | None
    minimum: float | None
    maximum: float | None
    quantities: dict[str, QuantitySettings]
    method: str
    timezone: str
    review_share: float
    audit_share: float
    minimum_probability: float
    tile_url: str | None
    tile_credit: str | None
    active_version: int
    held: bool


class Renaming(Input):
    model_config = example({"name": "river"})

    name: Id
