from datetime import UTC, datetime
from functools import cache

import pytest

from app.core.training import run
from app.demo.checklists import as_submitted, bird_program
from tests.support.api import ok


@pytest.fixture
def birds(client):
    """The client, with a checklist program as the default."""

    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    return client


@pytest.fixture
def train(birds, database):
    def train():
        training = run.run_now(database, 2)
        assert training["status"] == "succeeded", training["reason"]

    return train


@cache
def simulated():
    return as_submitted(bird_program(200, 12, end=datetime(2025, 12, 31, tzinfo=UTC).timestamp()).lists)


@pytest.fixture
def trained(birds, train):
    """The simulated lists, once they are stored and a model is trained on them."""
    ok(birds.post("/checklists/batch", json={"checklists": simulated()}))
    train()
    return simulated()
