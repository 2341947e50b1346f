"""A file's rows as checklists: see `Kind`."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.kind.submissions import History
from app.core.observations import admission
from app.core.observers import erased
from app.core.reviews.cells import check_verdict
from app.files.cells import Entry, Reader
from app.files.formats import DARWIN_CORE, EBIRD, Format
from app.files.layout import covariate_field
from app.files.spool import Spool, batched, joined
from app.files.submissions import Submission, lacks, moment_of, why
from app.files.values import quoted
from app.kinds.checklists import stored, taxonomy
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit
from app.storage.tables.checklists import checklists
from app.storage.tables.programs import Program

COLUMNS = Format.plain(
    "checklist",
    dict.fromkeys(("count", "site", "duration_minutes", "complete", "true_species"), "")
    | {"checklist": "checklist_id", "species": "scientific_name common_name"},
    required=("observer", "observed_at", "species"),
    has_covariates=True,
)
SCORED_AT_ONCE = 100_000  # rows
UNKNOWN_OBSERVER = "unknown"
MOST_LIST_ROWS = 20_000  # with repeated rows, and every member's copy of a shared list

_OF_THE_LIST = ("observer", "observed_at", "latitude", "longitude", "site", "duration_minutes", "complete")
_BINOMIAL = re.compile(r"(\S+)(?: \([^ ,]+\))?( [a-z][a-z-]+\b)?")


def batches(program: Program, reader: Reader, size: int) -> Iterator[list[Entry]]:
    """Whole lists, wherever in the file their rows are."""
    with Spool() as spool:
        spool.add(
            (entry["row"], None, _name_list(program, reader, entry), entry) for entry in reader.entries()
        )
        yield from joined(_lists(spool), size)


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


def submissions(program: Program, reader: Reader, entries: Iterable[Entry]) -> list[Submission]:
    made = []
    for _, found in groupby(entries, itemgetter("list")):
        if not (rows := _own_rows(reader, list(found))):
            continue
        checklist = _checklist(reader, rows)
        if checklist is not None:
            made.append(Submission(checklist, rows, rows[0].get("plain_id", "")))
            continue
        # Without one of its rows, a complete list would tell of a false absence.
        bad = next(row for row in rows if "refused" in row)
        for row in rows:
            row.setdefault("refused", ("", f"its checklist is refused whole, because of row {bad['row']}"))
    return made


def submit_rows(
    connection: Connection,
    program: Program,
    submissions: Sequence[Submission],
    history: History,
    dry_run: bool,
) -> None:
    sent = [submission.content for submission in submissions]
    outcomes = submit(connection, program.id, sent, time.time(), history=history, dry_run=dry_run)
    for submission, outcome in zip(submissions, outcomes, strict=True):
        rows = submission.entries
        if outcome.refusal is None:
            for row in rows:
                row["status"] = outcome.status
            named = [row for row in rows if row.get("species")]
            for row, record, answer in zip(named, outcome.observations, outcome.answers, strict=True):
                if record:
                    row["observation"], row["answer"] = record, answer
        elif not (
            isinstance(outcome.refusal, Conflict) and _recognise(connection, program, submission, history)
        ):
            for row in rows:
                row["refused"] = "checklist", why(outcome.refusal)[1]


def _name_list(program: Program, reader: Reader, entry: Entry) -> str:
    """Set the id of the entry's list: the file's, or else one from who made it, when and where."""
    when = entry["observed_at"]
    if reader.layout.format is DARWIN_CORE:
        _tidy_darwin_core(entry)
        # Each record has a time of its own, so a list is a day's.
        when = when and moment_of(when).astimezone(program.zone).toordinal()
    if reader.layout.format is EBIRD and not entry.get("duration_minutes"):
        entry["duration_minutes"] = None
    id = entry.get("group") or entry.get("checklist")
    if not id:
        said = [
            entry["observer"],
            when,
            *map(entry.get, ("site", "latitude", "longitude")),
        ]
        entry["plain_id"] = blake2b(repr(said).encode(), digest_size=10).hexdigest()
        id = erased.keyed(program, entry["plain_id"], 10)
    entry["list"] = id
    return id


def _tidy_darwin_core(entry: Entry) -> None:
    people = re.split(r"\s*[|;&]\s*", entry["observer"] or "")[0]
    # A comma may also stand between one person's surname and first name.
    names = [name.strip() for name in people.split(",")]
    entry["observer"] = (names[0] if all(" " in name for name in names[:2]) else people) or UNKNOWN_OBSERVER
    if entry["species"] and (name := _BINOMIAL.match(entry["species"])):
        entry["species"] = name[1] + (name[2] or " sp.")
    if (entry.get("occurrence") or "").casefold() == "absent":
        entry["count"] = 0


def _own_rows(reader: Reader, rows: list[Entry]) -> list[Entry]:
    """The rows that make the list. The others get their status here."""
    format = reader.layout.format
    first = min(row.get("checklist") or "" for row in rows)
    seen = set()
    for row in rows:
        said = row.get("id"), row.get("species"), row.get("count")
        if format is DARWIN_CORE and not row["species"]:
            row.pop("refused", None)
            row["status"] = "missing"
        elif format is EBIRD and (row["checklist"] or "") != first:
            row.pop("refused", None)
            row["status"] = "duplicate"  # another member's copy of a shared list
        elif format not in (EBIRD, DARWIN_CORE) and said in seen and not _differs(reader, rows[0], row):
            row["status"] = "duplicate"
        elif "refused" not in row:
            seen.add(said)
    return [row for row in rows if "status" not in row]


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
            if whole.setdefault(field, value) != value and reader.layout.format is not DARWIN_CORE:
                cause = f"differs from an earlier row of checklist {quoted(row['list'])}"
                row.setdefault("refused", (field, cause))
    for row in rows:
        check_verdict(row)
        if row.get("count") and "refused" not in row:
            lacks(row, "species")
    if any("refused" in row for row in rows):
        return None
    if "observer" not in whole:
        rows[0]["refused"] = "observer", "is empty; if the file names nobody, set the option observer"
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


def _recognise(connection: Connection, program: Program, submission: Submission, history: History) -> bool:
    """Whether a list that was sent otherwise says nothing new, as when it comes from an export."""
    rows = submission.entries
    held = stored.find_all(connection, program, [submission.content.id]).get(submission.content.id)
    if held is None:
        return False
    if not rows[0].get("group"):  # of a shared list, any member's copy will do
        records = {record.species: record for record in stored.records(connection, [held.key])}
        sent = submission.content.species
        names = taxonomy.resolve(connection, program, (entry.name for entry in sent), remember=False)
        found = [records.get(names[entry.name]) for entry in sent]
        for entry, record in zip(sent, found, strict=True):
            if entry.count != 0 and not (
                record
                and record.observer == submission.content.observer
                and entry.count in (None, record.value)
            ):
                return False
        for row, record in zip([row for row in rows if row.get("species")], found, strict=True):
            row["observation"] = record
    for row in rows:
        row["status"] = "duplicate"
    admission.note_repeats(connection, checklists, [(held.key, held.import_id)], history.import_id)
    return True
