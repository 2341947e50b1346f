"""What a visit's other quantities add on Back Bay's visits, and what several quantities cost."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from unittest.mock import patch

import numpy as np
from fastapi.testclient import TestClient
from rich.console import Console
from rich.table import Table

from app.common.fields import time_of
from app.common.settings import Settings
from app.core.kind.submissions import History
from app.core.observations import refreshing
from app.core.training.run import run_now
from app.demo import streams
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.main import create_app
from benchmarks.readings.first_day import precision
from benchmarks.readings.networks import DAY, HEAT, SERIES, UNFORESEEN, Network, plant

KEY = "a key for the benchmark, long enough"
OTHERS = ("back-bay-air", "back-bay-oxygen", "back-bay-salinity", "back-bay-ph")
BATCH, ROUNDS = 1_000, 5


@contextmanager
def trained(quantities: dict[str, dict], rows: list[dict]) -> Iterator[TestClient]:
    """Only what is asked for is rescored, so that no thread runs beside a timed batch."""
    with tempfile.TemporaryDirectory() as folder, patch.object(refreshing, "keep_up"):
        app = create_app(Settings(database_url=f"sqlite:///{folder}/visits.db", admin_key=KEY))
        with TestClient(app, headers={"Authorization": f"Bearer {KEY}"}) as client:
            client.put(
                "/programs/visits", json={"quantities": quantities, "default": True}
            ).raise_for_status()
            with app.state.database.write() as connection:
                submit(
                    connection, 2, [Reading(**row) for row in rows], time.time(), history=History(import_id=1)
                )
            assert run_now(app.state.database, 2)["activated"]
            yield client


def chances(water: Network, others: tuple[str, ...]) -> np.ndarray:
    """Of the water temperatures, in a program that also has these quantities, untouched."""
    networks = {name: SERIES[name][0]() for name in others} | {"water": water}
    rows = [
        {"id": f"{name} {row}", "quantity": name, "observer": f"o{observer}", "site": f"s{site}"}
        | {"value": value, "observed_at": time_of(seconds)}
        for name, network in networks.items()
        for row, observer, site, value, seconds in zip(
            network.row,
            *(getattr(network.readings, x).tolist() for x in ("observer", "site", "value", "time")),
            strict=True,
        )
    ]
    with trained({name: asdict(network.quantity) for name, network in networks.items()}, rows) as client:
        found, query = {}, {"quantity": "water", "limit": 1000}
        while query:
            page = client.get("/observations", params=query).json()
            found |= {item["id"]: item["score"]["error_probability"] for item in page["items"]}
            query = page["next"] and query | {"cursor": page["next"]}
    return np.array([found[f"water {row}"] for row in water.row])


def rows_a_second() -> tuple[float, float]:
    """Batches of new readings, in turns: each quantity's to a program of its own, and whole visits to one."""
    rows = [body for body, _ in streams.visits(weeks=BATCH * (ROUNDS + 1) // 5, start=3000.0 * DAY)]
    rows = [row | {"observed_at": time_of(row["observed_at"])} for row in rows]
    setups = [{name: settings} for name, settings in streams.QUANTITIES.items()] + [streams.QUANTITIES]
    took = np.zeros((ROUNDS, 2))
    with ExitStack() as stack:
        sent = [[row for row in rows if row["quantity"] in quantities] for quantities in setups]
        clients = [
            stack.enter_context(trained(quantities, own[: BATCH * len(quantities)]))
            for quantities, own in zip(setups, sent, strict=True)
        ]
        for turn in range(ROUNDS):
            for quantities, own, client in zip(setups, sent, clients, strict=True):
                for start in range(BATCH * len(quantities))[::BATCH]:
                    body = {"observations": own[BATCH * len(quantities) * (turn + 1) + start :][:BATCH]}
                    began = time.perf_counter()
                    assert len(client.post("/score/batch", json=body).json()["results"]) == BATCH
                    took[turn, int(len(quantities) > 1)] += time.perf_counter() - began
    alone, together = 5 * BATCH / np.median(took, axis=0)
    return alone, together


def report(console: Console, seeds: int) -> None:
    table, water = Table("water temperature", "alone", "with the visit"), SERIES["back-bay-temperature"][0]()
    for words, kinds in (("AP", HEAT), ("AP, unforeseen kinds", UNFORESEEN)):
        runs = [plant(water, kinds, seed) for seed in range(seeds)]
        means = [np.mean([precision(run, chances(run, x), True) for run in runs]) for x in ((), OTHERS)]
        table.add_row(words, *(f"{mean:.3f}" for mean in means))
    table.add_row(
        "rows a second: batches of one quantity, and of five", *(f"{x:,.0f}" for x in rows_a_second())
    )
    console.print(table)
