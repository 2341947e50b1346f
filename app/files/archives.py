"""The tables in a file: itself, a workbook's sheets, a zip's members, or a Darwin Core archive's records."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, cast
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import orjson
from dwca.descriptors import ArchiveDescriptor
from dwca.exceptions import InvalidArchive

from app.common.problems import Refusal
from app.files import sources, workbooks
from app.files.spool import Spool

MAX_TABLES = 50  # in one zip
MAX_META_BYTES = 1_000_000

Source = sources.TextFile | workbooks.Sheet

_OF_WORKBOOKS = {"[Content_Types].xml", "content.xml"}
_DAMAGE = (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


def tables(path: Path, encoding: str | None) -> Mapping[str, Source]:
    """By name."""
    with path.open("rb") as file:
        start = file.read(4)
    try:
        if start == b"PK\x03\x04":
            return _zipped(path, encoding)
        if start.startswith(b"\x1f\x8b"):
            return {"": sources.TextFile(lambda: cast(IO[bytes], gzip.open(path)), encoding)}
    except _DAMAGE as error:
        raise Refusal(f"The file cannot be opened as a workbook or an archive ({error}).") from error
    if start == b"\xd0\xcf\x11\xe0":
        return workbooks.sheets(path)
    return {"": sources.TextFile(lambda: path.open("rb"), encoding)}


def _zipped(path: Path, encoding: str | None) -> Mapping[str, Source]:
    with ZipFile(path) as archive:
        members = [one for one in archive.infolist() if not one.filename.startswith("__MACOSX/")]
    if not _OF_WORKBOOKS.isdisjoint(one.filename for one in members):
        return workbooks.sheets(path)
    if any(one.flag_bits & 1 for one in members):
        raise Refusal("The archive has a password. Unpack it first.")
    for one in members:
        if Path(one.filename).name == "meta.xml":
            return {"": _darwin_core(path, one.filename)}
    texts = [one for one in members if one.filename.lower().endswith((".csv", ".tsv", ".txt"))]
    if not 0 < len(texts) <= MAX_TABLES:
        raise Refusal(f"An archive must hold 1 to {MAX_TABLES} CSV, TSV or TXT files. Unpack it first.")
    sources.check_size(sum(one.file_size for one in texts))
    return {one.filename: sources.TextFile(partial(_member, path, one.filename), encoding) for one in texts}


def _member(path: Path, name: str) -> IO[bytes]:
    with ZipFile(path) as archive:  # its file stays open for as long as the member does
        return archive.open(name)


def _darwin_core(path: Path, meta: str) -> workbooks.Sheet:
    """One table of the occurrences, each with its event's terms and the archive's defaults."""
    try:
        with _member(path, meta) as file:
            archive = ArchiveDescriptor(file.read(MAX_META_BYTES).decode("utf-8-sig"))
        parts = {(one.type or "").rpartition("/")[2]: one for one in (*archive.extensions, archive.core)}
        if "Occurrence" not in parts or archive.core not in (parts["Occurrence"], parts.get("Event")):
            raise Refusal("This Darwin Core archive holds no occurrences as its core, nor beside its events.")
        read = partial(_records, path, meta.removesuffix("meta.xml"))
        with Spool() as events:
            if archive.core is not parts["Occurrence"]:
                numbered = enumerate(read(archive.core))
                events.add((at, None, id, {"eventID": id} | terms) for at, (id, terms) in numbered)
            events.index()
            return _sheet(
                terms
                | {term: terms.get(term) or text for term, text in next(events.of_bunch(id), {}).items()}
                for id, terms in read(parts["Occurrence"])
            )
    except (
        ParseError,
        InvalidArchive,
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        csv.Error,
    ) as error:
        raise Refusal(f"This Darwin Core archive does not agree with its meta.xml ({error}).") from error


def _records(path: Path, folder: str, part: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's id, or that of the core's row which it belongs to, and its terms."""
    text = sources.TextFile(
        partial(_member, path, folder + part.file_location), part.file_encoding or "utf-8"
    )
    rows = text.split(part.lines_to_ignore, part.fields_terminated_by, bool(part.fields_enclosed_by))
    at = part.id_index if part.represents_corefile else part.coreid_index
    for row in filter(None, rows):
        terms = part.field_plan.build_data(row)
        yield row[at], {term.rpartition("/")[2]: text for term, text in terms.items()}


def _sheet(records: Iterator[dict[str, str]]) -> workbooks.Sheet:
    unpacked, header, height = workbooks.Unpacked(), list[str](), 0
    write = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    for height, record in enumerate(records, 2):  # noqa: B007
        if not header:
            unpacked.file.write(write(header := list(record)))
        unpacked.file.write(write([record.get(term, "") for term in header]))
        sources.check_size(unpacked.file.tell())
    return workbooks.Sheet(unpacked, "", height, len(header), 0, unpacked.file.tell(), "archive")
