"""How long the pages take with a million stored observations: `python -m benchmarks.pages`."""

import argparse
import html
import re
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from app.cli.common import print_table
from benchmarks.support import big_database, network
from tests.support.processes import ADMIN_KEY, Server

ITEMS = 200
REPEATS = 5
PAGES = [
    *("observations", "observations?show=all", "observations?show=audit", "observations?show=cannot_tell"),
    *("observations?observer=o7", "observations?error_type=unit", "observations?show=all&until=2001-01-01"),
    *("sites", "site?id=s0", "site?id=s7", "day", "overview?since=1000-01-01", "observations?site=S7"),
    *("observers", "observers?search=o99", "observer?id=o7", "model", "model/quality", "overview"),
    *("training", "training/compare?version=1", "import", "export", "forms", "webhooks", "keys", "settings"),
]


def first(pattern, answer):
    return html.unescape(re.search(pattern, answer.text)[1])


def timed(call, *arguments, **options):
    """The answer, and its milliseconds."""
    began = time.perf_counter()
    answer = call(*arguments, **options).raise_for_status()
    return answer, 1000 * (time.perf_counter() - began)


def figures(name, times):
    return {
        "request": name,
        "first_ms": times[0],
        "median_ms": statistics.median(times),
        "p95_ms": sorted(times)[int(0.95 * len(times))],
        "worst_ms": max(times),
    }


def review(browser, proof):
    """From sending a verdict to holding the next item's page, as the page's script does it."""
    answer, opened = timed(browser.get, "review")
    times, drawn = [], 0
    for _ in range(ITEMS):
        form = {
            "proof": proof,
            "revision": first(r'name="revision" value="(\w+)"', answer),
            "verdict": "rejected",
        }
        item = {"id": first(r'data-id="(.+?)"', answer)}
        answer, took = timed(browser.post, "review", params=item, data=form, headers={"X-Swap": "1"})
        times.append(took)
        drawn += answer.text.count('<figure class="chart">')
    return [
        figures("review", [opened]),
        figures(f"verdict and next item, with {drawn / ITEMS:.1f} plots", times),
    ]


def pages(browser):
    for page in PAGES:
        yield figures(page, [timed(browser.get, page)[1] for _ in range(REPEATS)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000, help="how many observations are stored")
    parser.add_argument("--database", type=Path, help="one that is filled already; it gets the verdicts")
    options = parser.parse_args()
    count = options.count
    with tempfile.TemporaryDirectory() as folder:
        url = (
            f"sqlite:///{options.database}"
            if options.database
            else big_database(Path(folder, "pages.db"), count, max(count // 1000, 10), network)
        )
        with (
            Server(url, "--no-worker") as server,
            httpx.Client(base_url=f"{server.url}/ui/", timeout=60) as browser,
        ):
            proof = r'name="proof" value="(\w+)"'
            browser.post("sign-in", data={"key": ADMIN_KEY, "proof": first(proof, browser.get("sign-in"))})
            rows = [*review(browser, first(proof, browser.get("keys"))), *pages(browser)]
    print_table(rows, f"{count:,} simulated readings on SQLite, from a newly started server")


if __name__ == "__main__":
    main()
