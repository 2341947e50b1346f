from typing import Annotated

from fastapi import Query, Response

from app.api.callers import Db, Reviewer
from app.api.routing import download, new_router
from app.api.uploads import Above
from app.common.problems import validated
from app.exchange.exports import service
from app.exchange.exports.schemas import Format, Wanted

router = new_router("Files")

FILES = {media_type: {"schema": {"type": "string"}} for _, media_type, _ in service.FORMATS.values()}
Several = Annotated[list[str] | None, Query(description="Repeat it for several.")]


@router.get("/export", response_class=Response, responses={200: {"content": FILES}})
def export_program(
    caller: Reviewer,
    database: Db,
    format: Annotated[Format, Query(description="`dwc` is a Darwin Core archive of checklists.")] = "csv",
    since: Annotated[str | None, Query(description="The first day, or a time.")] = None,
    until: Annotated[str | None, Query(description="The last day, or the time to stop before.")] = None,
    site: Several = None,
    observer: Several = None,
    quantity: Several = None,
    estimates_above: Above = None,
) -> Response:
    """The observations with the active model's estimates and their verdicts, streamed."""
    chosen = {"site": site or [], "observer": observer or [], "quantity": quantity or []}
    wanted = validated(
        Wanted, format=format, since=since, until=until, estimates_above=estimates_above, **chosen
    )
    file = service.export(database, caller.program, wanted)
    return download(file.name, file.content, file.media_type)
