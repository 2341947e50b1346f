"""Keeping a process's memory in bounds, and setting its interpreter for our work."""

import gc
import pickle
import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from app.common import limits

Function = TypeVar("Function", bound=Callable[..., Any])


def tune_interpreter() -> None:
    # A batch makes many small objects and no cycles. Searching them for cycles took a third of its time.
    gc.freeze()
    gc.set_threshold(100_000)
    # A score lets go of the interpreter a hundred times. Beside a large batch, it waits this long each time.
    sys.setswitchinterval(0.0001)


def size_of(value: Any) -> int:
    """The bytes of its data. Arrays are counted without being copied."""
    arrays: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=arrays.append)) + sum(x.raw().nbytes for x in arrays)


def text_cache(entries: int) -> Callable[[Function], Function]:
    """`lru_cache` for a function of users' text, which can be of any length. Long text is not kept."""

    def decorate(function: Function) -> Function:
        remembered = lru_cache(entries)(function)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            for one in arguments:
                if isinstance(one, (str, bytes)) and len(one) > limits.ID_LENGTH:
                    return function(*arguments)
            return remembered(*arguments)

        return cast(Function, call)

    return decorate
