"""The background worker. All that we know of DBOS is in this module.

DBOS runs the schedules and the queues, retries a job after a passing fault, and resumes this worker's jobs
when it starts again. Three things stay with us, since it cannot do them:

- Asking for work. On SQLite its tables are in another file, so the API could not enqueue a job in its own
  transaction. Our rows say what is due, and the worker hands each over by its ids.
- Noticing that another worker has died, which takes DBOS's hosted service. So a training has a heartbeat,
  and other jobs a time limit.
- Waiting days to retry a webhook, which its log shows and an admin can cut short.
"""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

import structlog
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID, SetWorkflowTimeout

from app.common.problems import Unavailable
from app.common.settings import Settings
from app.core.models import trainings
from app.core.observations import refreshing
from app.core.observations.lease import Rank
from app.core.programs import caches
from app.core.programs import service as programs
from app.core.training import run
from app.erasure import programs as deletion
from app.erasure import pruning
from app.exchange.forms import polling
from app.exchange.imports import undoing
from app.exchange.webhooks import outbox, sending
from app.storage.database import TCP_LIMITS, Database

POLL_SECONDS = 0.5
EACH_MINUTE = "* * * * *"
EACH_HOUR = "30 * * * *"
SENT_AT_ONCE = 8  # to one webhook. Each has its own share, so a dead one holds up no other.
# A job that has run for this long is taken to have died with its worker, and makes way for another.
DELIVERY_SECONDS = 60
FORM_PAGE_SECONDS = 600
KEEP_JOBS_SECONDS = 600  # once finished; meanwhile their ids keep other workers from repeating them

log = structlog.get_logger()
# Workflows' arguments are pickled, so they get ids and find the database here.
_database: Database


class JobFailed(Exception):
    """DBOS stores a job's exception. This one names only the type of the real one, which may quote data."""


def job(work: Callable[..., None]) -> Callable[..., None]:
    """A workflow of one step, which DBOS tries again after a fault and then records as failed."""

    @DBOS.step(name=f"{work.__name__}_step", retries_allowed=True, interval_seconds=2, max_attempts=4)
    def step(*arguments: Any) -> None:
        try:
            return work(*arguments)
        except Exception as error:
            level = log.warning if isinstance(error, Unavailable) else log.error
            level("a job failed", job=work.__name__, exc_info=error)
            failure = type(error).__name__
        raise JobFailed(failure)

    return DBOS.workflow()(wraps(work)(lambda *arguments: step(*arguments)))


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
        schedules = {
            retrain: settings.retrain_schedule,
            poll_forms: EACH_MINUTE,
            tidy: EACH_MINUTE,
            prune: EACH_HOUR,
        }
        DBOS.apply_schedules(
            [
                {"schedule_name": one.__name__, "workflow_fn": one, "schedule": schedule, "context": None}
                for one, schedule in schedules.items()
            ]
        )
        threading.Thread(target=refreshing.keep_up, args=(database, stop, Rank.WORKER), daemon=True).start()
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
        "db_engine_kwargs": {"connect_args": {} if database.path else dict(TCP_LIMITS)},
        # Pinned, or an upgrade would strand what the release before it had queued.
        "application_version": "1",
        "executor_id": settings.worker_name,
        "log_level": "WARNING",
    }


def _hand_over() -> None:
    """One workflow is one attempt at a training or a delivery, or one page of a form."""
    with _database.read() as connection:
        caches.follow(connection)
        ready, forms = trainings.ready(connection, time.time()), polling.due(connection)
    for training in ready:
        # The period lets another worker step in if the first died before it could start the attempt.
        period = int(time.time() // trainings.SILENT_SECONDS)
        with SetWorkflowID(f"training-{training['id']}-{training['attempt']}-{period}"):
            DBOS.enqueue_workflow("trainings", train, training["id"], training["attempt"])
    for id in forms:
        with _only_one(f"form-{id}"), SetWorkflowTimeout(FORM_PAGE_SECONDS):
            DBOS.enqueue_workflow("forms", poll_form, id)
    turns = {f"delivery-{turn['id']}-{turn['turn']}": turn for turn in outbox.collect(_database, time.time())}
    # Listing those that wait is far cheaper than offering each again.
    waiting = turns and DBOS.list_queued_workflows(queue_name="webhooks", load_input=False, load_output=False)
    for one in waiting or ():
        turns.pop(one.deduplication_id or "", None)
    for name, turn in turns.items():
        with _only_one(name, str(turn["webhook_id"])), SetWorkflowTimeout(DELIVERY_SECONDS):
            DBOS.enqueue_workflow("webhooks", deliver, turn["id"], turn["turn"])


def _only_one(name: str, partition: str | None = None) -> SetEnqueueOptions:
    """While a job of this name waits or runs, on any worker, enqueuing it again does nothing."""
    return SetEnqueueOptions(
        deduplication_id=name, duplication_policy="return-existing", queue_partition_key=partition
    )


@job
def train(id: int, attempt: int) -> None:
    run.run(_database, id, attempt)


@job
def deliver(id: int, turn: int) -> None:
    sending.attempt(_database, id, turn)
    DBOS.wake_queue("webhooks")


@job
def poll_form(id: int) -> None:
    polling.poll(_database, id)


@job
def retrain(scheduled: datetime, context: Any) -> None:
    with _database.read() as connection:
        ids = [program.id for program in programs.every(connection)]
    for id in ids:
        with _database.write() as connection:
            trainings.request_if_new_data(connection, id, time.time())


@job
def poll_forms(scheduled: datetime, context: Any) -> None:
    with _database.write() as connection:
        polling.make_due(connection, time.time())


@job
def tidy(scheduled: datetime, context: Any) -> None:
    before = datetime.fromtimestamp(time.time() - KEEP_JOBS_SECONDS, UTC).isoformat()
    while old := DBOS.list_workflows(completed_before=before, limit=500, load_input=False, load_output=False):
        DBOS.delete_workflows([one.workflow_id for one in old])
    with _database.write() as connection:
        outbox.forget_old(connection, time.time())
    undoing.finish_undoing(_database)
    deletion.finish(_database)


@job
def prune(scheduled: datetime, context: Any) -> None:
    pruning.prune(_database, time.time())
