"""The active model, in pictures."""

from fastapi import APIRouter, Response

from app.core.models import versions
from app.core.reports import quality
from app.web.visit import Reviewer

router = APIRouter()


@router.get("/model")
def model(visit: Reviewer) -> Response:
    program = visit.program
    with visit.database.read() as connection:
        described = versions.get(connection, program, program.active_version)
    return visit.page(f"{program.kind}/model.html", model=visit.narrowed(described))


@router.get("/model/quality")
def checked(visit: Reviewer) -> Response:
    """The model's page loads this into itself, since it may have to score observations afresh."""
    with visit.database.read() as connection:
        latest = quality.latest(connection, visit.program, visit.chosen)
    return visit.page("model_quality.html", quality=latest, share=quality.shown_share(visit.program))
