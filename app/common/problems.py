"""Refusals. HTTP shows one as a problem document, a page as a message, a command as a line."""

from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Schema = TypeVar("Schema", bound=BaseModel)


class Refusal(Exception):
    """What was asked cannot be done. The message names the cause, in words for the user."""

    status = 422

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.errors = [{"field": field, "message": message}] if field else []

    @classmethod
    def of(cls, error: ValidationError | Any) -> "Refusal":
        """From Pydantic's or FastAPI's list of invalid fields."""
        errors = [_field_error(item) for item in error.errors()[:20]]
        refusal = cls("; ".join(f"{item['field']}: {item['message']}" for item in errors))
        refusal.errors = errors
        return refusal

    def document(self) -> dict[str, Any]:
        """The RFC 9457 form."""
        title = HTTPStatus(self.status).phrase
        document = {"type": "about:blank", "title": title, "status": self.status, "detail": str(self)}
        return document | {"errors": self.errors} if self.errors else document


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class TooLarge(Refusal):
    status = 413


class TooFast(Refusal):
    status = 429


class Unavailable(Refusal):
    """A passing fault: the same call will work later."""

    status = 503


def validated(schema: type[Schema], /, **fields: Any) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise Refusal.of(error) from None


def _field_error(item: Any) -> dict[str, str]:
    place = [str(part)[:200] for part in item["loc"]]
    if len(place) > 1 and place[0] in ("body", "query", "path", "header"):
        del place[0]
    if item["type"] == "json_invalid":
        return {"field": "body", "message": f"not valid JSON ({item['ctx']['error']})"}
    message = "unknown field" if item["type"] == "extra_forbidden" else item["msg"]
    return {"field": ".".join(place) or "body", "message": message.removeprefix("Value error, ")}
