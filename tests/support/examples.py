"""The calls of the OpenAPI document, each made from its own examples, and a database that they fit."""

from dataclasses import dataclass
from urllib.parse import quote

from app.main import app
from tests.support.api import key_for, ok, review

DOCUMENT = app.openapi()
# Calls that need another program than the default one.
FOR_CHECKLISTS = ("/checklists", "/taxonomy", "/imports/taxonomy")


@dataclass(frozen=True)
class Call:
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def described(self):
        return DOCUMENT["paths"][self.path][self.method.lower()]

    @property
    def program(self):
        return "birds" if self.path.startswith(FOR_CHECKLISTS) else "rainfall"

    def send(self, client, headers=None, **query):
        """As the API's page sends it when nothing is changed."""
        path, options = self.path, {"headers": dict(headers or {})}
        for parameter in self.described.get("parameters", []):
            if parameter["in"] == "path":
                example = quote(str(_example(parameter["schema"])), safe="")
                path = path.replace(f"{{{parameter['name']}}}", example)
            elif parameter.get("required"):
                query[parameter["name"]] = _example(parameter["schema"])
        for media_type, content in self.described.get("requestBody", {}).get("content", {}).items():
            options["headers"]["Content-Type"] = media_type
            example = content.get("example") or _example(content["schema"])
            options["json" if media_type == "application/json" else "content"] = example
        return client.request(self.method, path, params=query, **options)


CALLS = [Call(method.upper(), path) for path, methods in DOCUMENT["paths"].items() for method in methods]


def populate(client):
    """Make one of everything that an example names."""
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    ok(client.post("/imports", content="id,observer,value\ni1,asha,4\ni2,asha,a lot\n"))
    for name in (
        *("PUT /programs/{name}", "POST /score", "POST /score/batch", "POST /checklists"),
        *("POST /retrain", "POST /webhooks", "PUT /forms/kobo", "PUT /forms/odk"),
    ):
        call = Call(*name.split())
        sent = name.startswith(("POST /score", "POST /checklists"))
        ok(
            call.send(
                client,
                key_for(client, "submitter", program=call.program) if sent else None,
                program=call.program,
            )
        )
    review(client, "a1")
    assert ok(client.post("/forms/kobo/submissions", json={"_uuid": "u1"}))["status"] == "unread"


def _example(schema):
    if listed := schema.get("examples") or schema.get("enum"):
        return listed[0]
    if "$ref" in schema:
        return _example(DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    assert "anyOf" in schema, f"there is no example in {schema}"
    return _example(schema["anyOf"][0])
