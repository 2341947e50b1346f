"""A file's rows as readings: see `Kind`."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain

from cachetools import LRUCache
from pydantic import ValidationError
from sqlalchemy import Connection

from app.common.problems import Conflict, Refusal
from app.core.kind.submissions import History
from app.core.reviews.cells import check_verdict
from app.files.cells import OF_THE_VALUE, Entry, Reader
from app.files.formats import Format
from app.files.spool import BATCH_BYTES, Spool, batched, weight
from app.files.submissions import Submission, lacks, moment_of, tidy_place, why
from app.kinds.readings import content, correcting, matching
from app.kinds.readings.models import Models
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.tables.programs import Program

COLUMNS = Format.plain(
    "reading",
    {
        "value": "result result_value",
        "quantity": "characteristic_name characteristic parameter parameter_name analyte determinand "
        "variable",
        "unit": "units result_unit uom",
        "site": "site_id station station_id",
        "depth": "sample_depth",
        "depth_unit": "depth_units",
        "replicate": "rep",
        "detection_limit": "reporting_limit",
    }
    | dict.fromkeys(("qualifier", "event", "prior_mean", "prior_sd", "finding", "days"), ""),
    required=("observer", "value"),
)
SORTED_ABOVE = 20_000  # rows
SCORED_AT_ONCE = 20_000
CONTEXT_ROWS = 40_000  # from other batches

_AS_THEY_ARE = (
    "observer",
    "quantity",
    "event",
    "site",
    "latitude",
    "longitude",
    "depth",
    "replicate",
    "photo_url",
)


def batches(program: Program, reader: Reader, size: int) -> Iterator[list[Entry]]:
    """A large file goes in order of time and event. Else each batch would need all others as context."""
    if reader.size <= SORTED_ABOVE or reader.places.keys().isdisjoint(("event", "observed_at")):
        yield from batched(matching.numbered(reader, reader.entries(), in_order=False), size)
        return
    with spooled(reader) as spool:
        yield from batched(matching.numbered(reader, spool.by_time(), in_order=True), size)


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
            own = {entry["serial"] for entry in entries}
            unseen = (entry for entry in around if entry["serial"] not in own)
            others = next(batched(unseen, CONTEXT_ROWS), [])
            context = list({entry["serial"]: entry for entry in others}.values())
            for entry in entries:
                if entry["value"]:
                    latest[_whose(entry)] = [*latest.get(_whose(entry), ()), dict(entry)][-kept:]
            yield entries, context


def _whose(entry: Entry) -> str:
    return entry.get("site") or entry["observer"]


def spooled(reader: Reader) -> Spool:
    spool = Spool()
    spool.add(
        (entry["serial"], entry.get("observed_at"), entry.get("event"), entry) for entry in reader.entries()
    )
    return spool


def submissions(
    connection: Connection, program: Program, reader: Reader, entries: Sequence[Entry]
) -> list[Submission]:
    made = []
    given = [field for field in _AS_THEY_ARE if entries and field in entries[0]]
    is_export = reader.layout.is_export
    needed = ("observer", "observed_at") if reader.is_dated and not is_export else ("observer",)
    for entry in entries:
        if entry["value"] is None and entry.get("refused", ("~",))[0] not in ("", *OF_THE_VALUE):
            entry.pop("refused", None)
            entry["status"] = "missing"
            continue
        check_verdict(entry)
        if "refused" in entry or lacks(entry, *needed):
            continue
        if not is_export:
            tidy_place(entry)
        fields = {field: entry[field] for field in given}
        fields["value"], fields["qualifier"] = entry["value"]
        if (when := entry.get("observed_at")) is not None:
            fields["observed_at"] = moment_of(when)
        if entry.get("prior_mean") is not None:
            if lacks(entry, "prior_sd"):
                continue
            fields["prior"] = {"mean": entry["prior_mean"], "sd": entry["prior_sd"]}
        fields["id"], plain_id = matching.ids(program, reader, entry)
        try:
            if entry.get("true_value") is not None:
                content.possible(entry["true_value"], program.quantity(entry["quantity"]), "true_value")
            elif entry.get("verdict") == "correct":
                content.possible(fields["value"], program.quantity(entry["quantity"]), "verdict")
            made.append(Submission(Reading.model_validate(fields), [entry], plain_id))
        except (ValidationError, Refusal) as error:
            entry["refused"] = why(error)
    matching.adopt(connection, program, reader, made)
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
    known = []
    for submission, outcome in zip(submissions, outcomes, strict=True):
        entry = submission.entries[0]
        if outcome.status == "stored":
            entry |= {"status": "stored", "observation": outcome.observations[0], "answer": outcome.answer}
        elif outcome.refusal is None or isinstance(outcome.refusal, Conflict):
            entry["clashes"] = outcome.refusal is not None
            known.append(submission)
        else:
            entry["refused"] = why(outcome.refusal)
    if not dry_run:
        correcting.note_stamps(connection, submissions)
        correcting.compare(connection, program, reader, known, history)
