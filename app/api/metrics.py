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
from app.core.reports import overview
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
OF_QUANTITIES = {
    "quantity_flag_rate": f"The flagged share of its readings among the latest {LATEST} observations.",
    "quantity_queue_length": "Its flagged readings with no verdict.",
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
            name: GaugeMetricFamily(f"fieldcheck_{name}", meaning, labels=labels)
            for meanings, labels in ((GAUGES, ["program"]), (OF_QUANTITIES, ["program", "quantity"]))
            for name, meaning in meanings.items()
        }
        for program in programs.every(self._connection):
            for name, value in _figures(self._connection, program, time.time()).items():
                gauges[name].add_metric([program.name], value)
            for quantity in program.quantities:
                for name, value in _flags(
                    self._connection, program, observations.c.quantity == quantity
                ).items():
                    gauges[f"quantity_{name}"].add_metric([program.name, quantity], value)
        return list(gauges.values())


def _flags(connection: Connection, program: Program, which: sa.ColumnElement[bool]) -> dict[str, float]:
    c = observations.c
    latest = sa.select(c.flagged, which & ~c.history).where(in_program(program.id)).order_by(c.key.desc())
    flags = [flagged for flagged, counts in connection.execute(latest.limit(LATEST)) if counts]
    queue = sa.select(sa.func.count()).where(c.program_id == program.id, QUEUED, which)
    return {
        "flag_rate": sum(flags) / len(flags) if flags else 0,
        "queue_length": connection.execute(queue).scalar_one(),
    }


def _figures(connection: Connection, program: Program, now: float) -> dict[str, float]:
    def age(query: sa.Select) -> float:
        return now - (connection.scalar(query) or now)

    model = (models.c.program_id == program.id) & (models.c.version == program.active_version)
    its = trainings.c.program_id == program.id
    finished = sa.select(trainings.c.status).where(its, ~UNFINISHED).order_by(trainings.c.id.desc())
    return {
        **_flags(connection, program, sa.true()),
        "queue_age_seconds": now - (overview.oldest_waiting(connection, program) or now),
        "model_version": program.active_version,
        "model_age_seconds": age(sa.select(models.c.created_at).where(model)),
        "training_age_seconds": age(sa.select(sa.func.min(trainings.c.created_at)).where(its, UNFINISHED)),
        "training_failed": connection.scalar(finished.limit(1)) == "failed",
    }
