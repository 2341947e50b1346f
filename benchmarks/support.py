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


def everyone_daily(count, observers):
    """The fields of readings that have no place, and their true values."""
    observer, value, truth = simulated_rain(count, observers)
    days_ago = np.arange(count, 0, -1) / observers
    return {"observer": np.char.add("o", observer.astype(str)), "value": value}, days_ago, truth


def everyone_placed(count, observers):
    """With sites and places, as the load in `service/score.lua` gives them."""
    fields, days_ago, truth = everyone_daily(count, observers)
    site = np.arange(count) % observers
    place = {"latitude": (27 + site % 101 / 101).round(4), "longitude": (85 + site % 97 / 97).round(4)}
    return fields | place | {"site": np.char.add("s", site.astype(str))}, days_ago, truth


def network(count, observers):
    """The same of gauges 10 km apart under one weather. The site `s0` has a hundredth of all readings."""
    random, side = np.random.default_rng(0), int(np.ceil(observers**0.5))
    early = max(count // 100 - count // observers, 0)
    site = np.append(np.zeros(early, int), np.arange(count - early) % observers)
    day = np.append(np.arange(early), early + np.arange(count - early) // observers)
    north, east = (np.array(np.divmod(np.arange(observers), side)) + random.random((2, observers)))[:, site]
    wetness, phase, other = random.normal([[0.3], [0], [0]], [[0.9], [9], [9]], (3, day[-1] + 1))[:, day]
    wetness += 0.6 * np.sin(north / 4 + phase) * np.sin(east / 4 + other) + random.normal(0, 0.12, count)
    truth = np.minimum(9 * np.maximum(wetness, 0) ** 1.7, 190).round()
    fields = {
        "observer": np.char.add("o", site.astype(str)),
        "site": np.char.add("s", site.astype(str)),
        "value": misread(site, truth, RAIN_SLIPS, random)[0],
        "latitude": (44 + north / 11.1).round(4),
        "longitude": (-72 + east / 8).round(4),
    }
    return fields, day[-1] - day + random.uniform(0, 0.08, count), truth


def fill(url, count, observers, simulate=everyone_daily):
    """Fill `rainfall` up to today, and train it. A tenth has verdicts, but for `everyone_placed`."""
    logs.configure()
    database = open_database(url)
    fields, days_ago, truth = simulate(count, observers)
    value = fields["value"]
    verified = np.random.default_rng(1).random(count) < (0 if simulate is everyone_placed else 0.1)
    when = time.time() - 86_400 * days_ago
    for start in range(0, count, AT_ONCE):
        part = range(start, min(start + AT_ONCE, count))
        readings = [
            Reading(
                id=f"r{n:07}",
                observed_at=datetime.fromtimestamp(round(when[n]), UTC),
                **{name: column[n].item() for name, column in fields.items()},
            )
            for n in part
        ]
        with database.write() as connection:
            now = float(when[part].max())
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


def big_database(copy_to: Path, count=1_000_000, observers=10_000, simulate=everyone_daily):
    """The URL of a copy of a filled SQLite database. The original is kept for later runs."""
    format = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("versions/*.py"))))
    folder = Path(tempfile.gettempdir()) / "fieldcheck-benchmarks"
    original = folder / f"{simulate.__name__}-{count}-{observers}-{format.hexdigest()[:8]}.db"
    if not original.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fill(f"sqlite:///{scratch}/filling.db", count, observers, simulate)
            Path(scratch, "filling.db").rename(original)
    with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(copy_to)) as copy:
        source.backup(copy)
    return f"sqlite:///{copy_to}"
