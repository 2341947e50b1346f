"""How long the pages take with a million stored observations."""

import html
import re
import statistics
import time
from datetime import date, timedelta

import httpx

from app.cli.common import print_table
from benchmarks.service.parts import MILLION, TENTH, serving
from benchmarks.simulated.network import SPARE_DAYS
from tests.support.processes import ADMIN_KEY

ITEMS = 200
REPEATS = 5
PAGES = [
    *("observations", "observations?show=all", "observations?show=audit", "observations?show=cannot_tell"),
    *("observations?observer=o7", "observations?error_type=unit", "observations?show=all&until=2001-01-01"),
    *(
        "sites",
        "site?id=s0",
        "site?id=s7",
        "day",
        f"overview?since={date.today() - timedelta(SPARE_DAYS + 90)}",
        "observations?site=S7",
    ),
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


def pages(databases):
    """From a newly started server, with its worker."""
    for size in (TENTH, MILLION):
        with (
            serving(databases, size) as (server, _),
            httpx.Client(base_url=f"{server.url}/ui/", timeout=60) as browser,
        ):
            proof = r'name="proof" value="(\w+)"'
            browser.post("sign-in", data={"key": ADMIN_KEY, "proof": first(proof, browser.get("sign-in"))})
            rows = review(browser, first(proof, browser.get("keys")))
            rows += [figures(page, [timed(browser.get, page)[1] for _ in range(REPEATS)]) for page in PAGES]
        print_table(rows, f"{size[0]:,} simulated readings")
