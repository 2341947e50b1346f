from typing import Any, Literal

from pydantic import BaseModel, Field

from app.common.fields import Id, Input, Output, Text, Time, example
from app.core.kind.review import ReviewOut, Verdict
from app.core.kind.revisions import Seen

FlagReason = Literal["likely_error", "unusual", "out_of_range", "future_time", "reopened", "audit"]


class Filters(BaseModel):
    flagged: bool | None = None
    flag_reason: FlagReason | None = None
    reviewed: bool | None = None
    observer: Id | None = None
    event: Id | None = None
    site: Id | None = Field(None, description="Of a reading.")
    visit: Id | None = Field(None, description="The id of one of its readings.")
    quantity: Id | None = None
    species: Id | None = Field(None, description="As reported, or as corrected.")
    checklist: Id | None = None
    since: Time | None = Field(None, description="Observed at or after; where that is unknown, received.")
    until: Time | None = Field(None, description="Observed before.")
    error_type: Id | None = Field(None, description="The likeliest way in which it is wrong.")
    verdict: Verdict | None = None
    audit: bool | None = None
    withdrawn: bool = Field(False, description="The withdrawn ones, in place of the rest.")


class Prompt(Output):
    """A question for the volunteer, while they can still look again."""

    code: str = Field(description="What is asked, for an app that has its own words.")
    text: str
    suggestion: float | str | None = Field(description="The value or species to offer in its place.")


class Confirmation(Input):
    model_config = example({"note": "A cloudburst over our street."})

    note: Text | None = None
    revision: Seen | None = None


class ConfirmationOut(Output):
    note: str | None
    created_at: str
    ended_at: str | None = Field(description="When an edit of the value ended it.")


class Score(Output):
    id: str
    model_version: int
    needs_verification: bool
    flag_reason: FlagReason | None = None
    error_probability: float
    reasons: list[str]
    prompt: Prompt | None = None


class ObservationOut(Output):
    """Also the other submitted fields."""

    id: str
    observer: str
    observed_at: str | None
    received_at: str
    revision: int = Field(description="Name it in an edit or a verdict, to be told if it has changed since.")
    flagged: bool
    audit: bool
    withdrawn: bool
    score: Score
    first_score: Score
    review: ReviewOut | None
    confirmation: ConfirmationOut | None


class HistoryOut(Output):
    reviews: list[ReviewOut]
    confirmations: list[ConfirmationOut]
    withdrawals: list[dict[str, Any]]
    revisions: list[dict[str, Any]]
