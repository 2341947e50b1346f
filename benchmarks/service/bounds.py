"""The memory that many programs take, and the answers while PostgreSQL is paused."""

import asyncio
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from statistics import median

import httpx
import numpy as np

from app.core.models import versions
from app.core.programs import service
from app.core.training import setup
from app.core.training.startup import open_database
from app.demo.checklists import as_submitted
from app.inference.species import methods
from benchmarks.simulated.district import district
from benchmarks.support import fill
from tests.support.api import ok
from tests.support.load import Load
from tests.support.postgres import Cluster, new_database
from tests.support.processes import ADMIN_KEY, Server, eventually, run_command

PROGRAMS = 1_000
OF_CHECKLISTS = 10  # one program in so many
SITES = 100
CALLS = 100  # of each kind, that wait at once


def programs(databases):
    """Each program has a trained model of its own to load, and together they overflow the cache."""
    url = databases.empty()
    fill(url, 30 * SITES, SITES)
    birds = district(1_000)
    checklist = as_submitted(birds[np.arange(1)])[0] | {"id": None}
    _add_programs(url, methods.fit("adaptive", birds, np.zeros(birds.observer.max() + 1)))

    with Server(url, "--no-worker") as server:

        def score(number, turn):
            if number % OF_CHECKLISTS:
                place = {"site": f"s{turn}", "latitude": 44 + turn / 100, "longitude": -72}
                when = datetime.now(UTC).isoformat()
                path, body = "/score", {"observer": f"o{turn}", "value": 3, "observed_at": when, **place}
            else:
                path, body = "/checklists", checklist
            began = time.perf_counter()
            ok(server.client.post(path, json=body, params={"program": f"p{number}"}))
            return (time.perf_counter() - began) * 1000

        for turn in range(2):
            taken = [score(number, turn) for number in range(PROGRAMS)]
        again = [[score(number, turn) for turn in range(2, 12)] for number in (0, 1)]
        print(f"{PROGRAMS:,} programs scored in turn, twice: at most {server.megabytes()} MB")
        print("| call | median, in turn | median, of one program |")
        print(f"| a reading | {median(taken[1::OF_CHECKLISTS]):.0f} ms | {median(again[1]):.0f} ms |")
        print(
            f"| a list, of {len(birds.names)} known species | {median(taken[::OF_CHECKLISTS]):.0f} ms "
            f"| {median(again[0]):.0f} ms |"
        )


def _add_programs(url, of_birds):
    """Training each would take an hour, so they get copies."""
    database, now = open_database(url), time.time()
    with database.read() as connection:
        of_rain = versions.active(connection, service.get(connection, 1))
    kinds = (setup.RAINFALL | {"default": False}, of_rain), ({"kind": "checklist"}, of_birds)
    for number in range(PROGRAMS):
        settings, model = kinds[number % OF_CHECKLISTS == 0]
        with database.write() as connection:
            program = setup.put(connection, f"p{number}", settings, now)
            versions.activate(connection, program, versions.add(connection, program, model, now, (0, 0)), now)
            service.update(connection, program, sweep_before=None)  # it has nothing to score again
    database.engine.dispose()


def paused(databases):
    """Always on PostgreSQL. It stops in the midst of a load, so in statements and commits."""
    with (
        nullcontext(databases.cluster) if databases.cluster else Cluster() as cluster,
        new_database(cluster.url) as url,
        Server(url) as server,
    ):
        eventually(lambda: "worker started" in server.output())
        for number in range(20):
            ok(server.client.put(f"/programs/p{number}", json=setup.RAINFALL | {"default": False}))
        with Load(server.url) as load:
            load.goes_on()
            with cluster.paused():
                print("| calls | at once | statuses | slowest |")
                for wave in ("as it stops", "later"):
                    for name, answers in asyncio.run(_at_once(server.url)).items():
                        statuses, seconds = zip(*answers, strict=True)
                        print(f"| {name}, {wave} | {len(answers)} | {set(statuses)} | {max(seconds):.1f} s |")
                began = time.perf_counter()
                command = run_command(url, "programs", "list")
                print(f"A command, after {time.perf_counter() - began:.1f} s: {command.stderr.strip()}")
            began = time.perf_counter()
            eventually(lambda: server.client.get("/health?ready=true").is_success)
            print(f"Ready again after {time.perf_counter() - began:.1f} s")
            load.goes_on()
        load.assert_stored_once(url)
        path = f"/trainings/{ok(server.client.post('/retrain'))['id']}"
        eventually(lambda: ok(server.client.get(path))["status"] == "succeeded")
        print("Each acknowledged reading and verdict is stored once, and the worker trains again")


async def _at_once(url):
    """Each call's status and seconds, by its name."""
    reading = {"observer": "asha", "value": 3}
    calls = {
        "POST /score": reading,
        "POST /score/batch": {"observations": [reading] * 2_000},
        "GET /observations": None,
        "GET /health?ready=true": None,
    }

    async def call(client, name, number):
        (method, path), began = name.split(), time.perf_counter()
        query = None if "?" in path else {"program": f"p{number % 20}"}
        response = await client.request(method, path, json=calls[name], params=query)
        return response.status_code, time.perf_counter() - began

    async def many(name):
        limits, headers = httpx.Limits(max_connections=None), {"Authorization": f"Bearer {ADMIN_KEY}"}
        async with httpx.AsyncClient(base_url=url, headers=headers, timeout=90, limits=limits) as client:
            return await asyncio.gather(*(call(client, name, number) for number in range(CALLS)))

    return dict(zip(calls, await asyncio.gather(*map(many, calls)), strict=True))
