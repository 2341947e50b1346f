import re
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from tests.support.api import ok, queue, review, score, score_all, verify_rain
from tests.support.pages import Person, flag_everything, found, hidden, words
from tests.support.remote import JPEG, Remote

CENTIMETRES = {"value": 2.5, "prior": {"mean": 25, "sd": 2}}
MARKUP = "<img src=x onerror=alert(1)>\"'$a$&/..\n?#%41"


def verdict_of(client, id):
    given = ok(client.get(f"/observations/{quote(id, safe='')}"))["review"]
    return given and (given["verdict"], given["true_value"])


@pytest.fixture
def waiting(client):
    """The queue's ids, most valuable first."""
    flag_everything(client)
    score_all(client, [{"id": f"r{n}", "observer": f"o{n}", "value": 1.5 + n} for n in range(6)])
    return [item["id"] for item in queue(client)]


def test_the_page_shows_the_reasons_the_likely_value_the_record_and_the_other_readings(client, reviewer):
    place = {"latitude": 27.7, "longitude": 85.3}
    score(client, 1.2, id="earlier")
    review(client, "earlier", "corrected", true_value=12)
    score(client, 26, "near", **place | {"latitude": 27.71})
    score(client, 77, "far", **place | {"latitude": 40})
    score(client, 25, "mate", event="e")
    score(client, id="a", event="e", **CENTIMETRES, **place)
    page = reviewer.get("review", id="a")
    reason = ok(client.get("/observations/a"))["first_score"]["reasons"][0]
    for shown in (
        reason[:20],
        "It was 25 mm",
        "26 mm 1.1 km away",
        "25 mm Same event",
        "1.2 mm Corrected to 12 mm",
    ):
        assert shown in words(page)
    assert "77 mm" not in words(page)
    assert ": 25 mm if it is in centimetres" in words(page)


def test_an_audit_shows_no_suggestion_on_its_page_or_in_the_list(client, reviewer):
    flag_everything(client, audit_share=1)
    score(client, id="a", **CENTIMETRES)
    for page in (reviewer.get("review"), reviewer.get("observations")):
        assert "Random check" in words(page)
        assert not any(
            hint in page.text for hint in ("about 25", "Almost surely", 'name="answer"', "chance of")
        )


def test_two_sessions_of_one_key_get_different_items_and_signing_out_frees_them(client, waiting):
    first, second = Person.signed_in(client), Person.signed_in(client)
    assert (first.next_item(), second.next_item()) == (waiting[0], waiting[2])
    assert first.next_item() == waiting[0]
    first.post("sign-out")
    assert Person.signed_in(client).next_item() == waiting[0]


def test_undo_walks_back_through_verdicts_and_skips(client, reviewer, waiting):
    reviewer.answer(waiting[0], verdict="rejected")
    reviewer.post("review/skip", {"id": waiting[1]})
    assert reviewer.next_item() == waiting[2]
    reviewer.undo()
    assert reviewer.next_item() == waiting[1] and verdict_of(client, waiting[0]) == ("rejected", None)
    reviewer.undo()
    assert reviewer.next_item() == waiting[0] and verdict_of(client, waiting[0]) is None
    assert "nothing to undo" in words(reviewer.post("review/undo"))


def test_undo_leaves_someone_elses_later_verdict_alone_and_does_not_come_back(client, reviewer, waiting):
    reviewer.answer("r0", verdict="correct")
    review(client, "r0", "corrected", true_value=15)
    assert "that change stands" in words(reviewer.undo())
    assert verdict_of(client, "r0") == ("corrected", 15)
    ok(client.delete("/observations/r0/review"))
    assert verdict_of(client, "r0") is None


def test_an_undo_that_is_sent_twice_takes_back_one_step(client, reviewer, waiting):
    reviewer.answer("r0", verdict="correct")
    [step] = found(r'name="step" value="(\w+)"', reviewer.answer("r1", verdict="correct"))
    assert [reviewer.post("review/undo", step=step).status_code for _ in range(2)] == [200, 409]
    assert (verdict_of(client, "r0"), verdict_of(client, "r1")) == (("correct", 1.5), None)


def test_undoing_a_bulk_verdict_leaves_the_verdicts_that_were_there_before(client, reviewer, waiting):
    reviewer.answer("r0", verdict="correct")
    review(client, "r1")
    assert "Saved 2 verdicts" in words(reviewer.answer_many(["r0", "r1", "r2"], verdict="correct"))
    assert "Undid 2 verdicts" in words(reviewer.undo("observations"))
    assert [bool(verdict_of(client, id)) for id in ("r0", "r1", "r2")] == [True, True, False]


def test_undoing_a_skip_takes_nothing_from_another_reviewer(client, reviewer, waiting):
    other = Person.signed_in(client, "reviewer")
    reviewer.post("review/skip", {"id": reviewer.next_item()})
    assert other.next_item() == waiting[0]
    assert "another reviewer has taken that item" in words(reviewer.undo("observations"))
    assert reviewer.next_item() != waiting[0] == other.next_item()


def test_undo_gives_the_note_back(reviewer, waiting):
    reviewer.answer("r0", verdict="rejected", note="the funnel is cracked")
    assert 'value="the funnel is cracked"' in reviewer.undo().text


@pytest.mark.parametrize("meanwhile", ["edit", "verdict"])
def test_a_stale_page_or_list_changes_nothing(client, reviewer, waiting, meanwhile):
    page, listing = hidden(reviewer.get("review", id="r0")), hidden(reviewer.get("observations"))
    if meanwhile == "edit":
        ok(client.put("/observations/r0", json={"value": 99}))
    else:
        review(client, "r0", "corrected", true_value=99)
    before = verdict_of(client, "r0")
    answer = reviewer.post("review", {"id": "r0"}, **page, verdict="correct")
    assert "Not saved. It was edited or reviewed" in words(answer) and "99 mm" in words(answer)
    answer = reviewer.post("observations", {"show": "all"}, **listing, id=["r0", "r1"], verdict="correct")
    assert found(r'aria-label="Tick (\w+)"\s+checked', answer) == ["r1"]
    assert (verdict_of(client, "r0"), verdict_of(client, "r1")) == (before, None)


def test_what_was_typed_is_never_dropped_for_another_button(client, reviewer, waiting):
    for pressed in ({"verdict": "correct"}, {"verdict": "rejected"}, {"answer": "15"}):
        answer = reviewer.answer("r0", true_value="17", **pressed)
        assert "You typed 17" in words(answer) and 'value="17"' in answer.text
    assert "A skip saves nothing" in words(reviewer.post("review/skip", {"id": "r0"}, true_value="17"))
    assert verdict_of(client, "r0") is None


def test_a_revoked_reviewer_holds_nothing(client, reviewer, waiting):
    assert reviewer.next_item() == waiting[0]
    ok(client.delete(f"/keys/{ok(client.get('/keys'))['items'][-1]['id']}"))
    assert Person.signed_in(client).next_item() == waiting[0]


def test_an_admin_finds_a_withdrawn_observation_and_restores_it(client, admin, waiting):
    ok(client.delete("/observations/r0"))
    assert found(r'review\?[^"]*id=(\w+)', admin.get("observations", show="withdrawn")) == ["r0"]
    assert "Cannot tell</button>" not in admin.get("observations", show="withdrawn").text
    assert "Withdrawn restored" in words(admin.post("review/restore", {"id": "r0"}))
    assert [item["id"] for item in queue(client)] == waiting


def test_a_mistyped_value_is_kept_with_a_message_beside_it(client, reviewer, waiting):
    for typed in ("2o", "4500", "", "nan"):
        answer = reviewer.answer("r0", verdict="corrected", true_value=typed, note="my note")
        assert answer.status_code == 422 and found(r'class="error" id="about-true_value">(.+)<', answer)
        assert f'value="{typed}"' in answer.text and 'value="my note"' in answer.text
    assert verdict_of(client, "r0") is None
    reviewer.answer("r0", verdict="corrected", true_value="12,5 mm")
    assert verdict_of(client, "r0") == ("corrected", 12.5)


def test_names_notes_and_ids_stay_text_everywhere(client, admin):
    flag_everything(client)
    score(
        client, id=MARKUP, observer=MARKUP, event=MARKUP, characteristics={MARKUP: MARKUP}, photo_url=MARKUP
    )
    admin.answer(MARKUP, verdict="cannot_tell", note=MARKUP)
    assert verdict_of(client, MARKUP) == ("cannot_tell", None)
    pages = [admin.get(page, id=MARKUP) for page in ("review", "observer", "observers")]
    for page in [*pages, admin.get("observations", show="all", observer=MARKUP)]:
        assert "<img src=x onerror=alert(1)>" in words(page) and "<img src=x" not in page.text
    ticked = found(r'name="id" value="([^"]+)"', admin.get("observations", show="all"))
    admin.answer_many(ticked, verdict="rejected")
    assert verdict_of(client, MARKUP) == ("rejected", None)


def test_only_a_web_address_is_linked_as_a_photo(client, reviewer):
    for number, link in enumerate(["javascript:alert(1)", " data:text/html,x", "file:///a.jpg", "/ui/keys"]):
        score(client, id=f"p{number}", photo_url=link)
        page = reviewer.get("review", id=f"p{number}")
        assert "cannot be shown" in words(page) and link.strip() not in found(r'(?:href|src)="([^"]*)"', page)


def test_a_form_servers_photo_comes_through_the_session(client, reviewer):
    with Remote(
        lambda call: (200, JPEG) if call.headers["authorization"] == "Token hush" else (401,)
    ) as kobo:
        ok(client.put("/forms/kobo", json={"url": kobo.url, "form": "aForm", "token": "hush"}))
        score(client, id="a", photo_url=f"{kobo.url}/api/v2/assets/aForm/data/71/attachments/att9/")
        page = reviewer.get("review", id="a")
        assert kobo.url not in page.text
        assert reviewer.http.get(found(r'src="(/ui/review/photo[^"]+)"', page)[0]).content == JPEG


def test_the_list_filters_and_its_bulk_verdict_is_undone_as_one(client, reviewer, waiting):
    def listed(**filters):
        return found(r'name="id" value="([^"]+)"', reviewer.get("observations", **filters))

    score(client, id="old", observed_at="2020-03-04T23:00:00Z")
    assert listed(observer="o3") == ["r3"]
    assert listed(since="2020-03-04", until="2020-03-04") == ["old"]
    assert "Saved 2 verdicts" in words(reviewer.answer_many(["r1", "r2"], verdict="rejected"))
    assert listed(show="rejected") == ["r2", "r1"]
    reviewer.undo("observations")
    assert listed(show="reviewed") == []
    assert "Tick the observations" in words(reviewer.post("observations", verdict="correct"))
    assert reviewer.get("observations", until="soon").status_code == 422


def test_a_species_can_be_corrected_by_name_or_by_count(client, admin):
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    body = {"id": "c", "observer": "mina", "species": [{"name": "Willow Tit", "count": 2, "id": "w"}]}
    ok(client.post("/checklists?program=birds", json=body))
    admin.answer("w", "birds", verdict="corrected", true_species="Marsh Tit", true_value="", new_species="on")
    assert ok(client.get("/observations/w?program=birds"))["review"]["true_species"] == "Marsh Tit"
    answer = admin.answer("w", "birds", verdict="corrected", true_species="", true_value="2o")
    assert "A count is a whole number" in words(answer)


def test_the_reading_pages_and_their_plots_open_with_verdicts_and_wild_values(client, admin):
    flag_everything(client)
    verify_rain(client, 300)
    score(client, 1e300, "o1", id="wild", observed_at="1000-01-02T00:00:00Z")
    pages = [admin.get("review", id="wild"), admin.get("observer", id="o1")]
    pages += [admin.get(page) for page in ("observers", "model", "model/quality", "overview")]
    assert [page.status_code for page in pages] == [200] * 6
    plots = [svg for page in pages for svg in re.findall(r'<svg class="box.*</svg>', page.text)]
    assert len(plots) == 7
    for svg in plots:
        assert len(ElementTree.fromstring(svg)) > 3
