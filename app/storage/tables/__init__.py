"""The tables, and the typed rows that they hold."""

from importlib import import_module
from pkgutil import iter_modules

import sqlalchemy as sa

from app.storage.database import metadata


def every_table() -> sa.MetaData:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
