"""What a name alone says about a species."""

import re
from collections.abc import Sequence
from functools import lru_cache

_VAGUE = re.compile(r"\bspp?\.|\bspp?$|/|\s[x×]\s|\bhybrid\b", re.IGNORECASE)
_WORD = re.compile(r"[\w'-]{3,}")


@lru_cache(maxsize=20_000)
def is_vague(name: str) -> bool:
    """A "sp.", slash or hybrid entry, which is no one species."""
    return _VAGUE.search(name) is not None


def may_hide(vague: str, names: Sequence[str]) -> list[int]:
    """The species that a vague entry could have been: those whose genus, or last word, it has."""
    words = set(_WORD.findall(vague.casefold()))
    return [index for index, name in enumerate(names) if not words.isdisjoint(kin(name))]


def kin(name: str) -> tuple[str, str]:
    """Relatives share a first word if names are scientific (Parus), and a last if they are common (Tit)."""
    words = name.casefold().split() or [""]
    return words[0], words[-1]
