"""What a submitted reading says, as the columns that hold it."""

from app.database import Row
from app.fields import seconds_of
from app.intake.values import read_value
from app.problems import Refusal
from app.programs.service import Program
from app.readings.schemas import Reading


def columns_of(reading: Reading, program: Program) -> Row:
    value, qualifier = number_of(reading.value, program, "value")
    qualifier = qualifier or reading.qualifier
    if qualifier == "trace" and value != 0:
        raise Refusal("value: must be 0 for a trace", field="value")
    return {
        "value": value,
        "qualifier": qualifier,
        "observed_at": reading.observed_at and seconds_of(reading.observed_at, program.zone),
        "event": reading.event,
        "latitude": reading.latitude,
        "longitude": reading.longitude,
        "prior_mean": reading.prior and reading.prior.mean,
        "prior_sd": reading.prior and reading.prior.sd,
        "photo_url": reading.photo_url or None,
    }


def number_of(given: float | str, program: Program, field: str) -> tuple[float, str | None]:
    """A value and its qualifier. Forms send text, such as `12,5` or `12.5 mm`."""
    if not isinstance(given, str):
        return given, None
    try:
        return read_value(given, program.unit)
    except ValueError as error:
        raise Refusal(f"{field}: {error}", field=field) from None


def require_possible(truth: float, program: Program, field: str) -> None:
    if not program.minimum <= truth <= program.maximum:
        allowed = f"{program.minimum:g} to {program.maximum:g} {program.unit}"
        cause = f"{truth:g} is outside the program's range of {allowed}. If it is true, widen the range first"
        raise Refusal(f"{field}: {cause}", field=field)


def difference(sent: Row, held: Row) -> str | None:
    """The first field in which a submission differs from what its id holds.

    One with no time was given its time of arrival, which a retry cannot repeat.
    """
    for name, value in sent.items():
        if value != held[name] and not (name == "observed_at" and value is None):
            return name
    return None
