"""The web application. `uvicorn app.main:app` serves it without the worker."""

import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from app import logs, memory
from app.access import routes as access_routes
from app.access import service as access
from app.api import docs, errors, health, metrics
from app.api.callers import Doorkeeper
from app.api.gate import GatedApp
from app.changes import routes as change_routes
from app.checklists import routes as checklist_routes
from app.database import Database
from app.intake.forms import routes as form_routes
from app.intake.imports import routes as file_routes
from app.migrations import open_database
from app.observations import routes as observation_routes
from app.observations import settling
from app.observers import routes as observer_routes
from app.observers.erasure import routes as erasure_routes
from app.outbound.webhooks import routes as webhook_routes
from app.programs import routes as program_routes
from app.readings import routes as reading_routes
from app.readings.batcher import Batcher
from app.readings.shortcut import ScoreShortcut
from app.reviews import routes as review_routes
from app.settings import Settings, read_settings
from app.training import routes as training_routes
from app.web import site

# Routes are tried in this order, so the busiest come first.
ROUTERS = [
    reading_routes.router,
    checklist_routes.router,
    observation_routes.router,
    review_routes.router,
    observer_routes.router,
    erasure_routes.router,
    training_routes.router,
    file_routes.router,
    change_routes.router,
    form_routes.router,
    webhook_routes.router,
    program_routes.router,
    access_routes.router,
    health.router,
    metrics.router,
]


def create_app(given: Settings | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        logs.configure()
        settings = app.state.settings = given or read_settings()
        database = app.state.database = open_database(settings.database_url)
        _announce(database, settings)
        app.state.doorkeeper = Doorkeeper(database, settings.requests_per_minute)
        app.state.batcher = Batcher(database)
        stop = threading.Event()
        settler = threading.Thread(target=settling.keep_settling, args=(database, stop), daemon=True)
        settler.start()
        memory.tune_collector()
        yield
        stop.set()
        await app.state.batcher.close()
        settler.join()
        database.engine.dispose()

    app = GatedApp(
        title="fieldcheck",
        version=version("fieldcheck"),
        description="Checks citizen-science observations as they arrive. Enter a key under **Authorize**.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(ScoreShortcut)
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
