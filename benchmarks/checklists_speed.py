"""Training and scoring through the service, on SQLite."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from app.core.programs import service as programs
from app.core.training.startup import open_database
from app.demo.checklists import as_submitted, bird_program
from app.demo.district import district
from app.inference.species.data import Checklists
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit
from app.storage.database import Database
from benchmarks.checklists_data import survey
from benchmarks.checklists_service import run, write

Rows = Iterator[dict[str, Any]]
SPECIES = 40


def speed() -> Rows:
    yield _measure("kerala-atlas", survey("kerala-atlas"))
    yield _measure("district", district(4_200))


def scale() -> Rows:
    """Short lists and many species are the dearest."""
    for checklists in (5_300, 10_600, 21_200):
        yield _measure("simulated", bird_program(checklists, checklists // 50, 1_000).lists)


def _measure(name: str, lists: Checklists) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        write(lists, Path(folder, "lists.csv"))
        run(folder, "programs", "set", "birds", "--kind", "checklist")
        run(folder, "import", Path(folder, "lists.csv"), "--program", "birds")
        size = {"data": name, "lists": len(lists), "records": len(lists.species), "species": len(lists.names)}
        training = run(folder, "train", "--program", "birds")
        return size | training | _score(open_database(f"sqlite:///{folder}/birds.db"), lists)


def _score(database: Database, lists: Checklists) -> dict[str, float]:
    """From the request's JSON to the durable answer: further visits to known sites, each with 40 species."""
    with database.read() as connection:
        program_id = programs.find(connection, "birds").id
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
