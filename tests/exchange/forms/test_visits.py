"""One submission with several quantities."""

import time

import pytest

from app.storage.tables.forms import form_submissions
from tests.support.api import listed, ok, refused, review
from tests.support.remote import Central, Kobo

YESTERDAY = time.time() - 86_400
QUANTITIES = {
    "ph": {"unit": "pH", "minimum": 0, "maximum": 14},
    "oxygen": {"unit": "mg/L", "minimum": 0, "maximum": 25},
    "secchi": {"unit": "m", "minimum": 0, "maximum": 20},
}
QUESTIONS = {"oxygen": "do", "Secchi": {"question": "disk", "unit": "cm"}}


@pytest.fixture
def lake(client):
    """Gives a way to link a form to a program with three quantities."""
    ok(client.put("/programs/lake", json={"quantities": QUANTITIES, "default": True}))

    def link(server, quantities=QUESTIONS, depth_unit=None, **fields):
        mapping = {
            "fields": {"observer": "name", **fields},
            "quantities": quantities,
            "depth_unit": depth_unit,
        }
        name = "kobo" if isinstance(server, Kobo) else "odk"
        return client.put(f"/forms/{name}", json=server.settings(**mapping))

    return link


@pytest.fixture
def bare():
    with Kobo() as kobo:
        yield kobo


def cells(client, *names):
    return {one["id"]: tuple(map(one.get, names)) for one in listed(client)}


def causes(client):
    return [one["cause"] for one in ok(client.get("/forms/unread"))["items"]]


def test_edits_rejections_and_erasure_reach_every_reading_of_a_visit(client, database, lake, bare, poll):
    ok(lake(bare))
    bare.submit("v", None, YESTERDAY, ph=7.2, do=9, disk=150, site="dock", gps="x")
    assert poll() == {"v/ph": 7.2, "v/oxygen": 9, "v/secchi": 1.5}
    assert len(set(cells(client, "observer", "site", "observed_at").values())) == 1
    review(client, "v%2Foxygen")
    bare.edit("v", None, ph="7.4", disk=None, site="inlet")
    assert poll() == {"v/ph": 7.4, "v/oxygen": 9}
    assert set(cells(client, "site").values()) == {("inlet",)}
    assert ok(client.get("/observations/v%2Foxygen"))["review"]["verdict"] == "correct"

    bare.validate("v", "not_approved")
    assert poll() == {}
    bare.validate("v", "approved")
    assert poll() == {"v/ph": 7.4, "v/oxygen": 9}
    ok(client.delete("/observations/v%2Fph"))
    bare.edit("v", None, ph="7.5", disk="160")
    assert poll() == {"v/oxygen": 9, "v/secchi": 1.6}

    ok(client.delete("/observers/asha"))
    bare.edit("v", None, do="10")
    assert poll() == {"v/oxygen": 9, "v/secchi": 1.6}
    assert "asha" not in str(listed(client))
    with database.read() as connection:
        assert not any(
            connection.scalar(
                form_submissions.select().with_only_columns(form_submissions.c.readings)
            ).values()
        )


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_one_bad_answer_costs_no_other_its_reading(self, client, lake, bare):
        ok(lake(bare))

        def post(id, **answers):
            return ok(
                client.post("/forms/kobo/submissions", json=bare.submit(id, None, YESTERDAY, **answers))
            )

        assert post("v", ph=7, do="1,250", do2=8)["status"] == "stored"
        assert post("none")["status"] == "unread"
        none, ambiguous = causes(client)
        assert none == "value: none of the questions 'do', 'disk' has an answer"
        assert ambiguous.startswith("oxygen: '1,250' is ambiguous")
        ok(lake(bare, {"oxygen": "do2"}))
        assert ok(client.post("/forms/unread/retry")) == {"read": 1, "unread": 1}
        assert cells(client, "value") == {"v/ph": (7,), "v/oxygen": (8,)}

    def test_questions_for_several_depths_and_replicates_are_separate_readings(
        self, client, lake, bare, poll
    ):
        oxygen = [{"question": "top", "depth": 1}, {"question": "bottom", "depth": "lowest"}]
        ph = [{"question": f"ph_{n}", "replicate": n} for n in "AB"]
        ok(lake(bare, {"oxygen": oxygen, "ph": ph}, "ft"))
        bare.submit("v", None, YESTERDAY, top=9, bottom=3, lowest=10, ph_B=7)
        poll()
        assert cells(client, "value", "depth", "replicate") == {
            "v/oxygen": (9, 0.3048, None),
            "v/oxygen/2": (3, 3.048, None),
            "v/ph/2": (7, None, "B"),
        }

    @pytest.mark.parametrize("kind", [Kobo, Central])
    def test_each_round_of_a_repeat_is_a_reading(self, client, lake, poll, kind):
        def named(group, **answers):
            return {f"{group}/{name}" if kind is Kobo else name: one for name, one in answers.items()}

        tries = [named("profile/tries", ph=ph, replicate=n) for n, ph in ((1, 7), (2, 7.1))]
        profile = [named("profile", depth=0.5, do=9, tries=tries), named("profile", depth=4, do=6)]
        with kind() as server:
            ok(lake(server))
            server.submit("v", None, YESTERDAY, disk=200, profile=profile)
            poll()
        assert cells(client, "value", "depth", "replicate", "observer") == {
            "v/secchi": (2, None, None, "asha"),
            "v/oxygen": (9, 0.5, None, "asha"),
            "v/oxygen/2": (6, 4, None, "asha"),
            "v/ph": (7, 0.5, "1", "asha"),
            "v/ph/2": (7.1, 0.5, "2", "asha"),
        }

    def test_answers_may_be_bounds_or_in_other_units(self, client, lake, bare, poll):
        water = {"unit": "°C", "minimum": -2, "maximum": 40}
        ok(
            client.put(
                "/programs/lake", json={"quantities": {"oxygen": {"detection_limit": 0.2}, "water": water}}
            )
        )
        ok(lake(bare, QUESTIONS | {"water": {"question": "temp", "unit": "°F"}}))
        bare.submit("v", None, YESTERDAY, do="BDL", disk=">300", temp=50, ph="<4")
        poll()
        assert cells(client, "value", "qualifier") == {
            "v/oxygen": (0.2, "at_most"),
            "v/secchi": (3, "at_least"),
            "v/water": (10, None),
            "v/ph": (4, "at_most"),
        }

    def test_a_question_may_name_the_quantity(self, client, lake, bare, poll):
        ok(lake(bare, {}, value="amount", quantity="what"))
        bare.submit("v", 7, YESTERDAY, what="pH")
        bare.submit("odd", 7, YESTERDAY, what="salt")
        assert poll() == {"v/ph": 7} and "'salt' is not known" in causes(client)[0]
        bare.edit("v", 7, what="oxygen")
        assert poll() == {"v/oxygen": 7}

    def test_a_mapping_that_does_not_fit_the_program_is_refused(self, lake, bare):
        assert "'salt' is not known" in refused(lake(bare, {"salt": "s"}), 422)
        assert "cannot be converted" in refused(lake(bare, {"ph": {"question": "p", "unit": "cm"}}), 422)
        assert "cannot be converted" in refused(lake(bare, depth_unit="kg"), 422)
        assert "its own question" in refused(lake(bare, value="amount"), 422)

    def test_a_form_for_one_quantity_gains_another_and_keeps_its_ids(self, client, kobo, poll):
        ok(client.put("/forms/kobo", json=kobo.settings(fields={"observer": "name", "value": "depth"})))
        kobo.submit("v", None, YESTERDAY, depth=12, ph=6)
        poll()
        assert cells(client, "value", "depth") == {"v": (12, None)}
        ok(client.put("/programs/rainfall", json={"quantities": {"ph": QUANTITIES["ph"]}}))
        mapping = {"fields": {"observer": "name"}, "quantities": {"value": "depth"}}
        ok(client.put("/forms/kobo", json=kobo.settings(**mapping)))
        ok(client.post("/forms/kobo/reread"))
        poll()
        assert cells(client, "value", "depth", "revision") == {"v": (12, None, 1), "v/ph": (6, None, 1)}
