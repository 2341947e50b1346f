"""The default method as a user meets it: a file imported, trained on and exported by the command line."""

import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from app.demo.checklists import as_submitted, swap_relatives
from app.inference.common import Bools, Floats
from app.inference.species.data import Checklists
from benchmarks.checklists_flags import SEEDS, SETS, figures, load

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Exported:
    error: Floats  # a row a record
    flagged: Bools
    training: dict[str, float]


def untouched() -> Rows:
    for name in SETS:
        lists = load(name)
        found = import_train_export(lists)
        records, high = np.bincount(lists.species), found.error > 0.5
        rare = ((records < 0.005 * len(lists)) & ~lists.vague[: len(records)])[lists.species]
        yield {
            "data": name,
            "records": len(high),
            "above 0.5": high.sum(),
            "most of a species with over 500": (np.bincount(lists.species, high) / records.clip(1))[
                records > 500
            ].max(),
            "flagged": found.flagged.mean(),
            "of the rarities": found.flagged[rare].mean(),
        } | found.training


def planted() -> Rows:
    for name in SETS:
        simulated = swap_relatives(load(name), SEEDS[0])
        yield {"data": name} | figures(simulated, import_train_export(simulated.lists).error)


def import_train_export(lists: Checklists) -> Exported:
    with tempfile.TemporaryDirectory() as folder:
        sent, exported = Path(folder, "lists.csv"), Path(folder, "printed")
        write(lists, sent)
        run(folder, "programs", "set", "birds", "--kind", "checklist")
        run(folder, "import", sent, "--program", "birds")
        training = run(folder, "train", "--program", "birds")
        run(folder, "export", "--program", "birds")
        with exported.open(encoding="utf-8-sig", newline="") as file:
            rows = sorted(
                (row for row in csv.DictReader(file) if row["species"]), key=lambda row: int(row["id"])
            )
    error = np.array([float(row["error_probability"]) for row in rows])
    return Exported(
        error, np.array([row["flag_reason"] in ("likely_error", "unusual") for row in rows]), training
    )


def write(lists: Checklists, path: Path) -> None:
    """A row a record, whose id is its place in `lists`."""
    rows, number = [], iter(range(len(lists.species)))
    for body in as_submitted(lists):
        visit = {name: value for name, value in body.items() if name not in ("id", "species", "covariates")}
        visit |= {"checklist": body["id"]} | {f"covariates.{k}": v for k, v in body["covariates"].items()}
        entries = [
            {"id": next(number), "species": one["name"], "count": one.get("count")} for one in body["species"]
        ]
        rows += [visit | entry for entry in entries or [{"id": None, "species": None, "count": None}]]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def run(folder: str, *arguments: object) -> dict[str, float]:
    """One command, and what it cost. Its output is in the file `printed`."""
    environment = os.environ | {"FIELDCHECK_DATABASE_URL": f"sqlite:///{folder}/birds.db"}
    with Path(folder, "printed").open("w") as printed:
        command = [sys.executable, "-m", "app.cli", *map(str, arguments)]
        process = subprocess.Popen(command, env=environment, stdout=printed, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0, command
    return {"train, CPU s": used.ru_utime + used.ru_stime, "peak GB": used.ru_maxrss / 2**20}
