"""Finding a question among a submission's answers, and reading its answer."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from app.common.memory import text_cache
from app.common.problems import Refusal
from app.files import values
from app.files.table import key

# What Enketo, the form in a browser, writes where it does not know these.
_UNKNOWN = re.compile(
    r"(username|deviceid|email|phonenumber|simserial|subscriberid) not found", re.IGNORECASE
)
# Kobo names a question whose label starts with a digit like _1_Name.
_OWN = re.compile(r"_\D|meta/|formhub/|.*@odata")

_key = text_cache(10_000)(key)


class Answers:
    """Those that bear on a reading: of its round of a repeat, if it has one, and then those around that."""

    def __init__(self, layers: Sequence[Mapping[str, str]]) -> None:
        self.own, self._layers = layers[0], layers

    def path(self, field: str, question: str) -> str | None:
        return next(filter(None, (path_of(field, question, layer) for layer in self._layers)), None)

    def first(self, field: str, questions: Sequence[str], taken: Collection[str] = ()) -> str | None:
        """The first that is answered, or else the first that is there: Central lists skipped questions."""
        found = []
        for question in questions:
            if (path := self.path(field, question)) and path not in taken:
                if not is_skipped(self.text(path)):
                    return path
                found.append(path)
        return next(iter(found), None)

    def text(self, path: str) -> str:
        return next(layer[path] for layer in self._layers if path in layer)

    def read(self, field: str, path: str | None, read: Callable[[str], Any]) -> Any:
        """None for a question that was skipped."""
        text = self.text(path) if path else ""
        # A person or a place may be called NA.
        if is_skipped(text) or (read is not values.read_id and values.is_missing(text)):
            return None
        try:
            return read(text)
        except ValueError as error:
            raise Refusal(f"{field}: {error}") from None

    def lack(self, field: str, question: str | None) -> Refusal:
        """Why a field that is needed has nothing."""
        if question and self.path(field, question):
            return Refusal(f"{field}: the question {question!r} has no answer")
        lack = f"{question!r} is not among its answers" if question else "no question is mapped to it"
        found = ", ".join([path for layer in self._layers for path in layer if is_asked(path)][:40])
        return Refusal(f"{field}: {lack}. It has: {found or 'nothing'}.")


def is_skipped(text: str) -> bool:
    return text.strip() in ("", "NaN") or bool(_UNKNOWN.fullmatch(text.strip()))


def is_asked(path: str) -> bool:
    """Whether it is one of the form's questions, and not its server's bookkeeping."""
    return not _OWN.match(path)


def path_of(field: str, question: str, answers: Mapping[str, str]) -> str | None:
    """Find a question by its whole path or its last part, however it is spelt."""
    if question in answers:
        return question
    wanted = _key(question)
    found = [path for path in answers if _key(path) == wanted]
    found = found or [path for path in answers if _key(path.rpartition("/")[2]) == wanted]
    found = [path for path in found if not is_skipped(answers[path])] or found[:1]
    if len(found) > 1:
        raise Refusal(
            f"{field}: {question!r} could be {found[0]!r} or {found[1]!r}. Map it by its whole path."
        )
    return found[0] if found else None
