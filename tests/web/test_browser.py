"""The demo in a real Chromium. Tests that give verdicts each make a program of their own."""

import re
import shlex
import shutil
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.api import key_for, listed, ok, queue, score_all
from tests.support.pages import secret_of
from tests.support.processes import Server

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
PATIENCE = 120_000  # ms, to end a hang on a busy machine
PAGES = [
    *("report", "report/show?places=on", "report/show?program=simulated-birds&since=2000-01-01"),
    *("review", "observations", "observers", "observer?id=volunteer-1", "model", "overview", "training"),
    *("training/compare?version=1", "import", "export", "forms", "forms/settings?name=odk", "webhooks"),
    *("keys", "settings", "activity", "no-such-page", "review?program=simulated-birds"),
    *("model?program=simulated-birds", "observer?program=simulated-birds&id=birder-1"),
    *("sites", "day", "day?program=simulated-birds", "settings/program"),
]

expect.set_options(PATIENCE)


@pytest.fixture(scope="module")
def demo():
    with Server(None, "--demo") as server:
        server.admin_key = re.search(r"Admin.* (fc_\S+)", server.output())[1]
        yield server


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def sign_in(demo, browser):
    """Gives a page in a browser of its own. No page may have a script's error, or ask another host."""
    contexts, faults = [], []

    def sign_in(key=demo.admin_key, **options):
        contexts.append(browser.new_context(base_url=f"{demo.url}/ui/", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(demo.url) or faults.append(request.url))
        page.goto(demo.url)
        page.get_by_label("Your key").fill(key)
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile("/ui/(review|overview)"))
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def program(demo, request):
    """A queue of twelve readings that are each a tenth of the outside estimate. Gives a reviewer's key."""
    name = re.sub(r"\W", "", request.node.name)
    settings = {"unit": "mm", "minimum": 0, "maximum": 200, "review_share": 1, "audit_share": 0}
    ok(demo.client.put(f"/programs/{name}", json=settings))
    demo.client.params = {"program": name}
    rows = [
        {"id": f"r{mm}", "observer": f"o{mm}", "value": mm / 10, "prior": {"mean": mm, "sd": 2}}
        | {"photo_url": f"{demo.url}/ui/demo/gauge.svg?mm={mm}"}
        for mm in range(40, 160, 10)
    ]
    score_all(demo.client, rows, program=name)
    yield secret_of(key_for(demo.client, "reviewer", program=name))
    demo.client.params = {}


def shown(page):
    return page.locator(".review").get_attribute("data-id")


def glance(page):
    """The page takes no answer until an item has been in view for a moment."""
    expect(page.locator("main[aria-busy]")).to_have_count(0)


def press(page, *keys):
    """Press keys that lead to another item. Gives the id of the one that they were for."""
    id = shown(page)
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator(f'.review[data-id="{id}"]')).to_have_count(0)
    glance(page)
    return id


def review_of(demo, id):
    return ok(demo.client.get(f"/observations/{id}"))["review"]


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url


def test_the_demos_curl_line_works_when_pasted(demo):
    line = re.search(r"curl .*", demo.output())[0]
    answer = subprocess.run(
        [*shlex.split(line), "--noproxy", "*"], capture_output=True, text=True, check=True
    )
    assert '"needs_verification":true' in answer.stdout


def test_the_demos_programs_are_trained_and_have_a_queue_and_audits(demo):
    for name in ("simulated-rainfall", "simulated-birds"):
        assert ok(demo.client.get("/models/active", params={"program": name}))["trained"]
        assert queue(demo.client, program=name) and listed(
            demo.client, program=name, audit=True, reviewed=True
        )


def test_the_demos_rain_model_finds_the_planted_errors(demo):
    model = ok(demo.client.get("/models/active", params={"program": "simulated-rainfall"}))
    assert {"unit", "meniscus"} <= {kind["name"] for kind in model["error_types"]}


def test_ten_items_are_reviewed_by_keyboard_and_one_is_undone(demo, program, sign_in):
    page = sign_in(program)
    answers = [
        (["1"], "corrected"),
        (["c"], "correct"),
        (["r"], "rejected"),
        (["t"], "cannot_tell"),
        (["v", "7", ",", "5", "Enter"], "corrected"),
    ] * 2
    given = [review_of(demo, press(page, *keys)) | {"meant": verdict} for keys, verdict in answers]
    assert [one["verdict"] for one in given] == [one["meant"] for one in given]
    assert given[0]["true_value"] % 10 == 0 and given[4]["true_value"] == 7.5

    skipped = press(page, "s")
    last = press(page, "n", *"crust", "Enter", "c")  # a note's letters are no answers
    assert review_of(demo, last)["note"] == "crust" and review_of(demo, skipped) is None
    expect(page.get_by_role("heading", name="Nothing for you just now")).to_be_focused()
    page.keyboard.press("u")
    assert shown(page) == last and review_of(demo, last) is None


def test_two_reviewers_at_once_never_get_the_same_item(demo, program, sign_in):
    pages = [sign_in(program), sign_in(program)]
    reviewed = [press(page, "c") for _ in range(5) for page in pages]
    assert len({*reviewed, *map(shown, pages)}) == 12


@pytest.mark.parametrize("gap", [80, 250])
def test_a_second_press_never_answers_an_item_unseen(demo, program, sign_in, gap):
    page = sign_in(program)
    # Timed within the page, so that a busy machine cannot stretch the gap.
    twice = """async ([key, gap]) => {
        const press = () => document.querySelector(`[data-key="${key}"]`)?.click();
        press();
        await new Promise((done) => setTimeout(done, gap));
        press();
    }"""
    for key, reviewed in (("c", 1), ("r", 2), ("u", 1)):
        page.evaluate(twice, [key, gap])
        glance(page)
        assert len(listed(demo.client, reviewed=True)) == reviewed


def test_a_stale_page_replaces_no_colleagues_verdict_and_undo_is_ones_own(demo, program, sign_in):
    slow, quick = sign_in(program), sign_in(program)
    id = shown(slow)
    quick.goto(f"review?id={id}")
    quick.keyboard.press("r")
    expect(quick.locator("#notice")).to_contain_text("Saved")
    for key in ("n", *"mine", "Enter", "c"):
        slow.keyboard.press(key)
    expect(slow.get_by_role("alert")).to_contain_text("edited or reviewed while you had it open")
    assert review_of(demo, id)["verdict"] == "rejected"

    glance(slow)
    assert press(slow, "c") == id and review_of(demo, id)["note"] == "mine"
    slow.keyboard.press("u")
    expect(slow.get_by_label("A note")).to_have_value("mine")
    assert review_of(demo, id)["verdict"] == "rejected"


def test_a_verdict_that_is_not_saved_says_so_and_keeps_what_was_typed(demo, program, sign_in):
    page = sign_in(program)
    id, value, alert = shown(page), page.get_by_label("Or the true value"), page.get_by_role("alert")
    value.fill("2o")
    value.press("Enter")
    expect(value).to_have_attribute("aria-invalid", "true")
    expect(value).to_be_focused()
    expect(value).to_have_value("2o")
    assert_accessible(page)

    value.fill("20")
    glance(page)
    page.context.set_offline(True)
    value.press("Enter")
    expect(alert).to_contain_text("Not saved. The server did not answer")
    glance(page)
    page.context.set_offline(False)
    ok(demo.client.delete(f"/keys/{ok(demo.client.get('/keys'))['items'][-1]['id']}"))
    value.press("Enter")
    expect(alert).to_contain_text("Not saved. You are no longer signed in")
    expect(value).to_have_value("20")
    assert review_of(demo, id) is None


def test_the_photo_zooms_and_a_dead_one_leaves_a_usable_page(demo, program, sign_in):
    page = sign_in(program)
    id, photo = shown(page), page.get_by_role("dialog").get_by_role("img")
    page.keyboard.press("z")
    width = photo.bounding_box()["width"]
    page.keyboard.press("+")
    page.keyboard.press("c")  # no verdict from behind the photo
    assert photo.bounding_box()["width"] > 1.8 * width and photo.bounding_box()["x"] < -0.3 * width

    ok(demo.client.put(f"/observations/{id}", json={"photo_url": f"{demo.url}/gone.jpg"}))
    page.reload()
    expect(page.get_by_text("The photo could not be loaded")).to_be_visible()
    assert press(page, "r") == id and len(ok(demo.client.get(f"/observations/{id}/history"))["reviews"]) == 1


def test_a_phone_can_review_by_touch(demo, program, sign_in):
    page = sign_in(program, **PHONE)
    id = shown(page)
    page.get_by_role("button", name="It was").first.tap()
    expect(page.locator("#notice")).to_contain_text("Saved")
    assert review_of(demo, id)["true_value"] == int(id[1:])
    expect(page.get_by_role("heading", level=1)).to_be_in_viewport()


def test_a_file_is_mapped_tried_and_imported_and_then_retraining_shows_the_new_version(
    demo, program, sign_in
):
    page, name = sign_in(), demo.client.params["program"]
    rows = "".join(f"p{n % 8},{n / 10 if n % 8 == 0 else n},{n}\n" for n in range(1, 81))
    sheet = {
        "name": "rain.csv",
        "mimeType": "text/csv",
        "buffer": f"Who,Rain,true_value\n{rows}x,lots,\n".encode(),
    }
    page.goto(f"import?program={name}")
    page.locator("#field-file").set_input_files(sheet)
    page.get_by_label("Observer (needed)").select_option("Who")
    page.get_by_label("Value (needed)").select_option("Rain")
    page.get_by_role("button", name="Dry run").click()
    expect(page.locator("#trial")).to_contain_text("80 stored")
    assert_accessible(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="rain.csv")).to_be_visible()

    page.get_by_role("link", name="Retrain").click()
    page.get_by_role("button", name="Retrain now").click()
    assert page.locator("#live li strong").inner_text() == "Made version 2"
    expect(page.get_by_role("row", name="Version 2 ").first).to_contain_text("Active")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_text("A rollback holds version 1")).to_be_visible()


def test_every_page_fits_a_phone_shows_its_plots_and_passes_axe(sign_in):
    page = sign_in(**PHONE)
    for address in PAGES:
        page.goto(address)
        expect(page.locator("[data-include]")).to_have_count(0)
        page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        assert_accessible(page)
    page.goto("sign-in")
    assert_accessible(page)


def test_a_drag_chooses_a_stretch_a_point_opens_and_an_ended_session_leads_back(demo, program, sign_in):
    days = [{"id": f"d{n}", "value": n, "observed_at": f"2024-06-{n:02}T12:00"} for n in range(1, 31)]
    rows = [row | {"observer": "asha", "site": "mill"} for row in days]
    score_all(demo.client, rows, program=demo.client.params["program"])
    page = sign_in(program)
    page.goto("site?id=mill")
    start, end = (page.locator(f'.box a[href$="id=d{n}"]').bounding_box() for n in (10, 14))
    page.mouse.move(start["x"] + 8, start["y"] + 8)
    page.mouse.down()
    page.mouse.move(end["x"] + 8, end["y"] - 20, steps=3)
    page.mouse.up()
    page.wait_for_url(re.compile("since=2024-06-10&until=2024-06-14"))
    assert_accessible(page)
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Saved 5 verdicts")).to_be_visible()
    page.locator('.box a[href$="id=d12"]').click()
    expect(page.locator('.review[data-id="d12"]')).to_be_visible()

    page.context.clear_cookies()
    page.get_by_role("button", name="Cannot tell").click()
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Your key").fill(program)
    page.keyboard.press("Enter")
    expect(page.locator('.review[data-id="d12"]')).to_be_visible()
