"""Import and export a million simulated readings with the real commands, while a server answers /score."""

import argparse
import csv
import tempfile
import threading
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

import numpy as np

from app.demo.readings import RAIN_SLIPS, misread
from benchmarks.cost import measure
from benchmarks.service.databases import Databases
from tests.support.postgres import Cluster
from tests.support.processes import Server

OBSERVERS = 1_000
VERIFIED_SHARE = 0.05


def write_history(path, rows, placed):
    """A reading a morning from everyone, one observer after another: the worst order for neighbours."""
    random = np.random.default_rng(0)
    days = -(-rows // OBSERVERS)
    observer, day = np.divmod(np.arange(rows), days)
    wetness = random.normal(0.5, 1, days)[day] + random.normal(0, 0.3, rows)
    truth = np.minimum(9 * np.maximum(wetness, 0) ** 1.7, 190).round()
    seconds = day * 86_400 + random.integers(6 * 3600, 9 * 3600, rows)
    columns = {
        "id": (f"r{number:07}" for number in range(rows)),
        "observer": (f"o{number}" for number in observer),
        "value": misread(observer, truth, RAIN_SLIPS, random)[0].round(1),
        "observed_at": np.datetime64("2015-01-01T00:00:00") + seconds,
        "true_value": np.where(random.random(rows) < VERIFIED_SHARE, truth.astype(int).astype(str), ""),
    }
    if placed:
        places = random.uniform((27, 84), (28, 86), (OBSERVERS, 2)).round(4)
        columns |= {
            "site": (f"s{number}" for number in observer),
            "latitude": places[observer, 0],
            "longitude": places[observer, 1],
        }
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def show(url, label, *arguments):
    seconds, cpu, peak = measure(url, *arguments, "--program", "rainfall")
    print(f"{label:<34} {seconds:6.1f} s  {cpu:6.1f} s of CPU  {peak:4} MB", flush=True)


def keep_scoring(server, stop, waits):
    while not stop.wait(0.05):
        began = time.monotonic()
        answer = server.client.post("/score", json={"observer": "live", "value": 12})
        waits.append(time.monotonic() - began if answer.is_success else np.nan)


def run(rows, placed, serve, cluster):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        path, url = Path(folder, "history.csv"), Databases(stack, Path(folder), cluster).empty()
        write_history(path, rows, placed)
        what = f"{rows:,} rows{' with sites' * placed}"
        stop, waits = threading.Event(), []
        with Server(url, "--no-worker") if serve else nullcontext() as server:
            caller = threading.Thread(target=keep_scoring, args=(server, stop, waits))
            if serve:
                caller.start()
            try:
                show(url, f"import {what}", "import", path, "--no-train")
            finally:
                stop.set()
            if serve:
                caller.join()
                median, high, worst = 1000 * np.nanpercentile(waits, [50, 99, 100])
                print(f"  /score meanwhile: {len(waits):,} calls, {np.isnan(waits).sum()} failed", end="; ")
                print(f"median {median:.0f} ms, 99% within {high:.0f} ms, worst {worst:.0f} ms")
        show(url, f"train on {what}", "train")
        show(url, f"export {what}", "export")
        if not serve:  # the larger would take ten times as long
            show(url, f"workbook {what}", "export", "--format", "xlsx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--places", action="store_true", help="Give sites and coordinates, so that neighbours count."
    )
    parser.add_argument("--postgres", action="store_true", help="On a PostgreSQL server started for the run.")
    given = parser.parse_args()
    with Cluster() if given.postgres else nullcontext() as cluster:
        run(given.rows // 10, given.places, False, cluster)
        run(given.rows, given.places, True, cluster)
