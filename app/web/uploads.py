"""Uploading a file: a preview with its columns, a dry run, and the import itself.

The browser sends the file with each step. So no replica keeps one, and none is left to erase.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from app.common import scratch
from app.common.problems import Refusal, validated
from app.exchange.imports import observers, previewing, service, sites, taxa
from app.exchange.imports.run import Import
from app.exchange.imports.schemas import Report
from app.files import sources
from app.files.options import Options
from app.files.table import WhichSheet
from app.storage.database import Row
from app.web import proposals
from app.web.templating import count
from app.web.visit import Admin, Visit

router = APIRouter()

LEFT_OUT = "-"  # a column's own name comes after `=`
ENCODINGS = {
    "": "Work it out",
    "utf-8": "UTF-8",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "mac_roman": "Western European, from an old Mac",
    "cp850": "Western European, from DOS",
}


@router.get("/import")
def form(visit: Admin) -> Response:
    return _show(visit)


@router.post("/import", max_body_size=sources.MAX_BYTES)
def upload(visit: Admin) -> Response:
    step = visit.typed("step")
    shown: Row = {}
    try:
        with _saved(visit, "file") as (path, name):
            options = shown["options"] = _options(visit)
            refusal = None
            if step == "confirm":
                try:
                    options = shown["options"] = proposals.confirm(visit, options)
                except Refusal as error:
                    refusal = error
            shown["preview"] = preview = previewing.preview(visit.database, visit.program, path, options)
            if step in ("preview", "confirm"):
                return _show(visit, refusal, **shown)
            if preview.lacking:
                raise Refusal("Say which column holds this.", field=f"column-{preview.lacking[0]}")
            job = Import(visit.database, visit.program, path, options, name=name, dry_run=step != "import")
            shown["report"] = report = job.run()
            if step == "refused":
                return visit.download("refused.csv", [job.refused_rows()])
    except Refusal as refusal:
        return _show(visit, refusal, **shown)
    if step != "import":
        return _show(visit, **shown)
    return visit.redirect("import/report", id=report.id)


@router.get("/import/progress")
def progress(visit: Admin) -> Response:
    """How far the newest import has come, while the page waits for it."""
    with visit.database.read() as connection:
        newest = [Report(**one) for one in service.search(connection, visit.program, 1)["items"]]
    return visit.page("import/progress.html", running=[one for one in newest if one.status == "unfinished"])


@router.post("/import/observers", max_body_size=sources.MAX_BYTES)
def upload_observers(visit: Admin) -> Response:
    try:
        with _saved(visit, "observers") as (path, _):
            people = observers.read(visit.database, visit.program, path)
    except Refusal as refusal:
        return _show(visit, Refusal(str(refusal), field="observers"))
    people.store(visit.database, visit.program)
    return _show(visit, people=people.report)


@router.post("/import/sites", max_body_size=sources.MAX_BYTES)
def upload_sites(visit: Admin) -> Response:
    try:
        with _saved(visit, "sites") as (path, _):
            places = sites.read(visit.program, path)
        places.store(visit.database, visit.program)
    except Refusal as refusal:
        return _show(visit, Refusal(str(refusal), field="sites"))
    return _show(visit, places=places.report)


@router.post("/import/taxonomy", max_body_size=sources.MAX_BYTES)
def upload_taxonomy(visit: Admin) -> Response:
    try:
        with _saved(visit, "taxonomy") as (path, _):
            loaded = taxa.load(visit.database, visit.program, path)
    except Refusal as refusal:
        return _show(visit, Refusal(str(refusal), field="taxonomy"))
    unmatched = f" Not in it: {', '.join(loaded['unmatched'][:5])}." if loaded["unmatched"] else ""
    renamed = count(loaded["renamed"], "stored record")
    return visit.redirect(
        "import", f"Loaded {count(loaded['taxa'], 'taxon', 'taxa')}, and renamed {renamed}.{unmatched}"
    )


@contextmanager
def _saved(visit: Visit, field: str) -> Iterator[tuple[Path, str]]:
    """The uploaded file on disk, and its name."""
    given = visit.form.get(field)
    if not isinstance(given, UploadFile) or not given.filename:
        raise Refusal("Choose a file first.", field=field)
    with scratch.copy_of(given.file, "upload") as path:
        yield path, given.filename.replace("\0", "")


def _options(visit: Visit) -> Options:
    """A column that the admin has not chosen is left to be found."""
    chosen = {
        name.removeprefix("column-"): visit.typed(name) for name in visit.form if name.startswith("column-")
    }
    columns = {field: "" if name == LEFT_OUT else unquote(name[1:]) for field, name in chosen.items() if name}
    covariates = [name.strip() for name in visit.typed("covariates").split(",") if name.strip()]
    plain = {name: visit.typed(name) or None for name in Options.PLAIN}
    # The field `unit` is for all values, and `unit-ph` for those of one quantity.
    units = {
        name[5:]: visit.typed(name)
        for name in visit.form
        if name.partition("-")[0] == "unit" and visit.typed(name)
    }
    return validated(Options, columns=columns, covariates=covariates, units=units, **plain)


def _show(visit: Visit, refusal: Refusal | None = None, **shown: Any) -> Response:
    with visit.database.read() as connection:
        found = service.search(connection, visit.program, 20, visit.request.query_params.get("cursor"))
    blank: Row = dict.fromkeys(("preview", "report", "people", "places"))
    blank |= {"options": Options(), "sheets": refusal.sheets if isinstance(refusal, WhichSheet) else []}
    return visit.page(
        "import.html", refusal, found=found, left_out=LEFT_OUT, encodings=ENCODINGS, **blank | shown
    )
