import time

import pytest

from app.common import limits
from app.exchange.forms import polling
from tests.support.api import key_for, ok, refused, score
from tests.support.remote import JPEG, Central, Remote

TOKEN = "the-token-for-kobo"
ATTACHMENT = "/api/v2/assets/aForm1/data/71/attachments/attX9/"


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def kobo(client):
    """Has sent the submission k1, with a signature and a photo."""
    with Remote(
        lambda call: (200, JPEG) if call.headers["authorization"] == f"Token {TOKEN}" else (401,)
    ) as kobo:
        settings = {"url": kobo.url + "/", "form": "aForm1", "token": TOKEN, "fields": {"photo": "gauge"}}
        assert TOKEN not in str(ok(client.put("/forms/kobo", json=settings)))
        attachments = [
            {"mimetype": "image/png", "download_url": kobo.url + "/other", "question_xpath": "signature"},
            {
                "mimetype": "image/jpeg",
                "download_url": kobo.url + ATTACHMENT,
                "filename": "me/a/my_gauge.jpg",
            },
        ]
        content = {"_uuid": "k1", "observer": "asha", "value": "3", "rain/gauge": "my gauge.jpg"}
        ok(client.post("/forms/kobo/submissions", json=content | {"_attachments": attachments}))
        yield kobo


@pytest.fixture
def central(client, database):
    """Has been polled for the submission c1."""
    with Central() as central:
        central.submit("c1", 3, time.time(), picture="वर्षा #1.jpg")
        ok(client.put("/forms/odk", json=central.settings()))
        with database.read() as connection:
            id = max(polling.due(connection))
        polling.poll(database, id)
        yield central


def test_a_reviewer_sees_photos_from_both_services_and_a_submitter_does_not(client, kobo, central):
    reviewer, submitter = key_for(client, "reviewer"), key_for(client, "submitter")
    for id in ("k1", "c1"):
        photo = client.get(f"/observations/{id}/photo", headers=reviewer)
        assert (photo.content, photo.headers["content-type"]) == (JPEG, "image/jpeg")
        assert photo.headers["x-content-type-options"] == "nosniff"
        refused(client.get(f"/observations/{id}/photo", headers=submitter), 403)


def test_a_redirect_to_storage_is_followed_without_credentials(client, kobo, central):
    with Remote(lambda call: (200, JPEG)) as storage:
        central.photo = (307, b"", {"Location": storage.url + "/blob?signature=1", "Set-Cookie": "session=1"})
        kobo.answer = lambda call: (
            302,
            b"",
            {"Location": "/moved" if call.path == ATTACHMENT else storage.url},
        )
        for id in ("k1", "c1"):
            assert client.get(f"/observations/{id}/photo").content == JPEG
    assert [(call.headers["authorization"], call.headers["cookie"]) for call in storage.calls] == [
        (None, None)
    ] * 2
    assert kobo.calls[-1].headers["authorization"] == f"Token {TOKEN}"


def test_a_submitted_link_reaches_nothing_but_the_forms_attachments(client, kobo, central):
    submissions = f"{central.url}/v1/projects/3/forms/rain%20gauge/submissions"
    central.calls.clear()
    with Remote() as elsewhere:
        for link in (
            None,
            elsewhere.url + ATTACHMENT,
            f"{kobo.url}@{elsewhere.url.removeprefix('http://')}{ATTACHMENT}",
            f"{kobo.url}/token/",
            kobo.url + ATTACHMENT.replace("aForm1", "aForm2"),
            kobo.url + ATTACHMENT + "../../../../../../token/",
            kobo.url + ATTACHMENT + "?format=mp3",
            f"{central.url}/v1/users",
            f"{submissions}/../attachments/people.jpg",
            f"{submissions}/%2e%2e/attachments/people.jpg",
            f"{submissions}/c1/attachments/x%2F..%2F..%2Fusers",
            f"{submissions}/c1/attachments/x%252F..%252Fusers",
            f"{submissions.replace('/3/', '/4/')}/c1/attachments/a.jpg",
        ):
            id = score(client, photo_url=link)["id"]
            assert "has no photo" in refused(client.get(f"/observations/{id}/photo"), 404)
    assert elsewhere.calls == kobo.calls == central.calls == []


def test_only_an_image_of_a_sane_size_is_passed_on(client, kobo, monkeypatch):
    monkeypatch.setattr(limits, "PHOTO_BYTES", 1 << 20)
    for answer, status, cause in (
        ((200, b"<script>1</script>", {"Content-Type": "image/jpeg"}), 424, "is not a JPEG"),
        ((200, b"<svg/>", {"Content-Type": "image/svg+xml"}), 424, "is not a JPEG"),
        ((200, JPEG + bytes(1 << 20)), 424, "limit of 1 MiB"),
        ((200, JPEG, {"Content-Length": 1000}), 424, "broke off"),
        ((302, b"", {"Location": ATTACHMENT}), 424, "answered 302"),
        ((302, b"", {"Location": "data:image/png,x"}), 424, ""),
        ((403, TOKEN.encode()), 424, "answered 403"),
        ((404,), 404, "does not have this photo"),
    ):
        kobo.answer = lambda call, answer=answer: answer
        detail = refused(client.get("/observations/k1/photo"), status)
        assert cause in detail
        assert TOKEN not in detail
