"""`fieldcheck import`, `score` and `taxonomy`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.cli.common import (
    AsJson,
    ProgramName,
    open_program,
    print_json,
    progress_bar,
    say,
    write_out,
)
from app.cli.imports import print_observers, print_report, print_sites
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


def import_file(
    context: typer.Context,
    file: Annotated[Path | None, FILE] = None,
    observers: Observers = None,
    sites: Sites = None,
    train: Annotated[
        bool, typer.Option(help="Train afterwards. Leave it to the last of several files.")
    ] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen; store nothing.")] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Send the doubtful rows to the reviewers.")] = False,
    refused: Refused = None,
    column: Columns = None,
    covariates: Covariates = "",
    observer: Observer = None,
    unit: Unit = None,
    dates: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    program_name: ProgramName = None,
    as_json: AsJson = False,
) -> None:
    """Store a file's observations, and train. Columns that are named here are remembered for later files."""
    from app.common.problems import Refusal
    from app.exchange.imports import observers as observer_files
    from app.exchange.imports import sites as site_files
    from app.exchange.imports.run import Import

    if not (file or observers or sites):
        raise Refusal("Name a file of observations, or one for --observers or --sites.")
    require_new(refused)
    options = options_of(context.params)
    database, program = open_program(program_name)
    people = observers and observer_files.read(database, program, observers, options.columns.get("observer"))
    places, report = sites and site_files.read(program, sites, options.columns.get("site")), None
    with on_disk(file) as path, progress_bar() as progress:
        job = path and Import(
            database, program, path, options, queue=queue, dry_run=dry_run, train=train, progress=progress
        )
        if people and not dry_run:
            people.store(database, program)
        if places and not dry_run:
            places.store(database, program)
        if job:
            report = job.run(progress)
            if refused:
                write_out([job.refused_rows()], refused)

    if as_json:
        result = report.model_dump() if report else {}
        described = {"observers": people, "sites": places}
        print_json(result | {name: one.report.model_dump() for name, one in described.items() if one})
    else:
        if people:
            print_observers(people.report)
        if places:
            print_sites(places.report)
        if report:
            print_report(report, program_name)
    if report and report.refused and not (report.stored or report.updated or report.duplicate):
        raise Refusal("No row could be imported.")


def score(
    context: typer.Context,
    file: Annotated[Path, FILE],
    observers: Observers = None,
    column: Columns = None,
    covariates: Covariates = "",
    observer: Observer = None,
    unit: Unit = None,
    dates: Dates = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    estimates_above: Above = None,
    program_name: ProgramName = None,
) -> None:
    """Print a file's rows with their scores, as CSV. Stores nothing."""
    from app.common.problems import Refusal
    from app.exchange.imports import observers as observer_files
    from app.exchange.imports.scoring import Scoring

    options = options_of(context.params)
    database, program = open_program(program_name)
    people = observers and observer_files.read(database, program, observers, options.columns.get("observer"))
    with on_disk(file) as path:
        with progress_bar() as progress:
            described = people.described if people else None
            scoring = Scoring(database, program, path, options, described, progress, estimates_above)
        write_out(scoring.lines())
    if unscored := scoring.rows - scoring.scored:
        say(f"{unscored:,} of {scoring.rows:,} rows have no score: the column `problem` says why.")
    if scoring.refused and not scoring.scored:
        raise Refusal("No row could be scored.")


def taxonomy(file: Annotated[Path, FILE], program_name: ProgramName = None, as_json: AsJson = False) -> None:
    """Load a checklist program's taxonomy, so that common names, codes and subspecies meet."""
    from app.exchange.imports import taxa

    with on_disk(file) as path:
        result = taxa.load(*open_program(program_name), path)
    if as_json:
        return print_json(result)
    print(f"{result['taxa']:,} taxa loaded, and {result['renamed']:,} stored records renamed.")
    if result["unmatched"]:
        print(f"Stored names that it lacks: {', '.join(result['unmatched'])}.")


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
