"""Writing CSV that a spreadsheet shows, and that an import reads back, as it was meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from app.files.values import guard, is_missing


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def cell(value: Any) -> Any:
    """Text never becomes a formula, and numbers stay numbers."""
    if type(value) is str:
        return guard(value)
    if type(value) is float and value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        # Written plainly, a real -9999 would be read back as missing.
        return f"{value:.3e}" if whole < 0 and is_missing(str(whole)) else whole
    return str(value).lower() if type(value) is bool else value
