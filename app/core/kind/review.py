from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, Strict, StrictBool, model_validator

from app.common import limits
from app.common.fields import Id, Input, Output, Text, Time, Value
from app.core.kind.revisions import Revision

Verdict = Literal["correct", "corrected", "rejected", "cannot_tell"]


class Review(Input):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"verdict": "corrected", "true_value": 25, "note": "Read in cm."}]}
    )

    verdict: Verdict
    true_value: Value | None = Field(None, description="Goes with `corrected`.")
    true_species: Id | None = Field(None, description="Goes with `corrected`, in a checklist program.")
    new_species: StrictBool = Field(default=False, description="Take a name that the program does not know.")
    note: Text | None = None
    revision: Annotated[Revision, Strict()] | None = None

    @model_validator(mode="after")
    def truth_goes_with_corrected(self) -> Self:
        given = [name for name in ("true_value", "true_species") if getattr(self, name) is not None]
        if given and self.verdict != "corrected":
            raise ValueError(f"{given[0]} goes only with the verdict `corrected`")
        return self


class BulkReview(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["a1"], "verdict": "correct"}]})

    ids: list[Id] = Field(min_length=1, max_length=limits.PAGE_ROWS)
    verdict: Literal["correct", "rejected", "cannot_tell"]
    note: Text | None = None
    revisions: dict[Id, Annotated[Revision, Strict()]] = Field(
        default={}, max_length=limits.PAGE_ROWS, description="Those that you saw, by id."
    )

    @model_validator(mode="after")
    def revisions_of_ids(self) -> Self:
        for id in self.revisions.keys() - set(self.ids):
            raise ValueError(f"revisions names {id!r}, which is not among the ids")
        return self

    def reviews(self) -> dict[str, Review]:
        given = {"verdict": self.verdict, "note": self.note}
        return {id: Review.model_validate(given | {"revision": self.revisions.get(id)}) for id in self.ids}


class ReviewOut(Output):
    verdict: Verdict
    true_value: float | None
    true_species: str | None
    note: str | None
    key_id: int | None = Field(description="None if it came from a file.")
    key_name: str | None
    created_at: str
    ended: Literal["undone", "voided", "edited"] | None


class Voiding(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"since": "2026-07-01T00:00:00Z"}]})

    since: Time


class VoidingOut(Output):
    voided: int
    requeued: int
    training: int | None


class Claiming(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"count": 1}]})

    count: int = Field(1, ge=1, le=100, strict=True)
    reviewer: Id | None = Field(None, description="Tells apart people who share a key.")
    skip: list[Id] = Field([], max_length=100, description="Claimed items to leave to others.")
