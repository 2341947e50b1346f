"""What happens to every request, outside everything else: an id, admission, a log line and a timing."""

import asyncio
import sys
import time
from datetime import UTC, datetime
from random import getrandbits
from typing import Any

import structlog
from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from app.api import metrics
from app.api.bodies import Body, Room
from app.api.errors import problem, too_large
from app.common import limits, logs
from app.common.problems import Refusal, Unavailable

# A caller may make up any other, and each would be a new series of metrics.
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))

log = structlog.get_logger()


class GatedApp(FastAPI):
    """It is on the path of every score, so it does its work in one layer and with few calls."""

    def __init__(self, **options: Any) -> None:
        # FastAPI's own telemetry would export paths and exceptions' texts.
        super().__init__(**options, telemetry={"tracing": False, "metrics": False, "logs": False})
        self._open = self._scores = 0  # requests under way, and the scores among them
        self._room = Room()
        self._log = logs.RequestLog()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        began, id, status = time.perf_counter(), f"{getrandbits(64):016x}", 0
        logs.request_id.set(id)
        # Decoded, the `/` in an id could not be told from the ones between the path's parts.
        scope["path"] = scope["raw_path"].decode(errors="replace")
        body, replacement = Body(scope, receive, self._room), None

        async def answer(message: Message) -> None:
            nonlocal status, replacement
            if not status:
                status, headers = message["status"], message["headers"]
                # Starlette refuses a body that is too large in plain text.
                if status == 413 and (b"content-type", b"text/plain; charset=utf-8") in headers:
                    replacement = problem(too_large(scope))
                    headers = replacement.raw_headers
                message["headers"] = [*headers, (b"x-request-id", id.encode())]
            elif replacement:
                message["body"] = replacement.body
            await send(message)

        is_score = scope["path"] == "/score" and b"dry_run" not in scope["query_string"]
        self._open += 1
        self._scores += is_score
        try:
            if refusal := self._refusal(scope, is_score):
                await problem(refusal)(scope, receive, answer)
            else:
                await super().__call__(scope, body.receive, answer)
        except Exception:
            log.exception("a request failed")  # the caller has a 500, or the server cuts the answer off
        finally:
            self._open -= 1
            self._scores -= is_score
            body.release()
            self._record(scope, id, status, time.perf_counter() - began)

    def _refusal(self, scope: Scope, is_score: bool) -> Refusal | None:
        if "%00" in scope["path"] or b"%00" in scope["query_string"]:
            return Refusal("The address holds a NUL character.")
        # Scores are stored many at a time, so more of them may wait. A slow sender takes up no thread.
        busy = self._open > limits.OPEN_REQUESTS or (
            not is_score and self._open - self._scores - len(self._room.awaited) > limits.OPEN_OTHER_REQUESTS
        )
        if busy and scope["path"] != "/health":  # a busy process is alive, and must not be restarted
            return Unavailable("The service has more requests than it can take. Nothing was stored.")
        return None

    def _record(self, scope: Scope, id: str, status: int, seconds: float) -> None:
        route = _template(scope)
        method = scope["method"] if scope["method"] in METHODS else "other"
        metrics.latency(method, route, status).observe(seconds)
        if status == 200 and route == "/health":
            return
        line = {
            "event": "request",
            "level": "info" if status < 500 else "error",
            "timestamp": datetime.now(UTC),
            "request_id": id,
            "method": method,
            "route": route,
            "status": status,
            "microseconds": int(seconds * 1e6),
            "key_id": scope["key"].id if "key" in scope else None,
        }
        if "cause" in scope:
            line["cause"] = scope["cause"]
        self._log.lines.append(line)

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def report(message: Message) -> None:
            """A start that was refused is one line, not a traceback."""
            if message["type"].endswith(".failed"):
                if isinstance(error := sys.exception(), Refusal):
                    message["message"] = str(error)
                else:
                    log.exception(message["type"])
                    del message["message"]
            await send(message)

        watching = asyncio.create_task(self._room.watch())
        try:
            with self._log:
                await super().__call__(scope, receive, report)
        finally:
            watching.cancel()


def _template(scope: Scope) -> str:
    """The route, such as `/observers/{id}`. The path itself would name the observer."""
    route = scope.get("route")
    return scope.get("root_path", "") + route.path_format if isinstance(route, Route) else "other"
