"""Training and scoring through the service, on SQLite."""

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import orjson

from app.core.kind.submissions import History
from app.core.training import run, setup
from app.core.training.startup import open_database
from app.demo.checklists import as_submitted, bird_program
from app.demo.district import district
from app.inference.species.data import Checklists
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit
from app.storage.database import Database
from benchmarks.checklists_data import survey

Rows = Iterator[dict[str, Any]]
SPECIES = 40
STORED_AT_ONCE = 1_000


def speed() -> Rows:
    yield _measure("kerala-atlas", survey("kerala-atlas"))
    yield _measure("district", district(3_500))


def scale() -> Rows:
    """Short lists and many species are the dearest."""
    for checklists in (5_000, 10_000, 20_000):
        yield _measure("simulated", bird_program(checklists, checklists // 50, 1_000).lists)


def _measure(name: str, lists: Checklists) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/birds.db"
        database = open_database(url)
        with database.write() as connection:
            program = setup.put(connection, "birds", {"kind": "checklist"}, time.time())
        for start in range(0, len(lists), STORED_AT_ONCE):
            bodies = as_submitted(lists[np.arange(start, min(start + STORED_AT_ONCE, len(lists)))])
            part = [Checklist.model_validate(body | {"id": f"{start}/{body['id']}"}) for body in bodies]
            with database.write() as connection:
                submit(connection, program.id, part, time.time(), history=History())
        # A process of its own, so that the peak of memory is the training's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            training = pool.submit(_train, url, program.id).result()
        size = {"data": name, "lists": len(lists), "records": len(lists.species), "species": len(lists.names)}
        return size | training | _score(database, program.id, lists)


def _train(url: str, program_id: int) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    training = run.run_now(open_database(url), program_id)
    assert training["activated"], training["reason"]
    return {
        "training, s": time.perf_counter() - wall,
        "training, CPU s": time.process_time() - cpu,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def _score(database: Database, program_id: int, lists: Checklists) -> dict[str, float]:
    """From the request's JSON to the durable answer: further visits to known sites, each with 40 species."""
    random, times = np.random.default_rng(0), []
    for index, body in enumerate(as_submitted(lists[random.permutation(len(lists))[:300]])):
        own = [entry["name"] for entry in body["species"]]
        names = [*dict.fromkeys([*own, *random.permutation(lists.names).tolist()])][:SPECIES]
        text = orjson.dumps(
            body | {"id": f"new-{index}", "species": [{"name": name, "count": 2} for name in names]}
        )
        wall, cpu = time.perf_counter(), time.process_time()
        with database.write() as connection:
            outcome = submit(connection, program_id, [Checklist.model_validate_json(text)], time.time())[0]
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert outcome.status == "stored"
    wall, cpu = 1000 * np.median(times, axis=0)
    return {"a list, median ms": wall, "a list, CPU ms": cpu}
