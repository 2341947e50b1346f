"""Numbers, units and text as people type them. A cell that cannot be read raises ValueError."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Literal

from babel import Locale
from babel.numbers import parse_decimal

from app.files import units

Mark = Literal[".", ","]

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "--", "–", "—"})
QUALIFIERS = {
    word: qualifier
    for qualifier, words in {
        "trace": "t tr trace",
        "at_most": "< <= ≤ atmost bdl bql nd <dl <lod <loq <mdl <rl notdetected nondetect belowdetection "
        "belowdetectionlimit belowreportinglimit presentbelowquantificationlimit detectednotquantified "
        "notdetectedatdetectionlimit notdetectedatreportinglimit",
        "at_least": "> >= ≥ atleast aql presentabovequantificationlimit aboveoperatingrange",
    }.items()
    for word in words.split()
}

# Arabic decimal and thousands marks are never ambiguous, so they become a point and a space.
_SIGNS = str.maketrans("٫٬．，−–－\u00a0\u2009\u202f＜＞", ". .,---   <>")
_SWISS_THOUSANDS = re.compile(r"(?<=\d)['’](?=\d{3})")
_PLAIN = re.compile(r"-?\d{1,15}(\.\d+)?")
_AMOUNT = re.compile(
    r"([-+]?[.,]?\d(?:[\d., ]*\d)?[.,]?(?:[eE][-+]?\d+)?) *([^\d_.,]\D*(?:[23](?:/s)?|100 ?m[lL])?)?"
)
_BOUND = re.compile(r"(<=?|>=?|≤|≥)?\s*(.*)", re.DOTALL)
_LOCALES: dict[Mark, tuple[str, ...]] = {".": ("en", "en_IN"), ",": ("de",)}  # India has 1,25,000
_locale = cache(Locale.parse)
_MISSING_NUMBER = re.compile(r"[-−]9999?([.,]0*)?( *[^\d.,]+)?")
_MISSING_CODE = re.compile(r"[-−](99+([.,][09]*)?|9[.,]99+0*)( *[^\d.,]+)?")
_SIGNED = re.compile(r"[-+][\d.,]*([eE][-+]?\d+)?")
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False)
PRESENCE = dict.fromkeys(("present", "detected", "seen", "observed", "found", "heard"), True)
PRESENCE |= {f"not{word}": False for word in PRESENCE} | {"absent": False, "undetected": False}
PRESENT = _FLAGS | PRESENCE | {"x": True, "p": True, "a": False}  # in a column that is known to say so


def read_value(
    text: str, unit: str, mark: Mark | None = None, given: str = "", limit: float | None = None
) -> tuple[float, str | None]:
    """A reading in the quantity's `unit`, and its qualifier.

    `given` is the unit of a bare number, and `limit` what a bare `BDL` is at most.
    """
    if qualifier := qualifier_of(text):
        return bound_of(text, qualifier, limit if qualifier == "at_most" else None), qualifier
    sign, bare = _bounded(text)
    return read_amount(bare, unit, mark, given), QUALIFIERS.get(sign)


def read_amount(text: str, unit: str, mark: Mark | None = None, given: str = "") -> float:
    """The same, where no bound or trace will do."""
    number, written = _amount(text, mark)
    return convert(number, written or given, unit)


def read_spread(text: str, unit: str, mark: Mark | None = None, given: str = "") -> float:
    """A difference between two amounts: 1 °C of it is 1.8 °F, and not 33.8."""
    number, written = split_amount(text, mark)
    amount, zero = (convert(one, written or given, unit) for one in (number, 0))
    return round(amount - zero, 9) if zero else amount


def read_degrees(axis: str, text: str) -> float:
    """A `latitude` or a `longitude`. Degrees have no thousands, so either mark is the decimal one."""
    text, signs = text.strip().upper(), {"N": 1, "S": -1} if axis == "latitude" else {"E": 1, "W": -1}
    if text[-1:] in signs and text[0].isdigit():
        return signs[text[-1]] * read_degrees(axis, text[:-1])
    return read_number(text.replace(",", ".").removesuffix("°"))


def qualifier_of(text: str) -> str | None:
    """Of a cell that is only a word or a sign."""
    return None if text[-1:].isdigit() else QUALIFIERS.get(re.sub(r"[\s._*-]", "", text[:100]).casefold())


def bound_of(text: str, qualifier: str, limit: float | None) -> float:
    """The value of a reading that has a qualifier and no number."""
    if qualifier == "trace":
        return 0.0
    if limit is None:
        or_else = ", or give the quantity a detection limit" * (qualifier == "at_most")
        example = "<0.05" if or_else else ">200"
        raise ValueError(f"{quoted(text)} needs its limit: write it as {example}{or_else}")
    return limit


def split_amount(text: str, mark: Mark | None = None) -> tuple[float, str]:
    """The number in a cell, less any sign of a bound, and the unit written after it."""
    return _amount(_bounded(text)[1], mark)


def read_number(text: str, mark: Mark | None = None) -> float:
    """A number with no unit. `mark` settles what 1,250 and 1.250 are, if the column has shown it."""
    number, written = _amount(text, mark)
    if written:
        raise ValueError(f"{quoted(text)} is not a number")
    return number


def convert(number: float, given: str, unit: str) -> float:
    if not given:
        return number
    if (line := units.converter(given, unit)) is None:
        raise ValueError(f"the unit {quoted(given)} cannot be converted to {unit}")
    if line == (1, 0):
        return number
    # Twelve digits drop the binary noise, so that 1.1 cm equals a typed 11 mm, and 32 °F is 0 °C.
    converted = number * line[0] + line[1]
    if not math.isfinite(converted):
        raise ValueError(f"{number:g} {given} is too large a number")
    return float(f"{round(converted, 9) if line[1] else converted:.12g}") + 0.0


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
    found = len(text) <= 100 and _AMOUNT.fullmatch(_bounded(text)[1])
    return list(_readings(found[1])) if found and ("." in found[1] or "," in found[1]) else []


def decimal_mark(column: Iterable[str]) -> Mark | None:
    """The one decimal mark that a column's cells show, if they do."""
    shown = {marks[0] for marks in map(marks_of, set(column)) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


def read_flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.strip().casefold())) is None:
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return flag


def read_presence(text: str) -> bool:
    word = re.sub(r"[\s_]|-(?!\d)", "", text[:100]).casefold()
    if (present := PRESENT.get(word)) is None:
        raise ValueError(f"{quoted(text)} says neither present nor absent")
    return present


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


def unguard_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and guard_cell(text[1:]) == text else text


def quoted(text: str) -> str:
    """A user's text, short and printable, for a message."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _bounded(text: str) -> tuple[str, str]:
    """The sign of a bound, if the cell starts with one, and the rest."""
    if text[:1].isdigit() and text[-1:].isdigit() and text.isascii() and "'" not in text:
        return "", text
    found = _BOUND.match(_SWISS_THOUSANDS.sub(" ", text.translate(_SIGNS)).strip())
    assert found
    return found[1] or "", found[2]


def _amount(text: str, mark: Mark | None) -> tuple[float, str]:
    if len(text) > 100:
        raise ValueError(f"{quoted(text)} is too long for a number")
    if mark != "," and _PLAIN.fullmatch(text):
        return float(text), ""
    sign, bare = _bounded(text)
    if sign or not (found := _AMOUNT.fullmatch(bare)) or not (numbers := _readings(found[1])):
        raise ValueError(f"{quoted(text)} is not a number")
    if mark not in numbers:
        if len(numbers) == 2 and "," in found[1]:
            either = f"{numbers[',']:g} or {numbers['.']:g}"
            raise ValueError(f"{quoted(text)} is ambiguous: it is {either}, as the decimal mark is not known")
        mark = next(iter(numbers))
    if not math.isfinite(numbers[mark]):
        raise ValueError(f"{quoted(text)} is too large a number")
    return numbers[mark], found[2] or ""


def _readings(digits: str) -> dict[Mark, float]:
    """What they come to under each decimal mark that they fit."""
    digits = "".join(str(unicodedata.decimal(each, each)) for each in digits.removeprefix("+"))
    numbers: dict[Mark, float] = {}
    for mark, locales in _LOCALES.items():
        grouped = digits.replace(" ", "," if mark == "." else ".")
        for locale in locales:
            with suppress(ValueError, ArithmeticError):
                numbers[mark] = float(parse_decimal(grouped, _locale(locale), strict=True))
                break
    return numbers
