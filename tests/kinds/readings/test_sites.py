"""Sites through the API, files, filters, exports and erasure."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from app.core.observations import refreshing
from app.core.training.run import run_now
from app.inference.readings import methods
from app.kinds.readings import neighbours
from app.storage.tables.training import models
from tests.support.api import key_for, listed, ok, refused, review, score, score_all
from tests.support.files import counts, exported, imported
from tests.support.pages import Person, words

MORNING = "2026-07-14T07:00:00Z"
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def gauges(client):
    """Four sites side by side, of which three read about 25 mm."""
    for number in range(4):
        ok(client.put(f"/sites/s{number}", json={"latitude": 27.7 + number / 200, "longitude": 85.3}))
    for number, value in enumerate([24, 27, 22], 1):
        score(client, value, f"o{number}", site=f"s{number}", observed_at=MORNING)


def rain_file(sites, days, named=True, seed=0):
    draw, rows = random.Random(seed), ["observer,site,value,observed_at,latitude,longitude"]
    for day in range(1, days + 1):
        fallen = draw.choice([0, 3, 12, 30])
        for n in range(sites):
            value, place = (
                round(fallen * draw.uniform(0.8, 1.2), 1),
                f"{27.5 + n % 9 / 50},{85 + n // 9 / 47}",
            )
            rows.append(f"keeper{n},{f'gauge{n}' * named},{value},2026-06-{day:02} 07:{n % 60:02},{place}")
    return "\n".join(rows)


def test_a_site_is_created_on_first_sight_and_takes_the_first_place_it_is_read_at(client):
    score(client, site="mill")
    score(client, site="mill", latitude=43.4, longitude=-72)
    score(client, site="mill", latitude=10, longitude=10)
    ok(client.put("/sites/mill", json={"name": "Mill bridge"}))
    mill = {"id": "mill", "name": "Mill bridge", "latitude": 43.4, "longitude": -72, "readings": 3}
    assert ok(client.get("/sites")) == {"items": [mill], "next": None}
    assert "together" in refused(client.put("/sites/mill", json={"latitude": 1}), 422)
    refused(client.get("/sites/weir"), 404)


def test_a_site_lends_its_place_and_only_reviewers_are_told_what_others_read(client):
    gauges(client)
    app = key_for(client, "submitter")
    body = {"id": "a", "observer": "asha", "site": "s0", "value": 2.5, "observed_at": MORNING}
    answer = ok(client.post("/score", json=body, headers=app))
    assert answer["error_types"]["unit"] > 0.4
    told = [answer, *(ok(client.get(path, headers=app)) for path in ("/observations/a", "/changes"))]
    assert not any(secret in json.dumps(told) for secret in ("gauges", "27.7", "85.3"))
    quote = "Three gauges within 2 km read 22 to 27 mm"
    assert quote in " ".join(ok(client.get("/observations/a"))["score"]["reasons"])
    assert quote in exported(client, "reasons")[-1]
    page = words(Person.signed_in(client).get("review", id="a"))
    assert "0.6 km away s1" in page and (quote in page or "Random check" in page)


def test_readings_follow_their_site_when_it_moves(client, database):
    gauges(client)
    near = score(client, 2.5, id="a", site="s0", observed_at=MORNING)["error_probability"]
    ok(client.put("/sites/s0", json={"latitude": 0, "longitude": 0}))
    refreshing.catch_up(database, 1)
    assert ok(client.get("/observations/a"))["score"]["error_probability"] < near / 2


def test_files_filters_and_exports_know_the_site(client):
    text = "observer,site,value,observed_at\nasha,mill,5,2026-07-14\nasha,weir,5,2026-07-14\n"
    report = imported(client, text)
    assert (counts(report), counts(imported(client, text))) == ({"stored": 2}, {"duplicate": 2})
    assert [one["site"] for one in listed(client, site="weir")] == ["weir"]
    assert exported(client, "site") == ["mill", "weir"]
    described = "station,name,lat,lon\nmill,Mill bridge,43.4,-72\nford,,north,\nweir,,91,0\n"
    said = ok(client.post("/imports/sites", content=described))
    assert (said["sites"], [one["column"] for one in said["refusals"]]) == (1, ["lat", "lat"])
    ok(client.delete(f"/imports/{report['id']}?force=true"))
    ok(client.delete(f"/imports/{report['id'] + 1}?force=true"))
    assert [site["id"] for site in ok(client.get("/sites"))["items"]] == ["mill"]


def test_a_sites_file_reads_places_as_a_file_of_readings_does(client):
    said = ok(client.post("/imports/sites", content="site,lat,lon\nmill,43.4° N,72.0W\nweir,0,0\n"))
    places = [(site["latitude"], site["longitude"]) for site in ok(client.get("/sites"))["items"]]
    assert (said["refused"], places) == (0, [(43.4, -72), (None, None)])


def test_a_reviewer_can_say_that_a_total_covers_days_or_belongs_to_another(client):
    score_all(client, [{"id": id, "observer": "asha", "value": 30} for id in "ab"])
    review(client, "a", "rejected", finding="several_days", days=3)
    review(client, "b", "rejected", finding="wrong_day")
    expected = [("several_days", "3", ""), ("wrong_day", "-1", "")]
    assert exported(client, "finding", "days", "best_value") == expected
    rates = ok(client.get("/observers/asha"))["error_types"]
    assert min(rates["several_days"], rates["wrong_day"]) > 10 * rates["stuck"]
    ok(client.put("/programs/copy", json={"unit": "mm", "minimum": 0, "maximum": 200, "accumulates": True}))
    imported(client, client.get("/export").text, program="copy")
    assert exported(client, "finding", "days", "best_value", program="copy") == expected
    for body in ({"verdict": "correct", "finding": "wrong_day"}, {"verdict": "rejected", "days": 3}):
        refused(client.post("/observations/a/review", json=body), 422)


@only_sqlite
def test_the_review_page_takes_the_days_that_a_total_covers(client):
    score(client, 30, id="a")
    person, form = Person.signed_in(client), {"revision": 1, "finding": "several_days"}
    assert "Type the number of days" in words(person.post("review", {"id": "a", "opened": 1}, **form))
    person.post("review", {"id": "a", "opened": 1}, **form, days="3")
    assert "Covers 3 days" in words(person.get("review", id="a"))


@only_sqlite
def test_an_import_is_judged_by_the_training_that_follows_it(client):
    text = rain_file(8, 28) + "\nkeeper0,gauge0,0,2026-06-29 07:00,,\n"
    text += "\n".join(f"keeper{n},gauge{n},{28 + n},2026-06-29 07:00,," for n in range(1, 8))
    assert imported(client, text, dry_run=True)["suspect"] == 0
    report = imported(client, text, queue=True)
    training = ok(client.get(f"/trainings/{report['training']}"))
    assert (training["cause"], training["activated"], report["suspect"]) == ("import", True, 1)
    assert (
        listed(client, flagged=True, flag_reason="likely_error")[0]["score"]["error_types"]["false_zero"]
        > 0.5
    )


@only_sqlite
def test_with_no_verdicts_a_version_that_predicts_readings_worse_does_not_go_live(
    client, database, monkeypatch
):
    imported(client, rain_file(6, 20))
    imported(client, rain_file(6, 20, seed=1).replace("2026-06", "2026-07"), train=False)
    fit = methods.fit

    def careless(method, quantity, readings, *rest, **options):
        shuffled = np.random.default_rng(0).permutation(readings.value)
        return fit(method, quantity, replace(readings, value=shuffled), *rest, **options)

    monkeypatch.setattr(methods, "fit", careless)
    training = run_now(database, 1)
    assert not training["activated"] and "observations, held out" in training["reason"]


@only_sqlite
def test_among_many_sites_a_late_reading_reaches_every_score_that_it_bears_on(client, database):
    lines = rain_file(neighbours.FEW + 20, 8).split("\n")
    imported(client, "\n".join(lines[:200] + lines[201:]))
    before = exported(client, "error_probability")
    _, site, _, when, *_ = lines[200].split(",")
    score(client, 90, site=site, observed_at=when)
    followed = exported(client, "error_probability")
    ok(client.put("/programs/rainfall", json={"review_share": 0.2}))  # which has everything scored again
    assert before != followed[:-1] and followed == exported(client, "error_probability")


@only_sqlite
def test_withdrawing_a_periods_only_reading_reaches_the_scores_beside_it(client):
    place = {"latitude": 27, "longitude": 85}
    rows = [
        {"observer": f"o{n}", "site": f"s{n}", "value": 3, "observed_at": "2026-05-10T11:00:00Z"}
        | place
        | {"latitude": 27 + n / 10}
        for n in range(neighbours.FEW + 5)
    ]
    score_all(client, rows)
    before = exported(client, "error_probability")
    score(client, 30, id="lone", site="other", observed_at="2026-05-10T12:30:00Z", **place)
    assert exported(client, "error_probability")[:-1] != before
    ok(client.delete("/observations/lone"))
    assert exported(client, "error_probability") == before


@only_sqlite
def test_an_erasure_leaves_no_site_or_model_that_names_or_locates_the_person(client, database):
    imported(client, rain_file(6, 20, named=False))
    score(client, 3, "keeper0", site="keeper0-garden", latitude=27.1234, longitude=85.1)
    score(client, 3, "keeper0", site="mill", latitude=27.1234, longitude=85.1)
    score(client, 3, "keeper1", site="mill")

    def known_to_the_model():
        with database.read() as connection:
            saved = connection.scalar(sa.select(models.c.saved).where(models.c.trained))
        return len(saved["quantities"]["value"]["network"]["sites"]["table"]["key"])

    assert known_to_the_model() == 6
    assert ok(client.post("/erasures", json={"observer": "keeper0"}))["left"] == []
    said = client.get("/sites").text + client.get("/export").text
    assert "keeper0" not in said and "27.1234" not in said and "mill" in said
    assert known_to_the_model() == 5
