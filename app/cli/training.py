"""`fieldcheck train`."""

from app.cli.common import AsJson, ProgramName, open_program, print_json, progress_bar


def train(program_name: ProgramName = None, as_json: AsJson = False) -> None:
    """Train now, and make the new model active unless it is clearly worse."""
    from app.common.problems import Refusal
    from app.core.training import run

    database, program = open_program(program_name)
    with progress_bar() as progress:
        training = run.run_now(database, program.id, progress)
    if as_json:
        print_json(training)
    if training["status"] == "failed":
        raise Refusal(f"The training failed, and the active model stays. {training['reason']}")
    if not as_json:
        print(f"Version {training['model_version']}. {training['reason']}")
