"""The active model, in pictures."""

from fastapi import APIRouter, Response

from app.core.models import versions
from app.core.reports import quality
from app.kinds.readings import insights
from app.storage.database import Row
from app.web.charts import models as charts
from app.web.visit import Reviewer

router = APIRouter()


@router.get("/model")
def model(visit: Reviewer) -> Response:
    program = visit.program
    with visit.database.read() as connection:
        shown: Row = {"model": visit.narrowed(versions.get(connection, program))}
        if program.quantities:
            shown["verified"] = insights.verified(connection, program, visit.quantity)
    return visit.page(f"{program.kind}/model.html", charts=charts, **shown)


@router.get("/model/quality")
def checked(visit: Reviewer) -> Response:
    """The model's page loads this into itself, since it may have to score observations afresh."""
    with visit.database.read() as connection:
        latest = quality.latest(connection, visit.program, visit.chosen)
    return visit.page(
        "model_quality.html", charts=charts, quality=latest, share=quality.shown_share(visit.program)
    )
