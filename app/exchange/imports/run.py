"""Importing a file, a short transaction at a time, so that requests are answered meanwhile."""

import time
from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.core.access import actions
from app.core.kind.protocol import kind_of
from app.core.kind.submissions import History
from app.core.models import trainings, versions
from app.core.observations import refreshing
from app.core.observers import profiles
from app.core.observers.names import Name
from app.core.programs import service as programs
from app.core.training.run import run_now
from app.exchange.forms import erasure as erased
from app.exchange.imports import erasure, identity, queueing, reporting, service, verdicts
from app.exchange.imports.schemas import Report
from app.files import sources
from app.files.cells import Entry, Reader
from app.files.layout import Layout
from app.files.options import Options
from app.files.spool import batched
from app.files.submissions import Submission
from app.files.survey import Survey
from app.inference.common import Progress, no_progress
from app.kinds.checklists.sources import is_extract
from app.storage.database import Database, roomy
from app.storage.tables.observations import in_program
from app.storage.tables.programs import Program

ROWS_AT_ONCE = 2_000
ROUGH_AT_ONCE = 4_000  # these are scored in less time, but live readings wait for the same lock
FEWEST_TO_TRAIN = 100  # observations in the program; from fewer, a model knows less than its starter
LARGE = 100_000  # a small file does not wait for the training of a program with more
UNTRAINED = "The model is untrained, so what it doubts is a rough guess."


class Import:
    """Making one checks the whole file and stores nothing. `run` does the rest."""

    def __init__(
        self,
        database: Database,
        program: Program,
        path: Path,
        options: Options,
        *,
        name: str | None = None,
        queue: bool = False,
        dry_run: bool = False,
        train: bool = True,
        layout: Layout | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.database, self.program, self.dry_run, self._train = database, program, dry_run, train
        self.layout = layout = layout or service.layout_of(database, program, path, options)
        layout.require()
        self.reader = Reader(Survey(layout, progress))
        self.report = Report(
            name=(name or path.name).encode(errors="replace").decode()[:200],
            status="dry_run" if dry_run else "unfinished",
            created_at=time_of(int(time.time()), program.zone),
            format=layout.format.name,
            columns=layout.columns()
            | {name: layout.table.header[at] for name, at in layout.covariates.items()},
            unused_columns=list(layout.unused().values()),
            rows=self.reader.survey.rows,
            queued=queue,
        )
        self._tally = reporting.Tally(self.reader, self.report)
        self._tried: dict[int, int] = {}
        self._rough = False
        self.row_numbers: dict[int, int] | None = None  # by observation key. Set it, to have it filled.

    def run(self, progress: Progress = no_progress) -> Report:
        report, kind = self.report, kind_of(self.program)
        with self.database.read() as connection:  # its sequence tells what was stored before
            self.program = programs.get(connection, self.program.id)
            is_trained = versions.get(connection, self.program)["trained"]
        self._rough = (
            self.reader.size >= LARGE
            and kind.MEASURES
            and not (is_trained or report.queued or "event" in self.reader.survey.filled)
        )
        if not self.dry_run:
            digest = sources.digest(self.layout.table.path)
            with self.database.write() as connection:
                programs.lock(connection, self.program.id)
                report.id = service.begin(connection, self.program, digest, time.time())
                service.save(connection, report)
        only_verdicts = self.layout.only_verdicts()
        batches = (
            batched(self.reader.entries(), ROWS_AT_ONCE)
            if only_verdicts
            else kind.batches(self.program, self.reader, ROUGH_AT_ONCE if self._rough else ROWS_AT_ONCE)
        )
        progress(0, "Putting the rows in order")
        for entries in batches:
            made = None
            if not only_verdicts:
                with self.database.read() as connection:
                    made = kind.submissions(connection, self.program, self.reader, entries)
            self._store(entries, made)
            progress(report.done / self.reader.size, "Importing")

        self._tally.finish()
        if not self.dry_run:
            refused_rows = self.refused_rows() if report.refused else None
            report.status = "finished"
            with self.database.write() as connection:
                programs.lock(connection, self.program.id)
                chosen = self._choices() if report.stored or report.updated or report.duplicate else {}
                service.save(connection, report, refused_rows=refused_rows, choices=chosen or None)
                self._hide_erased(connection)
                actions.record(
                    connection, self.program.name, "file imported", id=report.id, stored=report.stored
                )
            progress(1, "Updating observers")
            profiles.refresh(self.database, self.program.id)
            self._learn(progress)
        return self.report

    def _learn(self, progress: Progress) -> None:
        """Train, and only then say what looks wrong. The rows are safe whatever happens here."""
        report, database, id = self.report, self.database, self.program.id
        if not (self._train and report.id and (report.stored or report.updated or report.verdicts)):
            return
        with database.read() as connection:
            program = programs.get(connection, id)
            size = connection.execute(sa.select(sa.func.count()).where(in_program(id))).scalar_one()
            is_trained = versions.get(connection, program)["trained"]
        is_due = size >= FEWEST_TO_TRAIN
        if is_due and is_trained and size > LARGE and report.stored + report.verdicts < size / 10:
            with database.write() as connection:
                report.training = trainings.request(connection, id, "import", time.time())["id"]
            report.notes.append("A training is queued. The present model has judged these rows.")
        elif is_due:
            training = run_now(database, id, progress, "import")
            report.training, is_trained = training["id"], is_trained or training["activated"]
            report.notes.append(
                f"Model version {training['model_version']} has learned from it, and is active."
                if training["activated"]
                else f"The training that followed gave no new active model. {training['reason']}"
            )
        progress(0, "Looking for errors")
        refreshing.catch_up(database, id)
        report.suspect, report.doubtful = queueing.count_doubts(
            database,
            id,
            report.id,
            lambda done: progress(done / max(report.stored, done), "Looking for errors"),
        )
        if not is_trained and (report.suspect or report.doubtful):
            report.notes.append(UNTRAINED)
        with database.write() as connection:
            service.save(connection, report)

    def refused_rows(self) -> str:
        return self._tally.refused_rows(
            reporting.read_as(self.reader, self.report.id, is_extract(self.reader))
        )

    def _choices(self) -> dict:
        chosen = self.layout.choices()
        chosen.labels = {label: name for label, name in self.reader.amounts.named.items() if label != name}
        chosen.extracts = is_extract(self.reader)
        return chosen.model_dump(exclude_defaults=True)

    def _store(self, entries: list[Entry], submissions: list[Submission] | None) -> None:
        """A dry run does just the same, and rolls it back."""
        if self.dry_run and submissions:
            submissions = [one for one in submissions if not self._was_tried(one)]
        with self.database.write() as connection, roomy(connection):
            now = time.time()
            history = History(self.report.id or -1, self.report.queued, self.report.stored, self._rough)
            if submissions is None:
                verdicts.match(connection, self.program, entries)
            else:
                programs.lock(connection, self.program.id)
                submissions = identity.leave_out_erased(connection, self.program, submissions)
                kind_of(self.program).submit_rows(
                    connection, self.program, self.reader, submissions, history, False
                )
            self.report.verdicts += verdicts.record(connection, self.program, entries, self.report.id, now)
            self._tally.count(entries)
            self._end(connection, submissions or [])
        if self.row_numbers is not None:
            stored = (
                entry for entry in entries if entry.get("status") == "stored" and entry.get("observation")
            )
            self.row_numbers |= {entry["observation"].key: entry["row"] for entry in stored}
        self.database.give_way()

    def _hide_erased(self, connection: Connection) -> None:
        """An old file's name and refused rows must not bring an erased person's name back."""
        assert self.report.id
        for id in erased.gone(connection, self.program, self._tally.names["observer"]):
            erasure.erase(connection, self.program, Name.of(connection, self.program, id), self.report.id)
            self.report = service.get(connection, self.program, self.report.id)

    def _end(self, connection: Connection, submissions: Sequence[Submission]) -> None:
        if not self.dry_run:
            return service.save(connection, self.report)
        connection.rollback()
        for one in submissions:
            if one.entries[0].get("status") == "stored":
                self._tried[hash(one.content.id)] = hash(repr(vars(one.content)))

    def _was_tried(self, submission: Submission) -> bool:
        """A dry run's earlier batches are gone from the database, so it remembers their ids itself."""
        earlier = self._tried.get(hash(submission.content.id))
        if earlier is None:
            return False
        for entry in submission.entries:
            if earlier == hash(repr(vars(submission.content))):
                entry["status"] = "duplicate"
            else:
                entry["refused"] = "id", "an earlier row has this id, with other content"
        return True
