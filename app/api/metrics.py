"""Prometheus metrics. Latency is counted as it happens, and the rest is read from the database when asked."""

import os
import time
from functools import cache

import sqlalchemy as sa
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection

from app.api.callers import Admin, Db
from app.api.routing import new_router
from app.core.programs import service as programs
from app.storage.tables.observations import QUEUED, in_program, observations
from app.storage.tables.programs import Program
from app.storage.tables.training import UNFINISHED, models, trainings

LATEST = 1_000  # observations behind the flag rate
GAUGES = {
    "flag_rate": f"The share of the latest {LATEST} observations that is flagged. Imports do not count.",
    "queue_length": "Flagged observations with no verdict.",
    "queue_age_seconds": "How long ago the oldest item of the queue arrived.",
    "model_version": "The active model.",
    "model_age_seconds": "How long ago the active model was made.",
    "training_age_seconds": "How long ago the oldest unfinished training was asked for.",
    "training_failed": "1 if the latest finished training failed.",
}
_LATENCY = Histogram(
    "fieldcheck_request_duration_seconds",
    "From a request's headers to the end of its answer.",
    ["method", "route", "status"],
    buckets=[0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
    registry=None,
)

router = new_router("Operation")


@cache
def latency(method: str, route: str, status: int) -> Histogram:
    return _LATENCY.labels(method, route, status)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(caller: Admin, database: Db) -> PlainTextResponse:
    """This server's latency, and each program's flag rate, queue and model, as Prometheus reads them."""
    registry = CollectorRegistry()
    # Under `serve --workers`, each process counts in a file of this folder.
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    registry.register(multiprocess.MultiProcessCollector(None) if shared else _LATENCY)
    with database.read() as connection:
        registry.register(_Programs(connection))
        return PlainTextResponse(generate_latest(registry), media_type="text/plain; version=0.0.4")


class _Programs:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def collect(self) -> list[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"fieldcheck_{name}", meaning, labels=["program"])
            for name, meaning in GAUGES.items()
        }
        for program in programs.every(self._connection):
            for name, value in _figures(self._connection, program, time.time()).items():
                gauges[name].add_metric([program.name], value)
        return list(gauges.values())


def _figures(connection: Connection, program: Program, now: float) -> dict[str, float]:
    def age(query: sa.Select) -> float:
        return now - (connection.scalar(query) or now)

    c = observations.c
    latest = sa.select(c.flagged, c.history).where(in_program(program.id)).order_by(c.key.desc())
    flags = [flagged for flagged, history in connection.execute(latest.limit(LATEST)) if not history]
    # The queue's index holds keys, and they rise in order of arrival.
    queue = sa.select(sa.func.count(), sa.func.min(c.key)).where(c.program_id == program.id, QUEUED)
    length, oldest = connection.execute(queue).one()
    model = (models.c.program_id == program.id) & (models.c.version == program.active_version)
    its = trainings.c.program_id == program.id
    finished = sa.select(trainings.c.status).where(its, ~UNFINISHED).order_by(trainings.c.id.desc())
    return {
        "flag_rate": sum(flags) / len(flags) if flags else 0,
        "queue_length": length,
        "queue_age_seconds": age(sa.select(c.received_at).where(c.key == oldest)) if length else 0,
        "model_version": program.active_version,
        "model_age_seconds": age(sa.select(models.c.created_at).where(model)),
        "training_age_seconds": age(sa.select(sa.func.min(trainings.c.created_at)).where(its, UNFINISHED)),
        "training_failed": connection.scalar(finished.limit(1)) == "failed",
    }
