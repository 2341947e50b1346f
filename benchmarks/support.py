"""Large simulated databases for the benchmarks, filled through the product's own services."""

import hashlib
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from app.common import logs
from app.core.kind.submissions import History
from app.core.programs import service as programs
from app.core.reviews import service as reviews
from app.core.training.run import run_now
from app.core.training.startup import open_database
from app.demo.readings import RAIN_SLIPS, misread
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.migrations import FOLDER

AT_ONCE = 2_000


def simulated_rain(count, observers, seed=0):
    """Observers, readings and true values: everyone reads once a day."""
    random = np.random.default_rng(seed)
    observer = np.arange(count) % observers
    truth = np.minimum(9 * np.maximum(random.normal(0.5, 1.1, count), 0) ** 1.7, 190).round()
    value = misread(observer, truth, RAIN_SLIPS, random)[0].round(1)
    return observer, value, truth


def _place(observer):
    """As the load in `service/score.lua` gives it."""
    place = {"latitude": 27 + observer % 101 / 101, "longitude": 85 + observer % 97 / 97}
    return {"site": f"s{observer}"} | {name: round(degrees, 4) for name, degrees in place.items()}


def fill(url, count, observers, placed=False):
    """Fill `rainfall` up to today, and train it. It has verdicts on a tenth, or else sites and places."""
    logs.configure()
    database = open_database(url)
    observer, value, truth = simulated_rain(count, observers)
    verified = np.random.default_rng(1).random(count) < (0 if placed else 0.1)
    when = time.time() - 86_400 * np.arange(count, 0, -1) / observers
    for start in range(0, count, AT_ONCE):
        part = range(start, min(start + AT_ONCE, count))
        readings = [
            Reading(
                id=f"r{n:07}",
                observer=f"o{observer[n]}",
                value=float(value[n]),
                observed_at=datetime.fromtimestamp(round(when[n]), UTC),
                **(_place(int(observer[n])) if placed else {}),
            )
            for n in part
        ]
        with database.write() as connection:
            now = float(when[part[-1]])
            outcomes = submit(connection, 1, readings, now, history=History(queue=True))
            known = [n for n in part if verified[n]]
            verdicts = [
                {"verdict": "correct" if value[n] == truth[n] else "corrected", "true_value": float(truth[n])}
                for n in known
            ]
            rows = [outcomes[n - start].observations[0] for n in known]
            reviews.record(connection, programs.get(connection, 1), rows, verdicts, now)
    training = run_now(database, 1)
    assert training["activated"], training
    database.engine.dispose()


def big_database(copy_to: Path, count=1_000_000, observers=10_000, placed=False):
    """The URL of a copy of a filled SQLite database. The original is kept for later runs."""
    format = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("versions/*.py"))))
    folder = Path(tempfile.gettempdir()) / "fieldcheck-benchmarks"
    original = folder / f"{count}-{observers}-{placed}-{format.hexdigest()[:8]}.db"
    if not original.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fill(f"sqlite:///{scratch}/filling.db", count, observers, placed)
            Path(scratch, "filling.db").rename(original)
    with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(copy_to)) as copy:
        source.backup(copy)
    return f"sqlite:///{copy_to}"
