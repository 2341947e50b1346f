"""Which reading a file's row speaks of: the id that it gets, and the stored one that it may be."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from sqlalchemy import Connection

from app.common.fields import UNNAMED
from app.core.observations import store
from app.core.observers import erased
from app.files.cells import Entry, Reader
from app.files.formats import KOBO
from app.files.submissions import Submission, note
from app.storage.database import among, fetch_as
from app.storage.tables.observations import KEY_BITS, WHOLE, Observation, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

TWIN = (
    "Kept apart from an earlier row of the same observer, place, time and quantity, which differs in "
    "another cell"
)
BESIDE = "Stored beside a reading of the same observer, place and time that has another value"

_WHERE = ("site", "latitude", "longitude")
_WHICH = (*_WHERE, "quantity", "depth", "replicate", "sample")
_c = observations.c


def numbered(reader: Reader, entries: Iterable[Entry], in_order: bool) -> Iterator[Entry]:
    """Give a number, `twin`, to each row that would have an earlier one's id although they differ."""
    seen: dict[tuple, dict[tuple, int]] = {}
    latest = None
    for entry in entries:
        when = None if entry.get("id") else entry.get("observed_at")
        if when is not None and entry["value"] and not ("refused" in entry or entry.get("instance")):
            if in_order and when != latest:
                seen, latest = {}, when
            # With another time of change, it is the same reading at another revision.
            value = None if reader.layout.format.corrects else entry["value"]
            said = when, value, entry["observer"], entry.get("event"), entry.get("changed_at")
            variants = seen.setdefault((*said, _which(reader, entry)), {})
            if twin := variants.setdefault((entry.get("rest"), entry["value"]), len(variants)):
                entry["twin"] = twin
                note(entry, TWIN)
        yield entry


def ids(program: Program, reader: Reader, entry: Entry) -> tuple[str, str]:
    """The row's id; else one from what it says; else one from its place in the file. And its plain id."""
    quantity = entry["quantity"]
    is_old = quantity == UNNAMED or len(program.quantities) == 1  # a file that release 0.1.0 could have read
    if id := entry.get("id") or entry.get("instance"):
        id = id.removeprefix("uuid:") if reader.layout.format is KOBO else id
        return id if reader.layout.measures.get(quantity, "value") == "value" else f"{id}/{quantity}", ""
    if (when := entry.get("observed_at")) is None:
        reader.by_place = True
        place, whose = f"-{entry['place'] + 1}", quantity * (quantity != UNNAMED)
        return erased.keyed(program, reader.digest + whose, 8) + place, (reader.digest + place) * is_old
    # The time as written, so that the row is still known after the program's zone has been corrected.
    written = when if entry["clock_time"] is None else entry["clock_time"]
    value = "" if reader.layout.format.corrects else entry["value"][0] + 0.0
    told = _which(reader, entry), entry["clock_time"] is not None, entry.get("twin")
    start, plain = _plain(entry, written, value)
    id = start + erased.keyed(program, plain + repr(told) * any(told), 8)
    return id, "".join(_plain(entry, when, entry["value"][0] + 0.0)) if program.sequence and is_old else ""


def _plain(entry: Entry, when: float, value: float | str) -> tuple[str, str]:
    """Release 0.1.0's id. Its first part is the time, so that the index of ids grows at one end."""
    said = f"{entry['observer']}\0{when}\0{value}\0{entry.get('event') or ''}"
    return f"{int(when) % 2**40:010x}", blake2b(said.encode(), digest_size=8).hexdigest()


def adopt(
    connection: Connection, program: Program, reader: Reader, submissions: Sequence[Submission]
) -> None:
    """A row with no id is also a stored reading that says the same, as when a file has other columns.

    No two rows that differ get the same one. `program` is as it was when the file came.
    """
    made = [one for one in submissions if not (one.entries[0].get("id") or one.entries[0].get("instance"))]
    if not (made and program.sequence):
        return
    held = store.find_all(
        connection, program, [id for one in made for id in (one.content.id, one.plain_id) if id]
    )
    for one in made:
        if row := held.get(one.content.id):
            reader.claimed[row.key] = hash(row.id)
    made = [one for one in made if one.content.id not in held]
    query = WHOLE.where(
        _c.program_id == program.id,
        among(_c.observed_at),
        _c.key <= (program.id << KEY_BITS | program.sequence),
    )
    query = query.where(observers.c.id.in_({one.content.observer for one in made}))
    times = {one.entries[0].get("observed_at") for one in made} - {None}
    near: dict[tuple, list[Observation]] = defaultdict(list)
    for row in fetch_as(Observation, connection, query.order_by(_c.key), among=times):
        near[row.observer, row.observed_at, row.quantity, row.value].append(row)
        near[row.observer, row.observed_at, row.quantity].append(row)
    for one in made:
        entry, own = one.entries[0], hash(one.content.id)
        alike = entry["observer"], entry.get("observed_at"), entry["quantity"]
        is_any_value = reader.layout.format.corrects and "sample" not in entry
        same = [
            row for row in near.get((*alike, entry["value"][0]), ()) if row.qualifier == entry["value"][1]
        ]
        plain = [held[one.plain_id]] if one.plain_id in held else []
        for row in (*plain, *same, *(near.get(alike, ()) if is_any_value else ())):
            if _is_at(row, entry) and reader.claimed.setdefault(row.key, own) == own:
                one.content.id = row.id
                break
        else:
            if any(_is_at(row, entry) and row.key not in reader.claimed for row in near.get(alike, ())[:50]):
                note(entry, BESIDE)


def _which(reader: Reader, entry: Entry) -> tuple:
    """What tells a reading from others of its observer, time, value and event, and is never corrected."""
    told = [(field, entry[field]) for field in _WHICH if entry.get(field) not in (None, UNNAMED)]
    if reader.layout.format.corrects:
        return tuple(one for one in told if one[0] not in _WHERE[1:])
    return (*told, *filter(None, entry["value"][1:]))


def _is_at(row: Observation, entry: Entry) -> bool:
    """A column that the file lacks says nothing, and nor does a place that one of them leaves out."""
    for field in ("event", "depth", "replicate", *_WHERE):
        given, held = entry.get(field), getattr(row, field)
        if field in entry and given != held and not (field in _WHERE and None in (given, held)):
            return False
    return True
