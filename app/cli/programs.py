"""`fieldcheck programs`."""

import time
from typing import Annotated

import typer

from app.cli.common import AsJson, group, open_database, print_json, print_table

commands = group("Create, change and list programs.")


@commands.command("list")
def list_programs(as_json: AsJson = False) -> None:
    """List the programs."""
    from app.core.programs import service

    with open_database().read() as connection:
        _show([service.view(program) for program in service.every(connection)], as_json)


@commands.command("set")
def set_program(
    context: typer.Context,
    name: str,
    kind: Annotated[str | None, typer.Option(help="reading or checklist.")] = None,
    unit: Annotated[str | None, typer.Option(help="Such as mm.")] = None,
    minimum: Annotated[float | None, typer.Option(help="The least that the true value can be.")] = None,
    maximum: Annotated[float | None, typer.Option(help="The most that the true value can be.")] = None,
    tolerance: Annotated[float | None, typer.Option(help="How close is right.")] = None,
    relative_tolerance: Annotated[
        float | None, typer.Option(help="The same, as a share of the value.")
    ] = None,
    accumulates: Annotated[bool | None, typer.Option(help="Whether an unread gauge keeps filling.")] = None,
    method: Annotated[
        str | None, typer.Option(help="adaptive, or as published: eisma2023 or yu2013.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Asia/Kathmandu.")] = None,
    review_share: Annotated[float | None, typer.Option(help="The most that reviewers can look at.")] = None,
    audit_share: Annotated[float | None, typer.Option(help="The share flagged at random besides.")] = None,
    minimum_probability: Annotated[
        float | None, typer.Option(help="Below it, nothing is flagged as a likely error.")
    ] = None,
    default: Annotated[bool | None, typer.Option("--default", help="Use it when none is named.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a program, or change the settings that are given."""
    from app.core.programs import service
    from app.core.programs.schemas import ProgramSettings
    from app.core.training import setup

    changes = {
        field: context.params[field]
        for field in ProgramSettings.model_fields
        if context.params[field] is not None
    }
    with open_database().write() as connection:
        program = setup.put(connection, name, changes, time.time())
    print_json(service.view(program)) if as_json else _show([service.view(program)], False)


def _show(programs: list[dict], as_json: bool) -> None:
    shown = ("name", "kind", "unit", "minimum", "maximum", "method", "timezone", "active_version", "default")
    print_json(programs) if as_json else print_table(
        [{name: one[name] for name in shown} for one in programs]
    )
