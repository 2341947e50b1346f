"""Checklists as a Darwin Core archive: an event for each list, and an occurrence for each record."""

import io
import tempfile
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

from app.exchange.exports.rows import Rows
from app.files.writing import blocks, cell, csv_text
from app.kinds.checklists.export import lists
from app.storage.database import Row, to_json

TERMS = "http://rs.tdwg.org/dwc/terms/"
_STATUS = {"reviewer": "verified", "submitted": "unverified", "model": "unverified"}

Terms = dict[str, Callable[[Row], object]]

# The first term is what joins the two files.
EVENT: Terms = {
    "eventID": lambda row: row["checklist"],
    "eventDate": lambda row: row["observed_at"],
    "recordedBy": lambda row: row["observer"],
    "locationID": lambda row: row["site"],
    "decimalLatitude": lambda row: row["latitude"],
    "decimalLongitude": lambda row: row["longitude"],
    "geodeticDatum": lambda row: None if row["latitude"] is None else "EPSG:4326",
    "samplingProtocol": lambda row: f"{'complete' if row['complete'] else 'incomplete'} checklist",
    "sampleSizeValue": lambda row: row["duration_minutes"],
    "sampleSizeUnit": lambda row: None if row["duration_minutes"] is None else "minute",
    "dynamicProperties": lambda row: to_json(row["covariates"]) if row["covariates"] else None,
}
# With its event's terms again, since many people open this file alone.
OCCURRENCE: Terms = {
    **EVENT,
    "occurrenceID": lambda row: row["id"],
    "basisOfRecord": lambda row: "HumanObservation",
    "occurrenceStatus": lambda row: "present",
    "scientificName": lambda row: row["best_value"],
    "individualCount": lambda row: row["count"] if row["true_value"] is None else row["true_value"],
    "associatedMedia": lambda row: row["photo_url"],
    "verbatimIdentification": lambda row: row["species"],
    "identificationVerificationStatus": lambda row: _STATUS[row["best_value_source"]],
    "identificationRemarks": lambda row: _remark(row),
}


def archive(rows: Rows) -> Iterator[bytes]:
    """Rejected records are left out. Nothing but empty blocks comes until it is whole."""
    program, chosen = rows.program, rows.selection.of_sent()
    events = rows.by_key(lambda connection, after: lists(connection, program, chosen, after))
    records = ([row for row in part if row["best_value"]] for part in rows.observed())
    with tempfile.TemporaryFile(prefix="fieldcheck-") as file:
        with ZipFile(file, "w", ZIP_DEFLATED) as zipped:
            zipped.writestr("meta.xml", _xml(_meta()))
            zipped.writestr("eml.xml", _xml(_eml(program.name)))
            # Events last, so that a list that arrives meanwhile leaves no occurrence without one.
            for name, terms, parts in (("occurrence", OCCURRENCE, records), ("event", EVENT, events)):
                member = zipped.open(f"{name}.txt", "w", force_zip64=True)
                with io.TextIOWrapper(member, "utf-8", newline="") as text:
                    text.write(csv_text([list(terms)]))
                    for part in parts:
                        text.write(csv_text([cell(of(row)) for of in terms.values()] for row in part))
                        yield b""
        yield from blocks(file)


def _remark(row: Row) -> str | None:
    """The model's doubt, where no reviewer has settled it. A reviewer's note is not for the public."""
    if row["best_value_source"] == "model":
        return f"Renamed by a statistical model, with probability {row['estimate_probability']:.2f}."
    if row["best_value_source"] == "submitted" and row["qartod_flag"] != 1:
        return f"Doubted by an automatic check. Probability of error: {row['error_probability']:.2f}."
    return None


def _meta() -> Element:
    root = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    dialect = {"fieldsTerminatedBy": ",", "fieldsEnclosedBy": '"', "linesTerminatedBy": r"\r\n"}
    for role, id, kind, terms in (
        ("core", "id", "Event", EVENT),
        ("extension", "coreid", "Occurrence", OCCURRENCE),
    ):
        part = SubElement(root, role, dialect, rowType=TERMS + kind, encoding="UTF-8", ignoreHeaderLines="1")
        SubElement(SubElement(part, "files"), "location").text = f"{kind.lower()}.txt"
        SubElement(part, id, index="0")
        for index, term in enumerate(terms):
            SubElement(part, "field", index=str(index), term=TERMS + term)
    return root


def _eml(name: str) -> Element:
    """The least that the format asks for. Whoever publishes it adds the licence and the people."""
    namespace = {"xmlns:eml": "https://eml.ecoinformatics.org/eml-2.2.0"}
    root = Element("eml:eml", namespace, packageId=name, system="fieldcheck")
    dataset = SubElement(root, "dataset")
    SubElement(dataset, "title").text = name
    for role in ("creator", "contact"):
        SubElement(SubElement(dataset, role), "organizationName").text = name
    return root


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, encoding="UTF-8", xml_declaration=True)
