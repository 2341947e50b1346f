from unittest.mock import AsyncMock

import jsonschema_rs
import pytest

from app.exchange.forms import odk
from tests.support.api import refused
from tests.support.examples import CALLS, DOCUMENT


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_each_example_works_and_its_answer_fits_the_schema(world, call, monkeypatch):
    query = {} if call.program == "rainfall" else {"program": call.program}
    if call.path == "/forms/odk/preview":
        monkeypatch.setattr(odk, "latest", AsyncMock(return_value=[]))
    response = call.send(world.client, world.keys["admin", "rainfall"], **query)
    if call.path.endswith("/photo"):  # it would need a form server
        assert "has no photo" in refused(response, 404)
        return
    assert response.is_success, response.text
    assert '"problem"' not in response.text
    promised = call.described["responses"][str(response.status_code)]
    if response.content:
        media_type = response.headers["content-type"].partition(";")[0]
        schema = promised["content"][media_type]["schema"]
        if media_type == "application/json":
            assert schema, "its answer has no schema"
            jsonschema_rs.validate(schema | {"components": DOCUMENT["components"]}, response.json())


def test_each_call_says_what_it_does():
    assert [str(call) for call in CALLS if not call.described.get("description")] == []
