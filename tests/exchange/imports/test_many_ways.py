"""One table, written in many ways, gives the same stored rows."""

import csv
import gzip
import io
from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tests.support.files import counts, exported, imported, workbook, zipped

ZONE = ZoneInfo("America/Los_Angeles")
QUANTITIES = {
    "temp": {"unit": "°C", "minimum": -5, "maximum": 40},
    "rain": {"unit": "mm", "minimum": 0, "maximum": 200},
}
UNITS = {"temp": [("°C", 1, 0), ("°F", 1.8, 32)], "rain": [("mm", 1, 0), ("cm", 0.1, 0)]}
NAMES = ("Núñez", "007", "O'Hara, Pat", "7")


def visits(random):
    """The first day shows the order of day and month."""
    days = [25, *random.sample(range(1, 25), 5)]
    return [
        (
            random.choice(NAMES),
            random.choice(["weir", "12"]),
            datetime(2026, random.randint(1, 12), day, random.randint(4, 23), 15, tzinfo=ZONE),
        )
        for day in days
    ]


def times(random):
    """The headings of a time, and what writes its cells."""
    day = random.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y"])
    clock = random.choice(["%H:%M", "%I:%M %p", "%H:%M:%S"])
    return random.choice(
        [
            (["date", "time"], lambda when: [f"{when:{day}}", f"{when:{clock}}"]),
            (
                ["Sample Date", "Time"],
                lambda when: [f"{when:{day}}", f"{when:{'%H%M' if 'p' in clock else '%H.%M'}}"],
            ),
            (["observed_at"], lambda when: [f"{when:{day} {clock}}"]),
            (["datetime"], lambda when: [when.isoformat()]),
            (["datetime (UTC)"], lambda when: [f"{when.astimezone(UTC):%Y-%m-%d %H:%M}"]),
            (["date", "time", "time zone"], lambda when: [f"{when:{day}}", f"{when:{clock}}", when.tzname()]),
        ]
    )


def saved(random, table, mark):
    """Columns in any order, and as any program saves them."""
    order = random.sample(range(len(table[0])), len(table[0]))
    rows = [[row[at] for at in order] for row in table]
    rows[0] = [random.choice([str, str.upper, " {} ".format])(name) for name in rows[0]]
    rows.insert(random.randint(2, len(rows)), [""] * len(order))
    rows[:0] = random.choice([[], [["Our survey, 2026"], []]])
    if random.random() < 0.1:
        return workbook(Notes=[["Ask Pat"]], Data=rows)
    text = io.StringIO()
    separator = random.choice(";\t" if mark == "," else ",\t|")
    quoting = random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=random.choice(["\n", "\r\n"])
    ).writerows(rows)
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return random.choice([content, content, gzip.compress(content), zipped(data_csv=content)])


def readings_file(random, rows):
    mark, (headings, write) = random.choice(".,"), times(random)
    units = {name: random.choice(UNITS[name]) for name in UNITS}

    def cell(name, value):
        if value is None:
            return random.choice(["", "NA", "-9999"])
        return "<" * (value == 0.5) + f"{value * units[name][1] + units[name][2]:.2f}".replace(".", mark)

    start = [([who, site, *write(when)], values) for who, site, when, values in rows]
    if random.random() < 0.5:
        names = [random.choice(["{} ({})", "{} {}", "{}_{}"]).format(name, units[name][0]) for name in units]
        table = [[*cells, *(cell(name, values[name]) for name in units)] for cells, values in start]
    else:
        names = [random.choice(["quantity", "Parameter"]), "value", "unit"]
        table = [
            [*cells, name, cell(name, values[name]), units[name][0]]
            for cells, values in start
            for name in units
        ]
    return saved(random, [["observer", "site", *headings, *names], *table], mark)


@pytest.mark.parametrize("seed", range(6))
def test_readings(new_program, seed):
    random, client = Random(seed), new_program(quantities=QUANTITIES)
    rows = [
        (*visit, {"temp": random.randint(-40, 300) / 10, "rain": random.choice([None, 0, 0.5, 12.5])})
        for visit in visits(random)
    ]
    expected = [
        (who, site, when.isoformat(), name, f"{value:g}", "at_most" * (value == 0.5))
        for who, site, when, values in rows
        for name, value in values.items()
        if value is not None
    ]
    for outcome in ("stored", *["duplicate"] * 5):
        report = imported(client, readings_file(random, rows))
        assert (report[outcome], report["missing"]) == (len(expected), 2 * len(rows) - len(expected)), report
    assert exported(client, "observer", "site", "observed_at", "quantity", "value", "qualifier") == expected


@pytest.mark.parametrize("seed", range(4))
def test_checklists(birds, seed):
    random = Random(seed)
    rows = [
        (*visit, name, random.choice([None, 1, 30]))
        for visit in visits(random)
        for name in ("Pica pica", "Larus sp.")
    ]
    for outcome in ("stored", *["duplicate"] * 5):
        (headings, write), split = times(random), random.random() < 0.5
        table = [["observer", "site", *headings, *["genus"] * split, "species", "count", "complete"]] + [
            [
                who,
                site,
                *write(when),
                *(name.split() if split else [name]),
                count or random.choice(["X", ""]),
                random.choice(["TRUE", "yes", 1]),
            ]
            for who, site, when, name, count in rows
        ]
        assert counts(imported(birds, saved(random, table, "."))) == {outcome: len(rows)}
    expected = [
        (who, site, when.isoformat(), name, str(count or ""), "true") for who, site, when, name, count in rows
    ]
    assert exported(birds, "observer", "site", "observed_at", "species", "count", "complete") == expected
