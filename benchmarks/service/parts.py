"""Rates and latencies under load, training, and starting."""

import os
import statistics
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import orjson

from app.core.models import versions
from app.core.training.startup import open_database
from benchmarks import SHARED
from benchmarks.cost import measure
from benchmarks.service.load import Feed, peer, rescored
from tests.support.api import ok
from tests.support.processes import Server, eventually, run_command

ROUNDS = 3
SECONDS = 10
# Stored readings, and the sites that they come from.
WIDE, SMALL, TENTH, MILLION = (100_000, 10_000), (10_000, 1_000), (100_000, 1_000), (1_000_000, 1_000)


@contextmanager
def serving(databases, size):
    """A server with its worker, on a filled database, and the readings that come next."""
    url = databases.filled(*size)
    with Server(url) as server:
        eventually(lambda: "worker started" in server.output())
        feed = Feed(url, *size)
        ok(server.client.post("/score/batch", json={"observations": feed.take(size[1])}))  # fills the caches
        rescored(feed.database)
        yield server, feed


def in_turns(loads, connections=64, seconds=SECONDS):
    """Each load's medians over rounds that alternate, so that a slow moment falls on all alike."""
    for load in loads.values():
        load(connections, 1)
    runs = [{name: load(connections, seconds) for name, load in loads.items()} for _ in range(ROUNDS)]
    return {
        name: {figure: statistics.median(run[name][figure] for run in runs) for figure in runs[0][name]}
        for name in loads
    }


def peers(databases):
    """The real case: each reading has a site, a place and a history, and the worker rescores meanwhile."""
    with ExitStack() as stack:
        ours, feed = stack.enter_context(serving(databases, WIDE))
        plain = stack.enter_context(peer("peers", "plain", databases.empty()))
        loads = {
            "fieldcheck": partial(feed.wrk, ours.url),
            "plain handler": partial(feed.wrk, plain, ours=False),
        }
        busy, single = in_turns(loads), in_turns(loads, connections=1, seconds=2)
        batch, batch_sustained = batch_rate(ours, feed)
    for name, *which in (
        ("empty FastAPI", "peers", "empty"),
        ("LitServe", "lit", 1),
        ("LitServe, in batches", "lit", 64),
    ):
        with peer(*which) as url:  # alone, as LitServe uses a core even when idle
            loads = {name: partial(feed.wrk, url, ours=False)}
            busy, single = (
                busy | in_turns(loads, seconds=3),
                single | in_turns(loads, connections=1, seconds=1),
            )

    rate, lag, sustained = (busy["fieldcheck"][figure] for figure in ("rate", "lag", "sustained"))
    print("| server | requests a second | fieldcheck's ratio | 99th percentile | one connection, median |")
    for name, figures in busy.items():
        print(
            f"| {name} | {figures['rate']:,.0f} | {rate / figures['rate']:.2f} | {figures['p99']:.0f} ms "
            f"| {single[name]['median']:.2f} ms |"
        )
    print(f"Rescoring ends {lag:.1f} s after {SECONDS} s of load: {sustained:,.0f} a second with that wait")
    print(
        f"/score/batch: {batch:,.0f} rows a second, {batch / rate:.1f} times /score; "
        f"{batch_sustained:,.0f} with the wait"
    )


def batch_rate(server, feed, rows=10_000):
    """Rows a second, without and with the wait for their rescoring."""
    rates = []
    for _ in range(ROUNDS):
        body, began = orjson.dumps({"observations": feed.take(rows)}), time.perf_counter()
        response = server.client.post(
            "/score/batch", content=body, headers={"Content-Type": "application/json"}
        )
        seconds = time.perf_counter() - began
        rates.append((rows / seconds, rows / (seconds + rescored(feed.database))))
        assert all("id" in result for result in ok(response)["results"])
    return map(statistics.median, zip(*rates, strict=True))


def million(databases):
    with serving(databases, SMALL) as (small, few), serving(databases, MILLION) as (large, feed):
        rates = in_turns(
            {"small": partial(few.wrk, small.url), "large": partial(feed.wrk, large.url)}, seconds=3
        )
        rate = rates["large"]["rate"]
        print(f"/score: {rate:,.0f} a second, {rate / rates['small']['rate']:.0%} of that with 10,000")
        path = f"/trainings/{ok(large.client.post('/retrain'))['id']}"
        eventually(lambda: ok(large.client.get(path))["started_at"])
        # Each of the 64 connections pauses so long that together they send a quarter of the full rate.
        pause, runs = round(64 / (rate / 4) * 1000), []
        while not ok(large.client.get(path))["finished_at"] and len(runs) < 40:
            runs.append(feed.wrk(large.url, 64, 5, pause))
        rate, tails = statistics.median(run["rate"] for run in runs), [run["p99"] for run in runs]
        print(
            f"During {5 * len(runs)} s of a training ({ok(large.client.get(path))['status']}), "
            f"at {rate:,.0f} a second: "
            f"the 99th percentile of each 5 s has a median of {statistics.median(tails):.0f} ms, "
            f"and is at worst {max(tails):.0f} ms"
        )


def training(databases):
    for count, sites in (TENTH, WIDE, MILLION):
        url = databases.filled(count, sites)
        forget_training(url)
        _train(url, f"{count:,} readings from {sites:,} sites")
    nepal = SHARED / "readings" / "nepal-rainfall"
    for method in ("adaptive", "eisma2023") if nepal.is_dir() else ():
        url = databases.empty()
        run_command(url, "programs", "set", "rainfall", "--method", method, check=True)
        run_command(
            url, "import", nepal / "observations.csv", "--observers", nepal / "observers.csv", check=True
        )
        _train(url, f"Nepal, {method}")


def _train(url, name):
    cost = measure(url, "train")
    print(f"{name}: {cost.seconds:.1f} s, {cost.megabytes} MB", flush=True)


def forget_training(url):
    """Go back to the starter, so that a training does two fits, the comparison and the queue."""
    with open_database(url).write() as connection:
        versions.choose(connection, 1, 1, time.time())
        versions.lift_hold(connection, 1)


def start(databases):
    print(f"fieldcheck --help: {statistics.median(measure('', '--help')[0] for _ in range(5)):.2f} s")
    for name, url in (("a new", databases.empty()), ("an existing", databases.filled(*SMALL))):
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
