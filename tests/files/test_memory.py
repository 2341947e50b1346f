"""No file within the upload limit takes more than a stated amount of memory."""

import io
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from app.common.problems import TooLarge, Unavailable
from app.exchange.forms import erasure
from app.exchange.imports import described
from app.files import spool, unpack, workbooks
from app.files.table import Table, key
from app.kinds.checklists import files as checklists
from app.kinds.readings import files as readings
from tests.support.api import ok
from tests.support.files import counts, imported, open_document, open_row, rows_of, send, workbook
from tests.support.processes import Server, linux_only

HEADER = ["observer", "value"]
SMALL = workbook(Rain=[HEADER, ["a", 1]])
BOMB = open_document([open_row(["abc"], down=1_000_000, across=90)])


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def table(tmp_path):
    def table(content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return Table(tmp_path / "file", HEADER)

    return table


@linux_only
def test_a_server_outlives_files_that_would_fill_its_memory(database_url):
    wide = "observer,value\n" + ("a,1" + ",xy" * 100_000 + "\n") * 60
    with Server(database_url, "--no-worker") as server:
        assert counts(imported(server.client, SMALL)) == {"stored": 1}
        before, files = server.megabytes(), server.open_files()
        server.cap("DATA", (server.megabytes("VmData") + 3_000) << 20)  # in case the guard is ever lost
        answer = server.client.post("/score/file", content=BOMB)
        assert (answer.status_code, "2,000 MB of memory" in answer.text) == (413, True)
        many = open_document([open_row(HEADER), open_row(["abc"], down=200_000, across=10)])
        assert ok(server.client.post("/imports/preview", content=many))["header"][:2] == HEADER
        assert counts(imported(server.client, wide)) == {"refused": 60}
        assert server.megabytes() < before + 60
        assert server.open_files() <= files + 2


def test_the_empty_rows_that_libreoffice_saves_cost_nothing(table):
    empty = open_row([None], down=1_048_573, across=16_384)
    found = table(open_document([open_row([None]), open_row(HEADER), open_row(["a", 1.5]), empty]))
    assert [(chunk.numbers, chunk.rows) for chunk in found.chunks()] == [([3], [["a", "1.5"]])]


def test_a_sheet_can_be_read_twice_at_once(table):
    found = table(open_document([open_row(HEADER), *(open_row(["a" * 5_000, n]) for n in range(1_500))]))
    values = []
    for chunk in found.chunks():
        assert next(found.chunks()).rows[0][1] == "0"
        values += chunk.column(1)
    assert values == [str(n) for n in range(1_500)]


def test_a_stray_cell_is_refused_however_the_workbook_spells_it(table):
    book, content, respelled = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active["A1"], book.active["P1000000"] = "observer", "stray"
    book.save(content)
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(respelled, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<c r=", b"<c  r="))
    with pytest.raises(TooLarge, match="15,000,000 cells"):
        table(respelled.getvalue())


def test_repeated_text_cannot_fill_the_disk(table, monkeypatch):
    with pytest.raises(TooLarge, match="1,000,000 characters in a row"):
        table(open_document([open_row(["x" * 2_000], across=600)]))
    monkeypatch.setattr(unpack, "MAX_TEXT_BYTES", 1_000_000)
    repeated, rows = io.BytesIO(open_document([open_row(["x" * 1_000], down=5_000)])), io.BytesIO()
    with pytest.raises(unpack.Excess, match="1 MB of text"):
        list(unpack._write(repeated, rows, 10_000))
    assert rows.tell() < 1_002_000


def test_a_slow_workbook_is_stopped_and_gives_up_its_turn(table, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TooLarge, match="0 seconds"):
        patch.setattr(workbooks, "MAX_SECONDS", 0)
        table(SMALL)
    assert table(SMALL).header == HEADER


def test_workbooks_are_read_one_at_a_time(table, monkeypatch):
    monkeypatch.setattr(workbooks, "TURN_SECONDS", 0)
    with workbooks._turn, ThreadPoolExecutor() as pool, pytest.raises(Unavailable):
        pool.submit(table, SMALL).result()


def test_the_child_imports_nothing_heavy():
    code = f"import runpy, sys; runpy.run_path({unpack.__file__!r}); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert modules & {"python_calamine", "numpy", "pydantic"} == {"python_calamine"}


def test_quoted_line_breaks_cannot_make_an_endless_row(table):
    with pytest.raises(TooLarge, match="row at line 3"):
        list(table("observer,value\na,1\n" + '"a\nb",' * 200_000).chunks())


def test_long_cells_make_short_chunks_and_batches(table, monkeypatch):
    chunks = list(table("observer,value\n" + f"{'a' * 100_000},1\n" * 50).chunks())
    assert [len(chunk.rows) for chunk in chunks] == [20, 20, 10]
    monkeypatch.setattr(spool, "BATCH_BYTES", 1_000_000)
    assert [len(batch) for batch in spool.batched(chunks[0].rows, 2_000)] == [10, 10]


def test_a_long_name_is_not_expanded_whole():
    assert key("ﷺ" * 100_000) == key("ﷺ" * 1_000)


def test_a_long_time_is_refused_and_so_never_cached(client):
    report = imported(client, f"observer,value,observed_at\na,1,14 Jul 2026{' ' * 1_000}x\n")
    assert "too long" in report["refusals"][0]["cause"]


def test_only_so_much_of_the_refused_rows_is_kept(client, monkeypatch):
    monkeypatch.setattr(spool, "BATCH_BYTES", 25_000)
    report = imported(client, "observer,value,remark\n" + f"a,wet,{'x' * 10_000}\n" * 9)
    assert counts(report) == {"refused": 9}
    assert "only 3 are given back" in report["notes"][-1]
    assert len(rows_of(client.get(f"/imports/{report['id']}/refused"))) == 3


def test_an_endless_checklist_is_refused_and_the_others_are_stored(client, monkeypatch):
    monkeypatch.setattr(checklists, "MOST_LIST_ROWS", 3)
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    rows = [f"{id},mina,2026-05-02,Parus {name}\n" for id in ("long", "short") for name in "abcdefg"]
    report = ok(send(client, "checklist,observer,observed_at,species\n" + "".join(rows[:10])))
    assert counts(report) == {"stored": 3, "refused": 7}
    assert "limit of 3 rows" in report["refusals"][0]["cause"]


def test_scoring_goes_on_when_it_cannot_remember_every_observer(client, monkeypatch):
    monkeypatch.setattr(readings, "SCORED_AT_ONCE", 5)
    monkeypatch.setattr(readings, "BATCH_BYTES", 500)
    gauges = {"kind": "reading", "unit": "mm", "minimum": 0, "maximum": 200, "accumulates": True}
    ok(client.put("/programs/gauges", json=gauges | {"default": True}))
    rows = "".join(f"o{day % 9},{day},2026-07-{day:02}\n" for day in range(1, 29))
    scored = rows_of(client.post("/score/file", content="observer,value,observed_at\n" + rows))
    assert [row["problem"] for row in scored] == [""] * 28


@pytest.mark.parametrize("route", ["observers", "taxonomy"])
@pytest.mark.parametrize("limit", ["MOST_CELLS", "MOST_BYTES"])
def test_files_that_are_held_whole_have_smaller_limits(client, monkeypatch, route, limit):
    monkeypatch.setattr(described, limit, 5)
    content = workbook(A=[["observer", "scientific_name"], *[["a", "Parus major"]] * 3])
    assert client.post(f"/imports/{route}", content=content).status_code == 413


def test_an_observers_file_counts_all_refusals_and_keeps_the_first(client):
    report = ok(client.post("/imports/observers", content="observer,age\n" + ",old\n" * 150))
    assert (report["refused"], len(report["refusals"])) == (150, 100)


def test_an_import_does_not_keep_names_that_are_too_long_to_store(client, monkeypatch):
    kept = []
    monkeypatch.setattr(erasure, "gone", lambda connection, program, names: kept.extend(names) or [])
    assert imported(client, f"observer,value\n{'x' * 5_000},1\nasha,2")["refused"] == 1
    assert set(kept) == {"asha"}
