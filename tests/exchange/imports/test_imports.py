import json

import pytest

from app.core.programs import service as programs
from app.exchange.imports import run
from app.files.options import Options
from tests.support.api import key_for, ok, queue, refused, review, score
from tests.support.files import counts, exported, imported, rows_of, send
from tests.support.processes import run_command

MIXED = "id,observer,value\na,o,1\nb,o,=2\nc,,3\nd,o,NA\na,o,1\na,o,5\ne,o,900\n"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(run, "ROWS_AT_ONCE", 3)


def test_bad_rows_come_back_as_a_file_and_good_ones_are_stored(client):
    report = imported(client, MIXED)
    assert counts(report) == {"stored": 2, "duplicate": 1, "missing": 1, "refused": 3}
    answer = client.get(f"/imports/{report['id']}/refused")
    rows = [(row["row"], row["column"], row["value"]) for row in rows_of(answer)]
    assert rows == [("3", "value", "'=2"), ("4", "observer", "3"), ("7", "id", "5")]
    assert imported(client, answer.text.replace("'=2", "2"))["stored"] == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_dry_run_says_what_the_import_does_and_keeps_nothing(client):
    tried = imported(client, MIXED, dry_run=True)
    assert (
        exported(client) == ok(client.get("/imports"))["items"] == ok(client.get("/observers"))["items"] == []
    )
    assert counts(tried) == counts(imported(client, MIXED))


def test_rows_that_look_wrong_join_the_queue_only_when_asked(client):
    report = imported(client, MIXED)
    assert report["suspect"] >= 1
    assert queue(client) == []
    assert ok(client.post(f"/imports/{report['id']}/queue"))["queued"] == len(queue(client))
    imported(client, "id,observer,value\nf,o,901\n", queue=True)
    assert {"e", "f"} <= {one["id"] for one in queue(client)}


def test_an_interrupted_import_is_finished_by_running_it_again(client, database, tmp_path):
    content = "observer,value\n" + "o,1\n" * 8
    (path := tmp_path / "rain.csv").write_text(content)
    with database.read() as connection:
        program = programs.find(connection)

    def interrupt(_, step):
        if step == "Importing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.Import(database, program, path, Options()).run(interrupt)
    report = imported(client, content)
    assert counts(report) == {"stored": 5, "duplicate": 3}
    assert ok(client.delete(f"/imports/{report['id']}"))["observations"] == 8


def test_an_undone_import_leaves_room_for_the_mended_file(client):
    score(client, 2, id="live")
    report = imported(client, "id,observer,value,true_value\nlive,asha,2,20\na,wrong,1,1\nb,asha,2,\n")
    ok(client.delete("/observations/b"))
    undone = ok(client.delete(f"/imports/{report['id']}"))
    assert (undone["observations"], undone["verdicts"]) == (1, 1)
    assert [one["id"] for one in ok(client.get("/observers"))["items"]] == ["asha"]
    imported(client, "id,observer,value\na,bir,10\nb,asha,2\n")
    assert exported(client, "id", "value", "verdict") == [("live", "2", ""), ("a", "10", "")]


def test_undo_does_not_discard_a_reviewers_work_unasked(client):
    path = f"/imports/{imported(client, MIXED)['id']}"
    review(client, "a")
    assert "reviewed" in refused(client.delete(path), 409)
    assert ok(client.delete(path, params={"force": True}))["observations"] == 2


def test_text_that_no_database_can_hold_refuses_only_its_row(client):
    content = f"id,observer,value,verdict,note\na\0a,o,1,,\nb,{'o' * 300},1,,\nc,o,1,correct,x\0x\n"
    content += "d,o,1,fine,\ne,o,1,,\n"
    assert counts(imported(client, content)) == {"stored": 1, "refused": 4}


def test_only_an_admin_imports_and_a_submitter_cannot_export(client):
    refused(client.post("/imports", content=MIXED, headers=key_for(client, "reviewer")), 403)
    refused(client.get("/export", headers=key_for(client, "submitter")), 403)
    assert ok(client.post("/imports", files={"file": ("rain.csv", MIXED)}))["stored"] == 2
    assert "FIELD=NAME" in refused(send(client, MIXED, column="value"), 422)


def test_the_commands_take_the_real_nepal_files(sqlite_url, shared):
    folder = shared / "readings" / "nepal-rainfall"
    files = folder / "observations.csv", "--observers", folder / "observers.csv"
    done = run_command(sqlite_url, "import", *files, "--no-train", "--json")
    report = json.loads(done.stdout)
    assert (report["stored"], report["verdicts"], report["observers"]["observers"]) == (6618, 6618, 152)
    assert run_command(sqlite_url, "export").stdout.count(",corrected,") == 559
    assert "best_value" in run_command(sqlite_url, "score", "-", input="observer,value\ncs001,2\n").stdout
    absent = run_command(sqlite_url, "import", "absent.csv")
    assert (absent.returncode, "Traceback" in absent.stderr, "absent.csv" in absent.stderr) == (
        1,
        False,
        True,
    )
