"""Dataclasses of arrays to plain data and back, led by their annotations."""

from dataclasses import fields, is_dataclass
from typing import Any, get_origin, get_type_hints

import numpy as np


def dump(whole: Any) -> dict[str, Any]:
    return {field.name: _dumped(getattr(whole, field.name)) for field in fields(whole)}


def _dumped(part: Any) -> Any:
    if hasattr(part, "save"):
        return part.save()
    if is_dataclass(part):
        return dump(part)
    return np.asarray(part).tolist() if isinstance(part, np.ndarray | np.generic | tuple) else part


def build(kind: Any, saved: dict[str, Any]) -> Any:
    return kind(**{name: _loaded(hint, saved[name]) for name, hint in get_type_hints(kind).items()})


def _loaded(kind: Any, saved: Any) -> Any:
    if hasattr(kind, "load"):
        return kind.load(saved)
    if isinstance(kind, type) and is_dataclass(kind):
        return build(kind, saved)
    if get_origin(kind) is tuple:
        return tuple(saved)
    return np.array(saved) if isinstance(saved, list) else saved
