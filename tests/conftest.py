import os
import shutil

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from app.common.settings import Settings
from app.core.training.startup import open_database
from app.main import create_app
from app.storage.tables.programs import programs
from benchmarks import SHARED
from tests.support import postgres
from tests.support.processes import ADMIN_KEY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

LONGEST = ("test_schemathesis.py", "test_refreshing.py", "test_docs.py", "test_browser.py")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no core is idle at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def postgres_server():
    """The server that TEST_POSTGRES_URL names, or else one that is started for the tests."""
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
    elif postgres.programs_folder():
        with postgres.Cluster(durable=False) as cluster:
            yield cluster.url
    else:
        pytest.skip("PostgreSQL is not installed")


def migrated(url):
    database = open_database(url)
    with database.write() as connection:
        # The audit's draw is keyed by this, and tests must be repeatable.
        connection.execute(programs.update().values(secret=b"seeded"))
    database.engine.dispose()
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "fieldcheck.db"
    migrated(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    with postgres.new_database(postgres_server) as url:
        yield migrated(url)


@pytest.fixture
def sqlite_url(sqlite_template, tmp_path):
    return f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"


@pytest.fixture
def postgres_url(postgres_server, postgres_template):
    with postgres.new_database(postgres_server, postgres_template) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """A new database of each kind. A module that needs only one overrides this with `sqlite_url`."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def database(database_url):
    database = open_database(database_url)
    yield database
    database.engine.dispose()


@pytest.fixture(scope="session")
def application():
    """With the settings that it reads at each start. Building its routes takes longer than most tests do."""
    settings = Settings(admin_key=ADMIN_KEY)
    return create_app(settings), settings


@pytest.fixture
def client(application, database_url):
    """The application in this process, started afresh and called with the admin's key."""
    app, settings = application
    settings.database_url = database_url
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
        yield client
