"""`fieldcheck keys`."""

import time
from typing import Annotated, Literal

import typer

from app.cli.common import AsJson, ProgramName, group, open_program, print_json, print_table, say

commands = group("Create, list and revoke keys.")

KeyId = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="As `keys list` shows it.")]


@commands.command()
def create(
    role: Literal["submitter", "reviewer", "admin"],
    name: Annotated[str | None, typer.Option(help="Whose it is.")] = None,
    app: Annotated[
        str | None, typer.Option(help="The app whose data it reaches. Left out, its name.")
    ] = None,
    program_name: ProgramName = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it. It is not shown again."""
    from app.common.problems import validated
    from app.core.access import schemas, service

    database, program = open_program(program_name)
    with database.write() as connection:
        key = service.create(
            connection, program, validated(schemas.NewKey, role=role, name=name, app=app), time.time()
        )
    print_json(key) if as_json else print(key["key"])


@commands.command("list")
def list_keys(program_name: ProgramName = None, as_json: AsJson = False) -> None:
    """List the program's keys and the admins'."""
    from app.core.access import service

    database, program = open_program(program_name)
    with database.read() as connection:
        keys = service.search(connection, program, limit=100_000)["items"]
    print_json(keys) if as_json else print_table(keys)


@commands.command()
def revoke(id: KeyId, program_name: ProgramName = None) -> None:
    """End a key, and the sessions that were signed in with it."""
    from app.core.access import service

    with open_program(program_name)[0].write() as connection:
        key = service.revoke(connection, id, time.time())
    say(f"Revoked key {id} ({key['name']}).")


@commands.command()
def void(
    id: KeyId,
    since: Annotated[str, typer.Option(help="A date or time, such as 2026-07-01.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    program_name: ProgramName = None,
    as_json: AsJson = False,
) -> None:
    """Void a key's verdicts since a time, queue those items again, and ask for a training."""
    from app.common.problems import validated
    from app.core.kind import review as schemas
    from app.core.reviews import service

    database, program = open_program(program_name)
    with database.write() as connection:
        result = service.void(
            connection, program, id, validated(schemas.Voiding, since=since).since, time.time(), dry_run
        )
    print_json(result) if as_json else print_table([result])
