"""The background worker. All that we know of DBOS is in this module.

Our own tables are the record of what there is to do, so the API never needs DBOS, and losing DBOS's
tables loses nothing. The worker hands each piece of work to DBOS as a job, by its ids alone.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import structlog
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID, SetWorkflowTimeout

from app.common.problems import Unavailable
from app.common.settings import Settings
from app.core.models import trainings
from app.core.programs import service as programs
from app.core.training import run
from app.exchange.forms import polling
from app.exchange.webhooks import outbox, sending
from app.storage.database import Database, Row

POLL_SECONDS = 0.5
EACH_MINUTE = "* * * * *"
SENT_AT_ONCE = 8  # to one webhook. Each has its own share, so a dead one holds up no other.
# A job that has run for this long is taken to have died with its worker, and makes way for another.
DELIVERY_SECONDS = 60
FORM_PAGE_SECONDS = 600
KEEP_JOBS_SECONDS = 600  # once finished; meanwhile their ids keep other workers from repeating them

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
        DBOS.register_queue("webhooks", partition_concurrency=SENT_AT_ONCE, polling_interval_sec=POLL_SECONDS)
        DBOS.register_queue("forms", polling_interval_sec=POLL_SECONDS)
        # DBOS runs each once for each time in its schedule, however many workers there are.
        schedules = {retrain: settings.retrain_schedule, poll_forms: EACH_MINUTE, tidy: EACH_MINUTE}
        DBOS.apply_schedules(
            [
                {"schedule_name": job.__name__, "workflow_fn": job, "schedule": schedule, "context": None}
                for job, schedule in schedules.items()
            ]
        )
        log.info("worker started", name=settings.worker_name)
        with _logged("look for lost deliveries"):
            _recover_deliveries()
        while not stop.wait(POLL_SECONDS):
            try:
                _hand_over_trainings()
                _hand_over_deliveries()
                _hand_over_forms()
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


def _hand_over_trainings() -> None:
    """One workflow is one attempt."""
    with _database.read() as connection:
        ready = trainings.ready(connection, time.time())
    for training in ready:
        # The period lets another worker step in if the first died before it could start the attempt.
        period = int(time.time() // trainings.SILENT_SECONDS)
        with SetWorkflowID(f"training-{training['id']}-{training['attempt']}-{period}"):
            DBOS.enqueue_workflow("trainings", train, training["id"], training["attempt"])


def _hand_over_deliveries() -> None:
    """One workflow is one attempt, and DBOS holds a retry until it is due."""
    for turn in outbox.collect(_database, time.time()):
        wait = turn["due_at"] - time.time()
        options = {
            "queue_partition_key": str(turn["webhook_id"]),
            "delay_seconds": wait if wait > 0 else None,
        }
        with _only_one(_name_of(turn), DELIVERY_SECONDS, **options):
            DBOS.enqueue_workflow("webhooks", deliver, turn["id"], turn["turn"])


def _hand_over_forms() -> None:
    with _database.read() as connection:
        due = polling.due(connection)
    for id in due:
        with _only_one(f"form-{id}", FORM_PAGE_SECONDS):
            DBOS.enqueue_workflow("forms", poll_form, id)


@DBOS.workflow()
def train(id: int, attempt: int) -> None:
    with _logged("train", training=id):
        run.run(_database, id, attempt)


@DBOS.workflow()
def deliver(id: int, turn: int) -> None:
    with _logged("deliver a webhook", delivery=id):
        sending.attempt(_database, id, turn)
        DBOS.wake_queue("webhooks")


@DBOS.workflow()
def poll_form(id: int) -> None:
    with _logged("poll a form", form=id):
        polling.poll(_database, id)


@DBOS.workflow()
def retrain(scheduled: datetime, context: Any) -> None:
    with _logged("look for programs to train"):
        with _database.read() as connection:
            ids = [program.id for program in programs.every(connection)]
        for id in ids:
            with _database.write() as connection:
                trainings.request_if_new_data(connection, id, time.time())


@DBOS.workflow()
def poll_forms(scheduled: datetime, context: Any) -> None:
    with _logged("look for forms to poll"), _database.write() as connection:
        polling.make_due(connection, time.time())


@DBOS.workflow()
def tidy(scheduled: datetime, context: Any) -> None:
    with _logged("tidy up"):
        _recover_deliveries()
        _forget_jobs()
        with _database.write() as connection:
            outbox.forget_old(connection, time.time())


# Within a step, DBOS does not store the answers to its own listings.
@DBOS.step()
def _recover_deliveries() -> None:
    """Find those whose job died with a worker, or was never made."""
    with _database.read() as connection:
        overdue = outbox.overdue(connection, time.time())
    if not overdue:
        return
    jobs = DBOS.list_queued_workflows(queue_name="webhooks", load_input=False, load_output=False)
    alive = {job.deduplication_id for job in jobs}
    if lost := [turn for turn in overdue if _name_of(turn) not in alive]:
        with _database.write() as connection:
            outbox.give_back(connection, lost)


@DBOS.step()
def _forget_jobs() -> None:
    before = datetime.fromtimestamp(time.time() - KEEP_JOBS_SECONDS, UTC).isoformat()
    while old := DBOS.list_workflows(completed_before=before, limit=500, load_input=False, load_output=False):
        DBOS.delete_workflows([job.workflow_id for job in old])


def _name_of(turn: Row) -> str:
    return f"delivery-{turn['id']}-{turn['turn']}"


@contextmanager
def _only_one(name: str, seconds: float, **options: Any) -> Iterator[None]:
    """While a job of this name waits or runs, on any worker, enqueuing it again does nothing."""
    once = SetEnqueueOptions(deduplication_id=name, duplication_policy="return-existing", **options)
    with once, SetWorkflowTimeout(seconds):
        yield


@contextmanager
def _logged(job: str, **ids: int) -> Iterator[None]:
    """DBOS would store an exception, and with it whatever data it quotes. Our tables bring the work back."""
    try:
        yield
    except Unavailable as error:
        log.warning(f"the worker could not {job}, and will try again", cause=str(error), **ids)
    except Exception:
        log.exception(f"the worker could not {job}", **ids)
