"""One training from start to finish, alike in the worker and in `fieldcheck train`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.common.problems import Unavailable
from app.core.models import trainings, versions
from app.core.observations import refreshing
from app.core.observers import profiles
from app.core.programs import service as programs
from app.core.training import candidate
from app.inference.common import CannotFit, Progress, no_progress
from app.storage.database import Database, Row
from app.storage.tables.imports import imports

HEARTBEAT_SECONDS = 1
PROFILES_AHEAD = 100_000  # held in memory, at about 2 kB each

log = structlog.get_logger()


def run(database: Database, id: int, attempt: int, progress: Progress = no_progress) -> None:
    """If the database fails meanwhile, the heartbeat stops and the training is started again."""
    with database.write() as connection:
        training = trainings.start(connection, id, attempt, time.time())
    if training is None:
        return
    stored: Row = {}  # once there is a new version, nothing that goes wrong can unsay it
    with _heartbeat(database, training, progress) as progress:
        try:
            made = candidate.make(database, training["program_id"], progress)
            progress(0.95, "Updating observers")
            ready = _profiles_ahead(database, training, made)
            outcome = stored = {"status": "succeeded"} | _store(database, training, made)
            profiles.keep(database, training["program_id"], stored["model_version"], ready)
            progress(0.97, "Scoring the queue again")
            refreshing.catch_up(database, training["program_id"])
        except Unavailable:
            raise
        except CannotFit as error:
            outcome = _failed(str(error))
        except Exception as error:
            log.exception("training failed", training=id)
            outcome = _failed(f"An unexpected {type(error).__name__}. See the worker's log.")
        except KeyboardInterrupt:
            _finish(database, training, stored or _failed("It was interrupted."))
            raise
        _finish(database, training, stored or outcome)


def run_now(
    database: Database, program_id: int, progress: Progress = no_progress, cause: str = "command"
) -> Row:
    """Train in this process, after any training of the program that is under way."""
    with database.write() as connection:
        id = trainings.request(connection, program_id, cause, time.time())["id"]
    while True:
        with database.read() as connection:
            training = trainings.get(connection, programs.get(connection, program_id), id)
            ready = [
                one for one in trainings.ready(connection, time.time()) if one["program_id"] == program_id
            ]
        if training["finished_at"]:
            return training
        if ready:
            run(database, ready[0]["id"], ready[0]["attempt"], progress)
        else:
            progress(training["progress"], "Waiting for a training in another process")
            time.sleep(0.5)


def _profiles_ahead(database: Database, training: Row, made: candidate.Candidate) -> list[list[Row]]:
    """Made before the model goes live. After that, each would be made while a request waited for it."""
    with database.read() as connection:
        program = programs.get(connection, training["program_id"])
    if program.held or not made.acceptable or versions.basis(program) != made.basis:
        return []
    parts = profiles.make(database, replace(program, trained_sequence=made.sequence), made.model, sa.true())
    return list(islice(parts, PROFILES_AHEAD // profiles.MADE_AT_ONCE))


def _store(database: Database, training: Row, made: candidate.Candidate) -> Row:
    with database.write() as connection:
        program = programs.lock(connection, training["program_id"])
        if not trainings.report(connection, training, heartbeat_at=time.time()):
            raise CannotFit("Another worker has taken this training over.")
        if versions.basis(program) != made.basis:
            raise CannotFit("The program's settings changed while it ran.")
        if program.invalidated_sequence > made.sequence or _is_undoing(connection, program.id):
            raise CannotFit("Data that it had read was voided or undone while it ran.")
        version = versions.add(
            connection, program, made.model, time.time(), (made.sequence, made.last_review_id)
        )
        activated = made.acceptable and not program.held
        if activated:
            versions.activate(connection, program, version, time.time())
        held = (
            f" A rollback holds version {program.active_version} until an admin lifts it."
            if program.held
            else ""
        )
        reason = f"{'Activated' if activated else 'Not activated'}. {made.reason}{held}"
        outcome = {
            "model_version": version,
            "activated": activated,
            "reason": reason,
            "comparison": made.comparison,
        }
        trainings.report(connection, training, **outcome)
    return outcome


def _is_undoing(connection: Connection, program_id: int) -> bool:
    return bool(connection.scalar(sa.select(imports.c.id).filter_by(program_id=program_id, status="undoing")))


def _failed(reason: str) -> Row:
    return {"status": "failed", "reason": reason}


def _finish(database: Database, training: Row, outcome: Row) -> None:
    with database.write() as connection:
        trainings.finish(connection, training, time.time(), **outcome)
    if training["cause"] not in ("command", "import"):  # which tell their user themselves
        log.info("training finished", training=training["id"], **outcome)


@contextmanager
def _heartbeat(database: Database, training: Row, progress: Progress) -> Iterator[Progress]:
    """Say that the training is alive, and how far it is, for as long as the block runs."""
    latest: Row = {}
    done = threading.Event()

    def note(share: float, step: str) -> None:
        latest.update(progress=float(share), step=step)
        progress(share, step)

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(Unavailable), database.write() as connection:
                trainings.report(connection, training, heartbeat_at=time.time(), **latest)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield note
    finally:
        done.set()
