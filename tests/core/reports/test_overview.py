import time

import pytest
from scipy.stats import binomtest

from app.core.programs import service as programs
from app.core.reports import overview
from tests.support.api import ok, review, score_all
from tests.support.pages import flag_everything


@pytest.mark.parametrize("errors, size", [(0, 1), (0, 40), (3, 40), (7, 7)])
def test_the_interval_is_wilsons(errors, size):
    expected = binomtest(errors, size).proportion_ci(method="wilson")
    assert overview.wilson(errors / size, size) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_figures_count_what_people_found_and_leave_files_out(client, database):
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
        audit = overview.audit(connection, program, now)
        assert (audit["judged"], audit["rate"], audit["waiting"]) == (4, 0.5, 2)
        assert overview.caught(connection, program, now) == {"reviewed": 5, "checked": 4, "errors": 2}
        days = overview.daily(connection, program, now)
        assert [sum(day[name] for day in days[-2:]) for name in ("submitted", "reviewed")] == [7, 5]
        assert (overview.stored(connection, program), overview.waiting(connection, program)) == (8, 2)
        assert before <= overview.oldest_waiting(connection, program) <= now
        assert overview.caught(connection, program, now + 40 * 86_400)["reviewed"] == 0
