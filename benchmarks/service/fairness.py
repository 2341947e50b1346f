"""One program's calls, while another takes all that it may send."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson

from app.core.training import setup
from benchmarks.service.load import rescored
from benchmarks.service.parts import WIDE, serving
from benchmarks.simulated.network import Network
from tests.support.api import ok

BATCHES, BATCH_ROWS, EVENT_ROWS = 3, 10_000, 5_000
QUIET_SITES, PAUSE = 100, 0.03


def fairness(databases):
    with serving(databases, WIDE) as (server, feed), ThreadPoolExecutor() as pool:
        ok(server.client.put("/programs/quiet", json=setup.RAINFALL | {"default": False}))
        history, quiet = 10 * QUIET_SITES, {"program": "quiet"}
        bodies = Network(history, QUIET_SITES).bodies(0, None)
        ok(server.client.post("/score/batch", json={"observations": bodies[:history]}, params=quiet))
        rescored(feed.database, 2)
        noise, stop = (
            np.random.default_rng(0).normal(0, 1, EVENT_ROWS + 5).round().tolist(),
            threading.Event(),
        )
        event = [{"observer": f"o{n}", "value": 20 + off, "event": "e"} for n, off in enumerate(noise)]
        batches = [*(feed.take(BATCH_ROWS) for _ in range(BATCHES)), event[:EVENT_ROWS]]
        batches = [orjson.dumps({"observations": rows}) for rows in batches]

        def timed(path, **options):
            began = time.perf_counter()
            server.client.post(
                path, headers={"Content-Type": "application/json"}, **options
            ).raise_for_status()
            return time.perf_counter() - began

        def calls():
            return [
                timed("/score", json=body, params=quiet) for body in bodies[history:] if not stop.wait(PAUSE)
            ]

        def lags():
            return [rescored(feed.database, 2) for _ in iter(lambda: stop.wait(0.2), True)]

        waits, behind = pool.submit(calls), pool.submit(lags)
        try:
            taken = [timed("/score/batch", content=body) for body in batches]
            lag = rescored(feed.database)
        finally:
            stop.set()
        median, high, worst = 1000 * np.percentile(waits.result(), [50, 99, 100])
        print(f"The busy program's batches take {np.round(taken, 1)} s, and are rescored {lag:.1f} s later")
        print(
            f"The other's {len(waits.result())} calls: median {median:.0f} ms, "
            f"99th percentile {high:.0f} ms, worst {worst:.0f} ms"
        )
        print(f"Its rescoring follows within {max(behind.result()):.1f} s")
        late = [(timed("/score", json=body), rescored(feed.database)) for body in event[EVENT_ROWS:]]
        print(
            "One more reading of the event: {:.2f} s, and {:.2f} s until rescored".format(
                *np.median(late, axis=0)
            )
        )
