"""The service's speed: `python -m benchmarks.service [PART ...] [--postgres]`. Needs wrk."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.service import bounds, calls, fairness, pages, parts, storage
from benchmarks.service.databases import Databases
from tests.support.postgres import Cluster

PARTS = {
    "peers": parts.peers,
    "start": parts.start,
    "million": parts.million,
    "training": parts.training,
    "calls": calls.calls,
    "fairness": fairness.fairness,
    "storage": storage.storage,
    "pages": pages.pages,
    "programs": bounds.programs,
    "paused": bounds.paused,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
parser.add_argument("--postgres", action="store_true", help="on a PostgreSQL server started for the run")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")

with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    databases = Databases(stack, folder, stack.enter_context(Cluster()) if arguments.postgres else None)
    for name in arguments.parts or PARTS:
        print(f"\n## {name}", flush=True)
        PARTS[name](databases)
