"""Scoring a file without storing it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from app.core.kind.protocol import kind_of
from app.core.kind.submissions import History
from app.core.models import versions
from app.core.observers import profiles
from app.core.programs import service as programs
from app.exchange.exports.service import estimates_of
from app.exchange.imports import service as imports
from app.files.cells import Entry, Reader
from app.files.options import Options
from app.files.spool import Spool
from app.files.survey import Survey
from app.files.table import key
from app.files.values import guard, guard_cell
from app.files.writing import cell, csv_text
from app.inference.common import Progress, no_progress
from app.storage.database import Database
from app.storage.tables.programs import Program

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
        for field in _IGNORED:
            layout.places.pop(field, None)
        layout.require()
        self._reader, self._results = Reader(Survey(layout, progress)), Spool()
        self.rows, self.scored, self.refused = self._reader.size, 0, 0
        profiles.refresh(database, program.id)
        with database.read() as connection:
            program = programs.get(connection, program.id)
            model = versions.active(connection, program)
            self._estimates = estimates_of(connection, program, estimates_above)

        kind, done = kind_of(program), 0
        for entries, context in kind.batches_to_score(program, self._reader, model):
            with database.read() as connection:
                submissions = kind.submissions(connection, program, self._reader, [*entries, *context])
                for one in submissions if characteristics else ():
                    one.content.characteristics = (characteristics or {}).get(one.content.observer)
                kind.submit_rows(connection, program, self._reader, submissions, History(), dry_run=True)
            self._results.add((entry["serial"], None, None, self._cells(entry)) for entry in entries)
            progress((done := done + len(entries)) / self.rows, "Scoring")

    def lines(self) -> Iterator[str]:
        """CSV: the file's rows in order, each with its score or with why it has none.

        A row with several quantities comes once for each.
        """
        header, turns = self._reader.layout.table.header, max(len(self._reader.layout.measures), 1)
        added = [
            *(("quantity", "value", "qualifier") if turns > 1 else ()),
            *self._estimates.names,
            "problem",
        ]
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
            for chunk in self._reader.survey.chunks():
                rows = ([guard_cell(row[at]) for at in kept] for row in chunk.rows)
                yield csv_text([*row, *next(results)] for row in rows for _ in range(turns))

    def _cells(self, entry: Entry) -> list[Any]:
        if len(self._reader.layout.measures) > 1:
            return [*map(cell, (entry["quantity"], *(entry["value"] or (None, None)))), *self._score(entry)]
        return self._score(entry)

    def _score(self, entry: Entry) -> list[Any]:
        if "answer" in entry:
            self.scored += 1
            row = replace(entry["observation"], verdict=None)
            return [*map(cell, self._estimates.cells(row, orjson.loads(entry["answer"]))), None]
        if "refused" in entry:
            self.refused += 1
            column, cause = self._reader.blame(entry)
            problem = f"{column}: {cause}" if column else cause
        else:
            problem = (
                "no species was found"
                if entry["status"] == "stored" or entry.get("count") == 0
                else entry["status"]
            )
        return [*(None for _ in self._estimates.names), guard(problem)]
