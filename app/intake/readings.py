"""A file's rows as readings: see `app.intake.submissions.FileKind`."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from pydantic import ValidationError
from sqlalchemy import Connection

from app.intake import identity
from app.intake.cells import Entry, Reader
from app.intake.formats import KOBO
from app.intake.spool import Spool, batched
from app.intake.submissions import Submission, check_verdict, lacks, moment_of, why
from app.observations import service as observations
from app.observations.store import History
from app.problems import Conflict, Refusal
from app.programs.service import Program
from app.readings import content
from app.readings import submit as readings
from app.readings.schemas import Reading

SORTED_ABOVE = 20_000  # rows

_AS_THEY_ARE = ("event", "latitude", "longitude", "photo_url")


def batches(reader: Reader, size: int) -> Iterator[list[Entry]]:
    """A large file goes in order of time and event. Else each batch would need all others as context."""
    if reader.size <= SORTED_ABOVE or reader.places.keys().isdisjoint(("event", "latitude")):
        yield from batched(reader.entries(), size)
        return
    with spooled(reader) as spool:
        yield from batched(spool.by_time(), size)


def spooled(reader: Reader) -> Spool:
    spool = Spool()
    spool.add(
        (entry["row"], entry.get("observed_at"), entry.get("event"), entry) for entry in reader.entries()
    )
    return spool


def submissions(reader: Reader, entries: Iterable[Entry]) -> list[Submission]:
    made = []
    given = [field for field in _AS_THEY_ARE if field in reader.places]
    for entry in entries:
        if entry["value"] is None and (entry.get("qualifier") or "").casefold() == "trace":
            entry["value"] = 0.0, "trace"
        if entry["value"] is None and entry.get("refused", ("~",))[0] not in ("", "value"):
            entry.pop("refused", None)
            entry["status"] = "missing"
            continue
        check_verdict(entry)
        if "refused" in entry or lacks(entry, "observer"):
            continue
        value, qualifier = entry["value"]
        fields = {field: entry[field] for field in given}
        if reader.layout.format is KOBO and entry.get("latitude") == entry.get("longitude") == 0:
            fields["latitude"] = fields["longitude"] = None  # a phone with no fix
        fields["observer"], fields["value"] = entry["observer"], value
        if (time := entry.get("observed_at")) is not None:
            fields["observed_at"] = moment_of(time)
        if qualifier := qualifier or entry.get("qualifier"):
            fields["qualifier"] = qualifier.casefold().replace(" ", "_")
        if entry.get("prior_mean") is not None:
            if lacks(entry, "prior_sd"):
                continue
            fields["prior"] = {"mean": entry["prior_mean"], "sd": entry["prior_sd"]}
        fields["id"], plain_id = _identity(reader, entry)
        try:
            if entry.get("true_value") is not None:
                content.require_possible(entry["true_value"], reader.program, "true_value")
            elif entry.get("verdict") == "correct":
                content.require_possible(value, reader.program, "verdict")
            made.append(Submission(Reading.model_validate(fields), [entry], plain_id))
        except (ValidationError, Refusal) as error:
            entry["refused"] = why(error)
    return made


def submit(
    connection: Connection,
    program: Program,
    submissions: Sequence[Submission],
    now: float,
    history: History,
    dry_run: bool = False,
) -> None:
    identity.adopt(connection, program, submissions)
    sent = [submission.content for submission in submissions]
    outcomes = readings.submit(connection, program.id, sent, now, history=history, dry_run=dry_run)
    clashing = []
    for submission, outcome in zip(submissions, outcomes, strict=True):
        entry = submission.entries[0]
        if outcome.refusal is None:
            entry["status"], entry["observation"], entry["answer"] = (
                outcome.status,
                outcome.row,
                outcome.answer,
            )
        else:
            entry["refused"] = why(outcome.refusal)
            if isinstance(outcome.refusal, Conflict):
                clashing.append(submission)

    # A later file that has fewer columns still speaks of the same readings.
    held = observations.find_all(connection, program, [one.content.id for one in clashing])
    for one in clashing:
        columns = content.columns_of(one.content, program) | {"observer": one.content.observer}
        # A form server's export links to its photos otherwise than its posts do.
        given = {name: value for name, value in columns.items() if value is not None and name != "photo_url"}
        if content.difference(given, held[one.content.id]) is None:
            del one.entries[0]["refused"]
            one.entries[0] |= {"status": "duplicate", "observation": held[one.content.id]}


def _identity(reader: Reader, entry: Entry) -> tuple[str, str]:
    """The row's id; else one from what it says; else one from its place in the file. And its plain id."""
    if id := entry.get("id") or entry.get("instance"):
        return id.removeprefix("uuid:") if reader.layout.format is KOBO else id, ""
    if (time := entry.get("observed_at")) is None:
        reader.by_place = True
        place = f"-{entry['place'] + 1}"
        return identity.keyed(reader.program, reader.digest, 8) + place, reader.digest + place
    said = f"{entry['observer']}\0{time}\0{entry['value'][0] + 0.0}\0{entry.get('event') or ''}"
    # Starts with the time, so that the index of ids grows at one end.
    start, plain = f"{int(time) % 2**40:010x}", blake2b(said.encode(), digest_size=8).hexdigest()
    return start + identity.keyed(reader.program, plain, 8), start + plain
