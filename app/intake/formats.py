"""The kinds of file that are recognised by their header, and the columns that hold each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from app.intake.table import Table, key
from app.intake.times import Order
from app.intake.values import Mark

# Each field, with the other names that its column goes by. The first name found is used.
_SHARED = {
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
FIELDS = {
    "reading": _SHARED
    | dict.fromkeys(("value", "qualifier", "event", "prior_mean", "prior_sd"), "")
    | {"unit": "units"},
    "checklist": _SHARED
    | dict.fromkeys(("count", "site", "duration_minutes", "complete", "true_species"), "")
    | {"checklist": "checklist_id", "species": "scientific_name common_name"},
}
REQUIRED = {"reading": ("observer", "value"), "checklist": ("observer", "observed_at", "species")}


@dataclass(frozen=True)
class Format:
    name: str
    kind: str
    signs: str = ""  # columns that together mark the format
    columns: Mapping[str, str] = field(default_factory=dict)
    unit: str = ""
    dates: Order | None = None
    decimal: Mark | None = None

    def names(self) -> dict[str, list[str]]:
        """The names to look for, by field."""
        columns = self.columns or {name: f"{name} {others}" for name, others in FIELDS[self.kind].items()}
        return {name: others.split() for name, others in columns.items()}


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


def recognise(table: Table, kind: str) -> Format:
    for known in KNOWN:
        # Without their underscores, Kobo's names could be anyone's.
        if all(
            sign in table.header if known is KOBO else key(sign) in table.keys for sign in known.signs.split()
        ):
            return known
    return Format("table", kind)


def header_names(kind: str) -> list[str]:
    """Names that tell a header from the titles above it."""
    formats = (Format("table", kind), *KNOWN)
    return [name for each in formats for names in each.names().values() for name in names]
