from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from app.api.callers import Admin, Db, Reviewer
from app.api.routing import Cursor, Limit, Serial, download, new_router
from app.api.uploads import Above, File, Given, takes_file
from app.exchange.imports import observers, previewing, queueing, service, sites, taxa, undoing
from app.exchange.imports.run import Import
from app.exchange.imports.schemas import ObserversReport, Preview, Queued, Report, SitesReport, Undone
from app.exchange.imports.scoring import Scoring
from app.kinds.checklists.schemas import TaxonomyOut
from app.storage.paging import Page

router = new_router("Files")

READINGS = "id,observer,value,observed_at\nf1,asha,12.5,2026-07-14 07:00\nf2,bir,T,2026-07-14 07:10\n"
CSV: dict = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}


@router.post("/imports", **takes_file(READINGS))
def import_file(
    caller: Admin,
    database: Db,
    options: Given,
    file: File,
    name: Annotated[str | None, Query(description="For the list of imports.")] = None,
    dry_run: bool = False,
    queue: Annotated[bool, Query(description="Send the doubtful rows to the reviewers.")] = False,
    train: Annotated[bool, Query(description="False leaves the training to a later file.")] = True,
) -> Report:
    """Store a file's observations, train, and say what looks wrong. If cut short, send it again."""
    return Import(
        database, caller.program, file, options, name=name, queue=queue, dry_run=dry_run, train=train
    ).run()


@router.post("/imports/preview", **takes_file(READINGS))
def preview_file(caller: Admin, database: Db, options: Given, file: File) -> Preview:
    """A file's first rows as they would be stored, its columns, and the quantities that it seems to hold."""
    return previewing.preview(database, caller.program, file, options)


@router.post("/imports/observers", **takes_file("observer,education\nasha,bachelor\n"))
def import_observers(caller: Admin, database: Db, file: File, dry_run: bool = False) -> ObserversReport:
    """Add to observers' characteristics. Every column but `observer` is one."""
    people = observers.read(database, caller.program, file)
    if not dry_run:
        people.store(database, caller.program)
    return people.report


@router.post("/imports/sites", **takes_file("site,name,latitude,longitude\nmill,Mill bridge,43.4,-72.0\n"))
def import_sites(caller: Admin, database: Db, file: File, dry_run: bool = False) -> SitesReport:
    """`PUT /sites/{id}`, from a file. An empty cell changes nothing."""
    found = sites.read(caller.program, file)
    if not dry_run:
        found.store(database, caller.program)
    return found.report


@router.post(
    "/imports/taxonomy",
    response_model=TaxonomyOut,
    **takes_file("scientific_name,common_name\nParus major,Great Tit\n"),
)
def import_taxonomy(caller: Admin, database: Db, file: File) -> dict:
    """`PUT /taxonomy`, from a file."""
    return taxa.load(database, caller.program, file)


@router.get("/imports", response_model=Page[Report])
def list_imports(caller: Admin, database: Db, limit: Limit = 100, cursor: Cursor = None) -> dict:
    """The program's imports, newest first. One that is running shows how far it has come."""
    with database.read() as connection:
        return service.search(connection, caller.program, limit, cursor)


@router.get("/imports/{id}")
def get_import(id: Serial, caller: Admin, database: Db) -> Report:
    """An import's report."""
    with database.read() as connection:
        return service.get(connection, caller.program, id)


@router.get("/imports/{id}/refused", **CSV)
def get_refused_rows(id: Serial, caller: Admin, database: Db) -> Response:
    """The refused rows, each with its row number, column and cause. Mend them and import that file."""
    with database.read() as connection:
        return download(f"refused-{id}.csv", [service.refused_rows(connection, caller.program, id)])


@router.post("/imports/{id}/queue")
def queue_import(id: Serial, caller: Admin, database: Db) -> Queued:
    """Send the import's doubtful rows, by the active model, to the reviewers."""
    return queueing.queue(database, caller.program.id, id)


@router.delete("/imports/{id}")
def undo_import(
    id: Serial,
    caller: Admin,
    database: Db,
    force: Annotated[bool, Query(description="Even if its rows were reviewed or edited since.")] = False,
) -> Undone:
    """Delete the observations and verdicts that the import added."""
    return undoing.undo(database, caller.program.id, id, force)


@router.post("/score/file", **CSV, **takes_file(READINGS))
def score_file(
    caller: Reviewer, database: Db, options: Given, file: File, estimates_above: Above = None
) -> Response:
    """The file's rows in order, with their scores. Stores nothing."""
    scoring = Scoring(database, caller.program, file, options, estimates_above=estimates_above)
    return StreamingResponse(scoring.lines(), media_type="text/csv")
