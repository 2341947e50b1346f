from typing import Annotated, Literal, Self

from pydantic import Field, Strict, StrictBool, model_validator

from app.common import limits
from app.common.fields import Id, Input, Output, Text, Time, Value, example
from app.core.kind.revisions import Seen

Verdict = Literal["correct", "corrected", "rejected", "cannot_tell"]
Finding = Literal["several_days", "wrong_day"]


class Review(Input):
    model_config = example({"verdict": "corrected", "true_value": 25, "note": "Read in cm."})

    verdict: Verdict
    true_value: Value | None = Field(None, description="Goes with `corrected`.")
    true_species: Id | None = Field(None, description="Goes with `corrected`, in a checklist program.")
    finding: Finding | None = Field(None, description="Goes with `rejected`, where a quantity accumulates.")
    days: Annotated[int, Strict(), Field(ge=-366, le=366)] | None = Field(
        None,
        description="Those that a total covers, or to the right day: by default -1, the day before.",
    )
    new_species: StrictBool = Field(default=False, description="Take a name that the program does not know.")
    note: Text | None = None
    revision: Seen | None = None

    @model_validator(mode="after")
    def truth_goes_with_corrected(self) -> Self:
        given = [name for name in ("true_value", "true_species") if getattr(self, name) is not None]
        if given and self.verdict != "corrected":
            raise ValueError(f"{given[0]} goes only with the verdict `corrected`")
        return self

    @model_validator(mode="after")
    def days_go_with_a_finding(self) -> Self:
        if self.finding and self.verdict != "rejected":
            raise ValueError("finding goes only with the verdict `rejected`")
        if self.finding == "wrong_day" and self.days is None:
            self.days = -1
        if self.days is not None and (not self.finding or self.days == 0):
            raise ValueError("days goes only with a finding, and cannot be 0")
        if self.finding == "several_days" and self.days is not None and self.days < 2:
            raise ValueError("days must be 2 or more for `several_days`")
        return self

    def said(self) -> dict[str, str | int | None]:
        """What is stored of it, but for the truth."""
        return {
            "verdict": self.verdict,
            "finding": self.finding,
            "days": self.days,
            "note": self.note or None,
        }


class BulkReview(Input):
    model_config = example({"ids": ["a1"], "verdict": "correct"})

    ids: list[Id] = Field(min_length=1, max_length=limits.PAGE_ROWS)
    verdict: Literal["correct", "rejected", "cannot_tell"]
    note: Text | None = None
    revisions: dict[Id, Seen] = Field(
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
    finding: Finding | None
    days: int | None
    note: str | None
    key_id: int | None = Field(description="None if it came from a file.")
    key_name: str | None
    created_at: str
    ended: Literal["undone", "voided", "edited"] | None


class Voiding(Input):
    model_config = example({"since": "2026-07-01T00:00:00Z"})

    since: Time


class VoidingOut(Output):
    voided: int
    requeued: int
    training: int | None


class Claiming(Input):
    model_config = example({"count": 1})

    count: int = Field(1, ge=1, le=100, strict=True)
    reviewer: Id | None = Field(None, description="Tells apart people who share a key.")
    skip: list[Id] = Field([], max_length=100, description="Claimed items to leave to others.")
