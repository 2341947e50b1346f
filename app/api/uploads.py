"""A file as the body of a call, and the options that go with it."""

import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.common import scratch
from app.common.problems import Refusal
from app.files import sources
from app.files.options import Options


def takes_file(example: str) -> dict:
    content = {"text/csv": {"schema": {"type": "string"}, "example": example}}
    body = {
        "required": True,
        "description": "CSV, TSV, Excel or a zip: the bytes, or a form with one file.",
        "content": content,
    }
    return {"max_body_size": sources.MAX_BYTES, "openapi_extra": {"requestBody": body}}


async def _saved(request: Request) -> AsyncIterator[Path]:
    """The body on disk, for as long as the call lasts. Put it after the caller, who is then checked first."""
    with scratch.path("upload") as path:
        with path.open("wb") as file:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                async with request.form(max_files=1, max_fields=0) as form:
                    for part in form.values():
                        if isinstance(part, UploadFile):
                            await run_in_threadpool(shutil.copyfileobj, part.file, file)
                    if not form:
                        raise Refusal("body: the form holds no file", field="body")
            else:
                async for block in request.stream():
                    file.write(block)
        yield path


def _options(
    column: Annotated[
        list[str] | None, Query(description="FIELD=NAME: the column that holds a field.")
    ] = None,
    covariates: Annotated[str, Query(description="A checklist file's covariates, as a,b.")] = "",
    observer: Annotated[str | None, Query(description="Whose the rows are that name nobody.")] = None,
    unit: Annotated[
        list[str] | None, Query(description="UNIT or QUANTITY=UNIT, if the file does not say.")
    ] = None,
    dates: Literal["day-first", "month-first"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: Annotated[str | None, Query(description="A workbook's sheet, or a zip's file.")] = None,
    header_row: Annotated[int | None, Query(ge=1, le=100)] = None,
    encoding: Annotated[str | None, Query(description="Such as cp1250, if the file is not UTF-8.")] = None,
) -> Options:
    where: dict = {"sheet": sheet, "header_row": header_row, "encoding": encoding}
    return Options.of(column, covariates, unit, observer=observer, dates=dates, decimal=decimal, **where)


File = Annotated[Path, Depends(_saved)]
Given = Annotated[Options, Depends(_options)]
Above = Annotated[
    float | None,
    Query(gt=0, le=1, description="Let `best_value` take a named correction of at least this probability."),
]
