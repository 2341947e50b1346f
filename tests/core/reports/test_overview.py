import time
from datetime import date
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from app.core.programs import service as programs
from app.core.reports import figures, overview, periods
from app.inference.audits import wilson
from tests.support.api import ok, review, score_all
from tests.support.pages import Person, flag_everything, words


@pytest.mark.parametrize("errors, size", [(0, 1), (0, 40), (3, 40), (7, 7)])
def test_the_interval_is_wilsons(errors, size):
    expected = binomtest(errors, size).proportion_ci(method="wilson")
    assert wilson(errors / size, size) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_error_rate_counts_only_what_people_found_at_random(client, database):
    ok(client.put("/programs/rainfall", json={"tolerance": 1}))
    flag_everything(client, audit_share=1)
    before = time.time()
    score_all(client, [{"id": f"r{n}", "observer": "asha", "value": 10} for n in range(8)])
    ok(client.delete("/observations/r7"))
    ok(client.post("/imports?queue=true", content="observer,value,true_value\nbir,1,10\n"))
    review(client, "r0")
    review(client, "r1", "corrected", true_value=10.5)  # within the tolerance
    review(client, "r2", "correct")
    review(client, "r2", "corrected", true_value=100)
    review(client, "r3", "cannot_tell")
    review(client, "r4", "rejected")
    with database.read() as connection:
        program, now = programs.find(connection), time.time()
        found = figures.of(connection, program, periods.whole(connection, program))
        counted = "observations", "imported", "observers", "checked", "wrong", "cannot_tell", "audits_waiting"
        assert [found[name] for name in counted] == [8, 1, 2, 5, 3, 1, 2]
        assert found["rate"] == (0.5, *wilson(0.5, 4), 4, 2, 8, True) and not found["rate"].known
        days = overview.daily(connection, program, now)
        assert [sum(day[name] for day in days[-2:]) for name in ("submitted", "reviewed")] == [7, 5]
        assert (overview.stored(connection, program), overview.waiting(connection, program)) == (8, 2)
        assert before <= overview.oldest_waiting(connection, program) <= now


def test_the_overview_covers_imported_years_by_the_programs_days(client):
    admin = Person.signed_in(client)
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    assert "Nothing has arrived yet" in words(admin.get("overview"))
    rows = [f"asha,{day},2015-06-{day:02}T00:00,{day if day > 2 else 50}" for day in range(1, 21)]
    rows.append("bir,3,1899-12-30T00:00,")
    ok(
        client.post(
            "/imports?train=false", content="\n".join(["observer,value,observed_at,true_value", *rows])
        )
    )
    page = words(admin.get("overview"))
    assert "21 observations 21 from files" in page and "Bring in observations Done" in page
    assert "leaves out 1 observation" in page and "20 Jun 2015 1 0 1 0" in page
    assert "10.0% wrong as submitted Whatever the unchecked hold: 9.5% to 14.3%" in page
    assert "3 observations 3 from files" in words(
        admin.get("overview", since="2015-06-02", until="2015-06-04")
    )
    page = words(admin.get("overview", until="1900-01-01"))
    assert "Not known yet error rate" in page and "none is drawn from imported history" in page
    assert "Nothing was observed" in words(admin.get("overview", since="2020-01-01"))
    for bad in ({"since": "June"}, {"until": "0001-01-01"}, {"since": "2015-06-04", "until": "2015-06-02"}):
        assert admin.get("overview", **bad).status_code == 422


@given(st.dates(date(1000, 1, 1), date(9000, 1, 1)), st.integers(0, 7), st.floats(0, 1))
def test_a_periods_steps_are_few_and_hold_each_day_once(since, digits, share):
    until = date.fromordinal(min(since.toordinal() + int(share * 10**digits), date(9000, 12, 31).toordinal()))
    steps = periods.Period(since, until).steps()[1]
    assert (steps[0].since, steps[-1].until) == (since, until) and len(steps) <= 82
    assert all((b.since - a.until).days == 1 for a, b in pairwise(steps))
