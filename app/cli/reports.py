"""`fieldcheck report`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.common import ProgramName, open_program, write_out

Places = Annotated[bool, typer.Option("--places", help="Give the sites' exact places in the report.")]


def report(
    since: Annotated[str | None, typer.Option(metavar="DAY", help="The first day, as 2026-07-01.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DAY", help="The last day.")] = None,
    places: Places = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="Write this file, in place of printing."),
    ] = None,
    program_name: ProgramName = None,
) -> None:
    """Print a period's report, as one HTML file: sites, months, flags, the error rate, and people."""
    from app.common.problems import validated
    from app.web.reports import document

    wanted = validated(document.Wanted, since=since, until=until, places=places)
    write_out([document.write(*open_program(program_name), wanted)], output)
