"""Prometheus metrics. Latency is counted as it happens, and the rest is read from the database when asked."""

import os
import time
from collections.abc import Iterator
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
from app.storage.database import Row, fetch
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, QUEUED, observations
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

_c, _id = observations.c, sa.bindparam("id", type_=sa.Integer)
# Prepared, since they are run for each of what may be a thousand programs.
_BETWEEN = _c.key.between(sa.bindparam("first"), sa.bindparam("last"))
_LATEST = Prepared(
    sa.select(*_c["quantity", "flagged", "history"]).where(_BETWEEN).order_by(_c.key.desc()).limit(LATEST)
)
_QUEUE = Prepared(
    sa.select(_c.quantity, sa.func.count().label("length"))
    .where(_c.program_id == _id, QUEUED)
    .group_by(_c.quantity)
)
_MODEL = sa.select(models.c.created_at).filter_by(program_id=_id, version=sa.bindparam("version"))
_ASKED = sa.select(sa.func.min(trainings.c.created_at)).where(trainings.c.program_id == _id, UNFINISHED)
_ENDED = sa.select(trainings.c.status).where(trainings.c.program_id == _id, ~UNFINISHED)
_TRAINING = Prepared(
    sa.select(
        _MODEL.label("made"),
        _ASKED.label("asked"),
        _ENDED.order_by(trainings.c.id.desc()).limit(1).label("ended"),
    )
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
            for name, quantity, value in _figures(self._connection, program, time.time()):
                gauges[name].add_metric([program.name, *quantity], value)
        return list(gauges.values())


def _figures(connection: Connection, program: Program, now: float) -> Iterator[tuple[str, list[str], float]]:
    """Each gauge's name, its quantity if it is for one, and its value."""
    keys = {"first": program.id << KEY_BITS, "last": ((program.id + 1) << KEY_BITS) - 1}
    latest = [row for row in fetch(connection, _LATEST, **keys) if not row["history"]]
    queue = {row["quantity"]: row["length"] for row in fetch(connection, _QUEUE, id=program.id)}
    oldest = overview.oldest_waiting(connection, program) if queue else None
    [training] = fetch(connection, _TRAINING, id=program.id, version=program.active_version)
    yield "flag_rate", [], _flagged(latest)
    yield "queue_length", [], sum(queue.values())
    yield "queue_age_seconds", [], now - (oldest or now)
    yield "model_version", [], program.active_version
    yield "model_age_seconds", [], now - (training["made"] or now)
    yield "training_age_seconds", [], now - (training["asked"] or now)
    yield "training_failed", [], training["ended"] == "failed"
    for name in program.quantities:
        yield "quantity_flag_rate", [name], _flagged([row for row in latest if row["quantity"] == name])
        yield "quantity_queue_length", [name], queue.get(name, 0)


def _flagged(rows: list[Row]) -> float:
    return sum(row["flagged"] for row in rows) / max(len(rows), 1)
