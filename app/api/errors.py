"""Every error as an RFC 9457 problem document."""

import sqlite3
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import Scope

from app.common import limits
from app.common.problems import Refusal, TooLarge, Unavailable
from app.storage.database import to_json

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}, 503: {"Retry-After": "2"}}
_SCHEMA = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        **{name: {"type": "string"} for name in ("type", "title", "detail")},
        "status": {"type": "integer"},
        "errors": {"type": "array", "items": {"type": "object", "required": ["field", "message"]}},
    },
}
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": _SCHEMA}}}
    for status, description in (
        ("4XX", "Refused. Nothing was stored."),
        ("503", "Try again after `Retry-After`."),
    )
}


def problem(refusal: Refusal, headers: Any = None) -> Response:
    headers = {**_HEADERS.get(refusal.status, {}), **(headers or {})}
    return Response(to_json(refusal.document()), refusal.status, headers, MEDIA_TYPE)


def too_large(scope: Scope) -> Refusal:
    limit = scope.get(MAX_BODY_SIZE_SCOPE_KEY, limits.BODY_BYTES)
    return TooLarge(f"The body is larger than this call's limit of {limit >> 20} MiB.")


def refusal_for(error: Exception, scope: Scope) -> Refusal:
    """What the caller is told of any exception."""
    match error:
        case Unavailable():
            scope["cause"] = str(error)  # for the log
            # It may name the database's host and user, so it is not for strangers.
            return error if "key" in scope else Unavailable("The database is not available just now.")
        case Refusal():
            return error
        case RequestValidationError(body=bytes()):
            return Refusal("body: send JSON, with the header `Content-Type: application/json`", field="body")
        case RequestValidationError():
            return Refusal.of(error)
        case HTTPException(status_code=413, detail="Content Too Large"):
            return too_large(scope)
        case HTTPException():
            return _refusal(error.status_code, str(error.detail))
        case OSError() | sqlite3.OperationalError():  # from the temporary files that hold an upload
            return Unavailable("The server could not use its disk, which may be full.")
    return _refusal(500, "Something went wrong on our side. The log has it under this answer's X-Request-Id.")


def answer_to(error: Exception, scope: Scope) -> Response:
    return problem(refusal_for(error, scope), error.headers if isinstance(error, HTTPException) else None)


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return answer_to(error, request.scope)

    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _refusal(status: int, message: str) -> Refusal:
    refusal = Refusal(message)
    refusal.status = status
    return refusal
