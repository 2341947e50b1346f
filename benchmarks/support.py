"""Large simulated databases for the benchmarks, filled through the product's own services."""

import hashlib
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from app.common import logs
from app.core.kind.submissions import History
from app.core.programs import service as programs
from app.core.reviews import service as reviews
from app.core.training.run import run_now
from app.core.training.startup import open_database
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.migrations import FOLDER
from benchmarks.simulated.network import Network

AT_ONCE = 2_000


def fill(url, count, sites):
    """Fill `rainfall` with a network's history, a tenth of it verified, and train it."""
    logs.configure()
    database, made = open_database(url), Network(count, sites)
    verified = np.random.default_rng(1).random(count) < 0.1
    for start in range(0, count, AT_ONCE):
        part = range(start, min(start + AT_ONCE, count))
        bodies = made.bodies(start, part.stop)
        readings = [Reading(id=f"r{n:07}", **body) for n, body in zip(part, bodies, strict=True)]
        with database.write() as connection:
            now = float(made.time[part].max())
            outcomes = submit(connection, 1, readings, now, history=History(queue=True))
            known = [n for n in part if verified[n]]
            verdicts = [
                {
                    "verdict": "correct" if made.value[n] == made.truth[n] else "corrected",
                    "true_value": float(made.truth[n]),
                }
                for n in known
            ]
            rows = [outcomes[n - start].observations[0] for n in known]
            reviews.record(connection, programs.get(connection, 1), rows, verdicts, now)
    training = run_now(database, 1)
    assert training["activated"], training
    database.engine.dispose()


def big_database(copy_to: Path, count=1_000_000, sites=1_000):
    """The URL of a copy of a filled SQLite database. The original is kept for later runs."""
    format = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("versions/*.py"))))
    folder = Path(tempfile.gettempdir()) / "fieldcheck-benchmarks"
    original = folder / f"{count}-{sites}-{format.hexdigest()[:8]}.db"
    if not original.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fill(f"sqlite:///{scratch}/filling.db", count, sites)
            Path(scratch, "filling.db").rename(original)
    with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(copy_to)) as copy:
        source.backup(copy)
    return f"sqlite:///{copy_to}"
