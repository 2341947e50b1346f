"""The right to rescore a program.

Scores are worked out without the program's lock, so of two rescorers the one with the older view might write
last. Each write therefore checks that its maker has held the lease throughout.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.programs import service as programs
from app.storage.database import Database
from app.storage.tables.programs import Program

SECONDS = 15  # from its holder's last write, after which the holder may be taken for dead


class Rank(IntEnum):
    """A higher one takes the lease from a lower one."""

    API = 0  # it stands in for the worker, at the cost of its own answers' speed
    WORKER = 1
    AWAITED = 2  # an export, an import or a training is waiting


class Taken(Exception):
    """Someone else is rescoring the program."""


class Lease:
    def __init__(self, database: Database, program_id: int, rank: Rank, name: str) -> None:
        self._database, self._id, self._rank, self._name = database, program_id, rank, name
        self._arrivals: int | None = None

    @staticmethod
    def new_name(rank: Rank) -> str:
        return f"{rank:d}-{secrets.token_hex(8)}"

    def take(self, program: Program) -> None:
        """Call before reading what will be scored. `program` has just been read."""
        if program.rescorer != self._name:
            self._require_free(program)
            with self._database.write() as connection:
                self._require_free(program := programs.lock(connection, self._id))
                self._renew(connection, program)
        self._arrivals = program.arrivals

    @contextmanager
    def locked(self) -> Iterator[tuple[Connection, Program]]:
        """A transaction under the program's lock. If observations are arriving, they then get as long."""
        with self._database.write() as connection:
            program, began = programs.lock(connection, self._id), time.monotonic()
            if program.rescorer != self._name:
                raise Taken
            self._renew(connection, program)
            yield connection, program
        if program.arrivals != self._arrivals:
            time.sleep(time.monotonic() - began)
        self._arrivals = program.arrivals
        self._database.give_way()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renews it during work that writes nothing, and may take long."""

        def renew() -> None:
            while not done.wait(SECONDS / 3):
                with suppress(Taken, Refusal), self.locked():
                    pass

        done = threading.Event()
        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def release(self) -> None:
        if self._arrivals is not None:
            with self._database.write() as connection:
                if (program := programs.lock(connection, self._id)).rescorer == self._name:
                    programs.update(connection, program, rescorer=None, rescorer_until=None)

    def _renew(self, connection: Connection, program: Program) -> None:
        programs.update(connection, program, rescorer=self._name, rescorer_until=time.time() + SECONDS)

    def _require_free(self, program: Program) -> None:
        is_held = program.rescorer and (program.rescorer_until or 0) > time.time()
        if is_held and int((program.rescorer or "")[0]) >= self._rank:
            raise Taken
