"""Plots, each a request of its own, so that no page waits for one.

Matplotlib is slow to import, so `charts` is imported only when a plot is first drawn.
"""

import gzip
from collections.abc import Callable
from typing import Any, Literal

from fastapi import APIRouter, Response

from app.common.fields import Id
from app.common.problems import NotFound
from app.core.models import versions
from app.core.observers import roster
from app.core.reports import observers, quality, record
from app.kinds.checklists import insights as checklists
from app.kinds.readings import insights as readings
from app.storage.tables.programs import Program
from app.web.visit import Reviewer, Visit

router = APIRouter(prefix="/plots")


@router.get("/errors")
def errors(visit: Reviewer) -> Response:
    from app.web.charts import readings as charts

    program = _of_kind(visit, "reading")
    with visit.database.read() as connection:
        model = visit.narrowed(versions.get(connection, program))
        verified = readings.verified(connection, program, visit.quantity)
    return _svg(visit, charts.errors, visit.quantity, model, verified)


@router.get("/evidence")
def evidence(visit: Reviewer, by: Literal["communities", "error_types"]) -> Response:
    from app.web.charts import readings as charts

    with visit.database.read() as connection:
        model = visit.narrowed(versions.get(connection, _of_kind(visit, "reading")))
    return _svg(visit, charts.evidence, model["evidence"][by], by.replace("_", " "), len(model[by]))


@router.get("/curves")
def curves(visit: Reviewer, id: Id | None = None) -> Response:
    """The skill groups' curves, and with `id` that observer's."""
    from app.web.charts import species as charts

    program, own, lists = _of_kind(visit, "checklist"), None, []
    with visit.database.read() as connection:
        groups = versions.get(connection, program, program.active_version)["skill_groups"]
        if id is not None:
            row = roster.find(connection, program, id)
            own = observers.views(connection, program, [row])[0]["curve"]
            lists = checklists.record(connection, program, row.key)["lists"]
    return _svg(visit, charts.curves, groups, own, lists)


@router.get("/record")
def observer_record(visit: Reviewer, id: Id) -> Response:
    from app.web.charts import reviews as charts

    with visit.database.read() as connection:
        periods = record.over_time(connection, visit.program, roster.find(connection, visit.program, id).key)
    return _svg(visit, charts.record, periods)


@router.get("/quality")
def checked(visit: Reviewer, show: Literal["calibration", "caught"]) -> Response:
    from app.web.charts import reviews as charts

    with visit.database.read() as connection:
        latest = quality.latest(connection, visit.program, visit.chosen)
    if latest is None:
        raise NotFound("There are too few verdicts for this plot.")
    if show == "calibration":
        return _svg(visit, charts.calibration, latest.calibration())
    return _svg(visit, charts.caught, latest.population, quality.shown_share(visit.program))


def _of_kind(visit: Visit, kind: str) -> Program:
    if visit.program.kind != kind:
        raise NotFound(f"Only a {kind} program has this plot.")
    return visit.program


def _svg(visit: Visit, chart: Callable[..., None], *data: Any) -> Response:
    from app.web.charts.canvas import draw

    body = draw(chart, *data)
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
        "Vary": "Accept-Encoding",
    }
    if "gzip" in visit.request.headers.get("accept-encoding", ""):
        body, headers["Content-Encoding"] = gzip.compress(body, 5), "gzip"
    return Response(body, headers=headers, media_type="image/svg+xml")
