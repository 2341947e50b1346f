"""The figure for errors caught, from stored rows to the page."""

import re

import pytest

from app.core.programs import service as programs
from app.core.reports import quality
from app.core.training.run import run_now
from tests.support.api import key_for, ok, queue, score_all
from tests.support.pages import Person, words

# The errors are out of range, so that any version ranks them first, but for ten that none can see.
VALUES = [500 + n if n % 20 == 0 else 10 for n in range(1000)]
WRONG = {f"r{n}" for n in range(1000) if n % 20 == 0 or n % 100 == 1}


def send(client, audit_share):
    ok(client.put("/programs/rainfall", json={"audit_share": audit_share}))
    score_all(
        client, [{"id": f"r{n}", "observer": f"o{n % 7}", "value": one} for n, one in enumerate(VALUES)]
    )


def work_the_queue(client, headers=None):
    ids = {item["id"] for item in queue(client)}
    for verdict, some in (("rejected", ids & WRONG), ("correct", ids - WRONG)):
        if some:
            ok(client.post("/reviews", json={"ids": sorted(some), "verdict": verdict}, headers=headers))


def said(client):
    return words(Person.signed_in(client).get("model/quality"))


def test_a_void_leaves_the_figure_as_it_was_once_the_verdicts_are_given_again(client):
    send(client, audit_share=0.4)
    work_the_queue(client, key_for(client, "reviewer"))
    figure = r"catches about \d+% of the errors \(95% interval: (\d+)% to (\d+)%\)"
    before = re.search(figure, said(client))
    assert int(before[1]) <= 100 * 50 / 60 <= int(before[2])
    [key] = [key["id"] for key in ok(client.get("/keys"))["items"] if key["role"] == "reviewer"]
    assert ok(client.post(f"/keys/{key}/void", json={"since": "2000-01-01T00:00:00Z"}))["voided"]
    assert "Not known yet" in said(client)
    work_the_queue(client)
    assert before[0] in said(client)


def test_without_audits_a_worked_queue_does_not_say_what_it_missed(client):
    send(client, audit_share=0)
    work_the_queue(client)
    page = said(client)
    assert "Not known yet" in page and "turned off in the settings" in page and "catches about" not in page


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_file_counts_only_if_it_was_checked_throughout(client, database):
    def bring(name, truth):
        rows = [f"{name}{n},o{n % 7},{value},{truth(value)}" for n, value in enumerate(VALUES[:200])]
        ok(client.post("/imports", content="\n".join(["id,observer,value,true_value", *rows])))

    bring("some", lambda value: "" if value == 10 else 10)
    assert "Not known yet" in said(client)
    bring("all", lambda value: 10)
    page = said(client)
    assert "catches about 100%" in page and "Left out: 200 rows" in page and "learnt from" not in page
    with database.read() as connection:
        before = quality.latest(connection, programs.find(connection)).population.chance
    run_now(database, 1)
    page = said(client)
    assert "as version 2 ranks them" in page and "learnt from 200 of these" in page
    with database.read() as connection:
        assert (quality.latest(connection, programs.find(connection)).population.chance != before).any()
