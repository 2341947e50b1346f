"""Writing the report. It needs no request, so that commands can write one too."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from importlib.resources import files

from pydantic import Field
from sqlalchemy import Connection

from app.common.fields import Input
from app.core.models import versions
from app.core.observations import refreshing
from app.core.programs import service as programs
from app.core.reports import findings
from app.core.reports.coverage import Site
from app.core.reports.monthly import ENOUGH_DAYS
from app.inference.readings.reasons import NO_VERDICTS, UNTRAINED
from app.storage.database import Database, Row
from app.storage.tables.programs import Program
from app.web.charts import evidence, maps, months
from app.web.charts.svg import Plot
from app.web.templating import count, percent, templates

POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

_ERASED = re.compile(r"erased-[0-9a-f]+")
# Apps often name a site after its place.
_DEGREES = re.compile(r"(?<![\d.])\d{1,3}\.\d{3,}(?![\d.])")


class Wanted(Input):
    since: date | None = Field(None, description="The first day. Left out, that of the first observation.")
    until: date | None = Field(None, description="The last day.")
    places: bool = Field(False, description="Give the sites' exact places, with a map.")


@dataclass(frozen=True)
class Source:
    """The file that `fieldcheck check` read."""

    name: str
    notes: Sequence[str]
    rows: Mapping[int, int]  # their numbers, by observation key


def write(database: Database, program: Program, wanted: Wanted, source: Source | None = None) -> str:
    """With a `source`, it leads with the most doubtful rows."""
    refreshing.catch_up(database, program.id)

    def named(text: str) -> str:
        text = _ERASED.sub("(erased)", text)
        return text if wanted.places else _DEGREES.sub("…", text)

    with database.snapshot() as connection:
        program = programs.get(connection, program.id)
        found = findings.of(connection, program, wanted.since, wanted.until)
        shown = {"is_trained": versions.get(connection, program)["trained"]}
        if found:
            shown |= _plots(connection, program, found, wanted.places)
            shown["plots"] = [plot and replace(plot, note=named(plot.note)) for plot in shown["plots"]]
    styles = (files("app.web").joinpath("static", name).read_text() for name in ("charts.css", "report.css"))
    return templates.get_template("report/document.html").render(
        shown,
        program=program,
        wanted=wanted,
        source=source,
        found=found,
        named=named,
        # It says these once.
        said=lambda reasons: [one for one in reasons if one not in (NO_VERDICTS, UNTRAINED)],
        now=time.time(),
        style="".join(styles),
        policy=POLICY,
        strip=months.strip,
        rounded=months.rounded,
        enough_days=ENOUGH_DAYS,
    )


def _plots(connection: Connection, program: Program, found: findings.Findings, places: bool) -> Row:
    return {
        "plots": [evidence.leading(connection, program, row) for row, _ in found.leading],
        "monthly": [(one, months.by_month(one)) for one in found.months],
        "map": _map(found.coverage.sites) if places else None,
    }


def _map(sites: Sequence[Site]) -> Plot | None:
    if not (placed := [site for site in sites if site.place.latitude is not None]):
        return None
    shades = maps.Shades.of([100 * site.share for site in placed], "% complete")
    spots = [
        maps.Spot(
            site.place.latitude or 0,
            site.place.longitude or 0,
            shades(100 * site.share),
            site.place.name,
            f"{site.place.name}: {percent(site.share)}",
        )
        for site in placed
    ]
    words = f"{count(len(placed), 'site')} with a place. The table below has each one's figures."
    return Plot(maps.draw(spots, None, "map large").svg(), shades.legend, words)
