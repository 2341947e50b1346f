"""Each call's and command's time, on a small and on a large database."""

import statistics
import time

from benchmarks.cost import measure
from benchmarks.service.parts import MILLION, SMALL
from tests.support.processes import Server

REPEATS = 5
# `{n}` differs on each repeat.
CALLS = [
    ("POST", "/score", {"observer": "o{n}", "site": "s{n}", "value": 12}),
    ("POST", "/score?dry_run=true", {"observer": "o{n}", "site": "s{n}", "value": 12}),
    ("POST", "/score", {"observer": "o{n}", "value": 12, "event": "e"}),
    ("GET", "/events/e", None),
    ("GET", "/observations/r000000{n}", None),
    ("GET", "/observations?flagged=true&reviewed=false", None),
    ("GET", "/observations?flagged=true&reviewed=false&error_type=unit", None),
    ("GET", "/observations?flagged=true", None),
    ("GET", "/observations?observer=o{n}", None),
    ("GET", "/observations?verdict=rejected", None),
    ("GET", "/observations?until=2001-01-01", None),
    ("POST", "/queue/claim", {"reviewer": "{n}"}),
    ("POST", "/observations/r000000{n}/review", {"verdict": "correct"}),
    ("DELETE", "/observations/r000000{n}/review", None),
    ("PUT", "/observations/r000900{n}", {"value": 7}),
    ("POST", "/observations/r000950{n}/confirm", {}),
    ("DELETE", "/observations/r000001{n}", None),
    ("POST", "/observations/r000001{n}/restore", None),
    ("GET", "/sites", None),
    ("PUT", "/sites/s{n}", {"name": "Mill {n}"}),
    ("GET", "/observers/o{n}", None),
    ("GET", "/observers", None),
    ("DELETE", "/observers/o10{n}", None),
    ("GET", "/models", None),
    ("GET", "/changes", None),
    ("GET", "/metrics", None),
]
COMMANDS = [("programs", "list"), ("keys", "create", "reviewer")]


def calls(databases):
    columns = [_times(databases.filled(*size)) for size in (SMALL, MILLION)]
    print("| call | 10,000 stored | a million stored |")
    for name in columns[0]:
        print(f"| `{name}` | " + " | ".join(f"{column[name] * 1000:,.0f} ms" for column in columns) + " |")


def _times(url):
    times = {" ".join(("fieldcheck", *command)): measure(url, *command)[0] for command in COMMANDS}
    with Server(url, "--no-worker") as server:
        for method, path, body in CALLS:
            taken = []
            for n in range(REPEATS):
                filled = body and {k: v.format(n=n) if isinstance(v, str) else v for k, v in body.items()}
                began = time.perf_counter()
                response = server.client.request(method, path.format(n=n), json=filled)
                taken.append(time.perf_counter() - began)
                assert response.is_success, response.text
            times[f"{method} {path}" + " (in an event)" * ("event" in (body or {}))] = statistics.median(
                taken
            )
    return times
