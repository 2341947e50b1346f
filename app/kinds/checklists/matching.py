"""Which list a file's row belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import product

from sqlalchemy import Connection

from app.core.observations import store
from app.core.observers import erased
from app.files.cells import Entry, Reader
from app.files.formats import DARWIN_CORE, INATURALIST
from app.files.submissions import moment_of
from app.files.table import TOTAL
from app.kinds.checklists import content, stored, taxonomy
from app.storage.tables.programs import Program

_TELLING = ("observer", "observed_at", "site")


def name_list(program: Program, reader: Reader, entry: Entry) -> None:
    """Set the id of the entry's list: the file's, or else one from who made it, when and where."""
    format, when = reader.layout.format, entry["observed_at"]
    if id := entry.get("group") or entry.get("checklist") or (format is INATURALIST and entry["id"]):
        entry["list"] = id
        return
    # The time as written, so that the list is still known after the program's zone has been corrected.
    local = when and moment_of(when).astimezone(program.zone)
    clock = local and local.replace(tzinfo=moment_of(0).tzinfo).timestamp()
    times = [("clock", clock), when][:: -1 if entry["clock_time"] is None else 1]
    if format is DARWIN_CORE:  # each record has a time of its own, so a list is a day's
        times = [when := local and local.toordinal()]

    def plain(time: object) -> str:
        said = [entry["observer"], time, *map(entry.get, ("site", "latitude", "longitude"))]
        return blake2b(repr(said).encode(), digest_size=10).hexdigest()

    entry["list"] = erased.keyed(program, plain(times[0]), 10)
    if program.sequence:
        entry["plain_id"] = plain(when)
        others = [erased.keyed(program, plain(time), 10) for time in times[1:]]
        entry["other_ids"] = [*others, entry["plain_id"]]


class Strays:
    """Refused rows whose list is not known. A complete list that one may belong to is refused with it."""

    def __init__(self, reader: Reader) -> None:
        self._has_ids = "checklist" in reader.survey.filled
        self._rows: dict[object, int] = {}  # by what a row says for sure, or by the id of a list beside it
        self._last: Entry = {"list": None}
        self._slipped = 0  # the last row's number, if its cells have slipped
        self._before: str | None = None  # the list of the row before that

    def see(self, entry: Entry) -> None:
        if self._has_ids and not entry["checklist"] and entry.get("complete") and entry.get("species"):
            entry.setdefault("refused", ("checklist", "is empty"))
        field, cause = entry.get("refused", (None, None))
        if self._slipped and entry["list"] != self._last["list"]:
            self._rows.setdefault(entry["list"], self._slipped)
            self._rows.setdefault(self._before, self._slipped)
        # The cells of a row that is too long have slipped, so only its neighbours tell where it belongs.
        is_alone = field == "" and cause != TOTAL and entry["list"] != self._last["list"]
        self._slipped, self._before, self._last = entry["row"] * is_alone, self._last["list"], entry
        said = tuple(map(entry.get, _TELLING))
        is_lost = field in (*_TELLING, "time", "timezone", "latitude", "longitude") or None in said[:2]
        if (
            entry.get("species")
            and cause != TOTAL
            and not entry.get("checklist")
            and (is_lost or self._has_ids)
        ):
            self._rows.setdefault(said, entry["row"])

    def bar(self, rows: list[Entry]) -> list[Entry]:
        if self._slipped:  # it was the file's last row
            self._rows.setdefault(self._before, self._slipped)
        if (
            self._rows
            and any(row.get("complete") for row in rows)
            and not any("refused" in row for row in rows)
        ):
            like = [rows[0]["list"], *product(*((rows[0].get(field), None) for field in _TELLING))]
            strays = {self._rows[one] for one in like if one in self._rows} - {row["row"] for row in rows}
            for row in rows if strays else ():
                row["refused"] = (
                    "",
                    f"its checklist is refused whole, because row {min(strays)} may belong to it",
                )
        return rows


def routed(
    connection: Connection, program: Program, reader: Reader, entries: Sequence[Entry]
) -> list[list[Entry]]:
    """Each list's rows. Where the file names no list, a row goes to any stored one that has it."""
    loose = [entry for entry in entries if not (entry.get("checklist") or entry.get("group"))]
    ids = {id for entry in loose for id in (entry["list"], *entry.get("other_ids", ())) if "\0" not in id}
    held = stored.find_all(connection, program, ids) if program.sequence else {}
    for entry in loose if held else ():
        entry["list"] = next(
            (id for id in (entry["list"], *entry.get("other_ids", ())) if id in held), entry["list"]
        )
    if reader.layout.format is not INATURALIST:
        named = [
            entry for entry in loose if entry.get("id") and "\0" not in entry["id"] and entry.get("species")
        ]
        _keep_apart(connection, program, named, {row.key: id for id, row in held.items()})
    lists = defaultdict(list)
    for entry in entries:
        lists[entry["list"]].append(entry)
    return list(lists.values())


def _keep_apart(
    connection: Connection, program: Program, entries: list[Entry], lists: dict[int, str]
) -> None:
    """A list has one record a species. So another with an id of its own gets a list of its own."""
    if not entries:
        return
    records = (
        store.find_all(connection, program, [entry["id"] for entry in entries]) if program.sequence else {}
    )
    homes = {
        row.key: row.id for row in stored.lists(connection, {one.checklist_key for one in records.values()})
    }
    names = taxonomy.resolve(
        connection,
        program,
        {entry["species"] for entry in entries if "\0" not in entry["species"]},
        remember=False,
    )
    beside = [
        (lists[one.checklist_key or 0], one.species or "", one.id)
        for one in stored.records(connection, lists)
    ]
    taken = {(on, taxonomy.fold(name)): id for on, name, id in beside if id != content.record_id(on, name)}
    for entry in entries:
        name = taxonomy.fold(names.get(entry["species"], ""))
        if (record := records.get(entry["id"])) and record.observer == entry["observer"]:
            entry["list"] = homes[record.checklist_key or 0]
        elif entry.get("complete") or entry.get("count") == 0:
            continue
        elif taken.setdefault((entry["list"], name), entry["id"]) != entry["id"]:
            entry["list"] = erased.keyed(program, f"{entry['list']} {entry['id']}", 10)
