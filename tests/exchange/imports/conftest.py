import shutil
from itertools import count

import pytest
from fastapi.testclient import TestClient

from app.common.settings import Settings
from app.main import create_app
from tests.support.api import ok
from tests.support.processes import ADMIN_KEY

RAIN = {"unit": "mm", "minimum": 0, "maximum": 200}


@pytest.fixture(scope="module")
def new_program(sqlite_template, tmp_path_factory):
    """Gives a client whose calls go to a new program. One application serves all, which is much quicker."""
    url = f"sqlite:///{shutil.copy(sqlite_template, tmp_path_factory.mktemp('programs'))}"
    app, numbers = create_app(Settings(database_url=url, admin_key=ADMIN_KEY)), count()
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:

        def new_program(**settings):
            client.program = f"/programs/p{next(numbers)}"
            plain = {} if settings.keys() & {"kind", "quantities"} else RAIN
            ok(
                client.put(
                    client.program,
                    json={"timezone": "America/Los_Angeles", "default": True} | plain | settings,
                )
            )
            return client

        yield new_program


@pytest.fixture
def rain(new_program):
    return new_program()


@pytest.fixture
def birds(new_program):
    return new_program(kind="checklist")
