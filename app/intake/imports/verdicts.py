"""The verdicts and true values that a file gives."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from app.checklists import taxonomy
from app.database import Row
from app.intake.cells import Entry
from app.intake.submissions import check_verdict, lacks, why
from app.observations import service as observations
from app.observations.tables import observations as observation_table
from app.observers.erasure import ids
from app.problems import Refusal
from app.programs import service as programs
from app.programs.service import Program
from app.readings import content
from app.reviews import history
from app.reviews import service as reviews

_TRUTH = ("verdict", "true_value", "true_species")


def match(connection: Connection, program: Program, entries: Sequence[Entry]) -> None:
    """Find the observations of a file that has only ids and verdicts."""
    program = programs.lock(connection, program.id)
    held = observations.find_all(
        connection, program, [one["id"] for one in entries if "\0" not in (one["id"] or "\0")]
    )
    unknown = (one["id"] for one in entries if one["id"] and one["id"] not in held)
    erased = ids.replaced(connection, program, observation_table, unknown)
    for entry in entries:
        check_verdict(entry)
        if "refused" in entry or lacks(entry, "id"):
            continue
        if entry["id"] in held:
            entry["status"], entry["observation"] = "duplicate", held[entry["id"]]
        elif entry["id"] in erased:
            entry["status"], entry["erased"] = "duplicate", True
        else:
            entry["refused"] = "id", "no observation has this id"


def record(
    connection: Connection, program: Program, entries: Sequence[Entry], import_id: int | None, now: float
) -> int:
    """Store those that are new, and say how many. A file never overrules a reviewer."""
    judged = [
        entry
        for entry in entries
        if any(entry.get(field) is not None for field in _TRUTH)
        and entry.get("observation")
        and not entry["observation"]["withdrawn"]
    ]
    if not judged:
        return 0
    earlier = history.by_id(
        connection, program, {entry["observation"]["review_id"] for entry in judged} - {None}
    )
    identify = cache(lambda name: taxonomy.identify(connection, program, name, is_new=True))
    rows: dict[int, Row] = {}
    verdicts: dict[int, Row] = {}
    for entry in judged:
        row = entry["observation"]
        held = verdicts.get(row["key"]) or earlier.get(row["review_id"])
        try:
            verdict = _verdict(entry, row, entry.get("true_species") and identify(entry["true_species"]))
            if held and _meaning(held) == _meaning(verdict):
                continue
            if program.kind == "reading" and verdict["true_value"] is not None:
                content.require_possible(verdict["true_value"], program, "true_value")
            if entry["status"] != "stored" and not (held and held.get("key_id")):
                reviews.require_seen(connection, row, _revision(entry, row), None)
        except Refusal as refusal:
            entry["refused"] = why(refusal)
            continue
        if held and (row["key"] in verdicts or held["key_id"] is not None):
            who = "an earlier row" if row["key"] in verdicts else "a reviewer"
            field = "verdict" if entry.get("verdict") else "true_value"
            entry["refused"] = field, f"{who} has given this observation another verdict, which stands"
            continue
        rows[row["key"]], verdicts[row["key"]] = (
            row,
            verdict | {"note": entry.get("note"), "import_id": import_id},
        )
    reviews.record(connection, program, list(rows.values()), list(verdicts.values()), now)
    return len(rows)


def _revision(entry: Entry, row: Row) -> int | None:
    """A row that repeats what the observation now holds has seen it, whether or not it names a revision."""
    said = {
        "value": entry["value"][0] if entry.get("value") else entry.get("count"),
        "species": entry.get("species"),
    }
    if any(value is not None for value in said.values()):
        return row["revision"] if all(value in (None, row[name]) for name, value in said.items()) else None
    return int(named) if (named := entry.get("revision") or "").isdecimal() else None


def _meaning(verdict: Row) -> tuple:
    """With the same truth, `correct` and `corrected` say the same."""
    return verdict["verdict"].replace("corrected", "correct"), verdict["true_value"], verdict["true_species"]


def _verdict(entry: Entry, row: Row, species: str | None) -> Row:
    verdict, value = entry.get("verdict"), entry.get("true_value")
    if verdict in ("rejected", "cannot_tell"):
        return {"verdict": verdict, "true_value": None, "true_species": None}
    species = species or row["species"]
    if verdict != "corrected" and value in (None, row["value"]) and species == row["species"]:
        return {"verdict": "correct", "true_value": row["value"], "true_species": species}
    return {"verdict": "corrected", "true_value": value, "true_species": species}
