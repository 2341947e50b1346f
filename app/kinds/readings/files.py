"""A file's rows as readings: see `Kind`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import chain

from cachetools import LRUCache
from pydantic import ValidationError
from sqlalchemy import Connection

from app.common.problems import Conflict, Refusal
from app.core.kind.submissions import History
from app.core.observations import admission, store
from app.core.observations.rescoring import SUBMITTED
from app.core.observers import erased
from app.core.reviews.cells import check_verdict
from app.files.cells import Entry, Reader
from app.files.formats import KOBO, Format
from app.files.spool import BATCH_BYTES, Spool, batched, weight
from app.files.submissions import Submission, lacks, moment_of, why
from app.kinds.readings import content
from app.kinds.readings.models import Models
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program

COLUMNS = Format.plain(
    "reading",
    dict.fromkeys(("value", "qualifier", "event", "prior_mean", "prior_sd", "finding", "days"), "")
    | {"unit": "units", "site": "site_id station station_id"},
    required=("observer", "value"),
)
SORTED_ABOVE = 20_000  # rows
SCORED_AT_ONCE = 20_000
CONTEXT_ROWS = 40_000  # from other batches

_AS_THEY_ARE = ("event", "site", "latitude", "longitude", "photo_url")


def batches(program: Program, reader: Reader, size: int) -> Iterator[list[Entry]]:
    """A large file goes in order of time and event. Else each batch would need all others as context."""
    if reader.size <= SORTED_ABOVE or reader.places.keys().isdisjoint(("event", "observed_at")):
        yield from batched(reader.entries(), size)
        return
    with spooled(reader) as spool:
        yield from batched(spool.by_time(), size)


def batches_to_score(
    program: Program, reader: Reader, models: Models
) -> Iterator[tuple[list[Entry], list[Entry]]]:
    if reader.size <= SCORED_AT_ONCE or reader.places.keys().isdisjoint(("event", "observed_at")):
        yield from ((entries, []) for entries in batches(program, reader, SCORED_AT_ONCE))
        return
    margin = max(one.reach.seconds * max(one.periods) if one.reach else 0 for one in models.of.values())
    kept = max(one.own or 1 for one in models.of.values()) * len(models.of)
    # The readings of each site, or else each observer, that came last before the batch.
    latest: LRUCache[str, list[Entry]] = LRUCache(BATCH_BYTES, lambda kept: sum(map(weight, kept)))
    with spooled(reader) as spool:
        spool.index()
        for entries in batched(spool.by_time(), SCORED_AT_ONCE):
            times = [seconds for entry in entries if (seconds := entry.get("observed_at")) is not None]
            events = {entry.get("event") for entry in entries}
            around = chain(
                (dict(one) for id in set(map(_whose, entries)) & latest.keys() for one in latest[id]),
                chain.from_iterable(spool.of_bunch(event) for event in events if event),
                spool.between(times[0] - margin, times[-1] + margin) if times and margin else (),
            )
            own = {entry["row"] for entry in entries}
            unseen = (entry for entry in around if entry["row"] not in own)
            others = next(batched(unseen, CONTEXT_ROWS), [])
            context = list({entry["row"]: entry for entry in others}.values())
            for entry in entries:
                if entry["value"]:
                    latest[_whose(entry)] = [*latest.get(_whose(entry), ()), dict(entry)][-kept:]
            yield entries, context


def _whose(entry: Entry) -> str:
    return entry.get("site") or entry["observer"]


def spooled(reader: Reader) -> Spool:
    spool = Spool()
    spool.add(
        (entry["row"], entry.get("observed_at"), entry.get("event"), entry) for entry in reader.entries()
    )
    return spool


def submissions(program: Program, reader: Reader, entries: Iterable[Entry]) -> list[Submission]:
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
        if (when := entry.get("observed_at")) is not None:
            fields["observed_at"] = moment_of(when)
        if qualifier := qualifier or entry.get("qualifier"):
            fields["qualifier"] = qualifier.casefold().replace(" ", "_")
        if entry.get("prior_mean") is not None:
            if lacks(entry, "prior_sd"):
                continue
            fields["prior"] = {"mean": entry["prior_mean"], "sd": entry["prior_sd"]}
        fields["id"], plain_id = _identity(program, reader, entry)
        try:
            if entry.get("true_value") is not None:
                content.possible(entry["true_value"], program.quantity(), "true_value")
            elif entry.get("verdict") == "correct":
                content.possible(value, program.quantity(), "verdict")
            made.append(Submission(Reading.model_validate(fields), [entry], plain_id))
        except (ValidationError, Refusal) as error:
            entry["refused"] = why(error)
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
    clashing = []
    for submission, outcome in zip(submissions, outcomes, strict=True):
        entry = submission.entries[0]
        if outcome.refusal is None:
            entry |= {
                "status": outcome.status,
                "observation": outcome.observations[0],
                "answer": outcome.answer,
            }
        else:
            entry["refused"] = why(outcome.refusal)
            if isinstance(outcome.refusal, Conflict):
                clashing.append(submission)

    # A later file that has fewer columns still speaks of the same readings.
    held = store.find_all(connection, program, [one.content.id for one in clashing])
    for one in clashing:
        # A form server's export links to its photos otherwise than its posts do.
        given, row = replace(content.row_of(one.content, program), photo_url=None), held[one.content.id]
        given.site = row.site and given.site  # nor did an earlier file have to name the site
        if content.difference(given, row, optional=SUBMITTED) is None:
            del one.entries[0]["refused"]
            one.entries[0] |= {"status": "duplicate", "observation": row}
            admission.note_repeats(connection, observations, [(row.key, row.import_id)], history.import_id)


def _identity(program: Program, reader: Reader, entry: Entry) -> tuple[str, str]:
    """The row's id; else one from what it says; else one from its place in the file. And its plain id."""
    if id := entry.get("id") or entry.get("instance"):
        return id.removeprefix("uuid:") if reader.layout.format is KOBO else id, ""
    if (when := entry.get("observed_at")) is None:
        reader.by_place = True
        place = f"-{entry['place'] + 1}"
        return erased.keyed(program, reader.digest, 8) + place, reader.digest + place
    said = f"{entry['observer']}\0{when}\0{entry['value'][0] + 0.0}\0{entry.get('event') or ''}"
    # Starts with the time, so that the index of ids grows at one end.
    start, plain = f"{int(when) % 2**40:010x}", blake2b(said.encode(), digest_size=8).hexdigest()
    # Release 0.1.0 knew no sites, so its plain ids hold none.
    return start + erased.keyed(program, plain + (entry.get("site") or ""), 8), start + plain
