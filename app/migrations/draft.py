"""Prints the operations for a new revision: `python -m app.migrations.draft`."""

from importlib import import_module

import sqlalchemy as sa
from alembic import autogenerate, migration

from app.database import metadata
from app.migrations import HERE, upgrade


def every_table() -> sa.MetaData:
    for path in sorted(HERE.parent.rglob("tables.py")):
        import_module(".".join(path.relative_to(HERE.parents[1]).with_suffix("").parts))
    return metadata


if __name__ == "__main__":
    with sa.create_engine("sqlite://").begin() as connection:
        upgrade(connection)
        missing = autogenerate.produce_migrations(
            migration.MigrationContext.configure(connection), every_table()
        )
    assert missing.upgrade_ops is not None
    print(autogenerate.render_python_code(missing.upgrade_ops, render_as_batch=True))
