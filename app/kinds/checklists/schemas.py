import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SkipValidation, StrictBool

from app.common.fields import (
    Amount,
    Characteristics,
    Id,
    Input,
    Latitude,
    Longitude,
    Number,
    Output,
    Placed,
    Text,
    Time,
    example,
)
from app.core.kind.revisions import Seen
from app.core.observations.schemas import Score

MOST_SPECIES = 1_000  # on one list
MOST_COVARIATES = 50
MOST_MINUTES = 24 * 60
MOST_IN_BATCH = 1_000
MOST_TAXA = 100_000

EXAMPLE: dict[str, Any] = {
    "observer": "mina",
    "id": "c1",
    "observed_at": "2026-05-02T06:10:00+02:00",
    "latitude": 46.9,
    "longitude": 7.4,
    "site": "Q042",
    "duration_minutes": 95,
    "complete": True,
    "covariates": {"elevation": 540},
    "species": [{"name": "Parus major", "count": 3}, {"name": "Poecile montanus"}],
}


def _tidy(name: str) -> str:
    if not (name := " ".join(unicodedata.normalize("NFC", name).split())):
        raise ValueError("must not be blank")
    return name


Name = Annotated[Id, AfterValidator(_tidy)]
Count = Annotated[Number, Field(ge=0, le=1e9, multiple_of=1, description="0 says that it was not found.")]


class Entry(Input):
    """One species on a list. With no count it was present."""

    name: Name
    count: Count | None = None
    id: Id | None = Field(None, description="The observation's. By default the list's id, `/` and the name.")
    photo_url: Text | None = None
    vetted: StrictBool = Field(True, description="False if its source has not approved it.")


class Checklist(Placed):
    model_config = example(EXAMPLE)

    observer: Id
    species: list[Entry] = Field(max_length=MOST_SPECIES, fail_fast=True)
    id: Id | None = None
    observed_at: Time | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    site: Id | None = None
    duration_minutes: Annotated[Number, Field(gt=0, le=MOST_MINUTES)] | None = None
    complete: StrictBool = Field(False, description="Every species that was identified is on the list.")
    covariates: Annotated[dict[Id, Amount | None], Field(max_length=MOST_COVARIATES)] | None = None
    characteristics: Characteristics | None = None


class ChecklistEdit(Checklist):
    revision: Seen | None = None


class ChecklistBatch(Input):
    model_config = example({"checklists": [EXAMPLE]})

    # Each is validated apart, so that one bad list does not refuse the others.
    checklists: list[SkipValidation[Checklist]] = Field(max_length=MOST_IN_BATCH)


class RecordEdit(Input):
    """What can change on one record. All else belongs to its list."""

    species: Name
    count: Annotated[Count, Field(gt=0)] | None
    photo_url: Text | None


class Taxon(Input):
    """As in eBird's taxonomy. Only the scientific name is needed."""

    scientific_name: Name
    common_name: Name | None = None
    species_code: Name | None = None
    category: Name | None = None
    report_as: Name | None = Field(None, description="The code or name of the species that it counts as.")


class Taxonomy(Input):
    model_config = example({"taxa": [{"scientific_name": "Parus major", "common_name": "Great Tit"}]})

    taxa: list[Taxon] = Field(min_length=1, max_length=MOST_TAXA, fail_fast=True)


class TaxonomyOut(Output):
    taxa: int
    renamed: int = Field(description="Stored records that now have another name.")
    unmatched: list[str] = Field(description="Stored names that the taxonomy does not have.")
    ambiguous: list[str] = Field(description="Common names and codes of several taxa, which were left out.")


class Alternative(Output):
    name: str
    probability: float


class SpeciesCorrection(Output):
    value: str
    probability: float


class SpeciesScore(Score):
    name: str
    frequency: float | None = Field(description="None where there is too little data.")
    likely_instead: list[Alternative]
    count_too_high: float | None = Field(None, description="The chance that the count is.")
    correction: SpeciesCorrection | None = Field(None, description="The species that the reasons name.")


class NotFoundEntry(Output):
    """An entry with a count of 0, which is no observation."""

    id: None
    name: str


class ChecklistScore(Output):
    id: str
    model_version: int
    expertise: float
    skill_group: str | None
    species: list[SpeciesScore | NotFoundEntry]


class ChecklistBatchOut(Output):
    results: list[ChecklistScore | dict[str, Any]]


class ChecklistOut(Output):
    """Also the other submitted fields."""

    id: str
    observer: str
    revision: int = Field(description="Rises with each change to the list or to one of its records.")
    withdrawn: bool
    species: list[dict[str, Any]] = Field(description="Its observations.")
