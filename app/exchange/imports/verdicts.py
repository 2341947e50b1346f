"""The verdicts and true values that a file gives."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.kind.protocol import kind_of
from app.core.observations import admission, store
from app.core.observers import erased
from app.core.programs import service as programs
from app.core.reviews import service
from app.core.reviews.cells import check_verdict, review_of
from app.files.cells import Entry
from app.files.submissions import lacks, why
from app.storage.database import Row, among, fetch
from app.storage.tables.observations import Observation
from app.storage.tables.observations import observations as observation_table
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

_TRUTH = ("verdict", "true_value", "true_species")


def match(connection: Connection, program: Program, entries: Sequence[Entry]) -> None:
    """Find the observations of a file that has only ids and verdicts."""
    program = programs.lock(connection, program.id)
    held = store.find_all(
        connection, program, [one["id"] for one in entries if "\0" not in (one["id"] or "\0")]
    )
    unknown = (one["id"] for one in entries if one["id"] and one["id"] not in held)
    gone = erased.replaced(connection, program, observation_table, unknown)
    for entry in entries:
        check_verdict(entry)
        if "refused" in entry or lacks(entry, "id"):
            continue
        if entry["id"] in held:
            entry["status"], entry["observation"] = "duplicate", held[entry["id"]]
        elif entry["id"] in gone:
            entry["status"], entry["erased"] = "duplicate", True
        else:
            entry["refused"] = "id", "no observation has this id"


def record(
    connection: Connection, program: Program, entries: Sequence[Entry], import_id: int | None, now: float
) -> int:
    """Store those that are new, and say how many. A file never overrules a reviewer."""
    judged: list[tuple[Entry, Observation]] = [
        (entry, entry["observation"])
        for entry in entries
        if any(entry.get(field) is not None for field in _TRUTH)
        and entry.get("observation")
        and not entry["observation"].withdrawn
    ]
    in_force = reviews.select().where(among(reviews.c.id))
    earlier = {
        one["id"]: one
        for one in fetch(connection, in_force, among={row.review_id for _, row in judged} - {None})
    }
    rows: list[Observation] = []
    verdicts: dict[int, Row] = {}
    repeated = []
    for entry, row in judged:
        held = verdicts.get(row.key) or earlier.get(row.review_id)
        try:
            verdict = _verdict(connection, program, entry, row)
            if held and _meaning(held) == _meaning(verdict):
                repeated.append((held.get("id", 0), held["import_id"]))
                continue
            if held and (row.key in verdicts or held["key_id"] is not None):
                who = "an earlier row" if row.key in verdicts else "a reviewer"
                field = "verdict" if entry.get("verdict") else "true_value"
                raise Refusal(f"{who} has given this observation another verdict, which stands", field=field)
            if entry["status"] != "stored":
                service.require_seen(connection, row, _revision(entry, row), None)
        except Refusal as refusal:
            entry["refused"] = why(refusal)
            continue
        rows.append(row)
        verdicts[row.key] = verdict | {"note": entry.get("note"), "import_id": import_id}
    admission.note_repeats(connection, reviews, repeated, import_id)
    service.record(connection, program, rows, list(verdicts.values()), now)
    return len(rows)


def _revision(entry: Entry, row: Observation) -> int | None:
    """A row that repeats what the observation now holds has seen it, whether or not it names a revision."""
    value, species = entry["value"][0] if entry.get("value") else entry.get("count"), entry.get("species")
    if (value, species) != (None, None):
        return row.revision if value in (None, row.value) and species in (None, row.species) else None
    return int(named) if (named := entry.get("revision") or "").isdecimal() else None


def _meaning(verdict: Row) -> tuple:
    """With the same truth, `correct` and `corrected` say the same."""
    return verdict["verdict"].replace("corrected", "correct"), verdict["true_value"], verdict["true_species"]


def _verdict(connection: Connection, program: Program, entry: Entry, row: Observation) -> Row:
    if (verdict := entry.get("verdict")) in ("rejected", "cannot_tell"):
        review = review_of(entry)
        kind_of(program).truth(connection, program, row, review)
        return review.said() | {"true_value": None, "true_species": None}
    truth = kind_of(program).stored_truth(connection, program, row, entry)
    is_same = (truth["true_value"], truth["true_species"]) == (row.value, row.species)
    return truth | {"verdict": "correct" if is_same and verdict != "corrected" else "corrected"}
