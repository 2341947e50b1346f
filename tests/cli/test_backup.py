import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from app.common.problems import Refusal
from app.storage.backup import back_up, restore
from app.storage.database import Database
from tests.support import postgres
from tests.support.api import ok, score, verify_rain
from tests.support.load import Load, stored
from tests.support.processes import Server, run_command


def test_a_backup_under_load_holds_all_that_was_acknowledged_and_serves_once_restored(sqlite_url, tmp_path):
    with Server(sqlite_url, "--no-worker") as server, Load(server.url) as load:
        load.goes_on()
        readings, verdicts = load.readings.copy(), load.verdicts.copy()
        made = run_command(sqlite_url, "backup", tmp_path)
        assert made.returncode == 0, made.stderr
        file = Path(made.stdout.strip())
        score(server.client, id="too-late")
        load.goes_on()
        assert load.unavailable == 0
        with pytest.raises(Refusal, match="in use"):
            restore(Database(sqlite_url), file)
        server.kill()  # which leaves a write-ahead log beside the database

    restored = run_command(sqlite_url, "restore", file)
    assert restored.returncode == 0, restored.stderr
    found, given = map(dict, stored(sqlite_url))
    assert readings.items() <= found.items() and verdicts.items() <= given.items()
    assert "too-late" not in found
    assert file.stat().st_mode & 0o077 == 0
    load.assert_stored_once("sqlite:///" + restored.stderr.split()[-1].removesuffix("."))
    with Server(sqlite_url, "--no-worker") as server:
        assert ok(server.client.get(f"/observations/{next(iter(verdicts))}"))["review"]
        score(server.client, id="too-late")


def test_a_backup_never_overwrites_and_leaves_nothing_when_it_fails(sqlite_url, tmp_path):
    folder = tmp_path / "backups"
    folder.mkdir()
    (folder / "old.db").write_text("precious")
    for url, target, cause in (
        (sqlite_url, folder / "old.db", "exists already"),
        (sqlite_url, folder / "missing" / "new.db", "Cannot write in"),
        (f"sqlite:///{folder}/elsewhere.db", folder, "There is no database"),
        (f"sqlite:///{folder}/old.db", folder, "not a database"),
        ("postgresql://127.0.0.1/fieldcheck", folder, "pg_dump"),
    ):
        with pytest.raises(Refusal, match=cause):
            back_up(Database(url), target)
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"old.db": "precious"}


def test_what_is_not_a_whole_backup_is_not_restored(sqlite_url, tmp_path):
    database = Database(sqlite_url)
    whole = back_up(database, tmp_path / "whole.db").read_bytes()
    (tmp_path / "half.db").write_bytes(whole[: len(whole) // 2])
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = database.path.read_bytes()
    for name, cause in (("half.db", "malformed"), ("other.db", "not a fieldcheck database")):
        with pytest.raises(Refusal, match=cause):
            restore(database, tmp_path / name)
    assert database.path.read_bytes() == before


def test_a_damaged_or_lost_database_can_be_restored(sqlite_url, tmp_path):
    database = Database(sqlite_url)
    file = back_up(database, tmp_path)
    database.path.write_text("damaged" * 1_000)
    assert restore(database, file).read_text().startswith("damaged")
    assert restore(Database(f"sqlite:///{tmp_path}/new.db"), file) is None
    assert stored(sqlite_url) == stored(f"sqlite:///{tmp_path}/new.db") == [[], []]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_postgresql_is_backed_up_and_restored_as_the_manual_says(client, database_url, postgres_server):
    def run(program, *arguments, **options):
        command = [postgres.programs_folder() / program, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    verify_rain(client, 30)
    dump = run("pg_dump", "--format=custom", "--exclude-schema=dbos", database_url)
    with postgres.new_database(postgres_server) as url:
        run("pg_restore", "--single-transaction", "--no-owner", "--dbname", url, input=dump)
        assert list(map(sorted, stored(url))) == list(map(sorted, stored(database_url)))
        assert len(stored(url)[1]) == 30
