"""The default method as a user meets it: a file imported, trained on and exported by the command line."""

import csv
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from app.demo.checklists import Simulated, as_submitted
from app.inference.common import Bools, Floats
from app.inference.species.data import Checklists
from benchmarks.checklists.flags import SEEDS, SETS, figures, load
from benchmarks.cost import measure
from benchmarks.simulated.mistakes import swap_relatives

Rows = Iterator[dict[str, Any]]
CHECKOUT = os.environ.get("CHECKOUT")  # a folder with release 0.1.0, to measure that in place of this one
NO_TRAINING = [] if CHECKOUT else ["--no-train"]


@dataclass(frozen=True)
class Exported:
    error: Floats  # a row a record
    flagged: Bools
    training: dict[str, float]


def untouched() -> Rows:
    for name in SETS:
        lists = load(name)
        with imported(lists) as folder:
            found = train_and_export(folder)
        records, high = np.bincount(lists.species), found.error > 0.5
        rare = ((records < 0.005 * len(lists)) & ~lists.vague[: len(records)])[lists.species]
        of_species = np.bincount(lists.species, high) / records.clip(1)
        yield {
            "data": name,
            "records": len(high),
            "above 0.5": high.sum(),
            "most of a species with over 500": of_species[records > 500].max(),
            "flagged": found.flagged.mean(),
            "of the rarities": found.flagged[rare].mean(),
        } | found.training


def planted() -> Rows:
    """Then the flags on half of the lists get verdicts, and the other half is scored again."""
    for name in SETS:
        simulated = swap_relatives(load(name), SEEDS[0])
        lists, wrong = simulated.lists, simulated.wrong
        half = (np.random.default_rng(0).random(len(lists)) < 0.5)[lists.checklist]
        with imported(lists) as folder:
            before = after = train_and_export(folder)
            if before.flagged.any():  # 0.1.0 does not export its flags' reasons
                review(folder, simulated, before.flagged & half)
                after = train_and_export(folder)
        yield (
            {"data": name}
            | figures(simulated, before.error)
            | {
                "verdicts": (before.flagged & half).sum(),
                "the other half, before": average_precision_score(wrong[~half], before.error[~half]),
                "after": average_precision_score(wrong[~half], after.error[~half]),
            }
        )


@contextmanager
def imported(lists: Checklists) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        write(lists, Path(folder, "lists.csv"))
        run(folder, "programs", "set", "birds", "--kind", "checklist")
        run(folder, "import", Path(folder, "lists.csv"), "--program", "birds", *NO_TRAINING)
        yield folder


def review(folder: str, simulated: Simulated, records: Bools) -> None:
    """By a reviewer who never errs."""
    names, wrong = simulated.lists.names, simulated.wrong
    rows = [
        f"{one},corrected,{names[simulated.truth[one]]}" if wrong[one] else f"{one},correct,"
        for one in np.flatnonzero(records)
    ]
    Path(folder, "verdicts.csv").write_text("\n".join(["id,verdict,true_species", *rows]), "utf-8")
    run(folder, "import", Path(folder, "verdicts.csv"), "--program", "birds", *NO_TRAINING)


def train_and_export(folder: str) -> Exported:
    training = run(folder, "train", "--program", "birds")
    run(folder, "export", "--program", "birds")
    with Path(folder, "printed").open(encoding="utf-8-sig", newline="") as file:
        rows = sorted((row for row in csv.DictReader(file) if row["species"]), key=lambda row: int(row["id"]))
    error = np.array([float(row["error_probability"]) for row in rows])
    flagged = np.array([row.get("flag_reason") in ("likely_error", "unusual") for row in rows])
    return Exported(error, flagged, training)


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
    with Path(folder, "printed").open("w") as printed:
        cost = measure(f"sqlite:///{folder}/birds.db", *arguments, stdout=printed, cwd=CHECKOUT)
    return {"train, CPU s": cost.cpu_seconds, "peak GB": cost.megabytes / 1024}
