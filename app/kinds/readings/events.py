"""One event's true value, from all of its readings."""

from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.models import versions
from app.core.observations import service as observations
from app.core.observations import store
from app.core.observers import profiles
from app.kinds.readings import context
from app.kinds.readings.columns import matrix_of, numbered, readings_of
from app.storage.database import Row
from app.storage.tables.programs import Program


def get(connection: Connection, program: Program, event: str) -> Row:
    rows = sorted(context.of_events(connection, program, [event]), key=lambda row: row.key)
    if not rows:
        raise NotFound(f"There is no event {event!r}.")
    people = profiles.load(connection, {row.observer_key for row in rows})
    matrix = matrix_of(rows, program)
    readings = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
    named = store.load(connection, [row.key for row in rows])
    return {
        "event": event,
        "model_version": program.active_version,
        "true_value": versions.active(connection, program).event(
            readings, profiles.of(connection, program, people)
        ),
        "observations": observations.views(connection, program, named),
    }
