"""Logs: one JSON object a line, on standard error. They hold no keys and nothing that a caller sent."""

import logging
import os
import sys
import threading
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict

from app.common.problems import Unavailable

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure() -> None:
    """Send our own lines and every library's through one formatter."""
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[structlog.stdlib.add_logger_name, _first_line],
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _add_request_id,
            _describe_exception,
            structlog.processors.JSONRenderer(separators=(",", ":")),
        ],
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Below warnings, libraries log the addresses that they call.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # These two would add plain-text handlers of their own.
    for name in ("uvicorn", "dbos"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [handler], False
    # Uvicorn's line for a request holds its path, and so observers' ids. `RequestLog` replaces it.
    logging.getLogger("uvicorn.access").handlers, logging.getLogger("uvicorn.access").propagate = [], False
    ours = logging.getLogger("fieldcheck")
    ours.setLevel(logging.INFO)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: ours,
        wrapper_class=structlog.stdlib.BoundLogger,
    )


class RequestLog:
    """A line for each request. A thread writes them, so a slow or full log never holds up an answer."""

    KEPT = 20_000  # while nothing can be written; older lines are dropped
    AT_ONCE = 12  # under 4 KiB, so that several processes' lines do not mix in a pipe

    def __init__(self) -> None:
        self.lines: deque[dict[str, Any]] = deque(maxlen=self.KEPT)

    def __enter__(self) -> None:
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, args=[os.dup(2)], daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(2)

    def _keep_writing(self, descriptor: int) -> None:
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
        stopped = False
        while not stopped:
            stopped = self._stop.wait(0.2)
            while count := min(len(self.lines), self.AT_ONCE):
                texts = [orjson.dumps(self.lines.popleft(), option=options) for _ in range(count)]
                with suppress(OSError):
                    os.write(descriptor, b"".join(texts))
        os.close(descriptor)


def _first_line(_logger: Any, _level: str, line: EventDict) -> EventDict:
    """After its first line, a library's message quotes values: a statement's, or a task's."""
    line["event"] = line["event"].strip().partition("\n")[0]
    return line


def _add_request_id(_logger: Any, _level: str, line: EventDict) -> EventDict:
    if id := request_id.get():
        line["request_id"] = id
    return line


def _describe_exception(_logger: Any, _level: str, line: EventDict) -> EventDict:
    """Its type and where it was raised. Its text is left out, as that often quotes the data."""
    given = line.pop("exc_info", None)
    error = sys.exception() if given is True else given[1] if isinstance(given, tuple) else given
    if isinstance(error, Unavailable):
        line["cause"] = str(error)
    elif error:
        line["exception"] = _frames(error)
        if cause := error.__cause__ or error.__context__:
            line["exception"]["cause"] = _frames(cause)
    return line


def _frames(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    return {"type": type(error).__name__, "frames": [f"{at.filename}:{at.lineno} {at.name}" for at in frames]}
