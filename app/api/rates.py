"""Counting calls by the minute, in this process."""

import time
from collections.abc import Hashable

from cachetools import TTLCache


class Rate:
    """A caller's count starts anew a minute after their first call."""

    def __init__(self, a_minute: int) -> None:
        self.a_minute = a_minute
        self._counts: TTLCache[Hashable, list[int]] = TTLCache(100_000, 60, time.monotonic)

    def count(self, caller: Hashable) -> None:
        (self._counts.get(caller) or self._counts.setdefault(caller, [0]))[0] += 1

    def is_reached(self, caller: Hashable) -> bool:
        return self._counts.get(caller, [0])[0] >= self.a_minute
