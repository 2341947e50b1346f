"""Apps: whose submitters' keys are, and so what each can reach."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.tables.access import apps
from app.storage.tables.checklists import ListRow
from app.storage.tables.observations import Observation

UNRECORDED = 0  # the `app_id` of all that release 0.1.0 stored


@dataclass(frozen=True, slots=True)
class App:
    id: int
    inherits: bool

    @property
    def ids(self) -> tuple[int, ...]:
        """The senders whose data it reaches."""
        return (UNRECORDED, self.id) if self.inherits else (self.id,)


def reaches(app: App | None, row: Observation | ListRow) -> bool:
    """No app is a reviewer, an admin or the service itself, who reach everything."""
    return app is None or row.app_id in app.ids


def get(connection: Connection, id: int | None) -> App | None:
    inherits = connection.scalar(sa.select(apps.c.inherits).where(apps.c.id == id))
    return None if id is None else App(id, bool(inherits))


def named(connection: Connection, program_id: int, name: str) -> int:
    """The app's id. It is created on first sight, so this needs the program's lock."""
    this = {"program_id": program_id, "name": name}
    known = connection.scalar(sa.select(apps.c.id).filter_by(**this))
    return (
        known
        or connection.execute(apps.insert().values(**this, inherits=False).returning(apps.c.id)).scalar_one()
    )
