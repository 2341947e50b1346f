import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.programs import caches
from app.core.programs import service as programs
from app.inference.readings import methods
from app.inference.readings.data import Quantity, Reach, Readings
from app.kinds.readings import columns, periods
from app.kinds.readings.period import Period, in_space
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.kinds.readings.tails import LENGTH, Tails
from benchmarks.simulated.network import Network
from tests.support.api import ok, review, score, score_all
from tests.support.processes import eventually

MORNING = "2026-07-14T07:00:00Z"


def current(client, id):
    return ok(client.get(f"/observations/{id}"))["score"]["error_probability"]


def gauge(number, value, **fields):
    place = {"latitude": 27.7 + number / 200, "longitude": 85.3, "observed_at": MORNING}
    return {"id": f"g{number}", "observer": f"o{number}", "value": value} | place | fields


def tried(client, row):
    return ok(client.post("/score?dry_run=true", json=row))["error_probability"]


def test_15_15_and_154_give_15(client):
    for observer, value in (("a", 154), ("b", 15), ("c", 15)):
        score(client, value, observer, event="gauge-3/1")
    event = ok(client.get("/events/gauge-3%2F1"))
    assert event["true_value"]["median"] == pytest.approx(15, abs=0.1)
    assert len(event["observations"]) == 3


def test_later_readings_of_an_event_update_an_earlier_one_and_its_first_answer_is_kept(client):
    first = score(client, 154, id="a1", event="e")
    score_all(client, [{"observer": observer, "value": 15, "event": "e"} for observer in "bc"])
    eventually(lambda: current(client, "a1") > 0.9)
    stored = ok(client.get("/observations/a1"))
    assert stored["flagged"]
    assert stored["first_score"] == first == score(client, 154, id="a1", event="e")


def test_moving_or_withdrawing_readings_takes_them_out_of_context(client):
    score_all(
        client,
        [{"id": o, "observer": o, "value": v, "event": "e"} for o, v in (("a", 154), ("b", 15), ("c", 15))],
    )
    assert current(client, "a") > 0.9
    ok(client.put("/observations/b", json={"event": "another"}))
    ok(client.delete("/observations/c"))
    eventually(lambda: current(client, "a") < 0.5)


def test_a_batch_gives_the_same_scores_in_any_order(client):
    rows = [gauge(n, value, event="e" if n < 3 else None) for n, value in enumerate([2, 20, 21, 19, 0, 24])]
    forward, backward = score_all(client, rows, dry_run=True), score_all(client, rows[::-1], dry_run=True)
    assert [one["error_probability"] for one in forward] == pytest.approx(
        [one["error_probability"] for one in backward[::-1]], abs=1e-5
    )


def test_stored_neighbours_count_until_they_are_withdrawn(client):
    alone = tried(client, gauge(0, 4.2))
    score_all(client, [gauge(number, 40 + number) for number in range(1, 6)])
    assert tried(client, gauge(0, 4.2)) > alone + 0.1
    assert tried(client, gauge(0, 4.2, latitude=50)) == alone
    assert tried(client, gauge(0, 4.2, observed_at="2026-08-14T07:00:00Z")) == alone
    for number in range(1, 6):
        ok(client.delete(f"/observations/g{number}"))
    assert tried(client, gauge(0, 4.2)) == alone


def test_later_neighbours_update_an_earlier_reading(client):
    (first,) = score_all(client, [gauge(0, 4.2)])
    score_all(client, [gauge(number, 40 + number) for number in range(1, 6)])
    eventually(lambda: current(client, "g0") > first["error_probability"] + 0.1)


def test_no_reading_is_scored_with_its_own_verdict(client):
    row = {"id": "a1", "observer": "asha", "value": 2.5, "event": "e"}
    (first,) = score_all(client, [row])
    review(client, "a1", "corrected", true_value=25)
    assert tried(client, row) == pytest.approx(first["error_probability"], abs=0.01)


def test_a_verdict_changes_the_observers_next_score_at_once(client):
    before = score(client, 2.5, id="a1")["error_probability"]
    review(client, "a1", "corrected", true_value=25)
    assert score(client, 3.1)["error_probability"] > before + 0.05


@given(st.integers(0, 10_000), st.integers(0, 400), st.integers(0, 400))
def test_a_period_finds_what_a_search_of_every_sites_latest_reading_finds(seed, loaded, added):
    draw = np.random.default_rng(seed)
    matrix = np.zeros((loaded + added + 1, len(columns.NAMES)))
    matrix[:, columns.KEY] = matrix[:, columns.TIME] = np.arange(len(matrix))
    matrix[:, columns.SITE] = draw.permutation(len(matrix)) % 500
    matrix[:, columns.PLACE] = draw.uniform([60, 179], [61, 181], (len(matrix), 2))
    places, reach = in_space(matrix), Reach(20, 3600, 5)
    period = Period(matrix[:loaded])
    period.nearest(places[-1:], reach)
    period.add(matrix[loaded:-1])

    latest = np.array(list({matrix[row, columns.SITE]: row for row in range(loaded + added)}.values()), int)
    distance = np.linalg.norm(places[latest] - places[-1], axis=1)
    nearest = [latest[row] for row in np.argsort(distance)[:5] if distance[row] <= 20]
    found = period.nearest(places[-1:], reach)[1]
    assert set(nearest) <= set(period.matrix[found[found >= 0], columns.KEY])


@given(st.integers(0, 10_000))
def test_a_period_finds_the_sites_that_would_choose_a_place_as_sites_come_and_move(seed):
    draw, reach = np.random.default_rng(seed), Reach(30, 3600, 3)
    asking, among = (Period(np.empty((0, len(columns.NAMES)))) for _ in range(2))
    for turn in range(4):
        for period in (asking, among):
            matrix = np.full((30, len(columns.NAMES)), float(turn))
            matrix[:, columns.SITE] = draw.choice(2000, 30, replace=False)
            matrix[:, columns.PLACE] = draw.uniform([60, 10], [61, 12], (30, 2))
            period.add(matrix)
        distance = np.linalg.norm(in_space(asking.matrix)[:, None] - in_space(among.matrix), axis=2)
        furthest = np.minimum(np.sort(distance)[:, reach.count], reach.kilometres)
        new = draw.integers(len(among), size=2)
        near = distance[:, new].min(1) / furthest
        found = set(asking.choosing(in_space(among.matrix[new]), among, 1, reach))
        assert (
            set(asking.matrix[near <= 1, columns.SITE])
            <= found
            <= set(asking.matrix[near < 1.01, columns.SITE])
        )


@given(st.integers(0, 10_000), st.booleans())
def test_a_reading_changes_no_score_of_its_site_beyond_those_it_is_said_to_sway(seed, accumulates):
    draw, model = (
        np.random.default_rng(seed),
        methods.starter("adaptive", Quantity("mm", 0, 200, accumulates=accumulates)),
    )
    size, at = 20, draw.integers(20)
    value = np.repeat(draw.choice([0, 5, 12], size), draw.choice([1, 1, 8], size))[:size]
    time = 86_400 * draw.choice([1, 1, 1, 3], size).cumsum()
    readings, changed = (
        Readings.of(np.zeros(size), value, time=time, key=np.arange(size)),
        np.arange(size) == at,
    )
    profiles = model.profiles(readings[:0], [{}])
    before, after = (model.score(one, profiles).error_probability for one in (readings[~changed], readings))
    moved = np.abs(after[~changed] - before) > 1e-9
    assert model.swayed(readings, changed)[~changed][moved].all()


@given(st.integers(0, 10_000))
def test_tails_give_the_readings_beside_each_or_say_that_they_cannot(seed):
    draw, tails = np.random.default_rng(seed), Tails()
    matrix = np.zeros((60, len(columns.NAMES)))
    key, site, time = np.arange(60), draw.choice(3, 60, p=[0.6, 0.3, 0.1]), draw.integers(40, size=60)
    matrix[:, columns.KEY], matrix[:, columns.SITE], matrix[:, columns.TIME] = key, site, time
    tails.load(tails.lacking(np.arange(3.0)), matrix[:30])
    for part in (matrix[25:40], matrix[40:]):  # a change may be seen again after a load
        tails.add(part)
    order = np.lexsort((key, time, site))
    for place, row in enumerate(order):
        found, served = tails.around(matrix[[row]], 3, 0.001)
        beside = {one for one in order[max(place - 3, 0) : place + 4] if site[one] == site[row]}
        assert beside <= set(found[:, columns.KEY]) if served[0] else (site == site[row]).sum() >= LENGTH
    tails.forget([int(order[-1])], [])
    assert tails.lacking(np.arange(3.0)) == [site[order[-1]]]


def test_what_a_snapshot_reads_does_not_get_into_the_scores_of_others(client, database):
    def chance():
        return score_all(client, [body | {"value": 1.5}], dry_run=True)[0]["error_probability"]

    *others, body = Network(9, 9, 1.7e9).bodies(0, 9)
    score_all(client, [body | {"observed_at": "2020-01-01T00:00:00Z"}])
    with database.snapshot() as connection:
        program = programs.get(connection, 1)
        score_all(client, [one | {"value": 15} for one in others])
        caches.clear()
        score(client, site="far", observed_at="2021-01-01T00:00:00Z", latitude=0, longitude=0)
        submit(connection, program.id, [Reading(**body)], 2e9, dry_run=True)
    after = chance()
    caches.clear()
    assert after == chance()


def test_the_periods_that_are_kept_count_towards_one_bound_for_all_programs(client):
    caches.clear()
    for number in range(2):
        ok(client.put(f"/programs/p{number}", json={"unit": "mm", "minimum": 0, "maximum": 200}))
        for _ in range(2):
            score_all(client, Network(200, 200, 1.7e9).bodies(0, 200), program=f"p{number}")
    assert periods._every.currsize > 400 and periods._every.maxsize == periods.KEPT_IN_ALL


@pytest.mark.parametrize("code", [999, -15, 1500])
def test_a_value_outside_the_range_says_nothing_to_its_event(client, code):
    pair = [{"observer": "a", "value": 150, "event": "e"}, {"observer": "b", "value": 15, "event": "e"}]
    alone = score_all(client, pair, dry_run=True)
    beside = score_all(client, [*pair, {"observer": "c", "value": code, "event": "e"}], dry_run=True)
    for one, other in zip(alone, beside, strict=False):
        assert other["error_probability"] == pytest.approx(one["error_probability"], abs=0.01)
