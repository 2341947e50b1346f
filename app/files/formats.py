"""The kinds of file that are recognised by their header, and the columns that hold each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.files.table import Table, key
from app.files.times import Order
from app.files.values import Mark

# The fields of any plain file, each with the other names that its column goes by. The first found is used.
SHARED_FIELDS = {
    "id": "",
    "observer": "observer_id",
    "observed_at": "datetime timestamp observation_date date",
    "time": "start_time observation_time",
    "latitude": "lat",
    "longitude": "lon lng long",
    "photo_url": "",
    "true_value": "",
    "verdict": "",
    "note": "",
    "revision": "",
}


@dataclass(frozen=True)
class Format:
    name: str
    holds: str  # the kind of program that takes it
    columns: Mapping[str, str]  # the names to look for, by field
    signs: str = ""  # columns that together mark the format
    required: Sequence[str] = ()  # left out, those of a plain file
    unit: str = ""
    dates: Order | None = None
    decimal: Mark | None = None
    has_covariates: bool = False

    @classmethod
    def plain(
        cls, holds: str, fields: Mapping[str, str], required: Sequence[str], has_covariates: bool = False
    ) -> "Format":
        columns = {name: f"{name} {others}" for name, others in {**SHARED_FIELDS, **fields}.items()}
        return cls("table", holds, columns, required=required, has_covariates=has_covariates)

    def names(self) -> dict[str, list[str]]:
        return {name: others.split() for name, others in self.columns.items()}


COCORAHS = Format(
    "CoCoRaHS",
    "reading",
    signs="StationNumber ObservationDate",
    columns={
        "observer": "StationNumber",
        "value": "TotalPrecipAmt",
        "observed_at": "ObservationDate",
        "time": "ObservationTime",
        "latitude": "Latitude",
        "longitude": "Longitude",
        "true_value": "true_value",
    },
    unit="in",
    dates="month-first",
)
# These also match the last part of a question's path, such as rain/amount.
KOBO = Format(
    "KoboToolbox",
    "reading",
    signs="_uuid _submission_time",
    columns={
        "id": "meta/rootUuid _uuid",
        "observer": "observer observer_id volunteer username _submitted_by",
        "value": "value amount reading measurement rainfall rain",
        "observed_at": "observed_at datetime observation_date date start _submission_time",
        "time": "time",
        "latitude": "latitude",
        "longitude": "longitude",
        "photo_url": "URL",
        "event": "event",
        "unit": "unit",
        "true_value": "true_value",
    },
    decimal=".",
)
EBIRD = Format(
    "eBird Basic Dataset",
    "checklist",
    signs="sampling_event_identifier observer_id",
    required=("observer", "observed_at"),  # its file of sampling events lists the visits alone
    columns={
        "checklist": "sampling_event_identifier",
        "group": "group_identifier",
        "observer": "observer_id",
        "observed_at": "observation_date",
        "time": "time_observations_started",
        "species": "scientific_name",
        "count": "observation_count",
        "site": "locality_id",
        "latitude": "latitude",
        "longitude": "longitude",
        "duration_minutes": "duration_minutes",
        "complete": "all_species_reported",
    },
)
DARWIN_CORE = Format(
    "Darwin Core",
    "checklist",
    signs="recordedBy eventDate",
    columns={
        "checklist": "eventID",
        "observer": "recordedBy",
        "observed_at": "eventDate",
        "time": "eventTime",
        "species": "species scientificName",
        "count": "individualCount",
        "occurrence": "occurrenceStatus",
        "site": "locationID",
        "latitude": "decimalLatitude",
        "longitude": "decimalLongitude",
    },
)
KNOWN = (COCORAHS, KOBO, EBIRD, DARWIN_CORE)


def recognise(table: Table, plain: Format) -> Format:
    for known in KNOWN:
        # Without their underscores, Kobo's names could be anyone's.
        if all(
            sign in table.header if known is KOBO else key(sign) in table.keys for sign in known.signs.split()
        ):
            return known
    return plain


def header_names(plain: Format) -> list[str]:
    """Names that tell a header from the titles above it."""
    return [name for each in (plain, *KNOWN) for names in each.names().values() for name in names]
