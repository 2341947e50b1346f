"""Send a real server large files, and files made to fill its memory, and measure what each takes."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.support.files import open_document, open_row
from tests.support.processes import Server

HEADER = ["observer", "value", *"abcdefgh"]
LONG = "🌧" + "x" * 100_000  # one such character makes Python hold four bytes for each


def workbook(rows):
    cells = ([f"o{n % 1000}", n % 400 / 10, f"r{n}", "a remark", "x", *range(n, n + 5)] for n in range(rows))
    return open_document(open_row(row) for part in ([HEADER], cells) for row in part)


def text(header, row, count):
    return "".join([header, "\n", *(row.replace("#", str(n)) + "\n" for n in range(count))])


CASES = {
    "workbook, 10 rows": ("/imports/preview", lambda: workbook(10)),
    "workbook, 1,000,000 rows by 10": ("/imports/preview", lambda: workbook(1_000_000)),
    "workbook, one cell repeated 90 million times": (
        "/score/file",
        lambda: open_document([open_row(["abc"], down=1_000_000, across=90)]),
    ),
    "workbook, 1 GB of repeated text": (
        "/score/file",
        lambda: open_document([open_row(["x" * 1_000], down=1_000_000)]),
    ),
    "300 rows of 300,000 cells": ("/imports", lambda: text("observer,value", "a,1" + ",xy" * 300_000, 300)),
    "one row of 20 million quoted lines": (
        "/imports",
        lambda: "observer,value\n" + "a,1\n" * 50 + '"a\nb",' * 20_000_000,
    ),
    "3,000 refused rows of 100 kB": ("/imports", lambda: text("observer,value", f"#{LONG},1", 3_000)),
    "3,000 rows of 100 kB": (
        "/score/file",
        lambda: text("observer,value,event", f"#{LONG},1,e", 3_000),
    ),
    "one checklist of 1,000,000 rows": (
        "/imports?program=birds",
        lambda: text("observer,observed_at,species", "mina,2026-05-02,Parus #", 1_000_000),
    ),
    "500,000 observers by 5 characteristics": (
        "/imports/observers?dry_run=true",
        lambda: text("observer,a,b,c,d,e", "o#" + ",level #" * 5, 500_000),
    ),
}


def child_megabytes(server):
    for id in server.children("unpack.py"):
        with suppress(OSError, IndexError):  # it has just ended
            return int(Path(f"/proc/{id}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024
    return 0


def measure(label, route, content):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"sqlite:///{folder}/fieldcheck.db", "--no-worker") as server,
        ThreadPoolExecutor() as pool,
    ):
        server.client.put("/programs/birds", json={"kind": "checklist"})
        began, child = time.monotonic(), 0
        call = pool.submit(server.client.post, route, content=content, timeout=600)
        while not call.done():
            child = max(child, child_megabytes(server))
            time.sleep(0.01)
        figures = f"{time.monotonic() - began:.1f} s | {server.megabytes()} MB | {child:,} MB"
        print(
            f"| {label} | `{route.partition('?')[0]}` | {call.result().status_code} | {figures} |", flush=True
        )


if __name__ == "__main__":
    for label, (route, make) in CASES.items():
        measure(label, route, make())
