"""The kinds of file that are recognised by their header, and the columns that hold each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from app.files.table import Table, key
from app.files.times import Order
from app.files.values import Mark

# The fields of any plain file, each with the other names that its column goes by. The first found is used.
SHARED_FIELDS = {
    "id": "",
    "observer": "observer_id volunteer recorded_by recorder collector sampler field_tech",
    # A form's `timestamp` is when it was sent, so any other date comes first.
    "observed_at": "datetime observation_date date observed_on sample_date visit_date survey_date read_date",
    "time": "start_time observation_time sample_time time_observed_at timestamp",
    "timezone": "tz utc_offset",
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
    signs: Sequence[str] = ()  # sets of columns, any of which marks the format
    required: Sequence[str] = ()  # left out, those of a plain file
    unit: str = ""
    dates: Order | None = None
    decimal: Mark | None = None
    has_covariates: bool = False
    # By column: what else its quantity may be called.
    quantities: Mapping[str, str] = field(default_factory=dict)
    # By field: the start of the cells that bar a row, and why.
    screens: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    corrects: bool = False  # whether another value for the same sample, or site and time, is a correction
    nameless: bool = False  # whether its rows need name no observer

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
    signs=["StationNumber ObservationDate"],
    columns={
        "observer": "StationNumber",
        "observed_at": "ObservationDate",
        "time": "ObservationTime",
        "latitude": "Latitude",
        "longitude": "Longitude",
        "true_value": "true_value",
        "changed_at": "DateTimeStamp",
    },
    quantities={
        "TotalPrecipAmt": "value rain rainfall precipitation precip",
        "NewSnowDepth": "new_snow snowfall snow",
        "NewSnowSWE": "new_snow_water",
        "TotalSnowDepth": "snow_depth total_snow",
        "TotalSnowSWE": "snow_water swe",
    },
    corrects=True,
    unit="in",
    dates="month-first",
)
# These also match the last part of a question's path, such as rain/amount.
KOBO = Format(
    "KoboToolbox",
    "reading",
    signs=["_uuid _submission_time"],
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
        "site": "site site_id station",
        "unit": "unit",
        "true_value": "true_value",
    },
    screens={"status": ("(validation_status_)?not.approved", "was not approved in KoboToolbox")},
    decimal=".",
)
_QUALITY_CONTROL = (
    "quality control(?!.*(field replicate|habitat))",
    "is a check of a laboratory or an instrument, not a reading of the site",
)
# The names of WQX 2, and then those of WQX 3.
WATER_QUALITY_PORTAL = Format(
    "Water Quality Portal",
    "reading",
    signs=["MonitoringLocationIdentifier ResultMeasureValue", "Location_Identifier Result_Measure"],
    columns={
        "observer": "OrganizationIdentifier Org_Identifier",
        "site": "MonitoringLocationIdentifier Location_Identifier",
        "observed_at": "ActivityStartDate",
        "time": "ActivityStartTime/Time Activity_StartTime",
        "timezone": "ActivityStartTime/TimeZoneCode Activity_StartTimeZone",
        "latitude": "ActivityLocation/LatitudeMeasure Location_LatitudeStandardized Location_Latitude",
        "longitude": "ActivityLocation/LongitudeMeasure Location_LongitudeStandardized Location_Longitude",
        "depth": "ActivityDepthHeightMeasure/MeasureValue Activity_DepthHeightMeasure",
        "depth_unit": "ActivityDepthHeightMeasure/MeasureUnitCode Activity_DepthHeightMeasureUnit",
        "result_depth": "ResultDepthHeightMeasure/MeasureValue ResultDepthHeight_Measure",
        "result_depth_unit": "ResultDepthHeightMeasure/MeasureUnitCode ResultDepthHeight_MeasureUnit",
        "quantity": "CharacteristicName Result_Characteristic",
        "fraction": "ResultSampleFractionText Result_SampleFraction",
        "speciation": "MethodSpeciationName Result_MethodSpeciation",
        "statistic": "StatisticalBaseCode Result_StatisticalBase",
        "medium": "ActivityMediaName Activity_Media",
        "value": "ResultMeasureValue Result_Measure",
        "unit": "ResultMeasure/MeasureUnitCode Result_MeasureUnit",
        "qualifier": "ResultDetectionConditionText Result_ResultDetectionCondition",
        "detection_limit": "DetectionQuantitationLimitMeasure/MeasureValue DetectionLimit_MeasureA",
        "limit_unit": "DetectionQuantitationLimitMeasure/MeasureUnitCode DetectionLimit_MeasureUnitA",
        "sample": "ActivityIdentifier Activity_ActivityIdentifier",
        "activity": "ActivityTypeCode",
        "status": "ResultStatusIdentifier Result_MeasureStatusIdentifier",
    },
    screens={"activity": _QUALITY_CONTROL, "status": ("rejected", "was rejected by its source")},
    corrects=True,
    nameless=True,
    dates="month-first",
    decimal=".",
)
MASSWATER = Format(
    "MassWateR",
    "reading",
    signs=["MonitoringLocationID ActivityType CharacteristicName ResultValue"],
    columns={
        "site": "MonitoringLocationID",
        "observed_at": "ActivityStartDate",
        "time": "ActivityStartTime",
        "depth": "ActivityDepth/HeightMeasure",
        "depth_unit": "ActivityDepth/HeightUnit",
        "replicate": "ActivityRelativeDepthName",
        "quantity": "CharacteristicName",
        "value": "ResultValue",
        "unit": "ResultUnit",
        "detection_limit": "QuantitationLimit",
        "activity": "ActivityType",
    },
    screens={"activity": _QUALITY_CONTROL},
    nameless=True,
    dates="month-first",
)
EBIRD = Format(
    "eBird Basic Dataset",
    "checklist",
    signs=["sampling_event_identifier observer_id"],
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
        "vetted": "approved",
    },
)
MY_EBIRD = Format(
    "eBird's Download My Data",
    "checklist",
    signs=["SubmissionID ScientificName AllObsReported"],
    columns={
        "checklist": "SubmissionID",
        "observed_at": "Date",
        "time": "Time",
        "species": "ScientificName",
        "count": "Count",
        "site": "LocationID",
        "latitude": "Latitude",
        "longitude": "Longitude",
        "duration_minutes": "Duration",
        "complete": "AllObsReported",
    },
    nameless=True,
    dates="month-first",
)
INATURALIST = Format(
    "iNaturalist",
    "checklist",
    signs=[
        f"id observed_on {name}" for name in ("user_login", "time_observed_at", "quality_grade", "taxon_id")
    ],
    columns={
        "id": "id",
        "observer": "user_login user_id",
        "observed_at": "observed_on",
        "time": "time_observed_at",
        "species": "scientific_name",
        "latitude": "latitude",
        "longitude": "longitude",
        "photo_url": "image_url",
        "vetted": "quality_grade",
        "obscured": "coordinates_obscured",
        "captive": "captive_cultivated",
    },
    screens={"captive": ("true", "says that it was captive or cultivated, not wild")},
)
DARWIN_CORE = Format(
    "Darwin Core",
    "checklist",
    signs=[f"eventDate {name}" for name in ("recordedBy", "occurrenceID", "basisOfRecord", "gbifID")],
    nameless=True,
    columns={
        "id": "occurrenceID gbifID",
        "checklist": "eventID",
        "observer": "recordedBy",
        "observed_at": "eventDate",
        "time": "eventTime",
        "species": "species scientificName",
        "count": "individualCount",
        "full_name": "scientificName",
        "rank": "taxonRank",
        "doubt": "identificationQualifier",
        "present": "occurrenceStatus",
        "amount": "organismQuantity",
        "amount_type": "organismQuantityType",
        "protocol": "samplingProtocol",
        "effort": "sampleSizeValue",
        "effort_in": "sampleSizeUnit",
        "site": "locationID",
        "latitude": "decimalLatitude",
        "longitude": "decimalLongitude",
    },
)
KNOWN = (COCORAHS, KOBO, WATER_QUALITY_PORTAL, MASSWATER, EBIRD, MY_EBIRD, INATURALIST, DARWIN_CORE)


def recognise(table: Table, plain: Format) -> Format:
    for known in KNOWN:
        # Without their underscores, Kobo's names could be anyone's.
        for signs in map(str.split, known.signs):
            if all(sign in table.header if known is KOBO else key(sign) in table.keys for sign in signs):
                return known
    return plain


def header_names(plain: Format) -> list[str]:
    """Names that tell a header from the titles above it."""
    return [name for each in (plain, *KNOWN) for names in each.names().values() for name in names]
