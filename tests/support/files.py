"""Short ways to import and export files."""

import csv
import io
import re
import zipfile

import openpyxl

from app.exchange.imports.schemas import OUTCOMES
from tests.support.api import ok

_NAMED = re.compile(r"true value (?:would|may) be about (-?[\d,.]*\d)|a mistake for ([^.]+)\.")


def send(client, content, **query):
    return client.post("/imports", content=content, params=query)


def imported(client, content, **query):
    return ok(send(client, content, **query))


def counts(report):
    """Those that are not zero."""
    return {name: report[name] for name in OUTCOMES if report[name]}


def rows_of(response):
    assert response.is_success, response.text
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def exported(client, *columns, **query):
    """Whole rows, or one column, or a tuple of these columns for each row."""
    rows = rows_of(client.get("/export", params=query))
    if len(columns) == 1:
        return [row[columns[0]] for row in rows]
    return [tuple(row[name] for name in columns) for row in rows] if columns else rows


def assert_estimate_agrees(row, sent):
    """With the row's reasons. Gives whether they name a correction."""
    named = _NAMED.search(row["reasons"])
    unnamed = sent if float(row["error_probability"]) <= 0.5 else ""
    assert row["estimate"] == (named[2] or named[1].replace(",", "") if named else unnamed), row
    return bool(named)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def open_row(cells, down=1, across=1):
    """A row for `open_document`, repeated `down` times, and each of its cells `across` times."""
    text = f'<table:table-row table:number-rows-repeated="{down}">'
    for cell in cells:
        text += f'<table:table-cell table:number-columns-repeated="{across}"'
        if isinstance(cell, str):
            text += f' office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
        else:
            text += "/>" if cell is None else f' office:value-type="float" office:value="{cell}"/>'
    return text + "</table:table-row>"


def open_document(rows):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        with archive.open("content.xml", "w") as part:
            part.write(b'<office:document-content><table:table table:name="Rain">')
            part.writelines(row.encode() for row in rows)
            part.write(b"</table:table></office:document-content>")
    return content.getvalue()


def zipped(**members):
    """The last underscore of a name stands for its dot."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(".".join(name.rsplit("_", 1)), text)
    return content.getvalue()


def mended(client, report, old, new):
    """The import's refused rows, with this text replaced."""
    text = client.get(f"/imports/{report['id']}/refused").text
    assert old in text
    return text.replace(old, new)
