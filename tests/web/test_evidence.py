"""What the review page shows around an observation."""

import math
import re
from datetime import date, timedelta
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.models import versions
from app.core.observations import store
from app.core.programs import service as programs
from app.core.training.run import run_now
from app.kinds.readings import around
from app.kinds.readings.columns import STORED, alone, read
from app.kinds.readings.points import Point
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program
from app.web.charts import evidence, maps, series
from tests.support.api import ok, refused, review, score, score_all
from tests.support.pages import found, words

STORMS = {10: 20, 30: 30}


def day(number):
    return f"{date(2024, 5, 1) + timedelta(number)}T07:00"


def gauges():
    """Six, 2 km apart. The first has a storm a day late, and misses another."""
    random = np.random.default_rng(0)
    for number in range(45):
        is_near = any(abs(number - storm) < 3 for storm in STORMS)
        fallen = STORMS.get(number, 0 if is_near else max(random.normal(2, 8), 0))
        for site in range(6):
            value = fallen + site if number in STORMS else round(fallen * random.uniform(0.8, 1.2), 1)
            yield {
                "id": f"g{site}-{number}",
                "observer": f"o{site}",
                "site": f"<g{site}>",
                "value": {10: 0, 11: 20, 30: 0}.get(number, value) if site == 0 else value,
                "observed_at": day(number),
                "latitude": 44 + site / 55.6,
                "longitude": -72,
            }


def test_a_wrong_day_and_a_false_zero_show_and_a_random_check_has_no_band(client, reviewer, database):
    ok(client.put("/programs/rainfall", json={"audit_share": 0}))
    score_all(client, list(gauges()))
    assert "Expected" not in words(reviewer.get("review", id="g0-11"))
    run_now(database, 1)
    page = reviewer.get("review", id="g0-11")
    story = "The day before: 0 here, 21 to 25 at the neighbours. That day: 20 here, 0 at the neighbours."
    assert story in words(page) and "<g1> 2.0 km 0" in words(page) and "<g1>" not in page.text
    assert (
        "img-src 'self' https: http:" in page.headers["content-security-policy"] and "<image" not in page.text
    )
    assert "id=g0-10" in page.text and "Flagged" in words(page)
    text = words(reviewer.get("review", id="g0-30"))
    assert "That day: 0 here, 31 to 35 at the neighbours. The day after: 0 here, 0 at the" in text
    low, high = map(float, re.search(r"expected ([\d.]+) to ([\d.]+) mm", text).groups())
    assert 0 < low < 33 < high

    with database.read() as connection:  # a few sites' series give the band that all stored readings do
        program = programs.find(connection)
        row = store.find(connection, program, "g0-30")
        every = sorted(read(connection, program, STORED), key=lambda one: one.key != row.key)
        model, readings = versions.active(connection, program).of["value"], alone(every, program)
        bands = model.expected(readings, len(every), around.LIKELY)
        assert around.of(connection, program, row).expected[row.key] == pytest.approx(bands[0], abs=1e-3)
    assert np.mean((bands[:, 0] - 0.05 <= readings.value) & (readings.value <= bands[:, 1] + 0.05)) > 0.85

    with database.write() as connection:
        connection.execute(observations.update().filter_by(id="g0-11").values(audit=True))
    blind = reviewer.get("review", id="g0-11")
    assert story in words(blind)
    assert not any(hint in blind.text for hint in ("xpected", 'class="band"', "lagged", 'class="doubted"'))
    assert "Flagged" not in words(reviewer.get("site", id="<g0>", since="2024-05-12", until="2024-05-12"))


def test_a_stuck_value_shows_in_the_series_of_its_own_quantity_and_depth(client, reviewer):
    both = {name: {"unit": "mg/L", "minimum": 0, "maximum": 25} for name in ("oxygen", "nitrate")}
    ok(client.put("/programs/rainfall", json={"quantities": both | {"value": None}, "audit_share": 0}))
    rows = [
        {"id": f"{quantity}{depth}{site}{week}", "observer": "asha", "site": site, "quantity": quantity}
        | {"depth": depth, "observed_at": day(7 * week), "value": base + week}
        for week in range(9)
        for quantity, depth, site, base in (
            ("oxygen", 20, "a", 2),
            ("oxygen", 20, "b", 3),
            ("oxygen", 1, "b", 12),
            ("nitrate", 20, "a", 16),
        )
    ]
    for row in rows[12:28:4]:
        row["value"] = 5.5
    score_all(client, rows)
    review(client, "oxygen20a7", "corrected", true_value=9.5)
    text = words(reviewer.get("review", id="oxygen20a5"))
    assert (
        "That time: 5.5 here, 8 at the neighbours." in text and "read 5.5 mg/L on 4 visits in a row" in text
    )
    assert "19 Jun 2024 9, corrected to 9.5 10" in text


def test_a_species_map_shows_where_it_was_and_was_not_found(client, admin):
    ok(client.put("/programs/birds", json={"kind": "checklist", "audit_share": 0}))
    for id, north, names in (
        ("a", 0, "Wren Rook"),
        ("b", 0.1, "Wren"),
        ("c", 0.2, "Rook"),
        ("far", 1, "Wren"),
    ):
        body = {"id": id, "observer": id, "observed_at": day(0), "latitude": 50 + north, "longitude": 0}
        body |= {"complete": True, "species": [{"name": name, "id": id + name} for name in names.split()]}
        ok(client.post("/checklists?program=birds", json=body))
    text = words(admin.get("review", id="aWren", program="birds"))
    assert "1 other record, from 1 place. It is missing from 1 complete list." in text
    assert "4 lists, with up to 2 species" in words(admin.get("sites", program="birds"))
    assert "2 observations" in words(admin.get("observations", show="all", checklist="A", program="birds"))


def test_only_a_named_tile_server_is_let_into_a_page(client, admin):
    score(client, site="mill", latitude=51.5, longitude=-0.12)
    assert admin.get("sites").headers["content-security-policy"].endswith("img-src 'self'")
    for bad in (
        "https://a.example; script-src */{z}/{x}/{y}",
        "javascript:{z}{x}{y}",
        "https://a.example/x.png",
    ):
        assert "tile_url" in refused(client.put("/programs/rainfall", json={"tile_url": bad}), 422)
    tiles = {"tile_url": "https://tiles.example/{z}/{x}/{y}.png", "tile_credit": "Some mappers"}
    ok(client.put("/programs/rainfall", json=tiles))
    page = admin.get("sites")
    assert page.headers["content-security-policy"].endswith("img-src 'self' https://tiles.example")
    assert "Map: Some mappers" in words(page)
    # The site is in the middle across, and its tile must lie under it.
    [(left, width)] = found_tile = re.findall(
        r'/15/16373/10896.png" x="(.+?)%" y=".+?" width="(.+?)%"', page.text
    )
    assert float(left) < 50 < float(left) + float(width), found_tile
    assert len(found("<image", page)) < 20


def test_a_network_across_the_date_line_has_a_true_scale():
    spots = [maps.Spot(60, east, series.OWN) for east in (179.9, -179.9)]
    text = maps.draw(spots).svg()
    west, east = sorted(map(float, re.findall(r'class="own" x="(.+?)%"', text)))
    [(end, length)] = re.findall(r'x="([\d.]+)%"[^>]+>(\d+) km', text)
    assert (east - west) / (float(end) - 3) * int(length) == pytest.approx(11.1, abs=0.1)


WILD = st.sampled_from([0, 0.1, 5, -99, 1e-300, 1e300, -1e300]) | st.floats(0, 200)


@given(
    st.lists(
        st.tuples(st.sampled_from([-3e10, 0, 1e-3, 2.2e11]) | st.floats(0, 3e7), WILD), min_size=1, max_size=9
    ),
    st.booleans(),
    st.floats(-90, 90),
)
def test_any_readings_give_a_plot_with_finite_places(pairs, totals, latitude):
    measured = (
        f'{{"value": {{"unit": "<", "minimum": 0, "maximum": 200, "accumulates": {str(totals).lower()}}}}}'
    )
    program = Program(**dict.fromkeys(Program.__slots__) | {"measured": measured, "timezone": "Pacific/Apia"})
    blank = Point(*[None] * len(Point._fields))._replace(quantity="value", name="a&b", id="x", doubted=False)
    points = [
        blank._replace(
            key=key, observed_at=at, value=value, latitude=latitude / (key + 1), longitude=40.0 * key - 180
        )
        for key, (at, value) in enumerate(sorted(pairs))
    ]
    usual = around.cadence([point.observed_at for point in points])
    seen = around.Around(points[0], points, usual, 43_200, [], [points[1:] or points], {})
    span = points[0].observed_at, points[-1].observed_at + 1
    for plot in (
        series.around(program, seen, str),
        series.whole(program, points, usual, span, str),
        evidence.values(program.quantity(), points, str, None),
    ):
        ElementTree.fromstring(plot.svg)
        assert all(
            math.isfinite(x) and abs(x) < 2e3 for x in map(float, re.findall(r' [xy]="(.+?)%"', plot.svg))
        )
        assert "nan" not in plot.svg


def test_a_gauge_read_sooner_than_usual_is_not_said_to_have_missed_its_turn(client, reviewer):
    rows = [
        {"id": f"{site}{number}", "observer": site, "site": site, "value": number, "observed_at": day(number)}
        for site, days in (("a", (0, 2, 4, 6, 7, 11, 13)), ("b", range(14)))
        for number in days
    ]
    score_all(client, rows)
    text = words(reviewer.get("review", id="a7"))
    assert "The time before: 6 here, 6 at the" in text and "The time after: no reading here, 9 at the" in text
