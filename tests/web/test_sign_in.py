import time

import pytest
from fastapi.testclient import TestClient

from app.common import limits
from app.common.settings import Settings
from app.core.access import sessions
from app.main import create_app
from app.web import site
from tests.support.api import key_for, ok, score
from tests.support.pages import Person, secret_of, words
from tests.support.processes import ADMIN_KEY

OPEN_TO_ALL = {"/sign-in", "/demo/gauge.svg"}


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def routes(modules):
    return [(*route.methods, route.path) for module in modules for route in module.router.routes]


def test_the_front_door_leads_to_signing_in_and_then_to_the_page_that_was_asked_for(client):
    person = Person(client)
    assert person.http.get("/").url.path == "/ui/sign-in"
    asked = person.get("observers", search="a b").url.params["next"]
    assert person.sign_in(ADMIN_KEY, next=asked).headers["location"] == "/ui/observers?search=a+b"


@pytest.mark.parametrize("elsewhere", ["//example.org", "https://example.org", "../../docs", "a\\b"])
def test_signing_in_never_leads_off_the_pages(client, elsewhere):
    assert Person(client).sign_in(ADMIN_KEY, next=elsewhere).headers["location"] == "/ui/"


def test_the_cookie_is_new_hidden_from_scripts_and_without_the_key(client):
    person = Person(client)
    person.proof()
    before = person.http.cookies["fieldcheck_session"]
    cookie = person.sign_in(ADMIN_KEY).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert ADMIN_KEY not in cookie and before not in cookie


@pytest.mark.parametrize(
    "options", [{"base_url": "https://testserver"}, {"headers": {"X-Forwarded-Proto": "https"}}]
)
def test_the_cookie_is_secure_on_https_and_behind_a_proxy_for_it(client, options):
    assert "Secure" in Person(client, **options).get("sign-in").headers["set-cookie"]


def test_a_session_works_on_another_replica_until_its_key_is_revoked(client, database_url):
    key = ok(client.post("/keys", json={"role": "reviewer"}))
    cookies = Person.signed_in(client, key=key["key"]).http.cookies
    with TestClient(
        create_app(Settings(database_url=database_url, admin_key=ADMIN_KEY)), cookies=cookies
    ) as other:
        assert other.get("/ui/review").url.path == "/ui/review"
        ok(client.delete(f"/keys/{key['id']}"))
        assert other.get("/ui/review").url.path == "/ui/sign-in"


def test_a_session_expires(admin, database):
    token = admin.http.cookies["fieldcheck_session"]
    with database.read() as connection:
        assert sessions.find(connection, token, time.time())
        assert not sessions.find(connection, token, time.time() + sessions.LIFE_SECONDS)


def test_a_copied_cookie_is_useless_after_signing_out(client, admin):
    copy = Person(client, cookies=dict(admin.http.cookies))
    assert "You are signed out" in words(admin.post("sign-out"))
    assert copy.get("review").url.path == "/ui/sign-in"


def test_a_submitter_cannot_sign_in(client):
    answer = Person(client).sign_in(secret_of(key_for(client, "submitter")))
    assert answer.status_code == 403 and "This key is an app's" in words(answer)


def test_failed_sign_ins_are_limited_and_the_key_is_not_sent_back(client):
    person = Person(client)
    answers = [person.sign_in("a wrong key") for _ in range(limits.FAILED_SIGN_INS + 1)]
    assert [answer.status_code for answer in answers] == [401] * limits.FAILED_SIGN_INS + [429]
    assert "a wrong key" not in answers[0].text
    assert person.sign_in(ADMIN_KEY).status_code == 429


def test_no_page_opens_without_a_session(client):
    stranger = Person(client, follow_redirects=False)
    for method, path in routes([*site.PAGES, *site.ADMIN_PAGES]):
        if path not in OPEN_TO_ALL:
            answer = stranger.http.request(method, f"/ui{path}", data={"proof": stranger.proof()})
            assert answer.status_code == (303 if method == "GET" else 401), path


def test_no_form_works_with_the_proof_of_another_session(client, admin):
    proof = Person.signed_in(client).proof()
    for method, path in routes([*site.PAGES, *site.ADMIN_PAGES]):
        if method == "POST":
            assert admin.http.post(f"/ui{path}", data={"proof": proof}).status_code == 403, path


def test_a_reviewer_sees_no_admin_page_and_no_other_program(client, reviewer):
    score(client)
    proof = reviewer.proof()
    for method, path in [*routes(site.ADMIN_PAGES), ("POST", "/observer/erase")]:
        assert (
            reviewer.http.request(method, f"/ui{path}?id=asha", data={"proof": proof}).status_code == 403
        ), path
    ok(client.put("/programs/river", json={"unit": "cm", "minimum": 0, "maximum": 900}))
    assert reviewer.get("observations", program="river").status_code == 403
    assert not {"river", "Admin"} & set(words(reviewer.get("observations")).split())


def test_pages_have_a_policy_and_stay_out_of_the_api_description(client, admin):
    assert admin.get("overview").headers["content-security-policy"].endswith("img-src 'self'")
    assert "default-src 'none'" in admin.get("nothing-here").headers["content-security-policy"]
    assert not [path for path in client.get("/openapi.json").json()["paths"] if path.startswith("/ui")]
