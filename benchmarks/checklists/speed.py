"""Training and scoring through the service, on SQLite."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from app.core.programs import service as programs
from app.core.training.startup import open_database
from app.demo.checklists import as_submitted, bird_program
from app.inference.species.data import Checklists
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit
from app.storage.database import Database
from benchmarks.checklists.flags import load
from benchmarks.checklists.service import imported, run

Rows = Iterator[dict[str, Any]]
SPECIES = 40


def speed() -> Rows:
    yield _measure("kerala-atlas", load("kerala-atlas"))
    yield _measure("district", load("district"))


def scale() -> Rows:
    """Short lists and many species are the dearest."""
    for checklists in (5_300, 10_600, 21_200):
        yield _measure("simulated", bird_program(checklists, checklists // 50, 1_000).lists)


def _measure(name: str, lists: Checklists) -> dict[str, Any]:
    with imported(lists) as folder:
        size = {"data": name, "lists": len(lists), "records": len(lists.species), "species": len(lists.names)}
        training = run(folder, "train", "--program", "birds")
        database = open_database(f"sqlite:///{folder}/birds.db")
        return size | training | _score(database, lists, "usual") | _score(database, lists, "wild")


def _score(database: Database, lists: Checklists, kind: str) -> dict[str, float]:
    """From the request's JSON to the durable answer: further visits to known sites, each with 40 species.

    A `usual` list is filled up with species as often as they are reported, and a `wild` one with any species.
    """
    with database.read() as connection:
        program_id = programs.find(connection, "birds").id
    random, times = np.random.default_rng(0), []
    for index, body in enumerate(as_submitted(lists[random.permutation(len(lists))[:300]])):
        own = [entry["name"] for entry in body["species"]]
        drawn = random.choice(lists.species if kind == "usual" else len(lists.names), 50 * SPECIES)
        names = [*dict.fromkeys([*own, *(lists.names[one] for one in drawn.tolist())])][:SPECIES]
        text = orjson.dumps(
            body | {"id": f"{kind}-{index}", "species": [{"name": name, "count": 2} for name in names]}
        )
        wall, cpu = time.perf_counter(), time.process_time()
        with database.write() as connection:
            outcome = submit(connection, program_id, [Checklist.model_validate_json(text)], time.time())[0]
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert outcome.status == "stored"
    wall, cpu = 1000 * np.median(times, axis=0)
    return {f"{kind} list, ms": wall, f"{kind} list, CPU ms": cpu}
