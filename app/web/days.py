"""The whole program on one day, as a map and a list."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from app.core.reports import periods
from app.kinds.checklists import insights as checklists
from app.kinds.readings import site_views
from app.kinds.readings.sites import layer_of
from app.storage.database import Row
from app.storage.paging import page_from
from app.web.charts import evidence, maps, series
from app.web.charts.svg import Plot
from app.web.templating import count
from app.web.visit import Reviewer, Visit

router = APIRouter()

ROWS = 100


@router.get("/day")
def show(visit: Reviewer, layer: int | None = None, cursor: Annotated[int, Query(ge=0)] = 0) -> Response:
    """By default, the latest day so far on which anything was observed."""
    program, today = visit.program, datetime.now(visit.program.zone).date()
    with visit.database.read() as connection:
        day = (
            visit.day("day")
            or periods.beside(connection, program, today + timedelta(1), visit.chosen)[0]
            or today
        )
        before, after = periods.beside(connection, program, day, visit.chosen)
        shown = (
            _of_readings(connection, visit, day, layer)
            if program.quantities
            else _of_lists(connection, visit, day)
        )
    found = page_from(shown.pop("rows"), cursor, ROWS)
    return visit.page("day.html", day=day, before=before, after=after, found=found, **shown)


def _of_readings(connection: Connection, visit: Visit, day: date, layer: int | None) -> Row:
    program, quantity = visit.program, visit.quantity
    every = site_views.of_day(
        connection, program, quantity.name, *periods.Period(day, day).seconds(program.zone)
    )
    layers = sorted({layer_of(point.depth) for point in every})
    layer = layer if layer in layers else next(iter(layers), 0)
    points = [point for point in every if layer_of(point.depth) == layer]
    shown: Row = {"rows": points, "map": None, "layer": layer}
    if placed := sorted((one for one in points if one.latitude is not None), key=lambda one: not one.doubted):
        values = [point.best for point in placed]
        read = f"{series.extent(values)} {quantity.unit}"
        words = f"{count(len(placed), 'site')} read {read}."
        if unplaced := len(points) - len(placed):
            words += f" The list has {unplaced:,} more, with no place."
        shown["map"] = replace(
            evidence.values(quantity, placed, visit.review_url, program.tile_url), words=words
        )
    return shown | {"layers": {one: site_views.layer_name(one) for one in layers}}


def _of_lists(connection: Connection, visit: Visit, day: date) -> Row:
    program = visit.program
    lists = checklists.of_day(connection, program, *periods.Period(day, day).seconds(program.zone))
    shown: Row = {"rows": lists, "map": None, "layer": None, "layers": {}}
    placed = sorted((one for one in lists if one["latitude"] is not None), key=lambda one: -one["species"])
    if not placed:
        return shown
    shades = maps.Shades.of([one["species"] for one in placed], "species")
    longest = {(one["latitude"], one["longitude"]): one for one in reversed(placed)}
    ring = evidence.FLAGGED._replace(words="Waits for review")
    spots = [
        maps.Spot(
            one["latitude"],
            one["longitude"],
            shades(one["species"]),
            str(one["species"]) * (longest[one["latitude"], one["longitude"]] is one),
            f"{one['observer']}: {one['species']} species",
            visit.url("observations", show="all", checklist=one["id"]),
            ring if one["waiting"] else None,
        )
        for one in placed
    ]
    box = maps.draw(spots, program.tile_url, "map large")
    words = f"{count(len(placed), 'list')}, with up to {placed[0]['species']} species."
    words += " Where several share a place, the longest is shown."
    return shown | {"map": Plot(box.svg(), [*shades.legend, *box.used([ring])], words)}
