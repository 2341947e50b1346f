"""The background worker. All that we know of DBOS is in this module."""

import threading
import time
from datetime import datetime
from typing import Any

import structlog
from dbos import DBOS, DBOSConfig, SetWorkflowID

from app.database import Database
from app.problems import Unavailable
from app.programs import service as programs
from app.settings import Settings
from app.training import run, service

POLL_SECONDS = 0.5

log = structlog.get_logger()
# Workflows' arguments are pickled, so they get ids and find the database here.
_database: Database


def work(database: Database, settings: Settings, stop: threading.Event) -> None:
    global _database
    _database = database
    DBOS(config=_config(database, settings))
    DBOS.launch()
    try:
        DBOS.register_queue("trainings", worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": "retrain",
                    "workflow_fn": retrain,
                    "schedule": settings.retrain_schedule,
                    "context": None,
                }
            ]
        )
        log.info("worker started", name=settings.worker_name)
        while not stop.wait(POLL_SECONDS):
            try:
                _hand_over()
            except Exception:
                log.exception("the worker could not look for work")
                stop.wait(5)
    finally:
        DBOS.destroy()


def _config(database: Database, settings: Settings) -> DBOSConfig:
    # On SQLite, a file of its own keeps DBOS's polling off our write lock.
    url = database.url.set(database=f"{database.path}.jobs") if database.path else database.url
    return {
        "name": "fieldcheck",
        "system_database_url": url.render_as_string(hide_password=False),
        "sys_db_pool_size": 5,
        # Pinned, or an upgrade would strand what the release before it had queued.
        "application_version": "1",
        "executor_id": settings.worker_name,
        "log_level": "WARNING",
    }


def _hand_over() -> None:
    """Our table of trainings is the record, so the API never needs DBOS. One workflow is one attempt."""
    with _database.read() as connection:
        ready = service.ready(connection, time.time())
    for training in ready:
        # The period lets another worker step in if the first died before it could start the attempt.
        period = int(time.time() // service.SILENT_SECONDS)
        with SetWorkflowID(f"training-{training['id']}-{training['attempt']}-{period}"):
            DBOS.enqueue_workflow("trainings", train, training["id"], training["attempt"])


@DBOS.workflow()
def train(id: int, attempt: int) -> None:
    try:
        run.run(_database, id, attempt)
    except Unavailable as error:
        log.warning("a training lost the database, and will be started again", training=id, cause=str(error))


@DBOS.workflow()
def retrain(scheduled: datetime, context: Any) -> None:
    """DBOS runs this once for each time in the schedule, however many workers there are."""
    with _database.read() as connection:
        ids = [program.id for program in programs.every(connection)]
    for id in ids:
        with _database.write() as connection:
            service.request_if_new_data(connection, id, time.time())
