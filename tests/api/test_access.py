"""Who may call what. A route that is not in these tables fails the first test."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from app.main import app
from tests.support.api import ok, refused
from tests.support.examples import CALLS


def table(text):
    return {line.strip() for line in re.split(r"[,\n]", text) if line.strip()}


ANYONE = table("""
    GET /health, GET /openapi.json, GET /docs, GET /docs/start.js, FILES /docs/files
    GET /, GET /ui, GET /ui/sign-in, POST /ui/sign-in, FILES /ui/static, GET /ui/demo/gauge.svg
""")
EITHER_ROLE = table("""
    GET /observations/{id}, GET /checklists/{id}, GET /observers/{id}, GET /observers/{id}/message
    GET /changes, GET /programs/{name}
""")
SUBMITTER = EITHER_ROLE | table("""
    POST /score, POST /score/batch, PUT /observations/{id}, DELETE /observations/{id}
    POST /checklists, POST /checklists/batch, PUT /checklists/{id}, DELETE /checklists/{id}
    POST /observations/{id}/confirm, PUT /observers/{id}, POST /forms/kobo/submissions
""")
REVIEWER = EITHER_ROLE | table("""
    GET /observations, GET /observations/{id}/history, GET /observations/{id}/photo, GET /events/{event}
    POST /queue/claim, POST /observations/{id}/review, DELETE /observations/{id}/review, POST /reviews
    GET /sites, GET /sites/{id}
    GET /observers, GET /models, GET /models/active, GET /models/{version}, POST /score/file, GET /export
    GET /report
""")
ONLY_ADMIN = table("""
    GET /programs, PUT /programs/{name}, PUT /taxonomy, GET /actions, GET /metrics, DELETE /observers/{id}
    POST /observations/{id}/restore, POST /checklists/{id}/restore
    POST /erasures, GET /keys, POST /keys, DELETE /keys/{id}, POST /keys/{id}/void
    POST /retrain, GET /trainings, GET /trainings/{id}, POST /models/{version}/activate, DELETE /models/hold
    GET /imports, POST /imports, POST /imports/preview, POST /imports/observers, POST /imports/taxonomy
    GET /imports/{id}, DELETE /imports/{id}, GET /imports/{id}/refused, POST /imports/{id}/queue
    PATCH /programs/{name}, DELETE /programs/{name}, PUT /sites/{id}, POST /imports/sites
    GET /forms, PUT /forms/kobo, PUT /forms/odk, POST /forms/{name}/poll, DELETE /forms/{name}
    POST /forms/kobo/preview, POST /forms/odk/preview, POST /forms/{name}/reread, POST /forms/{name}/undo
    GET /forms/unread, DELETE /forms/unread, DELETE /forms/unread/{id}, POST /forms/unread/retry
    GET /webhooks, POST /webhooks, PUT /webhooks/{id}, DELETE /webhooks/{id}
    GET /webhooks/{id}/deliveries, POST /webhooks/{id}/test, POST /webhooks/{id}/retry
""")
REVIEWERS_PAGES = table("""
    GET /ui/review, POST /ui/review, POST /ui/review/skip, POST /ui/review/undo, GET /ui/review/photo
    GET /ui/observations
    POST /ui/observations, POST /ui/observations/undo, GET /ui/observers, GET /ui/observer, GET /ui/model
    GET /ui/sites, GET /ui/site, POST /ui/site, POST /ui/site/undo, GET /ui/day
    GET /ui/model/quality, GET /ui/, POST /ui/sign-out
""")
ADMINS_PAGES = table("""
    GET /ui/report, GET /ui/report/show
    POST /ui/observer/erase, GET /ui/overview, GET /ui/training, POST /ui/training
    GET /ui/training/compare, POST /ui/training/activate, POST /ui/training/lift, GET /ui/import
    POST /ui/import, POST /ui/import/observers, POST /ui/import/taxonomy, GET /ui/import/report
    GET /ui/import/refused, POST /ui/import/queue, POST /ui/import/undo, GET /ui/export
    GET /ui/export/download, GET /ui/forms, GET /ui/forms/settings, POST /ui/forms/settings
    POST /ui/forms/remove, POST /ui/forms/poll, POST /ui/forms/retry, POST /ui/forms/discard
    POST /ui/forms/reread, POST /ui/forms/undo
    GET /ui/webhooks, POST /ui/webhooks, GET /ui/webhook, POST /ui/webhook, POST /ui/webhook/test
    POST /ui/webhook/retry, POST /ui/webhook/remove, GET /ui/keys, POST /ui/keys, POST /ui/keys/revoke
    POST /ui/keys/void, GET /ui/activity, GET /ui/settings, GET /ui/settings/new, POST /ui/settings
    GET /ui/import/progress, GET /ui/settings/program, POST /ui/settings/rename, POST /ui/settings/delete
    POST /ui/settings/new, POST /ui/review/restore, POST /ui/import/sites
""")
KEYED = [call for call in CALLS if str(call) not in ANYONE]


def routes_of(app, prefix=""):
    for route in iter_route_contexts(app.routes):
        if route.methods:
            yield from (f"{method} {prefix}{route.path_format}" for method in route.methods - {"HEAD"})
        elif hasattr(route.app, "routes"):
            yield from routes_of(route.app, prefix + route.path)
        else:
            yield f"FILES {prefix}{route.path}"


def test_every_route_is_in_the_tables():
    keyed = SUBMITTER | REVIEWER | ONLY_ADMIN
    assert set(routes_of(app)) == ANYONE | keyed | REVIEWERS_PAGES | ADMINS_PAGES
    assert set(map(str, KEYED)) == keyed


@pytest.mark.parametrize("call", KEYED, ids=str)
def test_a_call_is_open_only_to_its_roles_in_their_own_program(world, call):
    refused(call.send(world.client), 401)
    refused(call.send(world.client, {"Authorization": "Bearer fc_unknown"}), 401)
    # That example names the program in its path.
    own, other = ("river", "rainfall") if call.path == "/programs/{name}" else (call.program, "river")
    for role, allowed in (("submitter", SUBMITTER), ("reviewer", REVIEWER)):
        refused(call.send(world.client, world.keys[role, other], program=own), 403)
        response = call.send(world.client, world.keys[role, own])
        if str(call) not in allowed:
            refused(response, 403)
        else:
            assert response.is_success or "has no photo" in response.text, response.text


@pytest.mark.parametrize("call", [call for call in KEYED if str(call) in SUBMITTER | REVIEWER], ids=str)
def test_another_programs_key_finds_nothing_of_this_one(world, call):
    role = "submitter" if str(call) in SUBMITTER else "reviewer"
    admin = world.keys["admin", "rainfall"]
    before = world.client.get("/export", headers=admin, params={"program": call.program}).text
    response = call.send(world.client, world.keys[role, "river"])
    if call.method == "GET" and response.is_success:
        assert not re.search(
            r"\b(asha|mina|a1|c1|rainfall)\b", re.sub("(?s)<style.*?</style>", "", response.text)
        )
    assert world.client.get("/export", headers=admin, params={"program": call.program}).text == before


@pytest.mark.parametrize("call", KEYED, ids=str)
def test_a_second_apps_key_neither_reads_nor_changes_what_the_first_sent(world, call):
    admin, query = world.keys["admin", "rainfall"], {"program": call.program}

    def state():
        items = ok(world.client.get("/observations", headers=admin, params=query))["items"]
        return {(item["id"], item["revision"]) for item in items}

    before = state()
    second = ok(
        world.client.post("/keys", json={"role": "submitter", "name": "second"}, params=query, headers=admin)
    )
    response = call.send(world.client, {"Authorization": f"Bearer {second['key']}"})
    if call.path.startswith(("/observations/", "/checklists/{", "/observers/")) and call.method != "PUT":
        assert response.status_code in (403, 404)
    if call.method == "GET" and response.is_success:
        assert not re.search(r"\b(asha|mina|a1|c1)\b", response.text)
    assert before <= state()


def sign_in(client, headers):
    """Gives the answer, and the proof that this session's forms carry."""

    def proof():
        return re.search(r'name="proof" value="(\w+)"', client.get("/ui/sign-in").text)[1]

    client.cookies.clear()
    key = headers["Authorization"].removeprefix("Bearer ")
    return client.post("/ui/sign-in", data={"key": key, "proof": proof()}), proof()


@pytest.mark.parametrize("page", sorted(REVIEWERS_PAGES | ADMINS_PAGES))
def test_a_page_is_open_only_to_its_roles_in_their_own_program(world, page):
    method, path = page.split()

    def status(proof):
        form = {"proof": proof} if method == "POST" else None
        response = world.client.request(method, path, params={"program": "rainfall"}, data=form)
        turned_away = "/sign-in?next" in response.headers.get("location", "")
        return 401 if turned_away else response.status_code

    answer, proof = sign_in(world.client, world.keys["submitter", "rainfall"])
    assert (answer.status_code, status(proof)) == (403, 401)
    assert status(sign_in(world.client, world.keys["reviewer", "river"])[1]) == 403
    for role in ("reviewer", "admin"):
        _, proof = sign_in(world.client, world.keys[role, "rainfall"])
        if method == "POST":
            assert status("from another site") == 403
        # With no fields filled in, a form that lets us through may still refuse what we sent.
        allowed = role == "admin" or page in REVIEWERS_PAGES
        assert status(proof) in ((200, 303, 404, 409, 422) if allowed else (403,))
