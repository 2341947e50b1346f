"""A network's first day: its file is imported, trained on and exported, with no verdicts."""

import csv
import io
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.metrics import average_precision_score

from app.core.programs import service as programs
from app.core.training import setup
from app.core.training.startup import open_database
from app.exchange.exports import service as export
from app.exchange.exports.schemas import Wanted
from app.exchange.imports.run import Import
from app.files.options import Options
from app.inference.readings import methods
from benchmarks.readings.checks import plain_check
from benchmarks.readings.networks import SERIES, UNFORESEEN, Network, plant

TOP = 0.03
TUNING_SEED = 100
WITH_PEERS = "vermont-rain", "back-bay-temperature", "sunapee-conductivity"


def exported(network: Network) -> list[dict[str, str]]:
    """The export's rows, in the network's order."""
    quantity = network.quantity
    settings = {name: getattr(quantity, name) for name in ("unit", "minimum", "maximum", "accumulates")}
    with tempfile.TemporaryDirectory() as folder:
        database, path = open_database(f"sqlite:///{folder}/first.db"), Path(folder, "readings.csv")
        with database.write() as connection:
            program = setup.put(connection, "network", settings, time.time())
        _write(network, path)
        Import(database, program, path, Options()).run()
        with database.read() as connection:
            program = programs.get(connection, program.id)
        text = b"".join(export.export(database, program, Wanted()).content).decode("utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(text)))
        database.engine.dispose()
    assert len(rows) == len(network.readings)
    return sorted(rows, key=lambda row: int(row["id"]))


def _write(network: Network, path: Path) -> None:
    readings = network.readings
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "observer", "site", "value", "observed_at", "latitude", "longitude"])
        for row, seconds in enumerate(readings.time):
            place = ["" if np.isnan(x) else x for x in (readings.latitude[row], readings.longitude[row])]
            value, when = (
                "T" if readings.qualifier[row] else readings.value[row],
                datetime.fromtimestamp(seconds, UTC),
            )
            writer.writerow(
                [row, f"o{readings.observer[row]}", f"s{readings.site[row]}", value, when, *place]
            )


def judged(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's error probability, and its likeliest mistake."""
    rows = exported(network)
    mistakes = [name for name in rows[0] if name.startswith("p_") and name != "p_none"]
    named = [max(mistakes, key=lambda name: float(row[name]))[2:] for row in rows]
    return np.array([float(row["error_probability"]) for row in rows]), np.array(named)


def chances(network: Network) -> np.ndarray:
    """The same error probabilities, straight from the model."""
    readings, nobody = network.readings, [{}] * (network.readings.observer.max() + 1)
    model = methods.fit("adaptive", network.quantity, readings, nobody)
    return model.score(readings, model.profiles(readings[:0], nobody)).error_probability


def precision(network: Network, ranking: np.ndarray, without_known: bool = False) -> float:
    """Real errors count as false alarms, unless those that the source names are left out."""
    planted = network.planted != ""
    rows = planted | ~(np.isin(network.row, network.known) & without_known)
    return float(average_precision_score(planted[rows], ranking[rows]))


def untouched(network: Network, chance: np.ndarray) -> dict[str, str]:
    site = network.readings.site
    sizes, rank = np.bincount(site), np.argsort(np.argsort(-chance, kind="stable")) + 1
    flagged = (np.bincount(site, chance >= 0.1) / np.maximum(sizes, 1))[sizes >= 50].max()
    return {
        "untouched: above 0.5": f"{np.mean(chance > 0.5):.2%}",
        "untouched: a site's greatest share from 0.1": f"{flagged:.1%}",
        "untouched: ranks of the known errors": str(
            sorted(rank[np.isin(network.row, network.known)].tolist())
        ),
    }


def planted(
    network: Network, kinds: tuple[str, ...], seeds: int, with_peers: bool, doubted: np.ndarray
) -> dict[str, str]:
    """`doubted` are the places in the source of rows that look wrong with nothing planted."""
    from benchmarks.readings import peers

    runs = [plant(network, kinds, seed) for seed in range(seeds)]
    chances, named = zip(*map(judged, runs), strict=True)

    def mean(rankings, **options) -> str:
        return f"{np.mean([precision(*pair, **options) for pair in zip(runs, rankings, strict=True)]):.3f}"

    figures = {"AP": mean(chances), "AP without the known errors": mean(chances, without_known=True)}
    figures["AP of the plain check"] = mean(map(plain_check, runs))
    tuning, checks = (
        plant(network, kinds, TUNING_SEED),
        {"titanlib": peers.buddy_checks, "ioos_qc": peers.qartod_checks},
    )
    for name, settings in checks.items() if with_peers else ():
        best = int(np.argmax([precision(tuning, ranking()) for ranking in settings(tuning)]))
        figures[f"AP of {name}"] = mean([list(settings(run))[best]() for run in runs])
    top = np.concatenate([chance >= np.quantile(chance, 1 - TOP) for chance in chances])
    chance, name, kind = map(np.concatenate, (chances, named, [run.planted for run in runs]))
    for one in np.unique(kind[kind != ""]):
        rightly = f", {np.mean(name[top & (kind == one)] == one):.0%} named so" if one in name[top] else ""
        figures[f"{one}: in the top {TOP:.0%}"] = f"{top[kind == one].mean():.0%}{rightly}"
    suspect = np.concatenate([np.isin(run.row, doubted) for run in runs]) & (kind == "")
    return figures | calibration(chance, kind != "", suspect)


def calibration(chance: np.ndarray, wrong: np.ndarray, suspect: np.ndarray) -> dict[str, str]:
    """By fifth, the share that was planted, and the share if the suspects are real errors too."""
    fifth, either = np.minimum(chance * 5, 4).astype(int), wrong | suspect
    return {
        f"said {chance[rows].mean():.3f}": (
            f"planted {wrong[rows].mean():.3f} of {rows.sum()}; or suspect {either[rows].mean():.3f}"
        )
        for rows in (fifth == number for number in np.unique(fifth))
    }


def report(name: str, console: Console, seeds: int) -> None:
    network, kinds = SERIES[name][0](), SERIES[name][1]
    other = plant(network, UNFORESEEN, 0)
    unforeseen = (
        f"{precision(other, judged(other)[0]):.3f}; plain check {precision(other, plain_check(other)):.3f}"
    )
    table, chance = Table(name, ""), judged(network)[0]
    for row in (
        planted(network, kinds, seeds, name in WITH_PEERS, network.row[chance > 0.5])
        | {"AP, unforeseen kinds": unforeseen}
        | untouched(network, chance)
    ).items():
        table.add_row(*row)
    console.print(table)
