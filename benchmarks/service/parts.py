"""Rates and latencies under load, training, and starting."""

import json
import os
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from app.core.models import versions
from app.core.training.startup import open_database
from benchmarks import SHARED
from benchmarks.service.load import OBSERVERS, peer, wrk
from benchmarks.support import simulated_rain
from tests.support.api import ok
from tests.support.processes import COMMAND, Server, environment, eventually, run_command

ROUNDS = 3
SECONDS = 4
MILLION = 1_000_000


def in_turns(loads, connections=64, seconds=SECONDS):
    """Each load's medians over rounds that alternate, so that a slow moment falls on all alike."""
    for load in loads.values():
        wrk(connections=connections, seconds=1, **load)
    runs = [
        {name: wrk(connections=connections, seconds=seconds, **load) for name, load in loads.items()}
        for _ in range(ROUNDS)
    ]
    return {
        name: {
            figure: statistics.median(run[name][figure] for run in runs)
            for figure in ("rate", "median", "p99")
        }
        for name in loads
    }


def peers(databases):
    """Ours has a trained default model, and has met its 10,000 observers."""
    with ExitStack() as stack:
        ours = stack.enter_context(Server(databases.filled(OBSERVERS)))
        loads = {
            "fieldcheck": {"url": ours.url},
            "plain handler": {"url": stack.enter_context(peer("peers", "plain", databases.empty()))},
            "empty FastAPI": {"url": stack.enter_context(peer("peers", "empty"))},
        }
        busy, single = in_turns(loads), in_turns(loads, connections=1, seconds=2)
        batch = batch_rate(ours)
        # Last, as rescoring the neighbours goes on after the load has ended.
        loads = {"fieldcheck, with a site and a place": {"url": ours.url, "placed": True}}
        busy, single = busy | in_turns(loads), single | in_turns(loads, connections=1, seconds=2)
    for size in (1, 64):
        with peer("lit", size) as url:  # alone, as it uses a core even when idle
            loads = {f"LitServe with LightGBM, batches of {size}": {"url": url}}
            busy, single = busy | in_turns(loads), single | in_turns(loads, connections=1, seconds=1)

    print("| server | requests a second | fieldcheck's ratio | 99th percentile | one connection, median |")
    for name, figures in busy.items():
        ratio = busy["fieldcheck"]["rate"] / figures["rate"]
        print(
            f"| {name} | {figures['rate']:,.0f} | {ratio:.2f} | {figures['p99']:.0f} ms "
            f"| {single[name]['median']:.2f} ms |"
        )
    print(f"/score/batch: {batch:,.0f} rows a second, {batch / busy['fieldcheck']['rate']:.1f} times /score")


def batch_rate(server, rows=10_000):
    rates = []
    for seed in range(5):
        observer, value, _ = simulated_rain(rows, OBSERVERS, seed)
        readings = [
            {"observer": f"o{who}", "value": what} for who, what in zip(observer, value.tolist(), strict=True)
        ]
        body = json.dumps({"observations": readings})
        began = time.perf_counter()
        response = server.client.post(
            "/score/batch", content=body, headers={"Content-Type": "application/json"}
        )
        rates.append(rows / (time.perf_counter() - began))
        assert all("id" in result for result in ok(response)["results"])
    return statistics.median(rates)


def million(databases):
    with Server(databases.filled(OBSERVERS)) as small, Server(databases.filled(MILLION)) as large:
        rates = {
            name: figures["rate"]
            for name, figures in in_turns({"small": {"url": small.url}, "large": {"url": large.url}}).items()
        }
        print(
            f"/score: {rates['large']:,.0f} a second, "
            f"{rates['large'] / rates['small']:.0%} of a small database's"
        )
        path = f"/trainings/{ok(large.client.post('/retrain'))['id']}"
        eventually(lambda: ok(large.client.get(path))["started_at"])
        # Each of the 64 connections pauses so long that together they send half the full rate.
        pause, runs = round(64 / (rates["large"] / 2) * 1000 * 0.8), []
        while not ok(large.client.get(path))["finished_at"] and len(runs) < 60:
            runs.append(wrk(large.url, 64, 5, pause=pause))
        rate, tails = statistics.median(run["rate"] for run in runs), [run["p99"] for run in runs]
        print(
            f"With a training running for {5 * len(runs)} s, at {rate:,.0f} a second: "
            "the 99th percentile of each "
            f"5 s has a median of {statistics.median(tails):.0f} ms, and is at worst {max(tails):.0f} ms"
        )


def training(databases):
    for count, placed in ((MILLION // 10, False), (MILLION, False), (MILLION, True)):
        url = databases.filled(count, placed)
        forget_training(url)
        what = f"{count:,} observations{', with sites, places and no verdicts' * placed}"
        print(f"{what}: %.1f s, %.0f MB" % measure(url, "train"), flush=True)
    nepal = SHARED / "readings" / "nepal-rainfall"
    for method in ("adaptive", "eisma2023") if nepal.is_dir() else ():
        url = databases.empty()
        run_command(url, "programs", "set", "rainfall", "--method", method, check=True)
        run_command(
            url, "import", nepal / "observations.csv", "--observers", nepal / "observers.csv", check=True
        )
        print(f"Nepal, {method}: %.1f s, %.0f MB" % measure(url, "train"), flush=True)


def forget_training(url):
    """Go back to the starter, so that a training does two fits, the comparison and the queue."""
    with open_database(url).write() as connection:
        versions.choose(connection, 1, 1, time.time())
        versions.lift_hold(connection, 1)


def measure(url, *arguments):
    """A command's seconds and peak megabytes."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(
        subprocess.Popen([*COMMAND, *arguments], env=environment(url), **quiet).pid, 0
    )
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def start(databases):
    print(f"fieldcheck --help: {statistics.median(measure('', '--help')[0] for _ in range(5)):.2f} s")
    for name, url in (("a new", databases.empty()), ("an existing", databases.filled(OBSERVERS))):
        began = time.perf_counter()
        with Server(url) as server:
            ok(server.client.post("/score", json={"observer": "o1", "value": 3}))
            seconds = time.perf_counter() - began
            eventually(lambda: "worker started" in server.output())
            print(
                f"On {name} database: first answer after {seconds:.1f} s; "
                f"idle, with the worker: {memory(server.process.pid):.0f} MB"
            )


def memory(pid):
    """Resident megabytes of a process and its children."""
    own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    children = [
        child
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return own + sum(map(memory, children))
