"""How long `fieldcheck check` and a year's report take, start to finish: `python -m benchmarks.reports`."""

import argparse
import os
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from app.cli.common import print_table
from benchmarks import SHARED
from benchmarks.simulated.network import SPARE_DAYS
from benchmarks.support import big_database
from tests.support.processes import run_command

FILES = {"vermont-rain": "export.csv", "back-bay-water": "visits.csv"}
REPEATS = 3


def timed(name, url, *arguments):
    """The median run."""
    runs = []
    for _ in range(REPEATS):
        began, before = time.perf_counter(), os.times()
        run_command(url, *arguments).check_returncode()
        runs.append((time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])))
    seconds, cpu = sorted(runs)[REPEATS // 2]
    return {"command": name, "seconds": seconds, "cpu_seconds": cpu}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*FILES, "year"], help=f"any of {', '.join(FILES)}, year")
    parser.add_argument("--database", type=Path, help="one that is filled already")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts:
            if name in FILES:
                path = SHARED / "readings" / name / FILES[name]
                rows.append(timed(f"check {name}", None, "check", path, "--report", f"{folder}/report.html"))
                continue
            given = options.database and f"sqlite:///{options.database}"
            url = given or big_database(Path(folder, "reports.db"))
            since = date.today() - timedelta(SPARE_DAYS + 365)
            rows.append(timed("report of a year", url, "report", "--since", since))
            rows.append(timed("report of everything", url, "report"))
    print_table(rows)


if __name__ == "__main__":
    main()
