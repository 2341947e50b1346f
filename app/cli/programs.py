"""`fieldcheck programs`."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from app.cli.common import AsJson, group, open_database, print_json, print_table, say

commands = group("Create, change, list and delete programs.")

Kind = Annotated[str | None, typer.Option(help="reading or checklist.")]
Minimum = Annotated[float | None, typer.Option(help="The least that the true value can be.")]
Maximum = Annotated[float | None, typer.Option(help="The most that the true value can be.")]
Tolerance = Annotated[float | None, typer.Option(help="How close is right.")]
RelativeTolerance = Annotated[float | None, typer.Option(help="The same, as a share of the value.")]
Accumulates = Annotated[bool | None, typer.Option(help="Whether an unread gauge keeps filling.")]
DetectionLimit = Annotated[float | None, typer.Option(help="What a bare BDL or ND is at most.")]
Quantity = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME:UNIT:MIN:MAX", help="One of several quantities. Repeat it for each."),
]
Quantities = Annotated[
    str | None,
    typer.Option(
        metavar="JSON", help="""Any of their settings, such as {"secchi": {"never_above": "depth"}}."""
    ),
]
Method = Annotated[str | None, typer.Option(help="adaptive, or as published: eisma2023 or yu2013.")]
Timezone = Annotated[str | None, typer.Option(help="Such as Asia/Kathmandu.")]
ReviewShare = Annotated[float | None, typer.Option(help="The most that reviewers can look at.")]
AuditShare = Annotated[float | None, typer.Option(help="The share flagged at random besides.")]
MinimumProbability = Annotated[
    float | None, typer.Option(help="Below it, nothing is flagged as a likely error.")
]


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
    kind: Kind = None,
    unit: Annotated[str | None, typer.Option(help="Such as mm.")] = None,
    minimum: Minimum = None,
    maximum: Maximum = None,
    tolerance: Tolerance = None,
    relative_tolerance: RelativeTolerance = None,
    accumulates: Accumulates = None,
    detection_limit: DetectionLimit = None,
    quantity: Quantity = None,
    quantities: Quantities = None,
    method: Method = None,
    timezone: Timezone = None,
    review_share: ReviewShare = None,
    audit_share: AuditShare = None,
    minimum_probability: MinimumProbability = None,
    tile_url: Annotated[str | None, typer.Option(help="For maps: https://host/{z}/{x}/{y}.png.")] = None,
    tile_credit: Annotated[str | None, typer.Option(help="Shown under each map.")] = None,
    default: Annotated[bool | None, typer.Option("--default", help="Use it when none is named.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a program, or change the settings that are given."""
    from app.core.programs import service
    from app.core.training import setup

    changes = settings_of(context.params)
    with open_database().write() as connection:
        program = setup.put(connection, name, changes, time.time())
    print_json(service.view(program)) if as_json else _show([service.view(program)], False)


def settings_of(given: dict[str, Any]) -> dict[str, Any]:
    """Those that a command's options name."""
    from app.core.programs.schemas import ProgramSettings

    changes = {field: given[field] for field in ProgramSettings.model_fields if given.get(field) is not None}
    if given["quantity"] or given["quantities"]:
        changes["quantities"] = _quantities(given["quantity"] or [], given["quantities"] or "{}")
    return changes


@commands.command("rename")
def rename_program(name: str, new_name: str) -> None:
    """Give a program another name. Its keys go on working."""
    from app.core.programs import service
    from app.core.training import setup

    with open_database().write() as connection:
        program = setup.rename(connection, service.find(connection, name).id, new_name)
    _show([service.view(program)], False)


@commands.command("delete")
def delete_program(
    name: str, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a program for good, with its observations, observers, models and keys."""
    from app.core.programs import service
    from app.core.reports import overview
    from app.erasure import programs as deletion

    database = open_database()
    with database.read() as connection:
        program = service.find(connection, name)
        stored = overview.stored(connection, program)
    if not (yes or program.default):
        typer.confirm(f"Delete {name!r} and its {stored:,} observations for good?", abort=True, err=True)
    deletion.delete(database, program.id)
    say(f"Deleted {name!r}.")


def _quantities(plain: Sequence[str], text: str) -> dict[str, Any]:
    from pydantic import BaseModel, Json

    from app.common.problems import Refusal, validated

    class Given(BaseModel):
        quantities: Json[dict[str, dict[str, Any] | None]]

    more = validated(Given, quantities=text).quantities
    ranges = {}
    for one in plain:
        try:
            name, unit, low, high = one.rsplit(":", 3)
            ranges[name] = {"unit": unit, "minimum": float(low), "maximum": float(high)}
        except ValueError:
            raise Refusal(f"--quantity {one!r} is not NAME:UNIT:MIN:MAX, such as oxygen:mg/L:0:25.") from None
    return ranges | more | {name: one | (more.get(name) or {}) for name, one in ranges.items()}


def _show(programs: list[dict], as_json: bool) -> None:
    """A line for each quantity."""
    shown = (
        "name",
        "kind",
        "quantity",
        "unit",
        "minimum",
        "maximum",
        "method",
        "timezone",
        "active_version",
        "default",
    )
    lines = [
        one | settings | {"quantity": name}
        for one in programs
        for name, settings in (one["quantities"] or {None: {}}).items()
    ]
    print_json(programs) if as_json else print_table([{name: one[name] for name in shown} for one in lines])
