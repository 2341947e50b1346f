"""Reading requests' bodies in bounded time and memory, however many arrive at once."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import Message, Receive, Scope

from app.common import limits

TURN_SECONDS = 20  # how long a large body waits for its turn before the caller is told to retry


class Room:
    """What one process's bodies share. Parsed and scored, a large one takes many times its size."""

    def __init__(self) -> None:
        self.taken = 0  # bytes of large bodies
        self.turns = asyncio.Semaphore(limits.LARGE_BODIES_AT_WORK)
        self._shares: WeakValueDictionary[Any, asyncio.Semaphore] = WeakValueDictionary()
        self.awaited: dict[Body, Any] = {}  # with the task that waits for each

    def share(self, scope: Scope) -> asyncio.Semaphore:
        """One program's calls take at most half of the turns. An admin's name theirs in the query."""
        whose = (scope["key"].program_id or scope["query_string"]) if "key" in scope else object()
        return self._shares.setdefault(whose, asyncio.Semaphore(limits.LARGE_BODIES_AT_WORK // 2))

    async def watch(self) -> None:
        """End the wait for bodies that stall. A timer for each request would cost more than all the gate."""
        while True:
            await asyncio.sleep(1)
            for body, task in self.awaited.items():
                body.patience -= 1
                if body.patience <= 0:
                    task.cancel()


class Body:
    """One request's body. It refuses with HTTPException: FastAPI would turn any other into a 400."""

    _size = _taken = 0
    _whole = False
    _turns: tuple[asyncio.Semaphore, ...] = ()

    def __init__(self, scope: Scope, receive: Receive, room: Room) -> None:
        self._scope, self._receive, self._room = scope, receive, room
        # In seconds. Waiting uses it up and bytes earn it back, so that a trickle runs out too.
        self.patience: float = limits.BODY_PAUSE_SECONDS

    async def receive(self) -> Message:
        if self._whole:
            return await self._receive()
        self._room.awaited[self] = asyncio.current_task()
        try:
            message = await self._receive()
        except asyncio.CancelledError:
            if self.patience > 0:
                raise
            self._room.awaited[self].uncancel()
            raise HTTPException(408, "The body arrived too slowly.", {"Connection": "close"}) from None
        finally:
            del self._room.awaited[self]
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The connection closed before the body ended.")
        length = len(message.get("body", b""))
        self._size += length
        self._whole = not message.get("more_body")
        if not self._whole:
            earned = length / limits.SLOWEST_BYTES_A_SECOND
            self.patience = min(self.patience + earned, limits.BODY_PAUSE_SECONDS)
        if self._size > limits.LARGE_BODY_BYTES:
            await self._find_room()
        return message

    def release(self) -> None:
        self._room.taken -= self._taken
        for turn in self._turns:
            turn.release()

    async def _find_room(self) -> None:
        """Only a whole body takes a turn, so a slow sender keeps nobody waiting."""
        # Starlette holds a route to its own `max_body_size`, if it has one.
        if self._size > limits.BODY_BYTES and MAX_BODY_SIZE_SCOPE_KEY not in self._scope:
            raise HTTPException(413, "Content Too Large")
        others = self._room.taken - self._taken
        if others > limits.LARGE_BODIES_BYTES:
            raise _busy()
        self._taken = min(self._size, limits.BATCH_BYTES)  # any larger is a file, and goes to disk
        self._room.taken = others + self._taken
        if self._whole:
            try:
                async with asyncio.timeout(TURN_SECONDS):
                    for turn in (self._room.share(self._scope), self._room.turns):
                        await turn.acquire()
                        self._turns += (turn,)
            except TimeoutError:
                raise _busy() from None


def _busy() -> HTTPException:
    return HTTPException(503, "The service has more large requests than it can take. Nothing was stored.")
