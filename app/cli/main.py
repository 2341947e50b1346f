"""The `fieldcheck` command."""

import atexit
import gc
import os
import sys

import typer

from app.cli import (
    analyze,
    backup,
    check,
    evaluate,
    exports,
    files,
    imports,
    keys,
    programs,
    reports,
    serve,
    training,
)
from app.cli.common import say
from app.common import memory

cli = typer.Typer(
    help="Checks citizen-science observations as they arrive.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
cli.command()(check.check)
cli.command()(serve.serve)
cli.command()(serve.worker)
cli.command("import")(files.import_file)
cli.command()(training.train)
cli.command()(evaluate.evaluate)
cli.command()(backup.backup)
cli.command()(backup.restore)
cli.command()(files.score)
cli.command()(exports.export)
cli.command()(reports.report)
cli.command()(files.taxonomy)
cli.add_typer(imports.commands, name="imports")
cli.add_typer(analyze.commands, name="analyze")
cli.add_typer(programs.commands, name="programs")
cli.add_typer(keys.commands, name="keys")


def main() -> None:
    # Our arrays are small: more threads would only take cores from the server.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    memory.tune_interpreter()  # already here, since imports make many objects too
    atexit.register(gc.freeze)  # or leaving would search them all for cycles
    try:
        cli()
    except Exception as error:
        from app.common.problems import Refusal
        from app.files.asking import for_command
        from app.inference.common import CannotFit

        if not isinstance(error, Refusal | CannotFit):
            raise
        say(f"Error: {for_command(str(error))}")
        sys.exit(1)
