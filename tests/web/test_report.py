"""A period's report, in the API and on the pages."""

from datetime import date, timedelta

import pytest

from tests.support.api import ok, refused, review, score, score_all
from tests.support.pages import words


def days(first, count, step=1):
    return [f"{date.fromisoformat(first) + timedelta(step * at)}T07:00" for at in range(count)]


def report(client, **query):
    answer = client.get("/report", params=query)
    assert answer.status_code == 200, answer.text
    answer._content = answer.content.partition(b"</style>")[2]
    return words(answer)


@pytest.fixture
def gauges(client):
    """April and May of 2021. Three gauges catch 1, 2 and 3 mm a day, and a fourth is read on ten days."""
    ok(client.put("/programs/rainfall", json={"audit_share": 0, "timezone": "Pacific/Auckland"}))
    rows = [
        {"id": f"{site}{at}", "observer": f"{site}.keeper", "site": site, "value": value, "observed_at": day}
        | {"latitude": -41.28641, "longitude": 174.77622 + value / 100}
        for site, value, count in (("ash", 1, 61), ("elm", 2, 61), ("oak", 3, 61), ("yew", 9, 10))
        for at, day in enumerate(days("2021-04-01", count))
    ]
    score_all(client, rows)
    return client


def test_it_says_how_complete_each_site_is_and_totals_only_those_that_are(gauges):
    ok(gauges.put("/sites/fir", json={"name": "Fir lane"}))
    ok(gauges.delete("/observations/yew4"))
    text = report(gauges)
    assert "1 Apr 2021 to 31 May 2021" in text and "192 readings by 4 observers, at 4 sites" in text
    assert "ash 61 100% 61 of 61" in text and "yew 9 15% 9 of 61 1 Apr 2021 to 10 Apr 2021 1 day" in text
    assert "Nothing came from 1 other site: Fir lane" in text
    # The mean of 30, 60 and 90, with Student's t of 4.303 for three.
    assert "Apr 2021 60 0 to 135 3 90" in text and "May 2021 62 0 to 139 3 93" in text
    assert "Not known yet the error rate" in text
    assert "Apr 2021, in part 20 " in report(gauges, since="2021-04-21")
    assert "no observations from 1 Jan 2022" in report(gauges, since="2022-01-01")
    assert "until" in refused(gauges.get("/report?since=2021-05-01&until=2021-04-01"), 422)


def test_verdicts_give_the_mistakes_and_the_people_and_an_erased_one_is_not_named(gauges):
    for at in range(4):
        review(gauges, f"elm{at}", "corrected", true_value=20)
    review(gauges, "ash0", "rejected", finding="wrong_day")
    score(gauges, 999, "oak.keeper", site="oak", observed_at="2021-04-09T09:00")
    text = report(gauges)
    assert "In centimetres, not millimetres 4 0 1" in text and "Entered under the wrong day 1 0 1" in text
    assert "Apr 2021 84 " in text and "Outside the range 1" in text
    assert "elm.keeper 61 4 of 4" in text.partition("Who to help")[2].partition("Still in doubt")[0]
    assert "999 mm is outside" in text.partition("Still in doubt")[2]
    for name in ("elm.keeper", "oak.keeper"):
        ok(gauges.delete(f"/observers/{name}"))
    text = gauges.get("/report?places=true").text
    assert "ash.keeper" in text and not any(one in text for one in ("elm.keeper", "oak.keeper", "erased-"))


def test_the_error_rate_comes_from_random_checks_with_its_interval(client):
    ok(client.put("/programs/rainfall", json={"audit_share": 1}))
    score_all(client, [{"id": f"r{at}", "observer": f"o{at}", "value": 10 + at} for at in range(60)])
    review(client, "r0", "rejected")
    assert "Not known yet. So far 1 of 1" in report(client)
    ok(client.post("/reviews", json={"ids": [f"r{at}" for at in range(1, 40)], "verdict": "correct"}))
    assert "2.5% were wrong as submitted (95% interval: 0.4% to 12.9%): 1 of 40" in report(client)


def test_it_gives_places_only_when_asked_loads_nothing_and_keeps_text_as_text(gauges):
    score(gauges, 999, "<script>x</script>", site="-41.28641, 174.77622", observed_at="2021-04-09T09:00")
    plain = gauges.get("/report").text
    assert not any(part in plain for part in ("41.286", "174.7", "<script", "src=", "href=", "url("))
    assert "-41.28641, 174.78622" in gauges.get("/report?places=true").text


def test_means_are_over_sites_and_a_mistyped_year_is_told_of(client):
    ranges = {
        "ph": {"unit": "pH", "minimum": 0, "maximum": 14},
        "clarity": {"unit": "m", "minimum": 0, "maximum": 9},
    }
    ok(client.put("/programs/lake", json={"quantities": ranges, "default": True}))
    visits = [("north", 7, day) for day in [*days("2021-06-01", 12, 7), "1899-06-01"]]
    visits += [("south", 8, day) for day in days("2021-06-01", 1)]
    rows = [{"site": site, "value": value, "observed_at": day} for site, value, day in visits]
    score_all(client, [row | {"observer": "asha", "quantity": "ph"} for row in rows])
    text = report(client)
    assert "Jun 2021 7.5 1.15 to 13.9 2 6" in text and "usually read each week" in text
    assert "1 reading. Check for a mistyped year" in text


def test_checklists_have_one_too(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    for at, day in enumerate(days("2021-06-01", 3)):
        species = [{"name": name, "id": f"{name[:3]}{at}"} for name in ("Marsh Tit", "Robin")[:at]]
        visit = {"observer": "mina", "site": "wood", "observed_at": day, "complete": at != 1}
        ok(client.post("/checklists", json=visit | {"species": species}))
    review(client, "Mar1", "corrected", true_species="Poecile montanus")
    text = report(client, since="2021-06-01")
    assert "wood 3 67% 2 of 3" in text and "Poecile montanus reported as Marsh Tit 1 0 1" in text


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_admin_shows_or_downloads_it(gauges, admin):
    assert "from 1 Apr 2021 to 31 May 2021" in words(admin.get("report"))
    saved = admin.get("report/show", since="2021-05-01", until="", download=1)
    assert "attachment" in saved.headers["content-disposition"] and "1 May 2021 to 31 May" in words(saved)
    assert "since" in admin.get("report/show", since="soon").text
