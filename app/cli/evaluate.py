"""`fieldcheck evaluate`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import file_options
from app.cli.common import (
    AsJson,
    ProgramName,
    open_program,
    print_json,
    print_table,
    progress_bar,
    say,
    scratch_database,
)

if TYPE_CHECKING:
    from app.files.options import Options
    from app.storage.database import Database
    from app.storage.tables.programs import Program

# Each figure's words and format. Those that a kind of program lacks are left out.
_HELD_OUT = {
    "average_precision": ("average precision (higher is better)", ".3f"),
    "log_loss": ("log-loss (lower is better)", ".3f"),
    "errors_caught": ("errors caught by reviewing {review_share:.3g}%", ".1%"),
    "predicted_error_rate": ("predicted error rate", ".1%"),
    "crps": ("CRPS of the true value (lower is better)", ".3g"),
    "crps_of_the_reading": ("CRPS of taking the reading as true", ".3g"),
    "coverage": ("true values inside the 95% interval", ".1%"),
    "coverage_when_wrong": ("the same, among wrong readings", ".1%"),
}
_REPLAYED = {
    "flagged_share": ("flagged, with the audit", ".1%"),
    "errors_caught": ("errors caught", ".1%"),
    "error_size_caught": ("errors caught, weighed by size", ".1%"),
    "predicted_error_rate": ("predicted error rate", ".1%"),
    "error_rate": ("real error rate", ".1%"),
}


def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, file_options.FILE] = None,
    observers: file_options.Observers = None,
    review_share: Annotated[
        float | None, typer.Option(help="The share to review, such as 0.1. Left out, the program's.")
    ] = None,
    quantity: Annotated[str | None, typer.Option(help="Which to compare on, if there are several.")] = None,
    column: file_options.Columns = None,
    covariates: file_options.Covariates = "",
    observer: file_options.Observer = None,
    unit: file_options.Unit = None,
    dates: file_options.Dates = None,
    decimal: file_options.Decimal = None,
    sheet: file_options.Sheet = None,
    header_row: file_options.HeaderRow = None,
    encoding: file_options.Encoding = None,
    program_name: ProgramName = None,
    as_json: AsJson = False,
) -> None:
    """Compare the methods on the program's verdicts, or on a file's. Stores nothing."""
    from app.common.problems import Refusal
    from app.core.kind.protocol import kind_of

    if observers and not file:
        raise Refusal("--observers goes with a file of observations. A program has its own observers.")
    if review_share is not None and not 0 <= review_share <= 1:
        raise Refusal("--review-share is a share from 0 to 1, such as 0.1 for a tenth.")
    database, program = open_program(program_name)
    with ExitStack() as stack:
        if file:
            options = file_options.options_of(context.params)
            database, program = stack.enter_context(_imported(database, program, file, observers, options))
        if review_share is not None:
            program = replace(program, review_share=review_share)
        with database.read() as connection:
            data = kind_of(program).training_set(connection, program)
    with progress_bar() as progress:
        result = data.evaluate(progress, quantity)
    print_json(result) if as_json else _show(result, program.review_share)


@contextmanager
def _imported(
    database: "Database", program: "Program", file: Path, observers: Path | None, options: "Options"
) -> Iterator[tuple["Database", "Program"]]:
    """The file alone, in a temporary copy of the program, so that it is read just as an import would be."""
    from app.core.programs import service as programs
    from app.core.training import setup
    from app.exchange.imports import observers as observer_files
    from app.exchange.imports import service as imports
    from app.exchange.imports.run import Import

    with file_options.on_disk(file) as path, scratch_database() as scratch:
        layout = imports.layout_of(database, program, path, options)
        with scratch.write() as connection:
            copy = setup.put(connection, "evaluation", programs.settings(program), time.time())
        if observers:
            observer_files.read(scratch, copy, observers, options.columns.get("observer")).store(
                scratch, copy
            )
        with progress_bar() as progress:
            report = Import(scratch, copy, path, options, train=False, layout=layout).run(progress)
        if report.refused or report.missing:
            say(f"Rows left out: {report.missing:,} missing, {report.refused:,} refused.")
        for refusal in report.refusals[:3]:
            say(f"Row {refusal.row}: {refusal.cause}")
        yield scratch, copy


def _show(result: dict[str, Any], review_share: float) -> None:
    print(f"Verdicts: {result['verified']:,}. Errors among them: {result['errors']:,}.\n")
    fitted = {name: figures for name, figures in result["methods"].items() if "problem" not in figures}
    _table("On held-out verdicts", _HELD_OUT, fitted, review_share)
    by_share = {
        name: {f"{point['review_share']}": point["caught"] for point in figures.get("by_review_share", ())}
        for name, figures in fitted.items()
    }
    shares = {
        key: (f"reviewing {100 * float(key):.3g}%", ".1%") for each in by_share.values() for key in each
    }
    _table("Errors caught, in the queue's order", shares, by_share, review_share)
    loops = {name: figures.get("closed_loop") or {} for name, figures in fitted.items()}
    _table("Replayed, learning only from what it flagged", _REPLAYED, loops, review_share)
    if result.get("why_no_replay"):
        print(result["why_no_replay"])
    for name in result["methods"].keys() - fitted.keys():
        print(f"{name} could not be fitted. {result['methods'][name]['problem']}")


def _table(
    title: str, wanted: dict[str, tuple[str, str]], by_method: dict[str, dict], review_share: float
) -> None:
    rows = [
        {"": words.format(review_share=100 * review_share)}
        | {
            name: "" if figures.get(key) is None else format(figures[key], form)
            for name, figures in by_method.items()
        }
        for key, (words, form) in wanted.items()
        if any(figures.get(key) is not None for figures in by_method.values())
    ]
    if rows:
        print(title)
        print_table(rows)
