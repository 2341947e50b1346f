"""`POST /score`. It reads its own request: FastAPI's routing and parameters cost more than scoring does."""

import time
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.callers import secret_of
from app.api.errors import PROBLEM_RESPONSES, answer_to
from app.api.routing import JsonText
from app.common.fields import Id, Input
from app.common.memory import text_cache
from app.common.problems import Refusal, validated
from app.core.access.apps import App
from app.core.kind.submissions import Outcome
from app.kinds.readings.schemas import Reading, ReadingScore
from app.kinds.readings.submit import submit
from app.storage.database import Database


class Asked(Input):
    program: Id | None = Field(default=None, description="For an admin's key. Left out, the default.")
    dry_run: bool = False


class Keyed(Input):
    id: Id = Field(alias="idempotency-key")


async def score(request: Request) -> Response:
    """Score a reading and store it. The answer is sent once it is durable."""
    scope, state = request.scope, request.scope["app"].state
    headers = dict(scope["headers"])
    key = scope["key"] = await state.authenticator.admit(
        secret_of(headers.get(b"authorization", b"").decode("latin-1"))
    )
    key.require("submitter")
    asked = _asked(scope["query_string"])
    program_id = await state.authenticator.program_id(key, asked.program)
    try:
        reading = Reading.model_validate_json(await request.body())
    except ValidationError as error:
        raise Refusal.of(error) from None
    if not reading.id and (given := headers.get(b"idempotency-key")):
        reading.id = validated(Keyed, **{"idempotency-key": given.decode("latin-1")}).id
    if asked.dry_run:
        outcome = await run_in_threadpool(_try_out, state.database, program_id, reading, key.app)
    else:
        outcome = await state.batcher.submit(program_id, reading, key.app)
    if outcome.refusal:
        raise outcome.refusal
    return JsonText(outcome.answer)


def install(app: FastAPI) -> None:
    """The route describes the call. The middleware reaches the same handler sooner."""
    parameters = [
        {"name": name, "in": place, "schema": schema}
        for place, model in (("query", Asked), ("header", Keyed))
        for name, schema in model.model_json_schema()["properties"].items()
    ]
    body = {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Reading"}}},
    }
    described = {"parameters": parameters, "requestBody": body, "security": [{"HTTPBearer": []}]}
    app.post(
        "/score",
        tags=["Readings"],
        response_model=ReadingScore,
        responses=PROBLEM_RESPONSES,
        openapi_extra=described,
    )(score)
    route = app.routes[-1]

    def ahead_of(routes: ASGIApp) -> ASGIApp:
        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            if scope.get("path") != "/score" or scope.get("method") != "POST":
                return await routes(scope, receive, send)
            scope["route"] = route
            try:
                response = await score(Request(scope, receive))
            except (Refusal, HTTPException) as error:
                response = answer_to(error, scope)
            await response(scope, receive, send)

        return dispatch

    app.add_middleware(ahead_of)


@text_cache(2_000)
def _asked(query: bytes) -> Asked:
    given = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    for name in given.keys() - Asked.model_fields.keys():
        raise Refusal(f"{name}: unknown parameter", field=name)
    return validated(Asked, **given)


def _try_out(database: Database, program_id: int, reading: Reading, app: App | None) -> Outcome:
    with database.read() as connection:
        return submit(connection, program_id, [reading], time.time(), senders=[app], dry_run=True)[0]
