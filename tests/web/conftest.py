import pytest

from tests.support.pages import Person


@pytest.fixture
def admin(client):
    return Person.signed_in(client)


@pytest.fixture
def reviewer(client):
    return Person.signed_in(client, "reviewer")
