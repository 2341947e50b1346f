"""Workbooks, Darwin Core, and exporting a part."""

import csv
import io
import tracemalloc
import zipfile
from datetime import datetime
from xml.etree import ElementTree

import openpyxl
import pytest

from app.exchange.exports import rows
from app.files import writing
from tests.support.api import listed, ok, refused, review, score, score_all
from tests.support.files import counts, exported, imported, send
from tests.support.pages import Person, found, words
from tests.support.processes import run_command

AWKWARD = [
    "=1+1",
    "{=A1}",
    "@x",
    "'=q",
    "'tis",
    "12.0",
    "007",
    " pad ",
    "NA",
    "a\r\nb\x01",
    "_x000D_",
    "नेपाल",
]
AWKWARD += ["<r></r></is><f>1+1</f><is><r></r>", "https://example.org", "true", "2026-07-14"]
TEXT = "{http://rs.tdwg.org/dwc/text/}"


def sheets_of(content):
    """Each sheet's rows, as cells by their column's name."""
    found = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(content)):
        header, *below = sheet.iter_rows()
        found[sheet.title] = [dict(zip((one.value for one in header), row, strict=True)) for row in below]
    return found


def download(client, format, **query):
    response = client.get("/export", params={"format": format, **query})
    assert response.is_success, response.text
    return response.content


def tables_of(content):
    """An archive's rows by their type, read as its own meta.xml says."""
    archive, tables = zipfile.ZipFile(io.BytesIO(content)), {}
    meta = ElementTree.fromstring(archive.read("meta.xml"))
    assert ElementTree.fromstring(archive.read(meta.get("metadata"))).findtext("dataset/title") == "birds"
    for part in meta:
        text = archive.read(part.findtext(f"{TEXT}files/{TEXT}location")).decode(part.get("encoding"))
        dialect = {"delimiter": part.get("fieldsTerminatedBy"), "quotechar": part.get("fieldsEnclosedBy")}
        lines = list(csv.reader(io.StringIO(text, newline=""), **dialect))[
            int(part.get("ignoreHeaderLines")) :
        ]
        places = {one.get("term", "/id").rpartition("/")[2]: int(one.get("index")) for one in part[1:]}
        tables[part.get("rowType").rpartition("/")[2]] = [
            {term: line[at] for term, at in places.items()} for line in lines
        ]
    return tables


@pytest.fixture
def birds(client):
    ok(
        client.put(
            "/programs/birds", json={"kind": "checklist", "timezone": "Europe/Berlin", "default": True}
        )
    )
    seen = [
        {"name": name, "count": 2} for name in ("Parus major", "Turdus merula", "Pica pica", "Sitta europaea")
    ]
    place = {"latitude": 48.104, "longitude": 11.5, "complete": True, "duration_minutes": 45}
    for id, observer, site, day, species in (
        ("c1", "asha", "park", 1, seen),
        ("c2", "=bir", "wood", 2, seen[:1]),
        ("empty", "asha", "wood", 3, []),
    ):
        sent = {"id": id, "observer": observer, "site": site, "observed_at": f"2026-05-0{day}T07:00"}
        ok(client.post("/checklists", json=sent | place | {"species": species}))
    return client


def test_a_part_is_chosen_by_the_programs_days_and_by_site_and_observer(client, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 2)
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    for id, observer, site, at in (
        ("a", "asha", "mill", "06-30T23:59"),
        ("b", "bir", "mill", "07-01T00:00"),
        ("c", "asha", "weir", "07-31T23:59"),
        ("d", "cai", None, "08-01T00:00"),
    ):
        score(client, id=id, observer=observer, site=site, observed_at=f"2026-{at}")
    for query, ids in (
        ({"since": "2026-07-01", "until": "2026-07-31"}, "bc"),
        ({"since": "2026-07-01", "until": "2026-07-01"}, "b"),
        ({"until": "2026-07-31T23:59+05:45"}, "ab"),
        ({"site": ["mill", "weir"]}, "abc"),
        ({"observer": ["asha", "cai"]}, "acd"),
        ({"observer": "asha", "site": "mill"}, "a"),
        ({"site": "mill", "since": "2026-07-01"}, "b"),
    ):
        assert exported(client, "id", **query) == list(ids)
    for query, cause in (
        ({"site": ["mill", "Weir"]}, "no site 'Weir'"),
        ({"observer": "dev"}, "no observer 'dev'"),
        ({"since": "1/7/2026"}, "since: must be an ISO 8601"),
        ({"since": "2026-07-02", "until": "2026-07-01"}, "before the start"),
        ({"format": "dwc"}, "for checklists"),
    ):
        assert cause in refused(client.get("/export", params=query), 422)


def test_a_part_is_chosen_by_quantity(client):
    limits = {"unit": "mg/L", "minimum": 0, "maximum": 25}
    ok(client.put("/programs/rainfall", json={"quantities": {"oxygen": limits, "nitrate": limits}}))
    for quantity in ("value", "oxygen", "nitrate"):
        score(client, id=quantity, quantity=quantity, site="mill")
    assert exported(client, "id", quantity=["Oxygen", "nitrate"]) == ["oxygen", "nitrate"]
    assert exported(client, "id", quantity="value", site="mill") == ["value"]
    assert "'ph' is not known" in refused(client.get("/export", params={"quantity": "ph"}), 422)
    admin = Person.signed_in(client)
    assert found(r'name="quantity" value="(\w+)"', admin.get("export")) == ["value", "oxygen", "nitrate"]
    assert admin.get("export/download", quantity="oxygen").text.count("\n") == 2


def test_a_part_of_the_checklists_has_its_own_empty_lists_only(birds):
    assert exported(birds, "checklist", site="wood") == ["c2", "empty"]
    assert exported(birds, "checklist", observer="=bir") == ["c2"]
    assert set(exported(birds, "checklist", until="2026-05-02")) == {"c1", "c2"}
    tables = tables_of(download(birds, "dwc", site="wood"))
    assert [[row["id"] for row in table] for table in tables.values()] == [["c2", "empty"], ["c2"]]


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_a_workbooks_cells_are_typed(self, client):
        ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
        score(client, 1.25, "007", latitude=48.104, longitude=-1.5, observed_at="2026-07-14T01:15Z")
        [row] = sheets_of(download(client, "xlsx"))["observations"]
        names = ("observer", "value", "best_value", "latitude", "observed_at", "utc_offset", "event")
        typed = ["007", 1.25, 1.25, 48.104, datetime(2026, 7, 14, 7), "+05:45", None]
        assert [row[name].value for name in names] == typed
        assert (row["needs_verification"].data_type, row["error_probability"].data_type) == ("b", "n")
        assert [name for name in row if name != "utc_offset"] == list(exported(client)[0])

    def test_a_workbook_holds_no_formula_and_imports_to_the_same(self, client):
        score_all(client, [{"id": text, "observer": text, "value": 2, "event": text} for text in AWKWARD])
        ok(client.post("/reviews", json={"ids": AWKWARD[:2], "verdict": "rejected", "note": "=cmd()"}))
        for id, value in (("odd", -9999), ("code", -99), ("trace", "T"), ("long", 0.1 + 0.2)):
            score(client, value, id=id, latitude=27.712345678901234, longitude=30)
        score(client, id="old", observed_at="1890-01-01T07:00")
        score(client, id="midnight", observed_at="2026-01-01T00:00")
        content = download(client, "xlsx")
        sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
        assert b"<f" not in sheet and b"<hyperlink" not in sheet
        assert sheets_of(content)["observations"][0]["observer"].value == "=1+1"
        assert counts(imported(client, content)) == {"duplicate": len(AWKWARD) + 6}

        ok(client.put("/programs/copy", json={"kind": "reading", "unit": "mm", "minimum": 0, "maximum": 200}))
        imported(client, content, program="copy")
        kept = ("id", "observer", "event", "qualifier", "verdict", "note")
        assert exported(client, *kept, program="copy") == exported(client, *kept)
        assert counts(imported(client, client.get("/export").text, program="copy")).keys() == {"duplicate"}

    def test_rows_go_on_in_another_sheet(self, client, monkeypatch):
        monkeypatch.setattr(writing, "SHEET_ROWS", 2)
        score_all(client, [{"id": id, "observer": "asha", "value": 2} for id in "abcd"])
        sheets = sheets_of(download(client, "xlsx"))
        ids = {name: [row["id"].value for row in rows] for name, rows in sheets.items()}
        assert ids == {"observations": ["a", "b"], "observations 2": ["c", "d"]}
        assert "'observations 2'" in refused(send(client, download(client, "xlsx")), 422)

    def test_a_workbook_of_checklists_imports_to_the_same(self, birds):
        review(birds, "c1%2FPica pica", "rejected")
        ok(birds.put("/programs/copy", json={"kind": "checklist", "timezone": "Europe/Berlin"}))
        imported(birds, download(birds, "xlsx"), program="copy")
        kept = ("id", "checklist", "observer", "observed_at", "species", "count", "complete", "verdict")
        assert sorted(exported(birds, *kept, program="copy")) == sorted(exported(birds, *kept))

    def test_darwin_core_says_what_reviewers_found(self, birds):
        review(birds, "c1%2FPica pica", "rejected")
        review(
            birds, "c1%2FTurdus merula", "corrected", true_species="Turdus pilaris", true_value=5, note="Tut"
        )
        review(birds, "c1%2FSitta europaea")
        content = download(birds, "dwc")
        tables = tables_of(content)
        assert [row["id"] for row in tables["Event"]] == ["c1", "c2", "empty"]
        event = {"eventDate": "2026-05-01T07:00:00+02:00", "decimalLatitude": "48.104", "locationID": "park"}
        event |= {"samplingProtocol": "complete checklist", "sampleSizeValue": "45"}
        assert event.items() <= tables["Event"][0].items()
        terms = (
            "scientificName",
            "verbatimIdentification",
            "individualCount",
            "identificationVerificationStatus",
        )
        assert [(row["id"], *map(row.get, terms)) for row in tables["Occurrence"]] == [
            ("c1", "Parus major", "Parus major", "2", "unverified"),
            ("c1", "Turdus pilaris", "Turdus merula", "5", "verified"),
            ("c1", "Sitta europaea", "Sitta europaea", "2", "verified"),
            ("c2", "Parus major", "Parus major", "2", "unverified"),
        ]
        assert tables["Event"][1]["recordedBy"] == "'=bir" and "Tut" not in str(tables)

    def test_darwin_core_imports_to_the_same_lists(self, birds):
        content = download(birds, "dwc")
        assert counts(imported(birds, content, train=False)) == {"duplicate": 5}
        kept = ("id", "checklist", "observer", "observed_at", "species", "count", "site", "latitude")
        kept += ("complete", "duration_minutes")
        ok(birds.put("/programs/copy", json={"kind": "checklist", "timezone": "Europe/Berlin"}))
        imported(birds, content, program="copy", train=False)
        assert sorted(exported(birds, *kept, program="copy")) == sorted(exported(birds, *kept)[:-1])

        header, first, *_ = zipfile.ZipFile(io.BytesIO(content)).read("occurrence.txt").decode().splitlines()
        ok(birds.put("/programs/extract", json={"kind": "checklist"}))
        imported(birds, f"gbifID,{header}\n1,{first}\n", program="extract", train=False)
        assert exported(birds, "complete", program="extract") == ["false"]

    def test_a_workbook_keeps_the_hour_that_comes_twice_and_every_quantity(self, client):
        ph = {"ph": {"unit": "pH", "minimum": 0, "maximum": 14}}
        for name, zone in (("rainfall", "Europe/Berlin"), ("copy", "Asia/Tokyo")):
            rain = {"unit": "mm", "minimum": 0, "maximum": 200, "timezone": zone}
            ok(client.put(f"/programs/{name}", json=rain | {"quantities": ph}))
        for id, at in (("a", "2026-10-25T00:30Z"), ("b", "2026-10-25T01:30Z"), ("c", "2026-07-13T22:00Z")):
            score(client, "<4", id=id, quantity="ph", depth=0.5, replicate="01", observed_at=at, site="7")
        imported(client, download(client, "xlsx"), program="copy", train=False)
        kept = ("observed_at", "id", "quantity", "value", "qualifier", "depth", "replicate", "site")
        here, there = (
            [
                (datetime.fromisoformat(at).timestamp(), *rest)
                for at, *rest in exported(client, *kept, program=name)
            ]
            for name in ("rainfall", "copy")
        )
        assert here == there

    def test_the_command_and_the_page_choose_alike(self, birds, database_url, tmp_path):
        done = run_command(
            database_url, "export", "--site", "park", "--until", "2026-05-01", "-o", tmp_path / "a.xlsx"
        )
        assert done.returncode == 0, done.stderr
        admin = Person.signed_in(birds)
        assert found(r'name="format" value="(\w+)"', admin.get("export")) == ["xlsx", "csv", "dwc"]
        page = admin.get(
            "export/download", format="xlsx", site="park ", until="2026-05-01", since="", observer=""
        )
        for content in ((tmp_path / "a.xlsx").read_bytes(), page.content):
            ids = [row["id"].value for row in sheets_of(content)["observations"]]
            assert ids == [one["id"] for one in listed(birds)[::-1] if one["checklist"] == "c1"]
        assert "The program has no site 'lake'" in words(admin.get("export/download", site="lake"))


def test_a_workbooks_memory_does_not_grow_with_its_rows():
    def peak(parts):
        tracemalloc.start()
        made = ([[f"{part} {row} " + "x" * 1000] for row in range(500)] for part in range(parts))
        assert sum(map(len, writing.workbook(["text"], made)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12) < 1.5 * peak(2)
