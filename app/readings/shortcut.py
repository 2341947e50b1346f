"""The usual call of `POST /score`, answered ahead of the routes.

FastAPI's routing and its solving of parameters cost more than scoring and storing a reading. Anything
unusual goes on to the route, which does the same work.
"""

from functools import lru_cache
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.callers import secret_of
from app.api.errors import answer_to, problem
from app.problems import Refusal
from app.readings.routes import router
from app.readings.schemas import Reading

_ROUTE = router.routes[0]


class ScoreShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/score" or scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        headers, query = dict(scope["headers"]), _query(scope["query_string"])
        if query.keys() - {"program"} or b"idempotency-key" in headers:
            return await self.app(scope, receive, send)

        scope["route"], state = _ROUTE, scope["app"].state
        try:
            key = await state.doorkeeper.admit(
                secret_of(headers.get(b"authorization", b"").decode("latin-1"))
            )
            scope["key"] = key
            key.require("submitter")
            program_id = await state.doorkeeper.program_id(key, query.get("program"))
            reading = Reading.model_validate_json(await Request(scope, receive).body())
            outcome = await state.batcher.submit(program_id, reading, key.app)
            if outcome.refusal:
                raise outcome.refusal
        except ValidationError as error:
            return await problem(Refusal.of(error))(scope, receive, send)
        except (Refusal, HTTPException) as error:
            return await answer_to(error, scope)(scope, receive, send)
        body = outcome.answer.encode()
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": sent})
        await send({"type": "http.response.body", "body": body})


@lru_cache(maxsize=256)
def _query(text: bytes) -> dict[str, str]:
    return dict(parse_qsl(text.decode("latin-1"), keep_blank_values=True))
