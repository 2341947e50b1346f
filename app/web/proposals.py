"""Confirming the quantities that the upload page has proposed from a file."""

import time
from urllib.parse import unquote

from app.common.problems import Refusal
from app.core.training import setup
from app.files import units
from app.files.options import Options
from app.files.values import read_number
from app.storage.database import Row
from app.web.visit import Visit


def confirm(visit: Visit, options: Options) -> Options:
    """Add those that are ticked to the program. Gives the options with their columns."""
    quantities: dict[str, Row] = {}
    columns, given = dict(options.columns), dict(options.units)
    for place in [name.removeprefix("take-") for name in visit.form if name.startswith("take-")]:
        name, unit = (visit.typed(f"{part}-{place}") for part in ("name", "measure"))
        if not name or name.casefold() in map(str.casefold, (*quantities, *visit.program.quantities)):
            raise Refusal("Give it a name that no other quantity has.", field=f"name-{place}")
        if not unit:
            raise Refusal("Give it a unit.", field=f"measure-{place}")
        low, high = (_number(visit, f"{part}-{place}") for part in ("minimum", "maximum"))
        if high <= low:
            raise Refusal("It must be above the lowest value.", field=f"maximum-{place}")
        quantities[name] = {
            "unit": unit,
            "minimum": low,
            "maximum": high,
            "accumulates": f"total-{place}" in visit.form,
        }
        columns[name] = unquote(visit.typed(f"source-{place}"))
        # What a heading has in brackets may be no unit at all, and then the typed one explains it.
        if (written := visit.typed(f"written-{place}")) and not (
            units.is_known(written) or units.converter(written, unit)
        ):
            given[name] = unit
    if not quantities:
        raise Refusal("Tick the quantities to add.", field="proposals")
    with visit.database.write() as connection:
        visit.program = setup.put(connection, visit.program.name, {"quantities": quantities}, time.time())
    visit.request.app.state.authenticator.forget()
    return options.model_copy(update={"columns": columns, "units": given})


def _number(visit: Visit, field: str) -> float:
    try:
        return read_number(visit.typed(field))
    except ValueError as error:
        raise Refusal(str(error), field=field) from None
