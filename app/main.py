"""The web application. `uvicorn app.main:app` serves it without the worker."""

import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from app.api import docs, errors, metrics
from app.api.batcher import Batcher
from app.api.callers import Authenticator
from app.api.gate import GatedApp
from app.api.rates import Rate
from app.api.routes import (
    changes,
    checklists,
    erasure,
    exports,
    files,
    forms,
    health,
    keys,
    observations,
    observers,
    programs,
    readings,
    reviews,
    score,
    sites,
    training,
    webhooks,
)
from app.common import limits, logs, memory
from app.common.settings import Settings, read_settings
from app.core.access import service as access
from app.core.observations import refreshing
from app.core.training.startup import open_database
from app.storage.database import Database
from app.web import site
from app.web.reports import routes as reports

# Routes are tried in this order, so the busiest come first.
ROUTERS = [
    readings.router,
    checklists.router,
    observations.router,
    reviews.router,
    observers.router,
    sites.router,
    erasure.router,
    training.router,
    files.router,
    exports.router,
    reports.api,
    changes.router,
    forms.router,
    webhooks.router,
    programs.router,
    keys.router,
    health.router,
    metrics.router,
]


def create_app(given: Settings | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        logs.configure()
        settings = given or read_settings()
        database = app.state.database = open_database(settings.database_url)
        _announce(database, settings)
        app.state.authenticator = Authenticator(database, settings.requests_per_minute)
        app.state.failed_sign_ins = Rate(limits.FAILED_SIGN_INS)
        app.state.batcher = Batcher(database)
        stop = threading.Event()
        refresher = threading.Thread(target=refreshing.keep_up, args=(database, stop), daemon=True)
        refresher.start()
        memory.tune_interpreter()
        yield
        stop.set()
        await app.state.batcher.close()
        refresher.join()
        database.engine.dispose()

    app = GatedApp(
        title="fieldcheck",
        version=version("fieldcheck"),
        description="Checks citizen-science observations as they arrive. Enter a key under **Authorize**.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    score.install(app)
    for router in ROUTERS:
        app.include_router(router)
    errors.install(app)
    docs.install(app)
    site.install(app)
    return app


def _announce(database: Database, settings: Settings) -> None:
    print(f"Database: {database}", file=sys.stderr, flush=True)
    with database.write() as connection:
        configured = settings.admin_key.get_secret_value().strip() if settings.admin_key else None
        told = access.provide_admin(connection, configured, time.time())
    for line in told:
        print(line, flush=True)


app = create_app()
