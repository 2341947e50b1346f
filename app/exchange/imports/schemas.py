from typing import Literal

from pydantic import BaseModel, Field

REFUSALS_SHOWN = 100


class RefusedRow(BaseModel):
    row: int
    column: str
    cause: str


class Counts(BaseModel):
    stored: int = 0
    updated: int = Field(
        default=0, description="Corrections of what was stored, which is kept as a revision."
    )
    duplicate: int = 0
    missing: int = 0
    refused: int = 0


OUTCOMES = tuple(Counts.model_fields)


class Report(Counts):
    """Each row has one of the five outcomes, or one for each quantity that has a column."""

    id: int | None = Field(default=None, description="None for a dry run.")
    name: str
    status: Literal["dry_run", "unfinished", "finished", "undoing", "undone"]
    created_at: str | None
    format: str
    columns: dict[str, str] = Field(description="The file's column for each field.")
    unused_columns: list[str]
    rows: int
    quantities: dict[str, Counts] = Field(
        default={}, description="The outcomes of each, if there are several."
    )
    merged: int = Field(default=0, description="Stored rows whose count was added to another row's record.")
    verdicts: int = Field(default=0, description="Verdicts added, to new observations or to stored ones.")
    suspect: int = Field(default=0, description="Stored rows with no verdict that are probably wrong.")
    doubtful: int = Field(default=0, description="Stored rows with no verdict that are worth a review.")
    training: int | None = Field(default=None, description="The one that followed it, if any.")
    queued: bool = Field(description="Whether the doubtful have joined the review queue.")
    notes: list[str] = []
    refusals: list[RefusedRow] = Field(default=[], description=f"The first {REFUSALS_SHOWN}.")

    @property
    def done(self) -> int:
        return sum(getattr(self, name) for name in OUTCOMES)


class Proposal(BaseModel):
    """A quantity that the file seems to hold, and the program lacks."""

    name: str
    column: str = Field(description="Its column, or what the quantity's column calls it.")
    unit: str
    is_unit_guessed: bool
    minimum: float
    maximum: float
    accumulates: bool = Field(default=False, description="Whether it is named like rain or snowfall.")
    values: int
    outside: list[float] = Field(description="Up to five of the values that the range leaves out.")
    likely: bool = Field(
        description="False if it looks like a number that is no measurement, or a copy of another."
    )


class Preview(BaseModel):
    format: str
    encoding: str
    sheets: list[str]
    sheet: str
    header_row: int
    top: list[list[str]] = Field(description="The file's first lines, among which the header is.")
    header: list[str]
    rows: list[list[str]] = Field(description="The first few, as they are in the file.")
    fields: list[str] = Field(description="Those that a column can be mapped to.")
    columns: dict[str, str]
    covariates: list[str]
    lacking: list[str] = Field(description="Fields that need a column before the file can be imported.")
    unused_columns: list[str]
    labels: dict[str, str | None] = Field(
        default={}, description="The names in the quantity's column, each with its quantity."
    )
    refusal: str | None = Field(default=None, description="What else would refuse the file.")
    stored: list[dict[str, str]] = Field(
        default=[], description="The first rows as they would be stored, in words."
    )
    notes: list[str] = []
    proposals: list[Proposal] = []


class Refusals(BaseModel):
    refused: int
    refusals: list[RefusedRow] = Field(description=f"The first {REFUSALS_SHOWN}.")


class ObserversReport(Refusals):
    observers: int
    characteristics: list[str]


class SitesReport(Refusals):
    sites: int


class Queued(BaseModel):
    queued: int


class Undone(BaseModel):
    observations: int
    verdicts: int = Field(description="Those that it had added to other observations.")
    training: int | None = Field(description="Asked for if a model may have learned from the file.")
