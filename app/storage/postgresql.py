"""Ending the wait for a PostgreSQL that has stopped answering, while a slow statement runs on.

The server cannot time itself out when it is paused, and its kernel still acknowledges what we send. psycopg
has a time limit only for connecting. So during a slow statement we ask whether a new connection is answered.
"""

import threading
import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.errors import ConnectionTimeout

SLOW_SECONDS = 1  # before the first such question, and between two


class Silent(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("it has stopped answering")


class Pulse:
    """Whether the server answers. While it does not, every wait ends at once, so that no queue builds up."""

    def __init__(self, engine: sa.Engine) -> None:
        self.is_silent = False
        self._asking = threading.Lock()
        self._parameters: dict[str, Any] = {}
        sa.event.listen(engine, "do_connect", self._connect)
        sa.event.listen(engine, "checkout", _refuse_closed)

    def ask(self) -> None:
        if self._asking.acquire(blocking=False):
            threading.Thread(target=self._ask_until_answered, daemon=True).start()

    def _ask_until_answered(self) -> None:
        while self._times_out():
            self.is_silent = True
        self.is_silent = False
        time.sleep(SLOW_SECONDS)
        self._asking.release()

    def _times_out(self) -> bool:
        try:
            psycopg.connect(**self._parameters).close()
        except Exception as error:  # a refusal, such as for too many connections, is an answer
            return isinstance(error, ConnectionTimeout)
        return False

    def _connect(self, dialect: Any, record: Any, arguments: Any, parameters: dict[str, Any]) -> "_Watched":
        if self.is_silent:
            self.ask()  # so that it never stays silent with nobody asking
            raise Silent
        self._parameters = parameters
        try:
            connection = _Watched.connect(*arguments, **parameters)
        except ConnectionTimeout:
            self.is_silent = True
            self.ask()
            raise
        connection.pulse = self
        return connection


class _Watched(psycopg.Connection[Any]):
    pulse: Pulse

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """Every statement, copy and commit waits here."""
        try:
            return super().wait(self._watch(gen), *arguments, **options)
        except Silent:
            self.close()  # the server rolls back when it wakes, unless it already has the commit
            raise

    def _watch(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes a wait when the socket is ready, and ten times a second when it is not."""
        ready, ask_at = None, time.monotonic() + SLOW_SECONDS
        try:
            while True:
                if ready := (yield steps.send(ready)):
                    continue
                if self.pulse.is_silent:
                    raise Silent
                if time.monotonic() > ask_at:
                    self.pulse.ask()
        except StopIteration as end:
            return end.value


def _refuse_closed(connection: _Watched, *_: Any) -> None:
    """The pool replaces one that the server has closed. Reading what has arrived costs no round trip."""
    try:
        connection.pgconn.consume_input()  # the server's last words
        connection.pgconn.consume_input()  # the end
    except psycopg.OperationalError as error:
        raise sa.exc.DisconnectionError from error
