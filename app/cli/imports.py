"""`fieldcheck imports`, and how an import's report is printed."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.common import AsJson, ProgramName, group, open_program, print_json, print_table, say, write_out

if TYPE_CHECKING:
    from app.exchange.imports.schemas import ObserversReport, Refusals, Report, SitesReport

commands = group("List imports, queue their doubtful rows, or undo one.")

REFUSALS_SHOWN = 20

ImportId = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="As `imports list` shows it.")]


@commands.command("list")
def list_imports(program_name: ProgramName = None, as_json: AsJson = False) -> None:
    """List the program's imports, newest first."""
    from app.exchange.imports import service
    from app.exchange.imports.schemas import OUTCOMES

    database, program = open_program(program_name)
    with database.read() as connection:
        reports = service.search(connection, program, limit=10_000)["items"]
    shown = ("id", "name", "created_at", "status", *OUTCOMES, "suspect", "queued")
    print_json(reports) if as_json else print_table([{name: one[name] for name in shown} for one in reports])


@commands.command("refused")
def print_refused(id: ImportId, program_name: ProgramName = None) -> None:
    """Print an import's refused rows as CSV, each with its row number, column and cause."""
    from app.exchange.imports import service

    database, program = open_program(program_name)
    with database.read() as connection:
        write_out([service.refused_rows(connection, program, id)])


@commands.command("queue")
def queue_import(id: ImportId, program_name: ProgramName = None, as_json: AsJson = False) -> None:
    """Send an import's doubtful rows to the reviewers."""
    from app.exchange.imports import queueing

    database, program = open_program(program_name)
    result = queueing.queue(database, program.id, id)
    print_json(result.model_dump()) if as_json else print(f"{result.queued:,} observations joined the queue.")


@commands.command()
def undo(
    id: ImportId,
    force: Annotated[
        bool, typer.Option("--force", help="Even if its rows were reviewed or edited since.")
    ] = False,
    program_name: ProgramName = None,
    as_json: AsJson = False,
) -> None:
    """Delete the observations and verdicts that an import added."""
    from app.exchange.imports import undoing

    database, program = open_program(program_name)
    result = undoing.undo(database, program.id, id, force)
    if as_json:
        return print_json(result.model_dump())
    print(f"Removed {result.observations:,} observations, and {result.verdicts:,} verdicts on others.")
    if result.training:
        print("A model may have learned from them, so a training is queued. `fieldcheck train` runs it now.")


def print_report(report: "Report", program_name: str | None) -> None:
    from app.exchange.imports.schemas import OUTCOMES
    from app.files.asking import for_command

    which = f"{report.id} --program {shlex.quote(program_name)}" if program_name else report.id
    counts = ", ".join(
        f"{getattr(report, name):,} {name}" for name in OUTCOMES if report.updated or name != "updated"
    )
    print(f"Import {report.id}: {counts}." if report.id else f"Dry run, so nothing is kept: {counts}.")
    if report.quantities:
        print_table([{"quantity": name} | counts.model_dump() for name, counts in report.quantities.items()])
    if report.verdicts:
        print(f"Verdicts added: {report.verdicts:,}.")
    if renamed := [f"{field} from {name!r}" for field, name in report.columns.items() if name != field]:
        say(f"Read ({report.format}): {', '.join(renamed)}.")
    if unused := report.unused_columns:
        say(f"Columns not used: {', '.join(map(repr, unused[:12]))}{', …' * (len(unused) > 12)}")
    for note in report.notes:
        print(for_command(note))
    say_refusals(report, "Row")
    if report.refused and report.id:
        say(f"To get the refused rows as a file: fieldcheck imports refused {which}")
    if report.suspect:
        print(f"Rows that look wrong: {report.suspect:,}.")
    if report.doubtful:
        print(f"Rows worth a review{', which are queued' * report.queued}: {report.doubtful:,}.")
        if report.id and not report.queued:
            say(f"To send them to the reviewers: fieldcheck imports queue {which}")


def print_observers(report: "ObserversReport") -> None:
    names = ", ".join(report.characteristics) or "none"
    print(f"Observers: {report.observers:,}. Characteristics: {names}.")
    say_refusals(report, "Observers' file, row")


def print_sites(report: "SitesReport") -> None:
    print(f"Sites: {report.sites:,}.")
    say_refusals(report, "Sites' file, row")


def say_refusals(report: "Report | Refusals", row: str) -> None:
    from app.files.asking import for_command

    for one in report.refusals[:REFUSALS_SHOWN]:
        column = f", column {one.column!r}" if one.column else ""
        say(f"{row} {one.row}{column}: {for_command(one.cause)}")
    if len(report.refusals) > REFUSALS_SHOWN:
        say(f"… and more, of {report.refused:,} in all.")
