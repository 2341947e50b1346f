"""All that the review page shows of one observation."""

from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import reviews as history
from app.core.observations import service as observations
from app.core.reports import record
from app.exchange.forms import photos
from app.storage.database import Row, to_json
from app.storage.tables.observations import Observation
from app.web.visit import Visit


def describe(connection: Connection, visit: Visit, row: Observation) -> Row:
    program = visit.program
    item = observations.views(connection, program, [row], fresh=True)[0]
    shown = {
        "item": item,
        "note": history.undone_note(connection, row, visit.session.key.id),
        "blind": is_blind(item),
        "photo": photo_of(connection, visit, row),
        "plot": plot_of(visit, item),
        "standing": record.standing(connection, program, row),
    }
    return shown | kind_of(program).evidence(connection, program, row, item["score"])


def is_blind(item: Row) -> bool:
    """An audit measures the model, so its reviewer must not be led by the model."""
    return item["audit"] and not item["review"]


def photo_of(connection: Connection, visit: Visit, row: Observation) -> str | None:
    """A form server's photo comes through us, since it needs that server's password."""
    if photos.is_held(connection, visit.program, row.photo_url):
        return visit.url("review/photo", id=row.id, of=_short(row.photo_url))
    link = (row.photo_url or "").strip()
    return link if link.lower().startswith(("http://", "https://")) else None


def plot_of(visit: Visit, item: Row) -> str | None:
    """The address changes with the score, so that a browser may keep the plot."""
    if is_blind(item):
        return None
    return visit.url(f"plots/{visit.program.kind}", id=item["id"], of=_short(item["score"]))


def _short(content: Any) -> str:
    return blake2b(to_json(content).encode(), digest_size=6).hexdigest()
