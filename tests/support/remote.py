"""Loopback stand-ins for the servers that the service calls."""

import json
import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

JPEG = b"\xff\xd8\xff\xe0 the rest of a photo"


@dataclass
class Call:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    def json(self):
        return json.loads(self.body)


class Remote:
    """Notes each call, and gives what `answer` returns: a status, then perhaps a body and headers."""

    def __init__(self, answer=None):
        self.calls = []
        self.closing = threading.Event()
        if answer:
            self.answer = answer
        remote = self

        class Handler(BaseHTTPRequestHandler):
            def handle_call(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                call = Call(self.command, self.path, self.headers, body)
                remote.calls.append(call)
                with suppress(ConnectionError):
                    self.reply(*remote.answer(call))

            def reply(self, status, body=b"", headers=None):
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_call

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, call):
        return (204,)

    def hang(self, call):
        self.closing.wait()
        return (504,)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def closed_port():
    """An address that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Central(Remote):
    """ODK Central, with one project and one form."""

    EMAIL, PASSWORD = "viewer@example.org", "the-password-for-central"
    FORM = "/v1/projects/3/forms/rain gauge"

    def __init__(self):
        super().__init__()
        self.submissions = {}
        self.sessions = set()
        self.photo = (200, JPEG)
        self.public_url = self.url
        self.lists_deleted = True
        self.before_page = lambda call: None  # may give an answer in the page's place

    def settings(self, **changes):
        fields = {"observer": "who/name", "value": "rain/amount"}
        account = {"email": self.EMAIL, "password": self.PASSWORD}
        return {"url": self.url, "project": 3, "form": "rain gauge", **account, "fields": fields} | changes

    def submit(self, id, amount, at, name="asha", **answers):
        system = {"submissionDate": stamp(at), "submitterName": "field phone", "edits": 0}
        self.submissions[id] = {
            "__id": f"uuid:{id}",
            "__system": dict.fromkeys(("updatedAt", "deletedAt", "reviewState", "status")) | system,
            "meta": {"instanceID": f"uuid:{id}"},
            "who": {"name": name},
            "rain": {"amount": amount},
            **answers,
        }

    def edit(self, id, amount, at):
        """`__id` stays, and the form's own id for it changes."""
        one = self.submissions[id]
        one["rain"]["amount"], edits = amount, one["__system"]["edits"] + 1
        one["meta"] = {"instanceID": f"uuid:{id}-{edits}"}
        self.mark(id, updatedAt=stamp(at), reviewState="edited", edits=edits)

    def mark(self, id, **system):
        self.submissions[id]["__system"] |= system

    def answer(self, call):
        if (call.method, call.path) == ("POST", "/v1/sessions"):
            if call.json() != {"email": self.EMAIL, "password": self.PASSWORD}:
                return 401, {"code": 401.2}
            self.sessions.add(token := f"session!{len(self.calls)}$token")
            return 200, {"token": token}, {"Set-Cookie": f"session={token}"}
        if call.headers.get("authorization", "").removeprefix("Bearer ") not in self.sessions:
            return 401, {"code": 401.2}
        if unquote(call.path) == f"{self.FORM}.svc/Submissions":
            return self.before_page(call) or self.page(call)
        if re.fullmatch(f"{self.FORM}/submissions/[^/]+/attachments/[^/]+", unquote(call.path)):
            return self.photo
        return 404, {"code": 404.1}

    def page(self, call):
        """Newest first. Deleted submissions are listed only if the filter names `deletedAt`."""
        clauses = dict(
            re.fullmatch(r"__system/(\w+) ge (\S+Z)", one).groups()
            for one in call.query["$filter"].split(" or ")
        )
        if "deletedAt" in clauses and not self.lists_deleted:
            return 501, {"code": 501.5}

        def place(one):
            return one["__system"]["submissionDate"] + one["__id"]

        found = [
            one
            for one in sorted(self.submissions.values(), key=place, reverse=True)
            if any((one["__system"][name] or "") >= since for name, since in clauses.items())
            and ("deletedAt" in clauses or not one["__system"]["deletedAt"])
            and place(one) < call.query.get("$skiptoken", "~")
        ]
        top = int(call.query["$top"])
        page = {"value": [self.shown(one, call.query.get("$expand") == "*") for one in found[:top]]}
        if len(found) > top:
            query = urlencode(call.query | {"$skiptoken": place(found[top - 1])})
            page["@odata.nextLink"] = f"{self.public_url}{call.path}?{query}"
        return 200, page

    def shown(self, group, expand):
        """A repeat is a link, and its rounds come only on request."""
        shown = {}
        for name, value in group.items():
            if isinstance(value, list) and name != "coordinates":
                shown[f"{name}@odata.navigationLink"] = f"Submissions('uuid')/{name}"
                if expand:
                    shown[name] = [
                        self.shown(one, expand) | {"__id": f"{at:040x}"} for at, one in enumerate(value)
                    ]
            else:
                shown[name] = self.shown(value, expand) if isinstance(value, dict) else value
        return shown


class Kobo(Remote):
    """KoboToolbox's API, with one project. It does not tell when a submission changed, or that one went."""

    TOKEN, DATA = "the-token-for-kobo", "/api/v2/assets/aRain7/data/"

    def __init__(self):
        super().__init__()
        self.submissions = {}
        self.serials = count(501, 3)  # all the server's projects share them
        self.has_roots = True  # since 2025
        self.before_page = lambda call: None

    def settings(self, **changes):
        fields = {"observer": "who/name", "value": "rain/amount"}
        return {"url": self.url, "form": "aRain7", "token": self.TOKEN, "fields": fields} | changes

    def submit(self, id, amount, at, name="asha", **answers):
        """Gives what its REST service would post. Numbers are text, and a skipped question is left out."""
        given = {"who/name": name, "rain/amount": amount, **answers}
        self.submissions[id] = {
            "_id": next(self.serials),
            "formhub/uuid": "0f3c",
            **{
                path: one if isinstance(one, list) else str(one)
                for path, one in given.items()
                if one is not None
            },
            "__version__": "vA1",
            "meta/instanceID": f"uuid:{id}",
            **({"meta/rootUuid": f"uuid:{id}"} if self.has_roots else {}),
            "_xform_id_string": "aRain7",
            "_uuid": id,
            "_attachments": [],
            "_status": "submitted_via_web",
            "_geolocation": [None, None],
            "_submission_time": stamp(at)[:19],
            "_tags": [],
            "_notes": [],
            "_validation_status": {},
            "_submitted_by": None,
        }
        return dict(self.submissions[id])

    def edit(self, id, amount, at=None, **answers):
        """It gets a new uuid, and keeps its serial and its time."""
        old = self.submissions[id]
        new = {"_uuid": f"{old['_uuid']}e", "meta/instanceID": f"uuid:{old['_uuid']}e"}
        new |= {"meta/deprecatedID": old["meta/instanceID"], "rain/amount": amount and str(amount), **answers}
        self.submissions[id] = {
            path: one for path, one in (old | new).items() if one is not None or path[0] == "_"
        }
        return dict(self.submissions[id])

    def validate(self, id, status):
        """As `approved`, `not_approved` or `on_hold`."""
        given = {"uid": f"validation_status_{status}", "by_whom": "owner", "timestamp": int(time.time())}
        self.submissions[id]["_validation_status"] = given

    def answer(self, call):
        if call.headers.get("authorization") != f"Token {self.TOKEN}":
            return 401, {"detail": "Invalid token."}
        if (call.method, call.path) != ("GET", self.DATA):
            return 404, {"detail": "Not found."}
        if call.query.get("format") != "json":
            return 200, b"<html>"
        return self.before_page(call) or self.page(call)

    def page(self, call):
        after = json.loads(call.query.get("query", '{"_id": {"$gt": 0}}'))["_id"]["$gt"]
        order = json.loads(call.query["sort"])["_id"]
        found = sorted(self.submissions.values(), key=lambda one: order * one["_id"])
        found = [one for one in found if one["_id"] > after]
        start, limit = int(call.query.get("start", 0)), min(int(call.query.get("limit", 100)), 1000)
        link = f"{self.url}{call.path}?{urlencode(call.query | {'start': start + limit})}"
        more = {"next": link if start + limit < len(found) else None, "previous": None}
        return 200, {"count": len(found), **more, "results": found[start : start + limit]}
