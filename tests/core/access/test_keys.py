import pytest

from app.common.problems import NotFound, Unauthorized
from app.core.access import service
from app.storage.tables.access import keys
from tests.support.api import key_for, ok, refused, score
from tests.support.processes import ADMIN_KEY

READING = {"observer": "a", "value": 1}


def test_no_key_is_401_even_with_a_broken_body(client):
    for header in ("", "Bearer", "Bearer wrong", "Basic abc"):
        refused(client.post("/score/batch", content="{", headers={"Authorization": header}), 401)
    assert client.get("/health", headers={"Authorization": ""}).status_code == 200


def test_the_wrong_role_or_program_is_403(client):
    ok(client.put("/programs/river", json={"unit": "cm", "minimum": 0, "maximum": 900}))
    submitter, reviewer = key_for(client, "submitter", program="river"), key_for(client, "reviewer")
    refused(client.post("/score", json=READING, headers=reviewer), 403)
    refused(client.get("/observations", headers=submitter), 403)
    for name in ("rainfall", "unheard-of"):
        refused(client.post(f"/score?program={name}", json=READING, headers=submitter), 403)
    refused(client.get(f"/observations/{score(client)['id']}", headers=submitter), 404)


def test_a_revoked_key_stops_working_at_once(client):
    key = ok(client.post("/keys", json={"role": "submitter", "name": "app"}))
    headers = {"Authorization": f"Bearer {key['key']}"}
    ok(client.post("/score", json=READING, headers=headers))
    ok(client.delete(f"/keys/{key['id']}"))
    refused(client.post("/score", json=READING, headers=headers), 401)
    assert [one["action"] for one in ok(client.get("/actions"))["items"]] == ["key revoked", "key created"]


def test_keys_are_stored_hashed_and_never_listed(client, database):
    secret = ok(client.post("/keys", json={"role": "admin"}))["key"]
    with database.read() as connection:
        assert secret not in str(connection.execute(keys.select()).all())
    assert secret not in client.get("/keys").text


def test_the_first_start_makes_an_admin_key_once(database):
    with database.write() as connection:
        [told] = service.provide_admin(connection, None, 0)
        assert service.authenticate(connection, told.split()[-1]).role == "admin"
        assert service.provide_admin(connection, None, 0) == []


def test_a_revoked_key_in_the_variable_stays_revoked_at_the_next_start(client, database):
    ok(client.delete("/keys/1"))
    with database.write() as connection:
        warning, made = service.provide_admin(connection, ADMIN_KEY, 0)
    assert "has been revoked" in warning
    refused(client.get("/keys"), 401)
    ok(client.get("/keys", headers={"Authorization": f"Bearer {made.split()[-1]}"}))


def test_changing_the_variable_revokes_the_key_that_it_held(client, database):
    with database.write() as connection:
        service.provide_admin(connection, "the-next-key", 0)
    refused(client.get("/keys"), 401)
    ok(client.get("/keys", headers={"Authorization": "Bearer the-next-key"}))


def test_a_blank_variable_is_no_key(database):
    with database.write() as connection:
        assert service.provide_admin(connection, "", 0)
        with pytest.raises(Unauthorized):
            service.authenticate(connection, "")


def test_a_number_too_large_for_a_keys_id_is_not_found(database):
    with database.read() as connection, pytest.raises(NotFound):
        service.get(connection, 2**40)
