from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic import autogenerate, migration

from app.common.problems import Refusal
from app.core.training.startup import open_database
from app.storage.tables import every_table
from tests.support import postgres
from tests.support.processes import run_command


def test_the_migrations_give_the_tables_that_the_code_expects(database):
    with database.read() as connection:
        assert (
            autogenerate.compare_metadata(migration.MigrationContext.configure(connection), every_table())
            == []
        )


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/new.db"
    else:
        with postgres.new_database(request.getfixturevalue("postgres_server")) as url:
            yield url


def test_processes_that_start_together_migrate_once(empty_url):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: run_command(empty_url, "programs", "list"), range(3)))
    assert [(result.returncode, result.stdout.count("rainfall")) for result in results] == [(0, 1)] * 3


def test_a_database_from_a_newer_release_is_refused(database, database_url):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refusal, match="newer release"):
        open_database(database_url)


def test_what_cannot_be_opened_is_refused_with_the_cause(tmp_path):
    (tmp_path / "notes.db").write_text("This is not a database, but it is long enough to be read as one.")
    for url, cause in {
        f"sqlite:///{tmp_path}/notes.db": "not a database",
        f"sqlite:///{tmp_path}/missing/new.db": "No such file",
        "sqlite://": "must look like",
        "nonsense": "must look like",
    }.items():
        with pytest.raises(Refusal, match=cause):
            open_database(url)
