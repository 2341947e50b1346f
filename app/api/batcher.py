"""Scoring and committing together the readings that arrive together.

It never waits for requests to fill a batch: it takes whatever arrived during the last commit.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from app.common import limits
from app.common.problems import Unavailable
from app.core.access.apps import App
from app.core.kind.submissions import Outcome
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.database import Database

Sent = tuple[Reading, App | None]


class Batcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "batcher")
        self._waiting: dict[int, list[tuple[Sent, asyncio.Future[Outcome]]]] = {}
        self._count = 0
        self._task: asyncio.Task[None] | None = None

    def submit(self, program_id: int, reading: Reading, app: App | None) -> asyncio.Future[Outcome]:
        """Resolves when the reading is durable."""
        if self._count >= limits.WAITING_REQUESTS:
            raise Unavailable("The service has more readings waiting than it can take. Nothing was stored.")
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.setdefault(program_id, []).append(((reading, app), future))
        self._count += 1
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return future

    async def close(self) -> None:
        if self._task:
            await self._task
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while await self._any_waiting():
                program_id = next(iter(self._waiting))
                readings, futures = zip(*self._waiting.pop(program_id), strict=True)
                self._count -= len(readings)
                results = await loop.run_in_executor(self._thread, self._store, program_id, readings)
                for future, result in zip(futures, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._task = None

    async def _any_waiting(self) -> bool:
        """First let the loop take in the requests that have reached it: a batch has a high fixed cost."""
        for _ in range(3):
            before = self._count
            for _ in range(3):  # a request needs a turn each to be read, to be parsed and to get here
                await asyncio.sleep(0)
            if self._count == before:
                break
        return bool(self._waiting)

    def _store(self, program_id: int, readings: tuple[Sent, ...]) -> list[Outcome | Exception]:
        try:
            with self._database.write() as connection:
                bodies, senders = zip(*readings, strict=True)
                return [*submit(connection, program_id, bodies, time.time(), senders=senders)]
        except Unavailable as error:
            return [Unavailable(str(error)) for _ in readings]
        except Exception as error:
            if len(readings) == 1:
                return [error]
        # One reading that cannot be stored must not fail the others.
        half = len(readings) // 2
        return self._store(program_id, readings[:half]) + self._store(program_id, readings[half:])
