"""python -m benchmarks.prompts [SET ...]: how often volunteers are asked to look again, on real data.

The older half of a set is imported and trained on, with no verdicts. The rest arrives live, a day at a time.
"""

import csv
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby

import numpy as np
import orjson

from app.core.kind.submissions import History
from app.core.training import setup
from app.core.training.run import run_now
from app.core.training.startup import open_database
from app.inference.readings.data import Quantity, Readings
from app.kinds.checklists import submit as checklists
from app.kinds.checklists.schemas import Checklist
from app.kinds.readings import submit as readings
from app.kinds.readings.schemas import Reading
from benchmarks import SHARED
from benchmarks.readings import datasets
from benchmarks.readings.networks import SERIES

MOST = 4_000  # in each half
UNDATED = 20  # arrive together


def of_readings(quantity: Quantity, data: Readings) -> tuple[dict, list[Reading]]:
    settings = {name: getattr(quantity, name) for name in ("unit", "minimum", "maximum", "accumulates")}
    sent = []
    for row in range(len(data))[-2 * MOST :]:
        fields = {
            "observer": f"o{data.observer[row]}",
            "value": "T" if data.qualifier[row] else float(data.value[row]),
        }
        if not np.isnan(data.time[row]):
            fields |= {"site": f"s{data.site[row]}", "observed_at": _time(data.time[row])}
        if not np.isnan(data.latitude[row]):
            fields |= {"latitude": float(data.latitude[row]), "longitude": float(data.longitude[row])}
        sent.append(Reading(**fields, event=f"e{data.event[row]}" if data.event[row] >= 0 else None))
    return settings, sent


def of_lists(name: str) -> tuple[dict, list[Checklist]]:
    found: dict[str, list[dict]] = {}
    for row in _rows(f"{name}/observations.csv"):
        count = int(row["count"]) if row.get("count") else None
        species = row.get("scientific_name") or row["species"]
        found.setdefault(row["checklist_id"], []).append({"name": species, "count": count})
    sent = []
    for row in _rows(f"{name}/visits.csv"):
        row = {"observed_at": row.get("date", ""), "observer": "unnamed"} | {
            k: v for k, v in row.items() if v
        }
        numbers = {
            key: float(row[key]) for key in ("latitude", "longitude", "duration_minutes") if row.get(key)
        }
        texts = {key: row[key] for key in ("observer", "observed_at", "site") if row[key]}
        sent.append(Checklist(**texts, **numbers, complete=True, species=found.get(row["checklist_id"], [])))
    return {"kind": "checklist"}, sorted(sent, key=lambda one: str(one.observed_at))


def prompts(settings: dict, sent: list, trained: bool) -> Iterator[dict | None]:
    submit, half = (checklists if "kind" in settings else readings).submit, len(sent) // 2
    with tempfile.TemporaryDirectory() as folder:
        database = open_database(f"sqlite:///{folder}/prompts.db")
        with database.write() as connection:
            program = setup.put(connection, "measured", settings, time.time())
            submit(connection, program.id, sent[:half], time.time(), history=History())
        if trained:
            run_now(database, program.id)
        days = groupby(enumerate(sent[half:]), lambda one: str(one[1].observed_at or one[0] // UNDATED)[:10])
        for _, day in days:
            with database.write() as connection:
                outcomes = submit(connection, program.id, [one for _, one in day], time.time())
            yield from (orjson.loads(answer)["prompt"] for one in outcomes for answer in one.answers)
        database.engine.dispose()


def _rows(name: str) -> list[dict[str, str]]:
    with open(SHARED / "checklists" / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def main() -> None:
    real = {name: made for name, (made, _) in SERIES.items()} | {
        "nepal": datasets.nepal,
        "flocks": datasets.flocks,
    }
    for name in sys.argv[1:] or [*real, "kerala-atlas", "mhb2014", "hbef2015"]:
        if name in real:
            data = real[name]()
            settings, sent = of_readings(data.quantity, data.readings)
        else:
            settings, sent = of_lists(name)
        for trained in (False, True):
            asked = list(prompts(settings, sent, trained))
            codes = Counter(one["code"] for one in asked if one)
            model = "trained" if trained else "starter"
            print(
                f"{name}, {model}: {codes.total() / len(asked):.2%} of {len(asked):,}",
                dict(codes),
                flush=True,
            )


if __name__ == "__main__":
    main()
