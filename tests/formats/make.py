"""Keep this release's formats for later releases to open: `python -m tests.formats.make`.

Run it once for each release. It writes a small simulated database, with a trained model of each method and
most features, what the API says of it, and the names in the API and the commands.
Never run it again for a release that is out.
"""

import gzip
import json
import math
import random
import sqlite3
import tempfile
import tomllib
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

from fastapi.testclient import TestClient

from app.common.settings import Settings
from app.core.observations import refreshing
from app.core.training.run import run_now
from app.demo import checklists
from app.main import create_app
from tests.formats import interface
from tests.support.api import key_for, ok, refused, review, score_all, verify_rain
from tests.support.processes import ADMIN_KEY

HERE = Path(__file__).parent
WHEN = {"observed_at": "2026-07-14T07:00:00Z"}  # or a score would depend on the day of the test
PLACE = {"latitude": 27.7, "longitude": 85.3, **WHEN}
READINGS = [
    {"id": "alone", "observer": "o0", "value": 2.5, **WHEN},
    {"id": "outside", "observer": "new", "value": 3, "prior": {"mean": 28, "sd": 5}, **WHEN},
    {"id": "in an event", "observer": "o5", "value": 154, "event": "e", **WHEN},
    {"id": "placed", "observer": "o1", "value": 1.4, **PLACE, "latitude": 27.71},
]
VISIT = [
    {"observer": "o1", "site": "s1", "quantity": quantity, "value": value, "observed_at": "2026-03-05T09:00Z"}
    for quantity, value in (("ph", 7.1), ("oxygen", 94))
]
LISTS = ("observations", "trainings", "keys", "models", "observers", "imports", "changes", "forms/unread")
OF_LAKE = ("/sites", "/forms", "/webhooks", "/observations/sure", "/observations/mended/history")


@contextmanager
def serving(where):
    """A SQLite file, or a database's URL."""
    url = where if isinstance(where, str) else f"sqlite:///{where}"
    app = create_app(Settings(database_url=url, admin_key=ADMIN_KEY))
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
        yield client


def answers(client, checklist):
    """What is stored, and how each saved model scores."""
    said, programs = {}, ok(client.get("/programs"))["items"]
    names = [program["name"] for program in programs]
    for program, path in product(names, LISTS):
        page = ok(client.get(f"/{path}", params={"program": program, "limit": 1000}))
        said[f"{program} /{path}"] = page["items"]
    said |= {"programs": programs, "history": ok(client.get("/observations/kept/history"))}
    for path in OF_LAKE if "lake" in names else ():
        said[f"lake {path}"] = ok(client.get(path, params={"program": "lake"}))
    calls = {
        "rainfall": ("/score/batch", {"observations": READINGS}),
        "birds": ("/checklists", checklist),
        "lake": ("/score/batch", {"observations": VISIT}),
    }
    for program in names:
        path, body = calls[program]
        for model in said[f"{program} /models"]:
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
    edited = lists[0] | {"species": lists[0]["species"][1:]}
    ok(client.put(f"/checklists/{lists[0]['id']}?program=birds", json=edited))
    taxon = {"scientific_name": "Cinclus mexicanus", "common_name": "American Dipper"}
    ok(client.put("/taxonomy?program=birds", json={"taxa": [taxon]}))
    for id, (program, published) in enumerate((("rainfall", "eisma2023"), ("birds", "yu2013")), 1):
        for method in ("adaptive", published):
            ok(client.put(f"/programs/{program}", json={"method": method}))
            assert run_now(database, id)["activated"]
        refreshing.catch_up(database, id)
    fill_lake(client)
    return last


def fill_lake(client):
    """Quantities, sites, files, second looks, an app, a form, a webhook and an erasure."""
    database = client.app.state.database
    quantities = {
        "ph": {"unit": "pH", "minimum": 0, "maximum": 14},
        "oxygen": {"unit": "mg/L", "minimum": 0, "maximum": 25, "detection_limit": 0.1},
    }
    ok(client.put("/programs/lake", json={"quantities": quantities, "timezone": "America/New_York"}))
    client.params = {"program": "lake"}
    ok(client.post("/webhooks", json={"url": "https://app.example/fieldcheck"}))
    ok(client.put("/sites/s1", json={"name": "Mill bridge", "latitude": 43.41, "longitude": -72.0}))
    draw, rows = random.Random(0), ["observer,site,date,latitude,longitude,depth,ph,oxygen"]
    for day, site in product(range(1, 29), range(3)):
        bloom = math.sin(day / 3) + draw.gauss(0, 0.2)
        values = f"{7 + site / 5 + bloom / 3:.1f},{9 + bloom + draw.gauss(0, 0.2):.1f}"
        rows.append(f"o{site},s{site},2026-02-{day:02},43.4{site},-72.0,1,{values}")
    for lines in ([*rows, "o1,s1,2026-03-01,43.41,-72.0,1,sour,BDL"], rows[:3]):
        ok(client.post("/imports", content="\n".join(lines), params={"program": "lake", "train": False}))
    app = key_for(client, "submitter", "phone", program="lake")
    for id, day in (("sure", 2), ("mended", 3), ("withdrawn", 4)):
        reading = VISIT[1] | {"id": id, "observed_at": f"2026-03-{day:02}T09:00Z", "replicate": "a"}
        assert ok(client.post("/score", json=reading, headers=app))["prompt"]
    ok(client.post("/observations/sure/confirm", json={"note": "Read twice."}, headers=app))
    ok(client.put("/observations/mended", json={"value": 9.4}, headers=app))
    ok(client.delete("/observations/withdrawn", headers=app))
    refused(client.delete("/observations/not-yet-sent", headers=app), 404)
    ok(client.put("/forms/kobo", json={"fields": {"observer": "name"}, "quantities": {"oxygen": "do"}}))
    for id, name, oxygen in (("k1", "o0", "8,5"), ("k2", "o0", "plenty"), ("k3", "leaver", "9")):
        submission = {"_uuid": id, "name": name, "site": "s0", "ph": "7", "do": oxygen}
        ok(client.post("/forms/kobo/submissions", json=submission, auth=("kobo", ADMIN_KEY)))
    ok(client.post("/erasures", json={"observer": "leaver"}))
    assert run_now(database, 3)["activated"]
    refreshing.catch_up(database, 3)
    client.params = {}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, kept = Path(folder, "filled.db"), Path(folder, "kept.db")
        with serving(path) as client:
            checklist = fill(client)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM INTO ?", [str(kept)])
        # An installed copy's metadata may still name the release before.
        release = HERE / tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]["version"]
        release.mkdir(exist_ok=True)
        (release / "simulated.sqlite.gz").write_bytes(gzip.compress(kept.read_bytes()))
        (release / "names.txt.gz").write_bytes(gzip.compress("\n".join(interface.names()).encode()))
        with serving(kept) as client:
            expected = {"checklist": checklist, "answers": answers(client, checklist)}
        (release / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))
