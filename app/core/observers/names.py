"""Finding a person's name in other text."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.tables.checklists import taxa
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

HIDDEN = "[erased]"
FEWEST_LETTERS = 3  # of a name that can be told from other text
FEWEST_RUN_IN = 6  # of one that can be told inside a longer word

_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")  # between spaces and ASCII punctuation
_BETWEEN = r"(?:%20|%2F|%40|[\W_]){0,3}"
# In the JSON that is searched, these hold the service's own words.
_OWN_WORDS = {"status", "format", "role", "service", "kind", "method", "timezone", "unit", "created_at"}


class Name:
    """In any letter case, and however its words are joined: `Asha Rai` is also `asha_rai`."""

    def __init__(self, id: str) -> None:
        self.id, words = id, _WORD.findall(id)
        # A character of Chinese, Japanese or Korean is a syllable, so two make a whole name.
        self._letters = sum(
            1 + (unicodedata.east_asian_width(letter) == "W")
            for letter in id
            if unicodedata.category(letter)[0] in "LM"
        )
        self.distinct = self._letters >= FEWEST_LETTERS  # so that it can be taken out of others' text
        self._longer: list[str] = []
        # Run together, `1-2` would be the number 12.
        pattern = _BETWEEN.join(map(re.escape, words)) if self.distinct else re.escape(id)
        self._pattern = re.compile(pattern, re.IGNORECASE)
        # Databases differ on the case of other letters than these.
        self._like = "%".join(["", *re.findall(r"[a-z0-9]+", id, re.IGNORECASE | re.ASCII), ""])

    @classmethod
    def of(cls, connection: Connection, program: Program, id: str) -> "Name":
        """In a program with robins, `Robin` may be a bird. With an `Asha Rai`, not every `Asha` is one."""
        name = cls(id)

        def holding(column: sa.Column[str]) -> list[str]:
            query = sa.select(column).where(column.table.c.program_id == program.id, name.may_be_in(column))
            return [text for text in connection.scalars(query) if name.words_in(text)]

        name.distinct &= not (holding(taxa.c.name) or holding(taxa.c.common_name))
        name._longer = [other for other in holding(observers.c.id) if not name._pattern.fullmatch(other)]
        return name

    def may_be_in(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        """Lets the database pass over most rows."""
        return sa.cast(column, sa.Text).ilike(self._like)

    def words_in(self, text: str) -> list[tuple[int, int]]:
        """Where it stands as a whole word, and not as part of another observer's id."""
        spans = [found.span() for found in self._pattern.finditer(text) if _is_whole(text, *found.span())]
        others = [
            found.span()
            for other in (self._longer if spans else ())
            for found in re.finditer(re.escape(other), text, re.IGNORECASE)
        ]
        return [one for one in spans if not any(start <= one[0] and one[1] <= end for start, end in others)]

    def is_in(self, content: Any) -> bool:
        """Whether a person might read it there, as in `AshaGarden2`. Looks into lists and objects."""
        if isinstance(content, dict):
            named = [item for item in content.items() if item[0] not in _OWN_WORDS]
            return any(map(self.is_in, named))
        if isinstance(content, list | tuple):
            return any(map(self.is_in, content))
        if not isinstance(content, str):
            return False
        text = unquote(content)
        run_in = self._letters >= FEWEST_RUN_IN or not self.id.isascii()
        return any(_shows(text, *found.span(), run_in) for found in self._pattern.finditer(text))

    def marks(self, own: str | None) -> bool:
        """Whether a label on the person's own observation holds it. A false alarm there harms nobody."""
        if own is None:
            return False
        return self.is_in(own) or (self._letters >= FEWEST_LETTERS and bool(self._pattern.search(own)))

    def hide(self, content: Any, cover: str = HIDDEN) -> Any:
        """The same text or JSON, less the name wherever that is safe."""
        if isinstance(content, dict):
            return {k: value if k in _OWN_WORDS else self.hide(value, cover) for k, value in content.items()}
        if isinstance(content, list):
            return [self.hide(item, cover) for item in content]
        if isinstance(content, str) and self.distinct:
            for start, end in reversed(self.words_in(content)):
                content = content[:start] + cover + content[end:]
        return content


def _sides(text: str, start: int, end: int) -> Iterable[tuple[str, str]]:
    """The two characters at each edge of a match, in reading order."""
    if start:
        yield text[start - 1], text[start]
    if end < len(text):
        yield text[end - 1], text[end]


def _is_whole(text: str, start: int, end: int) -> bool:
    def in_word(letter: str) -> bool:
        return unicodedata.category(letter)[0] in "LMN"  # unlike `\w`, with the vowels of Indic scripts

    return not any(in_word(left) and in_word(right) for left, right in _sides(text, start, end))


def _shows(text: str, start: int, end: int, run_in: bool) -> bool:
    if text[start:end].isdigit():  # not as part of a number, a time or a hash
        inner = re.search(r"\d[.,:]$", text[:start]) or re.match(r"[.,:]\d", text[end:])
        return not inner and _is_whole(text, start, end)
    return not any(
        (left.isdigit() and right.isdigit())
        or (left.isalpha() and right.isalpha() and not (run_in or (left.islower() and right.isupper())))
        for left, right in _sides(text, start, end)
    )
