"""The pages without a browser: one person's cookies, and their forms' proof."""

import html
import re

from fastapi.testclient import TestClient

from tests.support.api import key_for
from tests.support.processes import ADMIN_KEY


def words(response):
    """A page's text."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def found(pattern, response):
    return [html.unescape(match) for match in re.findall(pattern, response.text)]


def hidden(response):
    """What a page's forms send without being asked."""
    pairs = re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', response.text)
    return {html.unescape(name): html.unescape(value) for name, value in pairs}


class Person:
    def __init__(self, client, **options):
        self.http = TestClient(client.app, **options)

    @classmethod
    def signed_in(cls, client, role="admin", key=None, **query):
        key = key or (ADMIN_KEY if role == "admin" else secret_of(key_for(client, role, **query)))
        person = cls(client)
        assert person.sign_in(key).status_code == 303
        return person

    def sign_in(self, key, **query):
        data = {"key": key, "proof": self.proof()}
        return self.http.post("/ui/sign-in", params=query, data=data, follow_redirects=False)

    def proof(self):
        return found(r'name="proof" value="(\w+)"', self.get("sign-in"))[0]

    def get(self, page, **query):
        return self.http.get(f"/ui/{page}", params=query)

    def post(self, page, query=None, files=None, **fields):
        return self.http.post(f"/ui/{page}", params=query, files=files, data={"proof": self.proof()} | fields)

    def next_item(self, **query):
        return next(iter(found(r'data-id="([^"]*)"', self.get("review", **query))), None)

    def answer(self, id, program=None, **fields):
        query = {"id": id} | ({"program": program} if program else {})
        return self.post("review", query, **hidden(self.get("review", **query)) | fields)

    def answer_many(self, ids, **fields):
        return self.post("observations", **hidden(self.get("observations", show="all")) | fields, id=ids)

    def undo(self, page="review"):
        [step] = found(r'name="step" value="(\w+)"', self.get("observations"))
        return self.post(f"{page}/undo", step=step)


def secret_of(header):
    return header["Authorization"].removeprefix("Bearer ")


def flag_everything(client, audit_share=0):
    settings = {"review_share": 1, "minimum_probability": 0, "audit_share": audit_share}
    assert client.put("/programs/rainfall", json=settings).is_success
