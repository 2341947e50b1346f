import csv
import io
import time

import pytest

from app.exchange.forms import polling
from app.exchange.forms import service as forms
from app.exchange.webhooks import outbox, sending
from tests.support.api import key_for, listed, ok, review, score
from tests.support.pages import Person, found, hidden, words
from tests.support.remote import Central, closed_port

SETTINGS = {"timezone": "UTC", "review_share": "7", "audit_share": "2,5 %"}
RIVER = SETTINGS | {"name": "river", "kind": "reading", "unit": "cm", "minimum": "0", "maximum": "900"}
SHEET = "Who,Rain\nasha,12\nbir,lots\nchandra,450\n"
MAPPED = {"column-observer": "=Who", "column-value": "=Rain"}


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def nowhere():
    with closed_port() as address:
        yield address


def actions(client):
    return [action["action"] for action in ok(client.get("/actions"))["items"]]


def upload(admin, step, **fields):
    return admin.post("import", files={"file": ("rain.csv", SHEET)}, step=step, **fields)


def test_every_page_of_an_empty_program_opens(client, admin):
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    for program in ("rainfall", "birds"):
        links = found(r'<a href="(/ui/[^"]+)"', admin.get("overview", program=program))
        assert len(links) > 12
        assert {admin.http.get(link).status_code for link in set(links)} == {200}


def test_a_program_is_created_and_edited_in_percentages(client, admin):
    admin.post("settings/new", **RIVER)
    made = ok(client.get("/programs/river"))
    assert (made["maximum"], made["review_share"], made["audit_share"]) == (900, 0.07, 0.025)
    assert 'value="7"' in admin.get("settings", program="river").text
    admin.post("settings", {"program": "river"}, **RIVER | {"tolerance": "2"})
    assert ok(client.get("/programs/river"))["tolerance"] == 2
    assert actions(client) == ["program set"] * 2


def test_a_tolerance_in_another_unit_is_a_difference(client, admin):
    admin.post("settings/new", **RIVER | {"unit": "°F", "minimum": "0 °C", "tolerance": "1 °C"})
    made = ok(client.get("/programs/river"))
    assert (made["minimum"], made["tolerance"]) == (32, 1.8)


@pytest.mark.parametrize(
    "field, typed",
    [
        ("name", "rainfall"),
        ("maximum", "-5"),
        ("minimum", "low"),
        ("review_share", "120"),
        ("timezone", "Mars"),
    ],
)
def test_a_bad_setting_has_its_message_beside_it_and_keeps_what_was_typed(client, admin, field, typed):
    answer = admin.post("settings/new", **RIVER | {field: typed})
    assert found(r'class="error" id="about-(\w+)"', answer) == [field] and f'value="{typed}"' in answer.text
    assert [program["unit"] for program in ok(client.get("/programs"))["items"]] == ["mm"]


def test_a_key_is_shown_once_and_stops_at_once_when_revoked(client, admin):
    [secret] = found(r'class="secret">(.+?)<', admin.post("keys", name="Mina", role="reviewer"))
    header = {"Authorization": f"Bearer {secret}"}
    assert client.get("/observations", headers=header).is_success and secret not in admin.get("keys").text
    admin.post("keys/revoke", {"id": ok(client.get("/keys"))["items"][-1]["id"]})
    assert client.get("/observations", headers=header).status_code == 401
    assert actions(client) == ["key revoked", "key created"]
    assert "Key revoked" in words(admin.get("activity"))


def test_a_keys_verdicts_can_be_voided(client, admin):
    score(client, id="a")
    review(client, "a", headers=key_for(client, "reviewer"))
    key = ok(client.get("/keys"))["items"][-1]["id"]
    assert found(r'<option value="(\d*)"\s+selected', admin.get("keys")) == [""]
    asked = admin.post("keys/void", key=key, since="2020-01-01")
    assert f"Void 1 verdict? These are the verdicts of reviewer (key {key}" in words(asked)
    assert listed(client)[0]["review"]
    assert "Voided 1 verdict" in words(admin.post("keys/void", **hidden(asked)))
    assert listed(client)[0]["review"] is None


@pytest.mark.parametrize(
    ("page", "fields"),
    [("keys", {"role": "reviewer"}), ("webhooks", {"url": "http://127.0.0.1:9", "model.activated": "on"})],
)
def test_a_reload_makes_no_second_secret(client, admin, page, fields):
    before, form = len(ok(client.get(f"/{page}"))["items"]), hidden(admin.get(page)) | fields
    assert [admin.post(page, **form).status_code for _ in range(2)] == [200, 409]
    assert len(ok(client.get(f"/{page}"))["items"]) == before + 1


def test_a_rollback_holds_until_it_is_lifted(client, admin):
    ok(client.put("/programs/rainfall", json={"tolerance": 1}))
    assert "Version 2 Version 1" in words(admin.get("training/compare", version=1))
    assert "A rollback holds version 1" in words(admin.post("training/activate", {"version": 1}))
    admin.post("training/lift")
    active = ok(client.get("/models/active"))
    assert (active["version"], active["held"]) == (1, False)


def test_a_preview_and_a_dry_run_store_nothing(client, admin):
    assert "Observer (needed)" in words(upload(admin, "preview"))
    assert found(r'class="error" id="about-([\w-]+)"', upload(admin, "import")) == ["column-observer"]
    assert "2 stored" in words(upload(admin, "try", **MAPPED))
    assert "bir,lots" in upload(admin, "refused", **MAPPED).text
    assert listed(client) == []


def test_the_export_page_takes_corrections_only_on_request(client, admin):
    score(client, 2.5, prior={"mean": 24, "sd": 2})
    assert 'name="estimates_above"' in admin.get("export").text
    for query, best in (({}, "2.5"), ({"estimates_above": 0.5}, "25")):
        text = admin.get("export/download", **query).content.decode("utf-8-sig")
        assert [row["best_value"] for row in csv.DictReader(io.StringIO(text))] == [best]
    assert "at most 1" in words(admin.get("export/download", estimates_above=95))


def test_an_import_is_reported_queued_exported_and_undone(client, admin):
    report = upload(admin, "import", **MAPPED)
    this = {"id": report.url.params["id"]}
    assert "2 stored" in words(report) and "1 refused" in words(report)
    assert "bir,lots" in admin.get("import/refused", **this).text
    admin.post("import/queue", this)
    [wild] = [item for item in listed(client, flagged=True) if item["value"] == 450]
    exported = csv.DictReader(io.StringIO(admin.get("export/download").content.decode("utf-8-sig")))
    assert {row["observer"] for row in exported} == {"asha", "chandra"}

    review(client, wild["id"], "rejected")
    assert "Tick this box" in words(admin.post("import/undo", this)) and len(listed(client)) == 2
    admin.post("import/undo", this, force="on")
    assert listed(client) == []


def test_a_file_that_cannot_be_read_is_refused_with_its_cause(admin):
    assert "Choose a file first" in words(admin.post("import", step="preview"))
    assert "empty" in words(admin.post("import", files={"file": ("a.csv", "")}, step="preview"))


def test_a_file_may_be_larger_than_a_form(admin):
    large = "observer,value,remark\n" + f"asha,1,{'x' * 2000}\n" * 1000
    assert admin.post("import", files={"file": ("a.csv", large)}, step="preview").status_code == 200
    assert admin.post("keys", files={"file": ("a.csv", large)}).status_code == 413


def test_observers_and_a_taxonomy_are_uploaded(client, admin):
    admin.post("import/observers", files={"observers": ("o.csv", "observer,school\nasha,yes\n")})
    assert ok(client.get("/observers/asha"))["characteristics"] == {"school": "yes"}
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    taxa = {"taxonomy": ("t.csv", "scientific_name,common_name\nParus major,Great Tit\n")}
    assert "Loaded 1 taxon" in words(admin.post("import/taxonomy", {"program": "birds"}, files=taxa))


def test_a_webhook_is_added_tested_changed_and_removed(client, admin, nowhere):
    wanted = {"url": f"{nowhere}/hook?token=hush", "name": "our app"}
    assert "Tick at least one" in words(admin.post("webhooks", **wanted))
    assert "whsec_" in admin.post("webhooks", **wanted, **{"model.activated": "on"}).text
    this = {"id": ok(client.get("/webhooks"))["items"][0]["id"]}
    log = admin.post("webhook/test", this)
    assert "webhook.test" in words(log) and "whsec_" not in log.text and "hush" not in log.text
    assert admin.post("webhook/retry", this).status_code == 200
    admin.post("webhook", this, **{"observation.flagged": "on"})
    [changed] = ok(client.get("/webhooks"))["items"]
    assert (changed["types"], changed["enabled"]) == (["observation.flagged"], False)
    admin.post("webhook/remove", this)
    assert ok(client.get("/webhooks"))["items"] == []


def test_what_kobo_sent_is_shown_and_read_once_the_mapping_is_mended(client, admin):
    for id, amount in (("u1", "12"), ("u2", "lots")):
        ok(client.post("/forms/kobo/submissions", json={"_uuid": id, "wer": "asha", "regen": amount}))
    assert "2 submissions could not be read" in words(admin.get("forms"))
    mapping = {"fields.observer": "wer", "fields.value": "regen", "fields.characteristics": "name=wer"}
    shown = admin.post("forms/settings", {"name": "kobo"}, **mapping)
    assert "asha 12 mm" in words(shown) and "'lots' is not a number" in words(shown)
    admin.post("forms/settings", {"name": "kobo"}, **mapping, **saving(shown))
    assert 'value="name=wer"' in admin.get("forms/settings", name="kobo").text
    assert "Read 1 submission; 1 still unread" in words(admin.post("forms/retry"))
    assert "Discarded 1 submission" in words(admin.post("forms/discard"))
    assert [item["value"] for item in listed(client)] == [12]


def saving(preview):
    """What its page sends when the button under a preview is pressed."""
    return {"save": found(r'name="save" value="([^"]+)"', preview)[0], "again": "1"}


def test_a_form_is_linked_only_after_its_preview_and_its_password_is_never_shown(client, admin):
    def send(**fields):
        answers.append(admin.post("forms/settings", {"name": "odk"}, **given | fields))
        return answers[-1]

    with Central() as central, Central() as elsewhere:
        central.submit("a", 3, time.time())
        given, answers = (
            {"url": central.url, "project": "3", "form": "rain gauge", "email": central.EMAIL},
            [],
        )
        assert found(r'class="error" id="about-(\w+)"', send(project="x", password="hush")) == ["project"]
        assert "refused the email and password" in words(send(password="hush"))
        shown = send(password=central.PASSWORD)
        assert "field phone 3 mm" in words(shown) and "the account that sent it" in words(shown)
        assert "needed for a new server" in words(send(url=elsewhere.url, **saving(shown)))
        shown = send(**saving(shown), unit="cm")
        assert "30 mm" in words(shown) and ok(client.get("/forms"))["odk"] is None
        assert "About to be asked" in words(send(**saving(shown), unit="cm"))
        assert "3 mm" in words(send()) and elsewhere.calls == []
    for page in ("poll", "reread", "undo"):
        answers.append(admin.post(f"forms/{page}", {"name": "odk"}))
    assert "Paused" in words(answers[-1]) and all(answer.is_success for answer in answers[-3:])
    answers += [admin.get("forms/settings", name="odk"), admin.get("activity")]
    assert not any(secret in answer.text for answer in answers for secret in ("hush", central.PASSWORD))
    admin.post("forms/remove", {"name": "odk"})
    assert ok(client.get("/forms"))["odk"] is None


def test_each_quantitys_questions_are_mapped_on_the_page(client, admin):
    ok(
        client.put(
            "/programs/rainfall", json={"quantities": {"ph": {"unit": "pH", "minimum": 0, "maximum": 14}}}
        )
    )
    ok(client.post("/forms/kobo/submissions", json={"_uuid": "v", "wer": "asha", "ph": "7", "low": "6"}))
    rows = {"quantity": ["value", "ph", "ph"], "question": ["", "", "low"], "depth": ["", "0,5", "4"]}
    typed = {
        f"rows.{name}": texts for name, texts in (rows | {"unit": [""] * 3, "replicate": [""] * 3}).items()
    }
    typed["fields.observer"] = "wer"
    shown = admin.post("forms/settings", {"name": "kobo"}, **typed)
    assert "ph: 7 pH, 0.5 m deep ph: 6 pH, 4 m deep" in words(shown)
    admin.post("forms/settings", {"name": "kobo"}, **typed, **saving(shown))
    assert found(r'name="rows.depth" value="([^"]*)"', admin.get("forms/settings", name="kobo")) == [
        "",
        "0.5",
        "4",
        "",
    ]


def test_the_overview_says_what_is_failing(client, database, admin, nowhere, monkeypatch):
    assert 'class="problem"' not in admin.get("overview").text
    ok(client.put("/forms/kobo", json={"url": nowhere, "form": "aForm", "token": "hush"}))
    ok(client.post("/forms/kobo/submissions", json={"_uuid": "u1"}))
    webhook = ok(client.post("/webhooks", json={"url": nowhere, "name": "ours"}))["id"]
    score(client, 900)
    polling.poll(database, 1)
    for turn in outbox.collect(database, time.time()):
        sending.attempt(database, turn["id"], turn["turn"])
    said = words(admin.get("overview"))
    assert "Nothing can be fetched from KoboToolbox" in said and "1 submission from forms could not" in said
    assert f"ours is failing, with 1 message waiting. {nowhere} could not be reached" in said

    ok(client.put(f"/webhooks/{webhook}", json={"enabled": False}))
    for number in range(5):
        score(client, 900, f"o{number}")
    assert "switched off" in words(admin.post("webhook/test", {"id": webhook}))
    monkeypatch.setattr(forms, "SILENT_SECONDS", -1)
    said = words(admin.get("overview"))
    assert (
        "ours is switched off, with 6 messages waiting" in said and "Check that the worker is running" in said
    )


def test_erasing_a_person_needs_the_box_ticked(client, admin):
    score(client)
    assert admin.post("observer/erase", {"id": "asha"}).status_code == 422
    assert "No observers yet" in words(admin.post("observer/erase", {"id": "asha"}, sure="on"))
    assert "An erased observer" in words(Person.signed_in(client).get("review", id=listed(client)[0]["id"]))
