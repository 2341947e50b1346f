"""Keep this release's formats for later releases to open: `python -m tests.formats.make`.

Run it once for each release. It writes a small simulated database, with a trained model of each method,
and what the API says of it. Never run it again for a release that is out.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi.testclient import TestClient

from app.common.settings import Settings
from app.core.observations import refreshing
from app.core.training.run import run_now
from app.demo import checklists
from app.main import create_app
from tests.support.api import ok, review, score_all, verify_rain
from tests.support.processes import ADMIN_KEY

HERE = Path(__file__).parent
PLACE = {"latitude": 27.7, "longitude": 85.3, "observed_at": "2026-07-14T07:00:00Z"}
READINGS = [
    {"id": "alone", "observer": "o0", "value": 2.5},
    {"id": "outside", "observer": "new", "value": 3, "prior": {"mean": 28, "sd": 5}},
    {"id": "in an event", "observer": "o5", "value": 154, "event": "e"},
    {"id": "placed", "observer": "o1", "value": 1.4, **PLACE, "latitude": 27.71},
]


@contextmanager
def serving(path):
    app = create_app(Settings(database_url=f"sqlite:///{path}", admin_key=ADMIN_KEY))
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
        yield client


def answers(client, checklist):
    """What is stored, and how each saved model scores."""
    said = {}
    for program in ("rainfall", "birds"):
        query = {"program": program}
        for path in ("/observations", "/trainings", "/keys"):
            said[f"{program} {path}"] = ok(client.get(path, params=query | {"limit": 1000}))["items"]
    said["history"] = ok(client.get("/observations/kept/history"))
    for program, path, body in (
        ("rainfall", "/score/batch", {"observations": READINGS}),
        ("birds", "/checklists", checklist),
    ):
        for model in ok(client.get("/models", params={"program": program}))["items"]:
            if model.get("barred"):
                continue
            ok(client.post(f"/models/{model['version']}/activate", params={"program": program}))
            scored = ok(client.post(path, json=body, params={"program": program, "dry_run": True}))
            said[f"{program} version {model['version']}"] = [
                {
                    name: one[name]
                    for name in ("error_probability", "error_types", "true_value")
                    if name in one
                }
                for one in scored.get("results") or scored["species"]
            ]
    return said


def fill(client):
    database = client.app.state.database
    verify_rain(client, 150)
    others = [{"observer": f"o{n}", "value": 15, "event": "e"} for n in (6, 7)]
    score_all(client, [*others, {"id": "kept", "observer": "o8", "value": 1.4, **PLACE}])
    review(client, "kept", "rejected", note="Ünclear photo")
    ok(client.put("/observations/kept", json={"value": 14}))
    ok(client.delete("/observations/r7"))
    *lists, last = checklists.as_submitted(checklists.bird_program(checklists=60, observers=6).lists)
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    ok(client.post("/checklists/batch?program=birds", json={"checklists": lists}))
    for id, (program, published) in enumerate((("rainfall", "eisma2023"), ("birds", "yu2013")), 1):
        for method in ("adaptive", published):
            ok(client.put(f"/programs/{program}", json={"method": method}))
            assert run_now(database, id)["activated"]
        refreshing.catch_up(database, id)
    return last


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, kept = Path(folder, "filled.db"), Path(folder, "kept.db")
        with serving(path) as client:
            checklist = fill(client)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM INTO ?", [str(kept)])
        release = HERE / version("fieldcheck")
        release.mkdir(exist_ok=True)
        (release / "simulated.sqlite.gz").write_bytes(gzip.compress(kept.read_bytes()))
        with serving(kept) as client:
            expected = {"checklist": checklist, "answers": answers(client, checklist)}
        (release / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))
