"""The options of the commands that read a file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.common import scratch

if TYPE_CHECKING:
    from app.files.options import Options

FILE = typer.Argument(help="CSV, TSV, Excel or a zip; - for standard input.")
Observers = Annotated[Path | None, typer.Option(help="A file of observers and their characteristics.")]
Sites = Annotated[Path | None, typer.Option(help="A file of sites, with their names and places.")]
Refused = Annotated[Path | None, typer.Option(help="Write the refused rows to this new file.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "--map",
        metavar="FIELD=NAME",
        help="The column that holds a field or a quantity. Repeat it.",
    ),
]
Covariates = Annotated[str, typer.Option(metavar="A,B", help="A checklist file's columns of covariates.")]
Observer = Annotated[str | None, typer.Option(help="Whose the rows are that name nobody.")]
Unit = Annotated[
    list[str] | None,
    typer.Option(metavar="[QUANTITY=]UNIT", help="The values' unit, if the file does not say. Repeat it."),
]
Dates = Annotated[Literal["day-first", "month-first"] | None, typer.Option(help="How to read 03/04/2026.")]
Decimal = Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")]
Sheet = Annotated[str | None, typer.Option(help="Which sheet of a workbook, or file of a zip.")]
HeaderRow = Annotated[int | None, typer.Option(help="The number of the row that names the columns.")]
Encoding = Annotated[str | None, typer.Option(help="Such as cp1250, if the file is not UTF-8.")]
Above = Annotated[
    float | None,
    typer.Option(metavar="P", help="Let best_value take a named correction of at least this probability."),
]


def require_new(refused: Path | None) -> None:
    from app.common.problems import Refusal

    if refused and (refused.exists() or not refused.parent.is_dir()):
        raise Refusal(f"--refused needs a new file in a folder that exists, which {refused} is not.")


def options_of(given: dict[str, Any]) -> "Options":
    from app.files.options import Options

    return Options.of(**{name: given[name] for name in ("column", "covariates", "unit", *Options.PLAIN)})


@contextmanager
def on_disk(file: Any) -> Iterator[Any]:
    """A file is read more than once, so a pipe is saved first."""
    if file is None or not (str(file) == "-" or file.is_fifo() or file.is_char_device()):
        yield file
        return
    with (
        sys.stdin.buffer if str(file) == "-" else file.open("rb") as source,
        scratch.copy_of(source, "standard input") as path,
    ):
        yield path
