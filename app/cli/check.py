"""`fieldcheck check`: import, training, export and report in one, on a database that is then thrown away."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import file_options, programs
from app.cli.common import progress_bar, say, scratch_database, write_out
from app.cli.imports import say_refusals
from app.cli.reports import Places

if TYPE_CHECKING:
    from app.exchange.imports.run import Import
    from app.storage.database import Database

# They are taken so that the options of a real import can be tried as they are.
Unused = Annotated[bool, typer.Option(hidden=True)]


def check(
    file: Annotated[Path, file_options.FILE],
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", dir_okay=False, help="Also write a report, with plots.")
    ] = None,
    places: Places = False,
    kind: programs.Kind = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[QUANTITY=]UNIT", help="Such as mm. What the file gives in another is converted."
        ),
    ] = None,
    minimum: programs.Minimum = None,
    maximum: programs.Maximum = None,
    tolerance: programs.Tolerance = None,
    relative_tolerance: programs.RelativeTolerance = None,
    accumulates: programs.Accumulates = None,
    detection_limit: programs.DetectionLimit = None,
    quantity: programs.Quantity = None,
    quantities: programs.Quantities = None,
    method: programs.Method = None,
    timezone: programs.Timezone = None,
    review_share: programs.ReviewShare = None,
    audit_share: programs.AuditShare = None,
    minimum_probability: programs.MinimumProbability = None,
    observers: file_options.Observers = None,
    sites: file_options.Sites = None,
    taxonomy: Annotated[Path | None, typer.Option(help="A file that makes species' names meet.")] = None,
    column: file_options.Columns = None,
    covariates: file_options.Covariates = "",
    observer: file_options.Observer = None,
    dates: file_options.Dates = None,
    decimal: file_options.Decimal = None,
    sheet: file_options.Sheet = None,
    header_row: file_options.HeaderRow = None,
    encoding: file_options.Encoding = None,
    refused: file_options.Refused = None,
    estimates_above: file_options.Above = None,
    train: Annotated[bool, typer.Option(help="Learn from the file.")] = True,
    queue: Unused = False,
    default: Unused = False,
) -> None:
    """Find the likely errors in a file, with no server. Prints its rows with their scores, as CSV.

    It learns from the file alone, and keeps nothing. What you leave out is assumed from the file.
    """
    given = dict(locals())
    from app.common.problems import Refusal, validated
    from app.core.programs import service
    from app.exchange.exports import service as exports
    from app.exchange.exports.schemas import Wanted

    file_options.require_new(refused)
    inputs = [one for one in (file, observers, sites, taxonomy) if one and one.exists()]
    if report and (not report.parent.is_dir() or (report.exists() and any(map(report.samefile, inputs)))):
        raise Refusal(f"--report needs a file of its own in a folder that exists, which {report} is not.")
    wanted = validated(Wanted, estimates_above=estimates_above)
    with file_options.on_disk(file) as path, scratch_database() as database:
        job, notes = _import(database, path, given)
        with database.read() as connection:
            program = service.get(connection, job.program.id)  # with its new model
        if report:  # first, in case the CSV's reader stops early
            from app.web.reports import document

            source = document.Source(job.report.name, notes, job.row_numbers or {})
            text = document.write(database, program, validated(document.Wanted, places=places), source)
            write_out([text], report)
        write_out(exports.export(database, program, wanted).content)
    if train:
        stored, wrong, doubtful = job.report.stored, job.report.suspect, job.report.doubtful
        say(f"Of {stored:,} checked, {wrong:,} look wrong. Flagged for a review: {doubtful:,}.")
    say(
        f"The report is in {report}."
        if report
        else "For the most doubtful with their plots, add --report OUT.html."
    )


def _import(database: "Database", path: Path, given: dict[str, Any]) -> tuple["Import", list[str]]:
    """With what was said of it meanwhile."""

    from app.common.problems import Refusal
    from app.exchange.imports import assuming, observers, sites, taxa
    from app.exchange.imports.run import Import
    from app.files.asking import for_command

    options = file_options.options_of(given)
    unit = options.units.pop("", None)
    settings = programs.settings_of(given | {"unit": unit, "default": None})
    assumed = assuming.assume(database, "check", path, settings, options)
    program, notes = assumed.program, assumed.notes
    for note in notes:
        say(note)
    if any(note.startswith("Assumed") for note in notes):
        say("To change that: --unit, --minimum and --maximum, or --quantity NAME:UNIT:MIN:MAX for each.")
    if given["taxonomy"]:
        taxa.load(database, program, given["taxonomy"])
    columns = assumed.options.columns
    if given["observers"]:
        people = observers.read(database, program, given["observers"], columns.get("observer"))
        people.store(database, program)
        say_refusals(people.report, "Observers' file, row")
    if given["sites"]:
        places = sites.read(program, given["sites"], columns.get("site"))
        places.store(database, program)
        say_refusals(places.report, "Sites' file, row")
    with progress_bar() as progress:
        job = Import(database, program, path, assumed.options, train=given["train"], layout=assumed.layout)
        job.row_numbers = {}
        found = job.run(progress)
    if given["refused"]:
        write_out([job.refused_rows()], given["refused"])
    counts = {"refused": found.refused, "repeats": found.duplicate, "without a value": found.missing}
    left = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    told = [
        *(for_command(note) for note in found.notes if not note.startswith("Model version")),
        *[f"Left out: {left}."] * bool(left),
    ]
    for note in told:
        say(note)
    say_refusals(found, "Row")
    if not found.stored:
        raise Refusal("No row could be checked.")
    return job, [*notes, *told]
