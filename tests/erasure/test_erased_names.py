"""After an erasure, the name is in no table, page or id, and no old file brings it back."""

import re
from hashlib import blake2b
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from app.core.observers.names import Name
from app.core.training.run import run_now
from app.storage.tables import every_table
from app.storage.tables.webhooks import deliveries
from tests.support.api import listed, ok, refused, review, score, verify_rain
from tests.support.files import counts, exported, imported, rows_of
from tests.support.pages import Person, found, words

READINGS = "observer,value,observed_at\nQuixote,4,2026-07-14T07:00Z\nbir,5,2026-07-14T07:00Z\n"
UNTIMED = "observer,value\nQuixote,4\nbir,5\n"
LISTS = "observer,observed_at,site,species\n" + "".join(
    f"{who},2026-05-02T06:00Z,pond,{species}\n"
    for who in ("Quixote", "bir")
    for species in ("Wren", "Dunnock")
)
FILES = pytest.mark.parametrize("file", [READINGS, UNTIMED, LISTS], ids=["timed", "untimed", "lists"])


def tables_with(database, *texts):
    with database.read() as connection:
        dumps = {
            name: connection.execute(table.select()).all() for name, table in every_table().tables.items()
        }
    return {name for name, rows in dumps.items() if any(text in repr(rows).lower() for text in texts)}


def crawl(person):
    """Every page and download that links lead to, up to four of each kind."""
    pages, waiting, kinds = {}, ["/ui/overview"], []
    while waiting:
        address = waiting.pop()
        kind = re.sub(r"=[^&]*", "", address)
        if address in pages or kinds.count(kind) >= 4:
            continue
        kinds.append(kind)
        page = pages[address] = person.http.get(address)
        assert page.status_code == 200, address
        waiting += found(r'<a [^>]*href="(/ui/[^"#]*)', page)
    return {address: page.text for address, page in pages.items()}


def erase(client, observer="Quixote", **options):
    answer = ok(client.post("/erasures", json={"observer": observer, **options}))
    return {one["place"]: one["examples"] for one in answer["left"]}


def choose_program(client, file):
    if file is LISTS:
        ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))


def as_first_release(client, file):
    """Import under the ids that 0.1.0 made. Gives the person's."""
    choose_program(client, file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("app.core.observers.erased.keyed", lambda program, plain, size: plain)
        imported(client, file)
    return [id for id, observer in exported(client, "id", "observer") if observer == "Quixote"]


def test_the_name_is_in_no_table_and_on_no_page(client, database):
    verify_rain(client, 60)
    own = {"id": "quixote-1", "observer": "Quixote", "value": 900, "event": "QuixoteGarden/1"}
    ok(client.post("/score", json=own))
    ok(client.put("/observations/quixote-1", json={"event": "quixotes_roof"}))
    review(client, "r1", note="As QUIXOTE's gauge showed")
    file = "observer,Quixote rain,remark\nQuixote,4,\nQuixote,lots,\nbir,many,ask quixote\n"
    options = {"name": "quixote_2026.csv", "column": "value=Quixote rain", "unit": "cm"}
    report = imported(client, file, **options)
    ok(client.post("/keys", json={"role": "submitter", "name": "Quixote's phone"}))
    hook = ok(client.post("/webhooks", json={"url": "http://127.0.0.1:9/", "name": "for Quixote"}))
    attempts = [{"at": 1, "status_code": 404, "error": "No user quixote."}]
    with database.write() as connection:
        failed = {"type": "webhook.test", "status": "failed", "due_at": 1, "created_at": 1}
        connection.execute(deliveries.insert().values(**failed, webhook_id=hook["id"], attempts=attempts))
    ok(client.post("/forms/kobo/submissions", json={"_uuid": "k", "observer": "Quixote", "value": "lots"}))
    assert run_now(database, 1)["status"] == "succeeded"
    old_export, admin = client.get("/export").text, Person.signed_in(client)
    assert len(tables_with(database, "quixote")) >= 10

    assert erase(client, dry_run=True) == {}
    assert ok(client.get("/observations/quixote-1"))["observer"] == "Quixote"
    assert erase(client) == {}
    assert tables_with(database, "quixote") == set()
    pages = crawl(admin)
    assert len(pages) > 20
    assert [address for address, text in pages.items() if "quixote" in text.lower()] == []
    assert ok(client.get("/observations/r1"))["review"]["note"] == "As [erased]'s gauge showed"
    assert [row["observer"] for row in rows_of(client.get(f"/imports/{report['id']}/refused"))] == ["bir"]
    assert [one["row"] for one in ok(client.get(f"/imports/{report['id']}"))["refusals"]] == [4]

    before = exported(client, "id")
    refused(client.post("/score", json=own), 409)
    assert "quixote" not in str(imported(client, file, **options)).lower()
    assert counts(imported(client, old_export)) == {"duplicate": len(before)}
    assert counts(imported(client, "id,verdict\nquixote-1,correct\n")) == {"duplicate": 1}
    ok(client.post("/imports/observers", content="observer,age\nQuixote,old\n"))
    assert exported(client, "id") == before
    assert tables_with(database, "quixote") == set()


def test_what_others_sent_is_listed_before_and_after(client):
    score(client, 4, "Quixote", id="own", event="quixote-pond")
    score(
        client, 4, "bir", id="with-quixote", event="quixote-pond", photo_url="http://127.0.0.1/Quixote2.jpg"
    )
    score(client, 4, "Quixote Junior", id="junior", characteristics={"mentor": "quixote"})
    review(client, "junior", note="Quixote Junior agrees")
    left = {
        "Notes on other people's observations": ["junior"],
        "Ids of other people's observations": ["with-quixote"],
        "Events that other people share": ["quixote-pond"],
        "Other people's photo links": ["with-quixote"],
        "Other observers' ids": ["Quixote Junior"],
        "Other observers' characteristics": ["Quixote Junior"],
    }
    assert erase(client, dry_run=True) == left
    admin = Person.signed_in(client)
    before = admin.get("observer", id="Quixote", erasing="true")
    for page in (before, admin.post("observer/erase", {"id": "Quixote"}, sure="on")):
        assert all(place in words(page) for place in left)
    refused(client.get("/observers/Quixote"), 404)
    assert erase(client) == left
    assert ok(client.get("/observations/own"))["event"] == "quixote-pond"
    refused(client.post("/erasures", json={"observer": "nobody"}), 404)


def test_a_name_of_two_chinese_characters_is_not_too_short_to_erase(client):
    score(client, 7, "李明")
    score(client, 7, "bir", id="b")
    review(client, "b", note="Asked 李明, who agrees")
    erase(client, "李明")
    assert ok(client.get("/observations/b"))["review"]["note"] == "Asked [erased], who agrees"


@pytest.mark.parametrize("name", ["7", "Al"])
def test_a_short_name_mangles_nothing(client, name):
    note = "Al said 7 mm, also 7.5"
    score(client, 7, name, id=f"{name}-a")
    score(client, 7, "bir", id="b")
    review(client, "b", note=note)
    report = imported(client, f"observer,value,observed_at\n{name},lots,\nbir,7,someday\n")
    assert erase(client, name)["Notes on other people's observations"] == ["b"]
    assert ok(client.get("/observations/b"))["review"]["note"] == note
    refused(client.get(f"/observations/{name}-a"), 404)
    assert [row["observer"] for row in rows_of(client.get(f"/imports/{report['id']}/refused"))] == ["bir"]


@pytest.mark.parametrize(
    ("name", "text", "hidden"),
    [
        ("Ann", "Ann cannot, nor ANN2", "[erased] cannot, nor ANN2"),
        ("Asha Rai", "asha_rai.csv", "[erased].csv"),
        ("Émile", "ÉMILE, émiles", "[erased], émiles"),
        ("राम", "राम रामा", "[erased] रामा"),
    ],
)
def test_only_whole_words_are_hidden(name, text, hidden):
    assert Name(name).hide(text) == hidden


def test_a_longer_number_is_somebody_else():
    assert list(filter(Name("person7").is_in, ["person70", "person7b", "aperson7"])) == [
        "person7b",
        "aperson7",
    ]


def test_a_late_edit_does_not_bring_the_name_or_place_back(client):
    score(client, 4, "Quixote", id="a")
    erase(client)
    for edit in ({"observer": "Quixote"}, {"latitude": 27, "longitude": 85}):
        refused(client.put("/observations/a", json=edit), 409)


def test_a_person_who_comes_back_is_a_newcomer(client):
    imported(client, READINGS)
    erase(client)
    later = READINGS + "Quixote,6,2999-01-01T07:00Z\n"
    assert counts(imported(client, later)) == {"stored": 1, "duplicate": 2}


def test_their_checklists_stay_without_a_place(client, database):
    choose_program(client, LISTS)
    own = {"id": "quixote-1", "observer": "Quixote", "site": "home", "latitude": 27, "longitude": 85}
    own |= {"duration_minutes": 30, "species": [{"name": "Wren"}]}
    ok(client.post("/checklists", json=own))
    erase(client)
    [record] = listed(client)
    kept = ok(client.get(f"/checklists/{record['checklist']}"))
    assert (kept["withdrawn"], kept["site"], kept["latitude"]) == (False, None, None)
    assert (kept["duration_minutes"], len(kept["species"])) == (30, 1)
    refused(client.post("/checklists", json=own), 409)
    refused(client.put(f"/checklists/{kept['id']}", json=own | {"id": None}), 409)
    assert tables_with(database, "quixote") == set()


@FILES
def test_an_imports_ids_are_keyed(client, file):
    plain = as_first_release(client, file)
    ok(client.delete("/imports/1"))
    imported(client, file)
    assert set(plain).isdisjoint(exported(client, "id"))
    assert counts(imported(client, file)).keys() == {"duplicate"}


def test_the_plain_id_is_the_first_releases(client):
    said = b"Quixote\x001784012400.0\x004.0\x00"
    assert as_first_release(client, READINGS) == [
        f"{1784012400:010x}{blake2b(said, digest_size=8).hexdigest()}"
    ]


@FILES
def test_the_first_releases_ids_stay_until_their_observer_is_erased(client, database, file):
    plain = as_first_release(client, file)
    ids, old_export = exported(client, "id"), client.get("/export").text
    assert counts(imported(client, file)) == {"duplicate": len(ids)}
    assert exported(client, "id") == ids
    erase(client)
    for again in (file, old_export, client.get("/export").text):
        assert counts(imported(client, again)) == {"duplicate": len(ids)}
    assert set(ids) - set(exported(client, "id")) == set(plain)
    assert tables_with(database, "quixote", plain[0][:20]) == set()


@FILES
def test_the_upgrade_replaces_the_ids_of_people_erased_before_it(client, database, file):
    plain = as_first_release(client, file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("app.erasure.own.rename", lambda *_: None)
        erase(client)
    old_export = client.get("/export").text
    assert plain[0] in old_export
    with database.write() as connection, Operations.context(MigrationContext.configure(connection)):
        theirs = "observer_key IN (SELECT key FROM observers WHERE erased)"
        connection.execute(
            sa.text(f"UPDATE checklists SET withdrawn = true, observed_at = NULL WHERE {theirs}")
        )
        import_module("migrations.versions.0002_second_release")._erasures()
    for again in (file, old_export):
        assert counts(imported(client, again)).keys() == {"duplicate"}
    assert tables_with(database, "quixote", plain[0][:20]) == set()
    lists = [ok(client.get(f"/checklists/{one['checklist']}")) for one in listed(client) if file is LISTS]
    assert all(one["observed_at"] and not one["withdrawn"] for one in lists)
