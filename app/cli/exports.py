"""`fieldcheck export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.common import ProgramName, open_program, write_out
from app.cli.file_options import Above

Several = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these. Repeat it for several.")]


def export(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="Write this file, in place of printing."),
    ] = None,
    format: Annotated[
        Literal["csv", "xlsx", "dwc"] | None,
        typer.Option(help="dwc is a Darwin Core archive. Left out, by the file's name, or else csv."),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DAY", help="The first day, or a time.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DAY", help="The last day, or the time to stop before.")
    ] = None,
    site: Several = None,
    observer: Several = None,
    quantity: Several = None,
    estimates_above: Above = None,
    program_name: ProgramName = None,
) -> None:
    """Print the program's observations with their scores and verdicts, as CSV, a workbook or Darwin Core."""
    from app.common.problems import Refusal, validated
    from app.exchange.exports import service
    from app.exchange.exports.schemas import Wanted

    by_suffix = {suffix: name for name, (suffix, _, _) in service.FORMATS.items()}
    named = format or by_suffix.get(output.suffix.lower() if output else "", "csv")
    chosen = {"site": site or [], "observer": observer or [], "quantity": quantity or []}
    wanted = validated(
        Wanted, format=named, since=since, until=until, estimates_above=estimates_above, **chosen
    )
    if output is None and wanted.format != "csv" and sys.stdout.isatty():
        raise Refusal("This format is not text. Name a file for it with --output.")
    write_out(service.export(*open_program(program_name), wanted).content, output)
