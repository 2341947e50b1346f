import shutil
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from app.common import remote
from app.common.settings import Settings
from app.main import create_app
from tests.support.api import key_for
from tests.support.examples import populate
from tests.support.processes import ADMIN_KEY


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture(autouse=True)
def no_calls_out(monkeypatch):
    """The examples name other servers."""
    monkeypatch.setattr(remote, "call", lambda *_, **__: pytest.fail("the API called another server"))


class World:
    """One application for many tests, with one of everything and a key for each role and program."""

    def __init__(self, client, path):
        self.client, self._path = client, path
        populate(client)
        self.keys = {
            (role, program): key_for(client, role, program=program)
            for role in ("submitter", "reviewer", "admin")
            for program in ("rainfall", "birds", "river")
        }
        self._saved = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(path)) as live:
            live.backup(self._saved)

    def reset(self):
        with closing(sqlite3.connect(self._path, timeout=60)) as live:
            self._saved.backup(live)
        self.client.app.state.authenticator.forget()
        self.client.cookies.clear()


@pytest.fixture(scope="module")
def _world(sqlite_template, tmp_path_factory):
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("world"))
    app = create_app(Settings(database_url=f"sqlite:///{path}", admin_key=ADMIN_KEY))
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}, follow_redirects=False) as client:
        world = World(client, path)
        del client.headers["Authorization"]
        yield world


@pytest.fixture
def world(_world):
    _world.reset()
    return _world
