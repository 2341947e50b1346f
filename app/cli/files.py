"""`fieldcheck import`, `score` and `taxonomy`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import file_options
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


def import_file(
    context: typer.Context,
    file: Annotated[Path | None, file_options.FILE] = None,
    observers: file_options.Observers = None,
    sites: file_options.Sites = None,
    train: Annotated[
        bool, typer.Option(help="Train afterwards. Leave it to the last of several files.")
    ] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen; store nothing.")] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Send the doubtful rows to the reviewers.")] = False,
    refused: file_options.Refused = None,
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
    """Store a file's observations, and train. Columns that are named here are remembered for later files."""
    from app.common.problems import Refusal
    from app.exchange.imports import observers as observer_files
    from app.exchange.imports import sites as site_files
    from app.exchange.imports.run import Import

    if not (file or observers or sites):
        raise Refusal("Name a file of observations, or one for --observers or --sites.")
    file_options.require_new(refused)
    options = file_options.options_of(context.params)
    database, program = open_program(program_name)
    people = observers and observer_files.read(database, program, observers, options.columns.get("observer"))
    places, report = sites and site_files.read(program, sites, options.columns.get("site")), None
    with file_options.on_disk(file) as path, progress_bar() as progress:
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
    file: Annotated[Path, file_options.FILE],
    observers: file_options.Observers = None,
    column: file_options.Columns = None,
    covariates: file_options.Covariates = "",
    observer: file_options.Observer = None,
    unit: file_options.Unit = None,
    dates: file_options.Dates = None,
    decimal: file_options.Decimal = None,
    sheet: file_options.Sheet = None,
    header_row: file_options.HeaderRow = None,
    encoding: file_options.Encoding = None,
    estimates_above: file_options.Above = None,
    program_name: ProgramName = None,
) -> None:
    """Print a file's rows with their scores, as CSV. Stores nothing."""
    from app.common.problems import Refusal
    from app.exchange.imports import observers as observer_files
    from app.exchange.imports.scoring import Scoring

    options = file_options.options_of(context.params)
    database, program = open_program(program_name)
    people = observers and observer_files.read(database, program, observers, options.columns.get("observer"))
    with file_options.on_disk(file) as path:
        with progress_bar() as progress:
            described = people.described if people else None
            scoring = Scoring(database, program, path, options, described, progress, estimates_above)
        write_out(scoring.lines())
    if unscored := scoring.rows - scoring.scored:
        say(f"{unscored:,} of {scoring.rows:,} rows have no score: the column `problem` says why.")
    if scoring.refused and not scoring.scored:
        raise Refusal("No row could be scored.")


def taxonomy(
    file: Annotated[Path, file_options.FILE], program_name: ProgramName = None, as_json: AsJson = False
) -> None:
    """Load a checklist program's taxonomy, so that common names, codes and subspecies meet."""
    from app.exchange.imports import taxa

    with file_options.on_disk(file) as path:
        result = taxa.load(*open_program(program_name), path)
    if as_json:
        return print_json(result)
    print(f"{result['taxa']:,} taxa loaded, and {result['renamed']:,} stored records renamed.")
    if result["unmatched"]:
        print(f"Stored names that it lacks: {', '.join(result['unmatched'])}.")
