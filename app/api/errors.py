"""Every error as an RFC 9457 problem document."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import Scope

from app.database import to_json
from app.problems import Refusal, TooLarge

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
    return TooLarge(
        f"The body is larger than this call's limit of {scope[MAX_BODY_SIZE_SCOPE_KEY] >> 20} MiB."
    )


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        return problem(refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(
                Refusal("body: send JSON, with the header `Content-Type: application/json`", field="body")
            )
        return problem(Refusal.of(error))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> Response:
        refusal = too_large(request.scope) if error.status_code == 413 else Refusal(str(error.detail))
        refusal.status = error.status_code
        return problem(refusal, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        refusal = Refusal(
            "Something went wrong on our side. The log has it under this answer's X-Request-Id."
        )
        refusal.status = 500
        return problem(refusal)
