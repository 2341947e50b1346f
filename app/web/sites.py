"""The list and map of sites, and each one's page."""

from bisect import bisect_left
from statistics import median_low
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from app.common import limits
from app.common.fields import Id, Text
from app.common.problems import NotFound, Refusal
from app.core.reports.periods import Period, without_strays
from app.core.reviews import steps
from app.kinds.readings import site_views
from app.kinds.readings.points import Point, cadence, gaps
from app.storage.database import Row
from app.storage.paging import page_from
from app.web import bulk, undoing
from app.web.charts import maps, series
from app.web.charts.svg import Key, Plot
from app.web.templating import count
from app.web.visit import Reviewer, Visit

router = APIRouter()

ROWS = 50
MAPPED = 20_000
UNASKED_ROWS = 100  # a stretch that was not chosen is listed only if it is so short
SITE = Key("disc", "shade s2", "A site")
WAITING = Key("triangle", "doubted", "With flags that wait for review")
_ASKED = ("id", "reading", "quantity", "layer", "since", "until")


@router.get("/sites")
def listing(
    visit: Reviewer,
    search: Text = "",
    by: Literal["site", "observer"] | None = None,
    cursor: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    program, search = visit.program, search.strip()
    if program.kind != "reading":
        return visit.redirect("day")
    with visit.database.read() as connection:
        both = {"site": site_views.named, "observer": site_views.unnamed}
        every = {name: places for name, find in both.items() if (places := find(connection, program, search))}
        chosen = by if by in every else next(iter(every), "site")
        places, waiting = every.get(chosen, []), site_views.waiting(connection, program)
        found = page_from(places, cursor, ROWS)
        rows = list(
            zip(found["items"], site_views.series_at(connection, program, found["items"]), strict=True)
        )
    spots = [
        maps.Spot(
            place.latitude,
            place.longitude,
            WAITING if waiting[place.site or place.observer_key] else SITE,
            place.name[:24],
            place.name,
            visit.url("site", id=place.site, reading=place.reading),
        )
        for place in places[:MAPPED]
        if place.latitude is not None and place.longitude is not None
    ]
    plot = None
    if spots:
        words = (
            f"The map has {count(len(spots), 'site')}{f' of {len(places):,}' * (len(spots) < len(places))}."
        )
        keys = [key for key in (SITE, WAITING) if any(spot.key == key for spot in spots)]
        plot = Plot(maps.draw(spots, program.tile_url, "map large").svg(), keys, words)
    shown: Row = {"rows": rows, "found": found, "kinds": list(every), "by": chosen}
    return visit.page("sites.html", search=search, map=plot, **shown)


@router.get("/site")
def site(visit: Reviewer, id: Id | None = None, reading: Id | None = None) -> Response:
    """Named by its own id, or by that of one of its readings."""
    return _show(visit, id, reading)


@router.post("/site")
def review_stretch(visit: Reviewer, id: Id | None = None, reading: Id | None = None) -> Response:
    try:
        return visit.redirect("site", bulk.give(visit), **visit.asked(_ASKED))
    except Refusal as refusal:
        return _show(visit, id, reading, refusal)


@router.post("/site/undo")
def undo(visit: Reviewer) -> Response:
    return visit.redirect("site", undoing.undo(visit)[0], **visit.asked(_ASKED))


def _show(visit: Visit, id: str | None, reading: str | None, refusal: Refusal | None = None) -> Response:
    program, asked = visit.program, visit.asked(_ASKED)
    if program.kind != "reading":
        raise NotFound("Only a program of readings has this page.")
    with visit.database.read() as connection:
        place = site_views.find(connection, program, id, reading)
        [every] = site_views.series_at(connection, program, [place])
        name = asked["quantity"] and program.quantity(asked["quantity"]).name
        one = max(every, key=lambda it: (it.quantity == name, str(it.layer) == asked["layer"]), default=None)
        shown: Row = {"place": place, "every": every, "one": one, "asked": asked, "period": None}
        shown |= {"step": steps.latest(connection, visit.session, program.id), "layer": site_views.layer_name}
        if not (one and (times := site_views.times(connection, one))):
            return visit.page("site.html", refusal, **shown)
        period = Period.over(*without_strays(times), program.zone)
        try:
            period = visit.period(period)
        except Refusal as bad_day:
            refusal, asked["since"], asked["until"] = refusal or bad_day, "", ""
        points = site_views.points(connection, one, *period.seconds(program.zone))

    usual, quantity = cadence(times), program.quantity(one.quantity)
    is_chosen = bool(asked["since"] or asked["until"])
    if len(points) == site_views.MOST_POINTS:
        period = Period.over(points[0].observed_at, points[-1].observed_at, program.zone)
    start, end = period.seconds(program.zone)
    silences = [(a, b) for a, b in gaps(times, usual, quantity.accumulates) if a < end and b > start]
    shown["period"] = period
    is_listed = len(points) <= (limits.PAGE_ROWS if is_chosen else UNASKED_ROWS)
    return visit.page(
        "site.html",
        refusal,
        **shown,
        quantity=quantity,
        is_chosen=is_chosen,
        all_time=Period.over(times[0], times[-1], program.zone),
        points=points,
        plot=series.whole(program, points, usual, (start, end), visit.review_url) if points else None,
        usual=usual,
        gaps=sorted(silences, key=lambda gap: gap[0] - gap[1]),
        doubted=[point for point in points if point.doubted],
        wrong=[point for point in points if point.verdict == "rejected" or point.best != point.value],
        parts=None if is_listed else _parts(visit, period, points),
    )


def _parts(visit: Visit, period: Period, points: list[Point]) -> tuple[str, list[Row]]:
    """The plot's figures, by month or the like. They are of the best values that are known."""
    unit, parts = period.steps()
    times, rows = [point.observed_at for point in points], []
    quantity = visit.program.quantity(points[0].quantity)
    for part in parts:
        start, end = (bisect_left(times, moment) for moment in part.seconds(visit.program.zone))
        kept = [
            one.best for one in points[start:end] if one.verdict != "rejected" and quantity.allows(one.best)
        ]
        first = sum if quantity.accumulates else min
        values = [first(kept), median_low(kept), max(kept)] if kept else []
        rows.append({"period": part, "readings": end - start, "spread": values})
    return unit, rows
