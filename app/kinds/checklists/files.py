"""A file's rows as checklists: see `Kind`."""

import re
import time
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.kind.submissions import History, Outcome
from app.core.reviews.cells import check_verdict
from app.files.cells import Entry, Reader
from app.files.formats import DARWIN_CORE, EBIRD, INATURALIST, Format
from app.files.layout import covariate_field
from app.files.spool import Spool, batched, joined
from app.files.submissions import Submission, lacks, moment_of, note, why
from app.files.table import TOTAL
from app.files.values import quoted
from app.kinds.checklists import correcting, matching, sources
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit
from app.storage.tables.programs import Program

COLUMNS = Format.plain(
    "checklist",
    {
        "checklist": "checklist_id",
        "species": "scientific_name common_name specific_epithet",
        "present": "detected presence occurrence_status",
    }
    | dict.fromkeys(("genus", "count", "site", "duration_minutes", "complete", "vetted", "true_species"), ""),
    required=("observer", "observed_at", "species"),
    has_covariates=True,
)
SCORED_AT_ONCE = 100_000  # rows
MOST_LIST_ROWS = 20_000  # with repeated rows, and every member's copy of a shared list

_OF_THE_LIST = ("observer", "observed_at", "latitude", "longitude", "site", "duration_minutes", "complete")


def batches(program: Program, reader: Reader, size: int) -> Iterator[list[Entry]]:
    """Whole lists, wherever in the file their rows are."""
    strays, extract = matching.Strays(reader), sources.is_extract(reader)

    def named() -> Iterator[tuple[int, None, str, Entry]]:
        for entry in reader.entries():
            sources.tidy(reader, entry, extract)
            matching.name_list(program, reader, entry)
            strays.see(entry)
            yield entry["row"], None, entry["list"], entry

    with Spool() as spool:
        spool.add(named())
        yield from joined(map(strays.bar, _lists(spool)), size)


def batches_to_score(
    program: Program, reader: Reader, model: Any
) -> Iterator[tuple[list[Entry], list[Entry]]]:
    return ((entries, []) for entries in batches(program, reader, SCORED_AT_ONCE))


def _lists(spool: Spool) -> Iterator[list[Entry]]:
    """Each list's rows. One that is too large to hold comes in parts, all refused."""
    refusal = {"refused": ("checklist", f"is larger than the limit of {MOST_LIST_ROWS:,} rows or 32 MB")}
    for _, entries in groupby(spool.by_bunch(), itemgetter("list")):
        parts = batched(entries, MOST_LIST_ROWS)
        first, second = next(parts), next(parts, None)
        if second is None:
            yield first
        else:
            yield from ([entry | refusal for entry in part] for part in chain([first, second], parts))


def submissions(
    connection: Connection, program: Program, reader: Reader, entries: Sequence[Entry]
) -> list[Submission]:
    made = []
    for found in matching.routed(connection, program, reader, entries):
        if not (rows := _own_rows(reader, found)):
            continue
        checklist = _checklist(reader, rows)
        if checklist is not None:
            made.append(Submission(checklist, rows, rows[0].get("plain_id", "")))
            continue
        # Without one of its rows, a complete list would tell of a false absence.
        bad = next(row for row in rows if "refused" in row)
        for row in found:
            row.setdefault("refused", ("", f"its checklist is refused whole, because of row {bad['row']}"))
    return made


def submit_rows(
    connection: Connection,
    program: Program,
    reader: Reader,
    submissions: Sequence[Submission],
    history: History,
    dry_run: bool,
) -> None:
    sent = [submission.content for submission in submissions]
    outcomes = submit(connection, program.id, sent, time.time(), history=history, dry_run=dry_run)
    for submission, outcome in zip(submissions, outcomes, strict=True):
        if outcome.refusal is None:
            _mark(submission.entries, outcome)
        elif not (
            isinstance(outcome.refusal, Conflict)
            and correcting.compare(connection, program, reader, submission, history)
        ):
            for row in submission.entries:
                row["refused"] = "checklist", why(outcome.refusal)[1]


def _mark(rows: list[Entry], outcome: Outcome) -> None:
    """A row counts as stored if an export will show it."""
    named, ids = [row for row in rows if row.get("species")], set()
    for row, record, answer in zip(named, outcome.observations, outcome.answers, strict=True):
        if record:
            row["observation"], row["answer"] = record, answer
            row["merged"] = record.id in ids and outcome.status == "stored"
            ids.add(record.id)
    for row in rows:
        is_shown = "observation" in row or (not ids and row is rows[0])
        row["status"] = outcome.status if is_shown else "missing"
        if row.get("count") == 0:
            note(row, "Species that were not found, which make no record")


def _own_rows(reader: Reader, rows: list[Entry]) -> list[Entry]:
    """The rows that make the list. The others get their outcome here."""
    format = reader.layout.format
    seen = set()
    member: dict[str | None, str] = {}  # whose copy of a shared list counts for each species
    for row in sorted(rows, key=lambda row: row.get("checklist") or "") if format is EBIRD else rows:
        said = row.get("id"), row.get("species"), row.get("count"), row.get("rest")
        if row.get("refused") == ("", TOTAL):
            row["status"] = "refused"
        elif format in (DARWIN_CORE, INATURALIST) and not row["species"]:
            row.pop("refused", None)
            row["status"] = "missing"
        elif "refused" in row:
            continue
        elif format is EBIRD and member.setdefault(row.get("species"), row["checklist"]) != row["checklist"]:
            row["status"] = "duplicate"
            note(row, "Other members' copies of a species on a shared list, which counts once")
        elif (
            (format is reader.layout.plain or row.get("id"))
            and said in seen
            and not _differs(reader, rows[0], row)
        ):
            row["status"] = "duplicate"
        seen.add(said)
    own = [row for row in rows if "status" not in row]
    return sorted(own, key=lambda row: row["checklist"] or "") if format is EBIRD else own


def _list_fields(reader: Reader) -> list[str]:
    return [*_OF_THE_LIST, *map(covariate_field, reader.layout.covariates)]


def _differs(reader: Reader, one: Entry, other: Entry) -> bool:
    return "refused" in other or any(one.get(field) != other.get(field) for field in _list_fields(reader))


def _checklist(reader: Reader, rows: list[Entry]) -> Checklist | None:
    """None if a row is refused. A field of the list need be on only one of its rows."""
    whole: Entry = {}
    for field in _list_fields(reader):
        for row in rows:
            if (value := row.get(field)) is None:
                continue
            if whole.setdefault(field, value) == value or row.get("checklist") != rows[0].get("checklist"):
                continue  # the members of a shared list each have their own
            if reader.layout.format is DARWIN_CORE:
                words = "time" if field == "observed_at" else field.replace("_", " ")
                note(row, f"Given the {words} of their list's first record")
            else:
                cause = f"differs from an earlier row of checklist {quoted(row['list'])}"
                row.setdefault("refused", (field, cause))
    for row in rows:
        check_verdict(row)
        if row.get("count") and "refused" not in row:
            lacks(row, "species")
    if any("refused" in row for row in rows):
        return None
    if "observer" not in whole:
        rows[0]["refused"] = "observer", "is empty"
        return None
    if "observed_at" not in whole and reader.is_dated and not reader.layout.is_export:
        rows[0]["refused"] = "observed_at", "is empty"
        return None

    named = [row for row in rows if row.get("species")]
    fields = {field: whole[field] for field in _OF_THE_LIST if field in whole} | {"id": rows[0]["list"]}
    if "observed_at" in fields:
        fields["observed_at"] = moment_of(fields["observed_at"])
    fields["covariates"] = {name: whole.get(covariate_field(name)) for name in reader.layout.covariates}
    fields["species"] = [
        {
            "name": row["species"],
            "count": row.get("count"),
            "id": row.get("id"),
            "photo_url": row.get("photo_url"),
            "vetted": row.get("vetted") is not False,
        }
        for row in named
    ]
    try:
        return Checklist.model_validate(fields)
    except ValidationError as error:
        field, cause = why(error)
        if within := re.fullmatch(r"species\.(\d+)\.(\w+)", field):
            named[int(within[1])]["refused"] = within[2].replace("name", "species"), cause
        else:
            rows[0]["refused"] = field, cause
        return None
