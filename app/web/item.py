"""All that the review page shows of one observation."""

from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection

from app.checklists import insights as checklists
from app.checklists import taxonomy
from app.database import Row, to_json
from app.intake.forms import photos
from app.observations import service as observations
from app.observers import record
from app.programs.service import Program
from app.readings import insights as readings
from app.reviews import history
from app.training import versions
from app.web.templating import number
from app.web.visit import Visit

ANSWERS = 3  # on the keys 1, 2 and 3


def describe(connection: Connection, visit: Visit, row: Row) -> Row:
    program = visit.program
    item = observations.views(connection, program, [row])[0]
    shown = {
        "item": item,
        "note": history.undone_note(connection, row, visit.session.key.id),
        "blind": is_blind(item),
        "photo": photo_of(connection, visit, row),
        "plot": plot_of(visit, item),
        "standing": record.standing(connection, program, row),
    }
    about = _reading if program.kind == "reading" else _species
    return shown | about(connection, program, row, item["score"])


def is_blind(item: Row) -> bool:
    """An audit measures the model, so its reviewer must not be led by the model."""
    return item["audit"] and not item["review"]


def photo_of(connection: Connection, visit: Visit, row: Row) -> str | None:
    """A form server's photo comes through us, since it needs that server's password."""
    if photos.is_held(connection, visit.program, row["photo_url"]):
        return visit.url("review/photo", id=row["id"], of=_short(row["photo_url"]))
    link = (row["photo_url"] or "").strip()
    return link if link.lower().startswith(("http://", "https://")) else None


def plot_of(visit: Visit, item: Row) -> str | None:
    """The address changes with the score, so that a browser may keep the plot."""
    if is_blind(item):
        return None
    plot = "plots/true-value" if visit.program.kind == "reading" else "plots/season"
    return visit.url(plot, id=item["id"], of=_short(item["score"]))


def named_peaks(connection: Connection, program: Program, value: float, score: Row) -> list[Row]:
    labels = {line.name: line.label for line in versions.active(connection, program).lines.lines}
    labels["none"] = "right as it is"
    return [
        peak | {"label": labels.get(peak["error_type"], peak["error_type"].replace("_", " "))}
        for peak in readings.peaks(program, value, score["true_value"])[: ANSWERS + 1]
    ]


def _reading(connection: Connection, program: Program, row: Row, score: Row) -> Row:
    peaks = named_peaks(connection, program, row["value"], score)
    answers = [
        {
            "value": number(peak["value"]),
            "text": f"{number(peak['value'])} {program.unit}",
            "why": peak["label"],
            "probability": peak["weight"],
        }
        for peak in peaks
        if peak["sharp"] and peak["value"] != row["value"]
    ]
    return {
        "peaks": peaks,
        "answers": answers[:ANSWERS],
        "mates": readings.of_event(connection, program, row),
        "nearby": readings.nearby(connection, program, row),
    }


def _species(connection: Connection, program: Program, row: Row, score: Row) -> Row:
    instead = score["likely_instead"][:ANSWERS]
    common = taxonomy.common_names(connection, program, [row["species"], *(one["name"] for one in instead)])
    answers = [
        {
            "value": one["name"],
            "text": one["name"],
            "why": common.get(one["name"]),
            "probability": one["probability"],
        }
        for one in instead
    ]
    return {
        "common_name": common.get(row["species"]),
        "answers": answers,
        "season": checklists.season(connection, program, row),
        "nearby": checklists.nearby(connection, program, row, most=readings.SHOWN),
        "species": checklists.species_names(connection, program),
    }


def _short(content: Any) -> str:
    return blake2b(to_json(content).encode(), digest_size=6).hexdigest()
