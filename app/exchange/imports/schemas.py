from typing import Literal

from pydantic import BaseModel, Field


class RefusedRow(BaseModel):
    row: int
    column: str
    cause: str


class Report(BaseModel):
    """Each row counts as one of stored, duplicate, missing and refused."""

    id: int | None = Field(default=None, description="None for a dry run.")
    name: str
    status: Literal["dry_run", "unfinished", "finished", "undoing", "undone"]
    created_at: str | None
    format: str
    columns: dict[str, str] = Field(description="The file's column for each field.")
    unused_columns: list[str]
    rows: int
    stored: int = 0
    duplicate: int = 0
    missing: int = 0
    refused: int = 0
    verdicts: int = Field(default=0, description="Verdicts added, to new observations or to stored ones.")
    suspect: int = Field(default=0, description="Stored rows with no verdict that are probably wrong.")
    doubtful: int = Field(default=0, description="Stored rows with no verdict that are worth a review.")
    queued: bool = Field(description="Whether the doubtful have joined the review queue.")
    notes: list[str] = []
    refusals: list[RefusedRow] = Field(default=[], description="The first 100.")


class Preview(BaseModel):
    format: str
    encoding: str
    header: list[str]
    rows: list[list[str]] = Field(description="The first few, as they are in the file.")
    fields: list[str] = Field(description="Those that a column can be mapped to.")
    columns: dict[str, str]
    covariates: list[str]
    lacking: list[str] = Field(description="Fields that need a column before the file can be imported.")


class ObserversReport(BaseModel):
    observers: int
    characteristics: list[str]
    refused: int
    refusals: list[RefusedRow] = Field(description="The first 100.")


class Queued(BaseModel):
    queued: int


class Undone(BaseModel):
    observations: int
    verdicts: int = Field(description="Those that it had added to other observations.")
    training: int | None = Field(description="Asked for if a model may have learned from the file.")
