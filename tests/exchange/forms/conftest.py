import pytest

from app.exchange.forms import polling
from tests.support.api import listed, ok
from tests.support.remote import Central, Kobo


@pytest.fixture
def central(client, monkeypatch):
    monkeypatch.setattr(polling, "PAGE_ROWS", 2)
    with Central() as central:
        ok(client.put("/forms/odk", json=central.settings()))
        yield central


@pytest.fixture
def kobo(client, monkeypatch):
    monkeypatch.setattr(polling, "PAGE_ROWS", 2)
    with Kobo() as kobo:
        ok(client.put("/forms/kobo", json=kobo.settings()))
        yield kobo


@pytest.fixture
def poll(client, database):
    """Do the worker's part, and give each observation's value. Unless `asked`, as its schedule does."""

    def due():
        with database.read() as connection:
            return polling.due(connection)

    def poll(asked=True):
        if asked:
            ok(client.post(f"/forms/{'odk' if ok(client.get('/forms'))['odk'] else 'kobo'}/poll"))
        else:
            with database.write() as connection:
                polling.make_due(connection, 0)
        while ids := due():
            polling.poll(database, *ids)
        return {one["id"]: one["value"] for one in listed(client)}

    return poll
