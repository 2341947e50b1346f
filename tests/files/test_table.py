import pytest

from app.common.problems import Refusal, TooLarge
from app.files import sources
from app.files.columns import Columns
from app.files.table import Table
from tests.support.files import workbook

CLEAN = "observer,value,true_value\nNúñez,12.5,3\n007,4,5\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        columns = Columns.of(
            Table(path, ["observer", "value"], **options), ["observer", "value", "true_value"]
        )
        return columns.ids("observer"), columns.numbers("value"), columns.numbers("true_value")

    return read


SAVED = {
    "header in words": CLEAN.replace("observer,value,true_value", " Observer ,VALUE (mm),True Value"),
    "title": "Rain; July, 2026\n\n" + CLEAN,
    "names of groups": "Who,What,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "two files pasted": CLEAN.replace("007", "observer,value,true_value\n007"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t").replace("\n", "\t\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", ", "),
    "separate accents": CLEAN.replace("ú", "u\u0301"),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le")},
    "late accent": CLEAN.replace("\n", "\n" * 100_000, 1).encode("cp1252"),
    "workbook": workbook(
        Notes=[["Ask Asha"]],
        Rain=[["July"], [], ["observer", "value", "true_value"], ["Núñez", 12.5, 3], ["007", "4", 5.0]],
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_it_is_really_saved_reads_like_the_clean_one(read, name):
    assert read(SAVED[name]) == (["Núñez", "007"], [12.5, 4], [3, 5])


UNREADABLE = {
    "empty": "",
    "has 4 cells": CLEAN.replace("12.5", "12,5"),
    "Line 2": CLEAN.replace("Núñez", '"Núñez'),
    "total": CLEAN + "Total,16.5,8\n",
    "same name": "observer,Value,VALUE,true_value\na,1,2,3\n",
    "one column": "observer value\na 1\n",
    "columns found are: 'who', 'rain'": "who,rain\na,1\n",
    "Row 3, column 'value'": CLEAN.replace(",4,", ",four,"),
    "UTF-8": CLEAN.encode() + b"a,1,1\n" * 20_000 + b"\xe9,1,1\n",
    "workbook": b"PK\x03\x04 cut short",
    "Several sheets": workbook(A=[["observer", "value"]], B=[["observer", "value"]]),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(read, cause):
    with pytest.raises(Refusal, match=cause):
        read(UNREADABLE[cause])


def test_a_sheet_can_be_named(read):
    header = ["observer", "value", "true_value"]
    assert read(workbook(A=[header, ["a", 1, 1]], B=[header, ["b", 2, 2]]), sheet="B") == (["b"], [2], [2])


def test_each_limit_is_refused_by_name(read, tmp_path):
    with pytest.raises(TooLarge, match="5,000,000 rows"):
        read(CLEAN + "a\n" * sources.MAX_ROWS)
    with pytest.raises(TooLarge, match="limit of 1,000"):
        read("observer,value" + ",x" * sources.MAX_COLUMNS)
    with pytest.raises(TooLarge, match="line is longer"):
        read("x" * 2 * sources.MAX_LINE)
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    with pytest.raises(TooLarge, match="2,000 MB"):
        Table(tmp_path / "sparse")
