"""The pages of sites and of days."""

from datetime import date, timedelta

import pytest

from tests.support.api import listed, ok, review, score, score_all
from tests.support.pages import found, hidden, words

JUNE = {"id": "mill", "since": "2024-06-03", "until": "2024-06-06"}


@pytest.fixture
def mill(client):
    """Read daily just after midnight, but for a week."""
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu", "audit_share": 0}))
    ok(client.put("/sites/mill", json={"name": "Mill bridge", "latitude": 27.7, "longitude": 85.3}))
    days = [date(2024, 6, 1) + timedelta(n) for n in range(120) if not 20 <= n < 27]
    rows = [{"id": f"{day:%m%d}", "observed_at": f"{day}T00:10", "value": day.day} for day in days]
    rows.append({"id": "stray", "observed_at": "1899-12-30T00:10", "value": 1})
    score_all(client, [row | {"observer": "asha", "site": "mill"} for row in rows])


def ticked(page):
    return found(r'name="id" value="(\w+)" aria-label="[^"]+" checked', page)


def test_a_sites_page_has_its_series_flags_corrections_and_gaps(client, mill, reviewer):
    score(client, 999, id="wild", site="mill", observed_at="2024-09-29T00:10")
    review(client, "0605", "corrected", true_value=50)
    review(client, "0606", "rejected")
    ok(client.delete("/observations/0607"))
    assert "Mill bridge mill 114 " in words(reviewer.get("sites", search=" BRIDGE"))
    page = reviewer.get("site", id="mill")
    for shown in (
        "113 readings",
        "29 Sep 2024 999 mm Flagged",
        "6 Jun 2024 6 mm Rejected 5 Jun 2024 5 mm Corrected to 50 mm",
        "20 Jun 2024 28 Jun 2024 8 days",
        "3 Jun 2024 6 74 8 50",  # that week's count, total, median and most
        "1 reading outside these days",
    ):
        assert shown in words(page)
    assert len(set(found(r'<a href="/ui/review\?id=(\w+)" tabindex', page))) == 113
    assert reviewer.get("site", id="nowhere").status_code == 404
    assert reviewer.get("site", id="mill", since="soon").status_code == 422


def test_a_stretch_gets_one_verdict_that_minds_revisions_and_can_be_undone(client, mill, reviewer):
    def verdicts():
        return {one["id"]: one["review"]["verdict"] for one in listed(client, reviewed=True)}

    review(client, "0603")
    page = reviewer.get("site", **JUNE)
    assert ticked(page) == ["0604", "0605", "0606"]
    ok(client.put("/observations/0605", json={"value": 7}))
    page = reviewer.post("site", JUNE, **hidden(page) | {"verdict": "rejected", "id": ticked(page)})
    assert (page.status_code, ticked(page), verdicts()) == (409, ["0604", "0606"], {"0603": "correct"})
    page = reviewer.post(
        "site", JUNE, **hidden(page) | {"verdict": "rejected", "id": ["0603", *ticked(page)]}
    )
    assert "Saved 3 verdicts" in words(page) and set(verdicts().values()) == {"rejected"}
    [step] = found(r'name="step" value="(\w+)"', page)
    assert "Undid 3 verdicts" in words(reviewer.post("site/undo", JUNE, step=step))
    assert verdicts() == {"0603": "correct"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_longest_stretch_that_the_page_offers_is_taken(client, reviewer):
    times = (f"2024-06-04T{n // 60:02}:{n % 60:02}" for n in range(1000))
    score_all(client, [{"observer": "a", "site": "mill", "value": 1, "observed_at": at} for at in times])
    page = reviewer.get("site", **JUNE)
    ids = found(r'name="id" value="([^"]+)" aria-label', page)
    answer = reviewer.post("site", JUNE, **hidden(page) | {"verdict": "cannot_tell", "id": ids})
    assert "Saved 1,000 verdicts" in words(answer)


def test_quantities_depths_and_observers_places_each_have_a_series_and_a_days_map(client, reviewer):
    both = {name: {"unit": "mg/L", "minimum": 0, "maximum": 25} for name in ("oxygen", "nitrate")}
    ok(client.put("/programs/rainfall", json={"quantities": both | {"value": None}, "audit_share": 0}))
    here = {"observed_at": "2024-06-01T09:00", "latitude": 44, "longitude": -72}
    for value, quantity, depth in ((9, "oxygen", 1), (2, "oxygen", 20), (4, "nitrate", None)):
        score(client, value, site="lake", quantity=quantity, depth=depth, **here)
    score(client, 7, "bir", id="own", quantity="oxygen", **here | {"longitude": -72.1})
    score(client, 8, "bir", quantity="oxygen", **here | {"observed_at": "2024-05-20T09:00", "latitude": 45})

    text = words(reviewer.get("site", id="lake", quantity="Oxygen", layer=2))
    assert "oxygen, down to 3 m oxygen, 10 to 30 m deep nitrate" in text and "run from 2 mg/L" in text
    assert "run from 7 mg/L" in words(reviewer.get("site", reading="own"))
    assert "lake 3 " in words(reviewer.get("sites")) and "bir 1 " in words(
        reviewer.get("sites", by="observer")
    )
    text = words(reviewer.get("day"))
    assert "Saturday 1 Jun 2024" in text and "← 20 May 2024" in text and "2 sites read 7 to 9 mg/L" in text
    assert "1 site read 2 mg/L" in words(reviewer.get("day", layer=2))
    assert "1 site read 4 mg/L" in words(reviewer.get("day", quantity="nitrate"))
    assert "Nothing was observed" in words(reviewer.get("day", day="2024-06-02"))
