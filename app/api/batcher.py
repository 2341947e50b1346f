"""Scoring and committing together the readings that arrive together.

A lone request never waits for others. Each program has its own lane, so one that waits for its lock holds
up no other.
"""

import asyncio
import time
from collections.abc import Sized
from concurrent.futures import ThreadPoolExecutor

from app.common import limits
from app.common.problems import Unavailable
from app.core.access.apps import App
from app.core.kind.submissions import Outcome
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.database import Database

Sent = tuple[Reading, App | None]


GATHERING_MILLISECONDS = 4  # about half of a batch's fixed cost
THREADS = 8  # on PostgreSQL. SQLite has one writer, and there the lanes take turns.


class Batcher:
    def __init__(self, database: Database) -> None:
        threads = 1 if database.path else THREADS
        self._database = database
        self._threads, self._free = ThreadPoolExecutor(threads, "batcher"), asyncio.Semaphore(threads)
        self._waiting: dict[int, list[tuple[Sent, asyncio.Future[Outcome]]]] = {}
        self._lanes: set[asyncio.Task[None]] = set()

    def submit(self, program_id: int, reading: Reading, app: App | None) -> asyncio.Future[Outcome]:
        """Resolves when the reading is durable."""
        loop = asyncio.get_running_loop()
        if (waiting := self._waiting.get(program_id)) is None:
            waiting = self._waiting[program_id] = []
            self._lanes.add(lane := loop.create_task(self._drain(program_id, waiting)))
            lane.add_done_callback(self._lanes.discard)
        if len(waiting) >= limits.WAITING_REQUESTS:
            raise Unavailable("The service has more readings waiting than it can take. Nothing was stored.")
        waiting.append(((reading, app), future := loop.create_future()))
        return future

    async def close(self) -> None:
        await asyncio.gather(*self._lanes)
        self._threads.shutdown()

    async def _drain(self, program_id: int, waiting: list[tuple[Sent, asyncio.Future[Outcome]]]) -> None:
        loop = asyncio.get_running_loop()
        try:
            expected = 0
            while await self._any(waiting, expected):
                async with self._free:
                    readings, futures = zip(*waiting, strict=True)
                    waiting.clear()
                    results = await loop.run_in_executor(self._threads, self._store, program_id, readings)
                expected = len(futures) + len(waiting)
                for future, result in zip(futures, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            del self._waiting[program_id]

    @staticmethod
    async def _any(waiting: Sized, expected: int) -> bool:
        """A batch has a high fixed cost. So under load, callers that were just answered may join the next."""
        for _ in range(GATHERING_MILLISECONDS if expected > 2 else 0):
            if len(waiting) >= expected:
                break
            await asyncio.sleep(0.001)
        return len(waiting) > 0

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
