"""The route class and parameter types of the API."""

from collections.abc import Callable, Coroutine, Iterable
from functools import cached_property
from json import JSONDecodeError
from typing import Annotated, Any
from urllib.parse import quote, unquote

import pydantic_core
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.convertors import StringConvertor, register_url_convertor

from app.api.callers import admit
from app.api.errors import PROBLEM_RESPONSES
from app.common import limits

Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Serial = Annotated[int, Path(ge=0, lt=2**31, examples=[1])]


def PathId(example: str) -> Any:
    return Path(max_length=limits.ID_LENGTH, examples=[example], description="Percent-encoded.")


class TextConvertor(StringConvertor):
    """`{id:text}`. Routes are matched on the path as it was sent, so an id may hold `/`."""

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("text", TextConvertor())


class JsonText(Response):
    """For an answer that is JSON already."""

    media_type = "application/json"


def download(name: str, content: Iterable[str | bytes], media_type: str = "text/csv") -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return StreamingResponse(content, headers=headers, media_type=media_type)


class JsonRequest(Request):
    async def json(self) -> Any:
        """Pydantic's parser limits nesting, and refuses text that no database could store."""
        body = await self.body()
        # Each value follows one of these marks. Counting them is far cheaper than parsing.
        values = sum(map(body.count, (b",", b"[", b"{")))
        if values > limits.JSON_VALUES:
            raise HTTPException(413, f"The body holds more than {limits.JSON_VALUES:,} values.")
        try:
            content = pydantic_core.from_json(body)
        except ValueError as error:
            raise JSONDecodeError(str(error), "", 0) from None
        # Pydantic makes an error for each unknown field, and a million would fill the memory.
        if values > limits.JSON_FIELDS and _is_wide(content):
            raise HTTPException(413, f"An object in the body has more than {limits.JSON_FIELDS:,} fields.")
        return content


def _is_wide(content: Any) -> bool:
    if isinstance(content, dict):
        return len(content) > limits.JSON_FIELDS or any(map(_is_wide, content.values()))
    return isinstance(content, list) and any(map(_is_wide, content))


class KeyedRoute(APIRoute):
    """A route that needs a key."""

    @cached_property
    def parameters(self) -> set[str]:
        """The names that its query may hold."""
        return {field.alias for field in get_flat_params(self.dependant)}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            await admit(request)
            return await usual(JsonRequest(request.scope, request.receive))

        return handle


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=KeyedRoute, responses=PROBLEM_RESPONSES)
