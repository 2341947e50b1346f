"""Who is calling, and for which program. An endpoint says in its signature who may call it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from cachetools import TTLCache
from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from app.api.rates import Rate
from app.common.fields import Id
from app.common.problems import Refusal, TooFast, Unauthorized
from app.core.access import actions
from app.core.access import service as access
from app.core.access.service import Key
from app.storage.database import Database
from app.storage.tables.programs import Program

REMEMBER_SECONDS = 2  # so a key revoked on one replica works this much longer on the others


@dataclass(frozen=True)
class Caller:
    key: Key
    program: Program


class Authenticator:
    """Checks keys, remembering each for a moment so that a busy one costs no query. For the event loop."""

    def __init__(self, database: Database, requests_per_minute: int) -> None:
        self._database = database
        self._rate = Rate(requests_per_minute)
        self.forget()

    def forget(self) -> None:
        """Call after revoking a key or changing the default program."""
        self._known: TTLCache[Any, Any] = TTLCache(10_000, REMEMBER_SECONDS, time.monotonic)

    async def admit(self, secret: str) -> Key:
        key: Key = await self._remembered(access.authenticate, secret)
        if self._rate.is_reached(key.id):
            raise TooFast(f"This key has made more than {self._rate.a_minute:,} requests in a minute.")
        self._rate.count(key.id)
        return key

    async def program_id(self, key: Key, name: str | None) -> int:
        return (await self._remembered(access.program_for, key, name)).id

    async def _remembered(self, *question: Any) -> Any:
        """Calls that ask at the same moment share one query. A refusal is not remembered."""
        known = self._known  # an answer from before a `forget` must not outlive it
        try:
            answer = known[question]
        except KeyError:
            answer = known[question] = asyncio.ensure_future(run_in_threadpool(self._look_up, *question))
        try:
            return answer.result() if answer.done() else await asyncio.shield(answer)
        except Exception:
            known.pop(question, None)
            raise

    def _look_up(self, query: Callable[..., Any], *arguments: Any) -> Any:
        with self._database.read() as connection:
            return query(connection, *arguments)


def secret_of(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a key, as the header `Authorization: Bearer KEY`.")
    return secret.strip()


async def admit(request: Request) -> None:
    """Check the key before anything else, the body included, is read."""
    secret = secret_of(request.headers.get("authorization", ""))
    key = request.scope["key"] = await request.app.state.authenticator.admit(secret)
    actions.actor.set(actions.Actor(key.id))


async def _database(request: Request) -> Database:
    return request.app.state.database


Db = Annotated[Database, Depends(_database)]
_BEARER = Depends(HTTPBearer(auto_error=False))  # only tells the API docs; `admit` has done the checking


def _refuse_unknown_parameters(request: Request) -> None:
    """Ignored, a misspelt `dry_run` would store, and a misspelt `program` would store in the wrong one."""
    for name in request.query_params.keys() - request.scope["route"].parameters - {"program"}:
        raise Refusal(f"{name}: unknown parameter", field=name)


def _caller(*roles: str) -> Any:
    def caller(
        request: Request,
        database: Db,
        program: Annotated[Id | None, Query(description="For an admin's key. Left out, the default.")] = None,
        _: Any = _BEARER,
    ) -> Caller:
        key: Key = request.scope["key"]
        key.require(*roles)
        _refuse_unknown_parameters(request)
        with database.read() as connection:
            return Caller(key, access.program_for(connection, key, program))

    return Depends(caller)


Submitter = Annotated[Caller, _caller("submitter")]
Reviewer = Annotated[Caller, _caller("reviewer")]
AnyRole = Annotated[Caller, _caller("submitter", "reviewer")]
Admin = Annotated[Caller, _caller()]
