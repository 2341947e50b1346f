"""A fitted model's parts as JSON. Large arrays are compressed: a frequency table has millions of zeros."""

import base64
import zlib
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np

Part = TypeVar("Part")
LONGEST_PLAIN = 100


def save(part: Any) -> Any:
    if is_dataclass(part):
        return {field.name: save(getattr(part, field.name)) for field in fields(part)}
    if not isinstance(part, np.ndarray):
        return part
    saved = {"type": part.dtype.str, "shape": list(part.shape)}
    if part.size <= LONGEST_PLAIN:
        return saved | {"values": part.ravel().tolist()}
    return saved | {"zlib": base64.b64encode(zlib.compress(part.tobytes(), 1)).decode()}


def load(kind: type[Part], saved: dict[str, Any]) -> Part:
    """The dataclass that `save` was given."""
    values = {}
    for name, hint in get_type_hints(kind).items():
        value = saved[name]
        if isinstance(value, dict) and "shape" in value:
            value = _array(value)
        elif isinstance(hint, type) and is_dataclass(hint):
            value = load(hint, value)
        values[name] = value
    return kind(**values)


def _array(saved: dict[str, Any]) -> np.ndarray:
    if "values" in saved:
        return np.array(saved["values"], saved["type"]).reshape(saved["shape"])
    return np.frombuffer(zlib.decompress(base64.b64decode(saved["zlib"])), saved["type"]).reshape(
        saved["shape"]
    )
