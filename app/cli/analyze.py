"""`fieldcheck analyze`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.common import (
    AsJson,
    ProgramName,
    group,
    open_program,
    print_json,
    print_table,
    progress_bar,
    say,
)

if TYPE_CHECKING:
    from app.exchange.analyses.visits import Needs, Result, Tables, Visits

commands = group("Fit ecological models to a file of surveys, or to a program's stored checklists.")

PLOT_FORMATS = (".png", ".svg", ".pdf")


def _plot_file(path: Path | None) -> Path | None:
    """Checked before a fit that may take minutes."""
    if path and path.suffix.lower() not in PLOT_FORMATS:
        raise typer.BadParameter(f"its name must end in one of {', '.join(PLOT_FORMATS)}")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


File = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="A row a site and visit. Left out, the program's stored checklists."
    ),
]
Occupancy = Annotated[str, typer.Option(help="Covariates of the site, as a,b. 1 is the intercept alone.")]
Detection = Annotated[str, typer.Option(help="Covariates of the visit, as a,b. 1 is the intercept alone.")]
Species = Annotated[str | None, typer.Option(help="Only these species, as a,b.")]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also draw a .png, .svg or .pdf.", callback=_plot_file)
]


@commands.command()
def occupancy(
    file: File = None,
    occupancy: Occupancy = "1",
    detection: Detection = "1",
    false_positive: Annotated[
        str | None, typer.Option(help="Allow reports of an absent species, with these covariates or 1.")
    ] = None,
    species: Annotated[str | None, typer.Option(help="The species, where there are several.")] = None,
    program: ProgramName = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Where one species lives, allowing for visits that miss it (OD and ODLP)."""
    from app.exchange.analyses import occupancy as analysis
    from app.exchange.analyses.visits import Needs

    of_sites, of_visits, of_errors = _names(occupancy), _names(detection), _names(false_positive or "")
    visits = _visits(file, program, Needs(of_sites, of_visits + of_errors), species)
    result = analysis.analyze(visits, of_sites, of_visits, None if false_positive is None else of_errors)
    _show("occupancy", result, analysis.tables, as_json, plot)


@commands.command()
def expertise(
    file: File = None,
    occupancy: Occupancy = "1",
    detection: Detection = "1",
    false_positive: Annotated[str, typer.Option(help="Covariates of reporting an absent species.")] = "1",
    species: Species = None,
    program: ProgramName = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Which observers are experts (ODE). A file also has `observer`, and may have `expertise`."""
    from app.exchange.analyses import expertise as analysis
    from app.exchange.analyses.visits import Needs

    of_sites, of_visits, of_errors = _names(occupancy), _names(detection), _names(false_positive)
    visits = _visits(file, program, Needs(of_sites, of_visits + of_errors, observers=True), species)
    _show(
        "expertise", analysis.analyze(visits, of_sites, of_visits, of_errors), analysis.tables, as_json, plot
    )


@commands.command()
def skill(
    file: File = None,
    groups: Annotated[int | None, typer.Option(help="How many. Left out, the data choose.")] = None,
    program: ProgramName = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Observers grouped by how fast they find species. A file also has `observer` and `duration_minutes`."""
    from app.exchange.analyses import skill as analysis

    visits = _visits(file, program, analysis.NEEDS, None)
    _show("skill", analysis.analyze(visits, groups), analysis.tables, as_json, plot)


@commands.command()
def confusion(
    file: File = None,
    occupancy: Occupancy = "1",
    detection: Detection = "1",
    method: Annotated[
        Literal["cautious", "msod"],
        typer.Option(help="msod is as published. On real lists it takes shared habitat for confusion."),
    ] = "cautious",
    inference: Annotated[
        Literal["auto", "exact", "variational"],
        typer.Option(help="auto solves small groups of species exactly."),
    ] = "auto",
    species: Species = None,
    program: ProgramName = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Which species get mistaken for which. A file also has `species`."""
    from app.exchange.analyses import confusion as analysis
    from app.exchange.analyses.visits import Needs

    needs = Needs(_names(occupancy), _names(detection), species=True, times=True, as_submitted=True)
    visits = _visits(file, program, needs, species)
    with progress_bar() as progress:
        result = analysis.analyze(visits, needs.of_sites, needs.of_visits, method, inference, progress)
    _show("confusion", result, analysis.tables, as_json, plot)


@commands.command()
def distribution(
    occupancy: Annotated[
        str, typer.Option("--occupancy", "--covariates", help="Covariates of the site, as a,b.")
    ],
    file: File = None,
    learner: Annotated[Literal["glm", "trees"], typer.Option(help="trees is boosted, and slower.")] = "glm",
    orders: Annotated[int, typer.Option(min=1, max=200, help="How many chains are averaged.")] = 20,
    predict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="New sites: `site` and the covariates.")
    ] = None,
    species: Species = None,
    program: ProgramName = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Predict where species live, alone and in classifier chains, and test both on spatial blocks."""
    from app.exchange.analyses import distribution as analysis
    from app.exchange.analyses.files import read_sites
    from app.exchange.analyses.visits import Needs

    if not (covariates := _names(occupancy)):
        raise typer.BadParameter("name at least one covariate", param_hint="--occupancy")
    visits = _visits(file, program, Needs(covariates, species=True, places=True), species)
    new_sites = read_sites(predict, covariates) if predict else None
    with progress_bar() as progress:
        result = analysis.analyze(visits, covariates, learner, orders, new_sites, progress)
    _show("distribution", result, analysis.tables, as_json, plot)


def _names(text: str) -> list[str]:
    return [name for name in dict.fromkeys(map(str.strip, text.split(","))) if name not in ("", "1")]


def _visits(file: Path | None, program: str | None, needs: "Needs", species: str | None) -> "Visits":
    if file and program:
        raise typer.BadParameter("give a file or a program, not both", param_hint="--program")
    if file:
        from app.exchange.analyses.files import read_visits

        visits = read_visits(file, needs)
    else:
        from app.exchange.analyses.stored import stored_visits

        database, found = open_program(program)
        with database.read() as connection:
            visits = stored_visits(connection, found, needs)
    if species is None:
        return visits
    return visits.only(
        [species] if species in visits.species else [name.strip() for name in species.split(",")]
    )


def _show(
    name: str, result: "Result", tables: Callable[["Result"], "Tables"], as_json: bool, plot: Path | None
) -> None:
    if as_json:
        print_json(result)
    else:
        for title, rows in tables(result).items():
            if rows:
                print_table([{key: _rounded(value) for key, value in row.items()} for row in rows], title)
    for warning in result["warnings"]:
        say(f"Warning: {warning}")
    if plot:
        from app.exchange.analyses import plots

        plots.save(getattr(plots, name), result, plot)


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value
