import pytest

from tests.support.api import ok
from tests.support.files import exported, workbook
from tests.support.pages import found, words

VISITS = "Site,Date,pH,Water temp (°F),Year\nweir,2026-05-01,7.1,50,2026\nford,2026-05-01,6.9,59,2026\n"


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def upload(admin, content, step, **fields):
    return admin.post("import", files={"file": ("visits.csv", content)}, step=step, **fields)


def test_the_page_proposes_quantities_and_adds_those_that_are_confirmed(client, admin):
    ok(client.put("/programs/stream", json={"quantities": {}, "default": True}))
    page = upload(admin, VISITS, "preview")
    assert found(r'name="take-(\d)" checked', page) == ["0", "1"]
    typed = dict(found(r'<input (?:type="hidden" )?name="(\w+-\d)" value="([^"]*)"', page)) | {
        "take-0": "on",
        "take-1": "on",
    }
    assert "above the lowest" in words(upload(admin, VISITS, "confirm", **typed | {"maximum-1": "0"}))
    typed |= {"measure-1": "°C", "minimum-1": "0", "maximum-1": "40"}
    assert "Friday 1 May 2026, 00:00 water_temp 10 °C" in words(upload(admin, VISITS, "confirm", **typed))
    assert "4 stored" in words(upload(admin, VISITS, "import"))
    assert exported(client, "value") == ["7.1", "10", "6.9", "15"]


def test_the_page_names_its_own_controls(admin):
    sheets = workbook(
        May=[["observer", "value", "date"], ["o", 1, "03/04/2026"]], June=[["observer", "value"], ["o", 1]]
    )
    page = upload(admin, sheets, "preview")
    assert "Choose one under “Sheet”" in words(page) and '<option value="June"' in page.text
    page = upload(admin, sheets, "preview", sheet="May")
    assert "Choose their order under “Dates”" in words(page) and "option dates" not in words(page)
    assert "Friday 3 April 2026" in words(upload(admin, sheets, "preview", sheet="May", dates="day-first"))
    picked = upload(admin, "observer,value,and more\nWho,Rain\no,1\n", "preview", header_row="2")
    assert "The header is row 2" in words(picked)


def test_the_page_matches_a_name_in_the_quantitys_column_to_a_quantity(client, admin):
    oxygen = {"unit": "mg/L", "minimum": 0, "maximum": 25}
    ok(
        client.put(
            "/programs/stream", json={"quantities": {"oxygen": oxygen, "nitrate": oxygen}, "default": True}
        )
    )
    content = "observer,parameter,value\no,DO,8\no,Nitrate,1\n"
    page = upload(admin, content, "preview")
    assert "Found: Nitrate" in words(page) and '<option value="=DO"' in page.text
    assert "2 stored" in words(upload(admin, content, "import", **{"column-oxygen": "=DO"}))


def test_rain_is_proposed_as_a_total_with_room_for_a_storm(client, admin):
    ok(client.put("/programs/gauges", json={"quantities": {}, "default": True}))
    rain = "observer,date,Rain (mm)\n" + "".join(f"o,2026-05-1{day},{day % 4}\n" for day in range(9))
    page = upload(admin, rain, "preview")
    typed = dict(found(r'<input (?:type="hidden" )?name="(\w+-\d)" value="([^"]*)"', page))
    upload(admin, rain, "confirm", **typed | dict.fromkeys(found(r'name="(\w+-0)" checked', page), "on"))
    assert ok(client.get("/programs/gauges")).items() >= {"accumulates": True, "maximum": 300}.items()
