"""All that the review page shows of one observation."""

from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import reviews as history
from app.core.observations import service as observations
from app.core.reports import record
from app.exchange.forms import photos
from app.kinds.checklists import insights as checklists
from app.kinds.readings import around
from app.storage.database import Row, to_json
from app.storage.tables.observations import Observation
from app.web.charts import evidence, series
from app.web.visit import Visit

NEARBY = 6


def describe(connection: Connection, visit: Visit, row: Observation) -> Row:
    program = visit.program
    item = observations.views(connection, program, [row], fresh=True, quoted=True)[0]
    shown = {
        "item": item,
        "note": history.undone_note(connection, row, visit.session.key.id),
        "blind": is_blind(item),
        "photo": photo_of(connection, visit, row),
        "standing": record.standing(connection, program, row),
    }
    shown |= kind_of(program).evidence(connection, program, row, item["score"])
    return shown | _PLOTS[program.kind](connection, visit, row, shown)


def _of_reading(connection: Connection, visit: Visit, row: Observation, shown: Row) -> Row:
    program, plots = visit.program, dict[str, Any].fromkeys(("series", "map", "posterior"))
    if not shown["blind"]:
        posterior = shown["item"]["score"]["true_value"]
        plots["posterior"] = evidence.true_value(shown["quantity"], row.value or 0, posterior, shown["peaks"])
    if not (seen := around.of(connection, program, row, shown["blind"])):
        return plots | {"nearby": []}
    if len(seen.own) > 1 or seen.neighbours:
        plots["series"] = series.around(program, seen, visit.review_url)
    plots["map"] = evidence.neighbours(program, seen, visit.review_url, program.tile_url)
    apart = [near for near in seen.nearest if not row.event or near.point.event != row.event]
    is_network = len(apart) <= NEARBY
    return plots | {"nearby": [near for near in apart if near.kilometres is not None or is_network][:NEARBY]}


def _of_record(connection: Connection, visit: Visit, row: Observation, shown: Row) -> Row:
    found = checklists.surroundings(connection, visit.program, row)
    return {
        "season": None
        if shown["blind"]
        else evidence.season(checklists.season(connection, visit.program, row)),
        "map": evidence.records(row, found, visit.review_url, visit.program.tile_url),
    }


_PLOTS = {"reading": _of_reading, "checklist": _of_record}


def is_blind(item: Row) -> bool:
    """An audit measures the model, so its reviewer must not be led by the model."""
    return item["audit"] and not item["review"]


def photo_of(connection: Connection, visit: Visit, row: Observation) -> str | None:
    """A form server's photo comes through us, since it needs that server's password."""
    if photos.is_held(connection, visit.program, row.photo_url):
        return visit.url("review/photo", id=row.id, of=_short(row.photo_url))
    link = (row.photo_url or "").strip()
    return link if link.lower().startswith(("http://", "https://")) else None


def _short(content: Any) -> str:
    return blake2b(to_json(content).encode(), digest_size=6).hexdigest()
