"""A file that describes sites."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from app.common.fields import Id
from app.common.problems import Refusal, validated
from app.exchange.imports.described import each_row, small_table
from app.exchange.imports.schemas import SitesReport
from app.files.values import is_missing, read_degrees, read_id, read_text
from app.kinds.readings import sites
from app.kinds.readings.schemas import SiteIn
from app.storage.database import Database
from app.storage.tables.programs import Program

SITES_AT_ONCE = 500

_ID: TypeAdapter[str] = TypeAdapter(Id)
# Each field's names, as in `app.files.formats`.
_COLUMNS = {
    "site": "site site_id station station_id monitoring_location_id monitoring_location_identifier id",
    "name": "name site_name station_name monitoring_location_name",
    "latitude": "latitude lat lat_dd monitoring_location_latitude latitude_measure",
    "longitude": "longitude lon lng long lon_dd monitoring_location_longitude longitude_measure",
}


@dataclass
class SitesFile:
    described: dict[str, SiteIn]
    report: SitesReport

    def store(self, database: Database, program: Program) -> None:
        every = list(self.described.items())
        for start in range(0, len(every), SITES_AT_ONCE):
            with database.write() as connection:
                sites.describe(connection, program.id, dict(every[start : start + SITES_AT_ONCE]))
            database.give_way()


def read(program: Program, path: Path, column: str | None = None) -> SitesFile:
    """`column` is one more name for that of the sites' ids. An empty cell changes nothing."""
    program.require("reading")
    names = {field: each.split() for field, each in _COLUMNS.items()}
    names["site"][:0] = filter(None, [column])
    table = small_table(path, [name for each in names.values() for name in each])
    found = {
        field: [at for name in each if (at := table.find(name)) is not None] for field, each in names.items()
    }
    places = {field: at[0] for field, at in found.items() if at}
    if "site" not in places:
        raise Refusal(f"The sites' file needs a column called site. {table.columns_found()}")
    described: dict[str, SiteIn] = {}

    def take(row: list[str]) -> None:
        id, site = _site({field: row[place] for field, place in places.items()})
        if described.setdefault(id, site) != site:
            raise Refusal("an earlier row describes this site otherwise", field="site")

    refusals = each_row(table, take, {field: table.header[place] for field, place in places.items()})
    return SitesFile(described, SitesReport(sites=len(described), **vars(refusals)))


def _site(cells: dict[str, str]) -> tuple[str, SiteIn]:
    try:
        id = _ID.validate_python(read_id(cells.pop("site")))
    except ValidationError:
        raise Refusal("is empty, or will not do as an id", field="site") from None
    given: dict[str, Any] = {}
    for field, text in cells.items():
        try:
            if not is_missing(text):
                given[field] = read_text(text) if field == "name" else read_degrees(field, text)
        except ValueError as error:
            raise Refusal(str(error), field=field) from None
    if given.get("latitude") == given.get("longitude") == 0:  # no place, as in a file of readings
        del given["latitude"], given["longitude"]
    return id, validated(SiteIn, **given)
