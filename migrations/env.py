"""Alembic runs this file: for the service, which passes its connection, and for `make migration`."""

from alembic import context
from sqlalchemy import Connection

from app.common.settings import read_settings
from app.storage.database import Database
from app.storage.tables import every_table


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=every_table(), transactional_ddl=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(read_settings().database_url).write() as opened:
        run(opened)
