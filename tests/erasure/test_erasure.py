import struct

import sqlalchemy as sa

from app.core.training.run import run_now
from app.storage.tables import every_table
from tests.support.api import key_for, listed, ok, refused, review, score, score_all, verify_rain

NAME, LATITUDE, LONGITUDE = "zelda/quixote", 27.7654321, 85.3456789
PLACE = {"latitude": LATITUDE, "longitude": LONGITUDE}
PATH = "/observers/zelda%2Fquixote"
# Each of their texts holds this word.
TRACES = [b"quixote", *(form for x in PLACE.values() for form in (str(x).encode(), struct.pack(">d", x)))]


def traces(database):
    """What is left of them in any table and, on SQLite, anywhere in the files."""
    with database.read() as connection:
        kept = repr([connection.execute(sa.select(t)).all() for t in every_table().tables.values()]).encode()
    if database.path:
        kept += b"".join(path.read_bytes() for path in database.path.parent.iterdir())
    return [trace for trace in TRACES if trace in kept]


def send_readings(client):
    about = {
        "characteristics": {"job": "quixote's job"},
        "photo_url": "http://127.0.0.1/quixote.jpg",
        **PLACE,
    }
    score_all(client, [{"id": f"z{n}", "observer": NAME, "value": n, **about} for n in range(8)])
    review(client, "z0", note="quixote said so")
    review(client, "z0", "corrected", true_value=3, note="quixote again")
    ok(client.put("/observations/z1", json={"value": 11, "latitude": 27.1}))
    ok(client.delete("/observations/z2"))


def test_nothing_of_the_person_is_left_and_their_readings_stay(client, database):
    verify_rain(client, 60)
    send_readings(client)
    ok(client.post("/imports", content=f"observer,value\n{NAME},lots\n{NAME},4\n"))
    ok(client.post("/forms/kobo/submissions", json={"_uuid": "k", "observer": NAME, "value": "lots"}))
    assert run_now(database, 1)["status"] == "succeeded"
    assert traces(database)

    assert client.delete(PATH).status_code == 204
    assert traces(database) == []
    refused(client.get(PATH), 404)
    kept = ok(client.get("/observations/z0"))
    assert kept["review"]["true_value"] == 3 and kept["observer"].startswith("erased-")
    assert len(listed(client, observer=kept["observer"])) == 8
    assert kept["observer"] not in [one["id"] for one in ok(client.get("/observers"))["items"]]
    assert run_now(database, 1)["status"] == "succeeded"


def test_nothing_of_a_persons_checklists_is_left(client, database):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    species = [{"id": "t", "name": "Great Tit", "photo_url": "http://127.0.0.1/quixote.jpg"}]
    own = {"observer": NAME, "site": "quixote's garden", "complete": True, "duration_minutes": 30, **PLACE}
    ok(client.post("/checklists", json=own | {"species": species}))
    for number in range(40):
        other = {
            "observer": f"o{number % 5}",
            "latitude": 27 + number / 100,
            "longitude": 85,
            "site": f"s{number % 9}",
        }
        seen = [{"name": name} for name in ("Great Tit", "Wren", "Robin")[: 1 + number % 3]]
        ok(client.post("/checklists", json=own | other | {"species": seen}))
    assert run_now(database, 2)["status"] == "succeeded"
    ok(client.delete(PATH))
    assert traces(database) == []
    assert ok(client.get("/observations/t"))["species"] == "Great Tit"
    assert "Great Tit" in client.get("/export").text
    assert run_now(database, 2)["status"] == "succeeded"


def test_an_erased_place_stops_being_anyones_neighbour(client, database):
    def beside():
        body = {"observer": "bir", "value": 2.5, "observed_at": "2026-07-14T07:00:00Z", **PLACE}
        return ok(client.post("/score?dry_run=true", json=body))["error_probability"]

    alone = beside()
    score(client, 25, NAME, observed_at="2026-07-14T07:00:00Z", **PLACE)
    assert beside() != alone
    ok(client.delete(PATH))
    assert beside() == alone


def test_only_an_admin_erases_and_only_in_one_program(client):
    ok(client.put("/programs/river", json={"unit": "cm", "minimum": 0, "maximum": 900}))
    ok(client.post("/score?program=river", json={"observer": NAME, "value": 1}))
    ok(client.put(PATH, json={"characteristics": {"age": "old"}}))  # here they have sent nothing
    for role in ("submitter", "reviewer"):
        refused(client.delete(PATH, headers=key_for(client, role)), 403)
    ok(client.delete(PATH))
    refused(client.delete(PATH), 404)
    ok(client.get(f"{PATH}?program=river"))
