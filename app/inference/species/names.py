"""What a name alone says about a species."""

import re
from collections.abc import Sequence
from functools import lru_cache

_VAGUE = re.compile(r"\bspp?\.|\bspp?$|/|\s[x×]\s|\bhybrid\b", re.IGNORECASE)
_LATIN = ("a", "us", "um", "is", "i", "ae", "ns", "es", "ps", "x", "or")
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


def genus_comes_first(names: Sequence[str]) -> bool:
    """Whether a program's names are like "Parus major" or "Mésange bleue", and not like "great tit"."""
    plain = [kin(name) for name in names if not _ends_in_capital(name)]
    latin = sum(last.endswith(_LATIN) for _, last in plain)
    firsts, lasts = ({words[place] for words in plain} for place in (0, 1))
    return 2 * latin > len(plain) or len(firsts) <= len(lasts)


def lineage(name: str, first: bool) -> tuple[str, str]:
    """The word that it shares with its relatives, and the name that it shares with its subspecies.

    `first` is `genus_comes_first` of the program.
    """
    name = name.partition(" (")[0]
    if first and not _ends_in_capital(name):
        return kin(name)[0], " ".join(name.casefold().split()[:2])
    return kin(name)[1], name.casefold()


def _ends_in_capital(name: str) -> bool:
    return name.rpartition(" ")[2][:1].isupper()
