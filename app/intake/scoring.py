"""Scoring a file without storing it."""

import time
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
from cachetools import LRUCache

from app.database import Database
from app.inference.common import Progress, no_progress
from app.intake import readings
from app.intake.cells import Entry, Reader
from app.intake.imports import service as imports
from app.intake.layout import Options
from app.intake.spool import BATCH_BYTES, Spool, batched, weight
from app.intake.submissions import file_kind
from app.intake.table import key
from app.intake.values import guard, guard_cell
from app.observations.store import History
from app.observers import profiles
from app.outbound.export import csv_text
from app.outbound.export_estimates import estimates_of
from app.programs.service import Program
from app.training import versions

ROWS_AT_ONCE = {"reading": 20_000, "checklist": 100_000}
CONTEXT_ROWS = 40_000  # from other batches
_IGNORED = ("true_value", "true_species", "verdict", "note")


class Scoring:
    """Making one scores the whole file, so a refusal comes before any output."""

    def __init__(
        self,
        database: Database,
        program: Program,
        path: Path,
        options: Options,
        characteristics: Mapping[str, Mapping[str, str | None]] | None = None,
        progress: Progress = no_progress,
        estimates_above: float | None = None,
    ) -> None:
        layout = imports.layout_of(database, program, path, options)
        layout.require()
        for field in _IGNORED:
            layout.places.pop(field, None)
        self._reader, self._results = Reader(layout, program), Spool()
        self.rows, self.scored, self.refused = self._reader.size, 0, 0
        profiles.refresh(database, program.id)
        with database.read() as connection:
            model = versions.active(connection, program)
        self._estimates = estimates_of(program, model, estimates_above)

        kind, done = file_kind(program), 0
        for entries, context in self._batches(program, model):
            submissions = kind.submissions(self._reader, [*entries, *context])
            for one in submissions if characteristics else ():
                one.content.characteristics = (characteristics or {}).get(one.content.observer)
            with database.read() as connection:
                kind.submit(connection, program, submissions, time.time(), History(), dry_run=True)
            self._results.add((entry["row"], None, None, self._cells(entry)) for entry in entries)
            progress((done := done + len(entries)) / self.rows, "Scoring")

    def lines(self) -> Iterator[str]:
        """CSV: the file's rows in order, each with its score or with why it has none."""
        header, added = self._reader.layout.table.header, [*self._estimates.names, "problem"]
        # A file that was scored or exported before gives up its old scores. Another's own `estimate` stays.
        taken, was_scored = set(map(key, added)), "best_value_source" in header
        kept = {
            at: f"submitted_{name}" if key(name) in taken else guard_cell(name)
            for at, name in enumerate(header)
            if name and not (was_scored and key(name) in taken)
        }
        yield csv_text([[*kept.values(), *added]])
        with self._results:
            results = self._results.by_row()
            for chunk in self._reader.chunks():
                yield csv_text([*(guard_cell(row[at]) for at in kept), *next(results)] for row in chunk.rows)

    def _cells(self, entry: Entry) -> list[Any]:
        if "answer" in entry:
            self.scored += 1
            row = entry["observation"] | {"verdict": None}
            return [*self._estimates.cells(row, orjson.loads(entry["answer"])), None]
        if "refused" in entry:
            self.refused += 1
            field, cause = entry["refused"]
            problem = f"{self._reader.column_name(field)}: {cause}" if field else cause
        else:
            problem = "no species was found" if entry["status"] == "stored" else entry["status"]
        return [*(None for _ in self._estimates.names), guard(problem)]

    def _batches(self, program: Program, model: Any) -> Iterator[tuple[list[Entry], list[Entry]]]:
        """Each with the rows of other batches that are its context."""
        reader, size = self._reader, ROWS_AT_ONCE[program.kind]
        if (
            program.kind != "reading"
            or reader.size <= size
            or reader.places.keys().isdisjoint(("event", "observed_at"))
        ):
            yield from ((entries, []) for entries in file_kind(program).batches(reader, size))
            return
        margin = model.reach.seconds if model.reach and "latitude" in reader.places else None
        # Each observer's reading before the batch, which tells of a gap.
        latest: LRUCache[str, Entry] = LRUCache(BATCH_BYTES, weight)
        with readings.spooled(reader) as spool:
            spool.index()
            for entries in batched(spool.by_time(), size):
                times = [seconds for entry in entries if (seconds := entry.get("observed_at")) is not None]
                events = {entry.get("event") for entry in entries}
                around = chain(
                    (dict(latest[id]) for id in {entry["observer"] for entry in entries} & latest.keys()),
                    chain.from_iterable(spool.of_bunch(event) for event in events if event),
                    spool.between(times[0] - margin, times[-1] + margin) if times and margin else (),
                )
                own = {entry["row"] for entry in entries}
                unseen = (entry for entry in around if entry["row"] not in own)
                others = next(batched(unseen, CONTEXT_ROWS), [])
                context = list({entry["row"]: entry for entry in others}.values())
                if program.accumulates:
                    latest.update({entry["observer"]: dict(entry) for entry in entries if entry["value"]})
                yield entries, context
