"""One event's true value, from all of its readings."""

from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.models import versions
from app.core.observations import service as observations
from app.core.observations import store
from app.core.observers import profiles
from app.kinds.readings import context
from app.kinds.readings.columns import matrix_of, numbered, readings_of
from app.kinds.readings.models import by_quantity
from app.storage.database import Row
from app.storage.tables.programs import Program


def get(connection: Connection, program: Program, event: str, quantity: str | None = None) -> Row:
    """The quantity need be named only if the event has readings of several."""
    groups = by_quantity(context.of_events(connection, program, [event]))
    name = next(iter(groups), "") if quantity is None and len(groups) < 2 else program.quantity(quantity).name
    rows, models = sorted(groups[name], key=lambda row: row.key), versions.active(connection, program)
    if not rows:
        raise NotFound(f"There is no event {event!r}.")
    people = profiles.load(connection, {row.observer_key for row in rows})
    matrix = matrix_of(rows, program)
    readings = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
    named = store.load(connection, [row.key for row in rows])
    return {
        "event": event,
        "quantity": name,
        "model_version": program.active_version,
        "true_value": models.of[name].event(
            readings, profiles.of(connection, program, people)[:, models.columns[name]]
        ),
        "observations": observations.views(connection, program, named),
    }
