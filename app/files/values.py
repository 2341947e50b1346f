"""Numbers, units and text as people type them. A cell that cannot be read raises ValueError."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Mark = Literal[".", ","]

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "--", "–", "—"})
MILLIMETRES = {
    name: size
    for size, names in {
        1.0: "mm millimetre millimetres millimeter millimeters мм मिमी",
        10.0: "cm centimetre centimetres centimeter centimeters см सेमी",
        1000.0: "m metre metres meter meters",
        25.4: 'in inch inches " ” ′′',
        304.8: "ft foot feet",
    }.items()
    for name in names.split()
}

# Arabic decimal and thousands marks are never ambiguous, so they become a point and a space.
_SIGNS = str.maketrans("٫٬．，−–－\u00a0\u2009\u202f", ". .,---   ")
_SWISS_THOUSANDS = re.compile(r"(?<=\d)['’](?=\d{3})")
_PLAIN = re.compile(r"-?\d{1,15}(\.\d+)?")
_AMOUNT = re.compile(r"([-+]?[.,]?\d(?:[\d., ]*\d)?[.,]?(?:[eE][-+]?\d+)?) *([^\d_.,]\D*[23]?(?:/s)?)?")
_SHAPES: dict[Mark, re.Pattern[str]] = {
    ".": re.compile(r"[-+]?(\d*|(?!0)\d{1,3}([, ]\d{3})+|\d\d?(,\d\d)+,\d{3})(\.\d*)?([eE].+)?"),
    ",": re.compile(r"[-+]?(\d*|(?!0)\d{1,3}([. ]\d{3})+)(,\d*)?([eE].+)?"),
}
_MISSING_NUMBER = re.compile(r"[-−]9999?([.,]0*)?( *[^\d.,]+)?")
_MISSING_CODE = re.compile(r"[-−](99+([.,][09]*)?|9[.,]99+0*)( *[^\d.,]+)?")
_SIGNED = re.compile(r"[-+][\d.,]*([eE][-+]?\d+)?")
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False)


def read_value(text: str, unit: str, mark: Mark | None = None, given: str = "") -> tuple[float, str | None]:
    """A reading in the program's `unit`, and its qualifier. `given` is the unit of a bare number."""
    text = text.strip()
    if text.casefold() in ("t", "tr", "trace"):
        return 0.0, "trace"
    bare = text.removeprefix(">=").removeprefix(">").removeprefix("≥")
    number, written = _amount(bare, mark)
    return convert(number, written or given, unit), None if bare == text else "at_least"


def read_number(text: str, mark: Mark | None = None) -> float:
    """A number with no unit. `mark` settles what 1,250 and 1.250 are, if the column has shown it."""
    number, written = _amount(text, mark)
    if written:
        raise ValueError(f"{quoted(text)} is not a number")
    return number


def convert(number: float, given: str, unit: str) -> float:
    if not given:
        return number
    source, target = (unicodedata.normalize("NFKC", name).casefold().strip(" .°") for name in (given, unit))
    if source == target:
        return number
    if source not in MILLIMETRES or target not in MILLIMETRES:
        raise ValueError(f"the unit {quoted(given)} cannot be converted to {unit}")
    # Twelve digits drop the binary noise, so that 1.1 cm equals a typed 11 mm.
    return float(f"{number * MILLIMETRES[source] / MILLIMETRES[target]:.12g}")


def is_blank(text: str) -> bool:
    """Whether a file's cell is empty, or holds a word for no data."""
    return text.strip().casefold() in MISSING_WORDS


def is_missing(text: str) -> bool:
    """The same for a column of numbers, where -9999 and -999 also mean no data."""
    return is_blank(text) or ("999" in text and bool(_MISSING_NUMBER.fullmatch(text.strip())))


def is_missing_code(text: str) -> bool:
    """Such as -99 or -99.99, which mean no data only where they cannot be a measurement."""
    return bool(_MISSING_CODE.fullmatch(text.strip()))


def marks_of(text: str) -> list[Mark]:
    """The decimal marks under which a cell is a well-formed number. Empty if it shows no mark."""
    found = _AMOUNT.fullmatch(_plain(text).lstrip(">=≥ "))
    if not found or not ("." in found[1] or "," in found[1]):
        return []
    return [mark for mark, shape in _SHAPES.items() if shape.fullmatch(found[1])]


def decimal_mark(column: Iterable[str]) -> Mark | None:
    """The one decimal mark that a column's cells show, if they do."""
    shown = {marks[0] for marks in map(marks_of, set(column)) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


def read_flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.strip().casefold())) is None:
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return flag


def read_text(text: str) -> str:
    """A cell's text, undoing `guard`."""
    if text.startswith("'") and guard(text[1:]) == text:
        return text[1:]
    return unicodedata.normalize("NFC", text.strip("\0").strip())


def read_id(text: str) -> str:
    """Ids are text, so 007 is not 7. But 12.0 is a spreadsheet's way to write 12."""
    text = text.strip() if text[:1] != "'" else text
    return text[:-2] if _WHOLE_WITH_POINT.fullmatch(text) else read_text(text)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, or that reading it back would change."""
    bare = text.lstrip("'")
    if bare and (
        bare.startswith(_FORMULA_STARTS)
        or bare != bare.strip()
        or bare.casefold() in MISSING_WORDS
        or _WHOLE_WITH_POINT.fullmatch(bare)
        or not unicodedata.is_normalized("NFC", bare)
    ):
        return "'" + text
    return text


def guard_cell(text: str) -> str:
    """The same for a cell of unknown type that is written out again: a negative number stays one."""
    text = text.strip()
    return "'" + text if text.startswith(_FORMULA_STARTS) and not _SIGNED.fullmatch(text) else text


def quoted(text: str) -> str:
    """A user's text, short and printable, for a message."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _plain(text: str) -> str:
    return _SWISS_THOUSANDS.sub(" ", text.translate(_SIGNS)).strip()


def _amount(text: str, mark: Mark | None) -> tuple[float, str]:
    """The number in a cell, and the unit written after it."""
    if len(text) > 100:
        raise ValueError(f"{quoted(text)} is too long for a number")
    if mark != "," and _PLAIN.fullmatch(text):
        return float(text), ""
    found = _AMOUNT.fullmatch(_plain(text))
    fitting = [each for each, shape in _SHAPES.items() if found and shape.fullmatch(found[1])]
    if not found or not fitting:
        raise ValueError(f"{quoted(text)} is not a number")
    digits = found[1]
    if mark not in fitting:
        if len(fitting) == 2 and "," in digits:
            either = f"{digits.replace(',', '.')} or {digits.replace(',', '')}"
            raise ValueError(f"{quoted(text)} is ambiguous: it is {either}, as the decimal mark is not known")
        mark = fitting[0]
    number = float(re.sub("[, ]" if mark == "." else "[. ]", "", digits).replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(f"{quoted(text)} is too large a number")
    return number, found[2] or ""
