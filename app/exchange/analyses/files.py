"""Visits from a table with a row a site and visit, or a row a site, visit and species."""

from collections.abc import Callable, Sequence
from datetime import UTC
from pathlib import Path

import numpy as np

from app.common.problems import Refusal, TooLarge
from app.exchange.analyses.visits import Labels, Needs, Visits
from app.files.columns import Columns
from app.files.table import Table
from app.files.times import DayOrder, read_time
from app.files.values import is_blank, quoted, read_flag, read_number
from app.inference.common import Bools, Floats, Ints
from app.inference.species.names import is_vague, may_hide
from app.kinds.checklists.taxonomy import fold

MAX_CELLS = 100_000_000  # visits × species
MAX_COVARIATE = 1e100  # its square must be finite
PLACE = ("latitude", "longitude")
_EXPERT = {"expert": 1.0, "novice": 0.0}


def read_visits(path: Path, needs: Needs) -> Visits:
    covariates = [*needs.of_sites, *needs.of_visits]
    table = Table(path, ["site", "visit", "detected", "species", "checklist", "observer", *covariates])

    def present(*names: str) -> list[str]:
        return [name for name in names if table.find(name) is not None]

    # A file of checklists, with a row for each species found, serves too.
    keys = (["site"] if needs.sites else present("site")) + (present("visit", "checklist") or ["visit"])[:1]
    results = ["species", *present("detected")] if needs.species or present("species") else ["detected"]
    places = present(*PLACE) if needs.places else []
    people = ["observer", *present("expertise")] if needs.observers else []
    times = present("observed_at", "date")[:1] if needs.times else []
    columns = Columns.of(
        table, [*keys, *results, *covariates, *places, *people, *times, *present("complete")]
    )
    if not columns.rows:
        raise Refusal("The file has a header but no rows.")

    ids = {name: _ids(columns, name) for name in (*keys, *people[:1])}
    visit = Labels.of(
        [
            ", ".join(f"{key} {value!r}" for key, value in zip(keys, row, strict=True))
            for row in zip(*(ids[key] for key in keys), strict=True)
        ]
    )
    first = np.unique(visit.index, return_index=True)[1]
    site = Labels.of(ids["site"]) if "site" in ids else visit
    observer = Labels.of(ids.get("observer", [""] * len(columns.rows)))
    if needs.observers:
        _one_each(columns, "observer", observer.index.astype(np.float64), visit)

    numbers = {name: _numbers(columns, name) for name in (*covariates, *places)}
    sites = Labels([f"site {name!r}" for name in site.names], site.index)
    for name in needs.of_sites:
        _one_each(columns, name, numbers[name], sites)
    for name in needs.of_visits:
        _one_each(columns, name, numbers[name], visit)
    species, detected, searched = _results(columns, visit)
    unknown = np.full(len(visit), np.nan)
    return Visits(
        site[first],
        observer[first],
        species,
        detected,
        searched,
        {name: visit.mean(values) for name, values in numbers.items()},
        visit.mean(_times(columns, times[0])) if times else unknown,
        visit.mean(_cells(columns, "expertise", _expert)) if people[1:] else unknown,
    )


def read_sites(path: Path, covariates: Sequence[str]) -> tuple[list[str], Floats]:
    """Sites to predict at: their names, and (sites, covariates)."""
    columns = Columns.of(Table(path, ["site", *covariates]), ["site", *covariates])
    if not columns.rows:
        raise Refusal("The file of new sites has a header but no rows.")
    site = Labels.of(_ids(columns, "site"))
    sites = Labels([f"new site {name!r}" for name in site.names], site.index)
    values = []
    for name in covariates:
        _one_each(columns, name, numbers := _numbers(columns, name), sites)
        values.append(site.mean(numbers))
        for place in np.flatnonzero(np.isnan(values[-1])):
            raise Refusal(f"The {sites.names[place]} has no {quoted(name)}.")
    return site.names, np.column_stack(values)


def _results(columns: Columns, visit: Labels) -> tuple[list[str], Bools, Bools]:
    """The species' names, and (visits, species) what was detected and what was searched for."""
    size = len(columns.rows)
    listed = "species" in columns.cells
    species = _species(columns.ids("species") if listed else ["the species"] * size)
    if len(visit) * len(species) > MAX_CELLS:
        raise TooLarge(f"The file has more than the limit of {MAX_CELLS:,} visits × species.")
    result = _cells(columns, "detected", _detected) if "detected" in columns.cells else np.ones(size)
    cell = visit.index * len(species) + species.index
    if clash := _clash(result, cell):
        rows = " and ".join(str(columns.rows[row]) for row in clash)
        raise Refusal(
            f"Rows {rows} are both of {visit.names[visit.index[clash[0]]]}, and differ in 'detected'."
        )

    detected = np.zeros((len(visit), len(species)), dtype=bool)
    searched = np.ones_like(detected)
    searched.flat[cell[np.isnan(result)]] = False
    if "complete" in columns.cells:
        searched[visit.mean(np.nan_to_num(_cells(columns, "complete", read_flag))) < 1] = False
    detected.flat[cell[result == 1]] = True
    vague = [is_vague(name) for name in species.names]
    for place in np.flatnonzero(vague):
        hidden = np.ix_(detected[:, place], np.array(may_hide(species.names[place], species.names), int))
        searched[hidden] &= detected[hidden]
    # A row with no species is an empty list.
    real = [place for place, name in enumerate(species.names) if not is_blank(name) and not vague[place]]
    if not real:
        raise Refusal("The column 'species' names no species.")
    return [species.names[place] for place in real], detected[:, real], searched[:, real]


def _species(names: list[str]) -> Labels:
    """Spellings that differ only in case or spacing are one species, under the first of them."""
    spelled = Labels.of(names)
    first = {fold(name): name for name in reversed(spelled.names)}
    species = Labels.of([first[fold(name)] for name in spelled.names])
    return Labels(species.names, species.index[spelled.index])


def _ids(columns: Columns, name: str) -> list[str]:
    ids = columns.ids(name)
    if "" in ids:
        raise Refusal(f"Row {columns.rows[ids.index('')]} has no {quoted(name)}.")
    return ids


def _numbers(columns: Columns, name: str) -> Floats:
    numbers = np.array(columns.numbers(name))
    for row in np.flatnonzero(np.abs(numbers) > MAX_COVARIATE):
        raise Refusal(f"Row {columns.rows[row]}, column {quoted(name)}: {numbers[row]} is too large.")
    return numbers


def _cells(columns: Columns, name: str, read: Callable[[str], float]) -> Floats:
    return np.array(columns.read(name, read), dtype=np.float64)


def _detected(text: str) -> float:
    """A count above 0 is a detection too."""
    try:
        return read_flag(text)
    except ValueError:
        count = read_number(text)
    if count < 0 or count % 1:
        raise ValueError(f"{quoted(text)} is neither 0, 1 nor a count")
    return count > 0


def _expert(text: str) -> float:
    if (label := _EXPERT.get(text.strip().casefold())) is None:
        raise ValueError(f"{quoted(text)} is neither expert nor novice")
    return label


def _times(columns: Columns, name: str) -> Floats:
    days = DayOrder()
    days.see(columns.rows, columns.cells[name])
    order = days.decide(name)
    return _cells(columns, name, lambda text: read_time(text, UTC, order).timestamp())


def _one_each(columns: Columns, name: str, values: Floats, group: Labels) -> None:
    if clash := _clash(values, group.index):
        rows = " and ".join(str(columns.rows[row]) for row in clash)
        whose = group.names[group.index[clash[0]]]
        raise Refusal(f"The column {quoted(name)} must have one value for {whose}, but rows {rows} differ.")


def _clash(values: Floats, group: Ints) -> tuple[int, int] | None:
    """Two rows of one group whose known values differ."""
    known = np.flatnonzero(~np.isnan(values))
    rows = known[np.argsort(group[known], kind="stable")]
    one, another = rows[:-1], rows[1:]
    differ = (group[one] == group[another]) & ~np.isclose(values[one], values[another], rtol=1e-9, atol=0)
    return (one[differ][0], another[differ][0]) if differ.any() else None
