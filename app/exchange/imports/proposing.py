"""The quantities that a file seems to hold, each with a unit and a range, for a person to confirm."""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice

import numpy as np

from app.exchange.imports.schemas import Proposal
from app.files import units, values
from app.files.layout import stem_and_ending
from app.files.survey import Survey
from app.files.table import key
from app.inference.common import Floats

MOST = 60
CHUNKS = 10  # of a large file, which are enough

_NO_MEASURE = re.compile(
    r"(.*_)?(id|no|nr|number|row|index|year|month|day|date|time|code|key|version|lat|lon|x|y)\d*|_.*"
)
_TOTAL = re.compile(r"rain|precip|prcp|snowfall|new_snow")
_STORM = {units.plain(unit): amount for unit, amount in (("mm", 300), ("cm", 30), ("in", 12))}
_USUAL_UNITS = {
    r"(.*_)?ph(_.*)?": "pH",
    r"turb.*": "NTU",
    r"(sp_?|specific_)?cond.*": "µS/cm",
    r"do|tp|tn|tss|.*(oxygen|phosph|nitr|chloride).*": "mg/L",
    r"secchi.*": "m",
}
_SPELT = {
    "ph": "pH",
    "c": "°C",
    "celsius": "°C",
    "f": "°F",
    "fahrenheit": "°F",
    "mg/l": "mg/L",
    "us/cm": "µS/cm",
}


def propose(survey: Survey, usual_unit: str = "") -> list[Proposal]:
    """`usual_unit` is that of the values whose file states none."""
    layout = survey.layout
    found = _by_label(survey) if survey.labels and "value" in layout.places else _by_column(survey)
    made: list[Proposal] = []
    names = Counter(map(key, layout.setting.quantities))
    # Of two columns for one thing, the one that was worked out from the other has more digits.
    for column, (unit, cells) in sorted(
        found.items(), key=lambda one: -sum(n for text, n in one[1][1].items() if 0 < len(text) < 8)
    ):
        if proposal := _proposal(survey, column, unit, cells, usual_unit):
            names[key(proposal.name)] += 1
            if (turn := names[key(proposal.name)]) > 1:
                proposal.name, proposal.likely = f"{proposal.name}_{turn}", False
            made.append(proposal)
    order = list(found)
    return sorted(made[:MOST], key=lambda one: order.index(one.column))


def _by_column(survey: Survey) -> dict[str, tuple[str, Counter[str]]]:
    layout = survey.layout
    free = layout.unused() | (
        {layout.places["value"]: layout.name("value")}
        if "value" in layout.places and not layout.measures
        else {}
    )
    cells: dict[int, Counter[str]] = {at: Counter() for at in free}
    for chunk in islice(survey.chunks(), CHUNKS):
        for at in free:
            cells[at].update(chunk.column(at))
    usual = dict.fromkeys(layout.format.quantities, layout.format.unit)
    return {name: (survey.ending_of(at) or usual.get(name, ""), cells[at]) for at, name in free.items()}


def _by_label(survey: Survey) -> dict[str, tuple[str, Counter[str]]]:
    """Each with the values that are in its commonest unit."""
    found: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    known = survey.quantities()
    for chunk in islice(survey.chunks(), CHUNKS):
        given = survey.column("unit", chunk) if "unit" in survey.places else [""] * len(chunk.rows)
        for label, unit, text in zip(
            survey.column("quantity", chunk), given, survey.column("value", chunk), strict=True
        ):
            if label in survey.labels and label not in known and not values.is_missing(text):
                found[label]["" if unit == "None" else unit.strip()][text] += 1
    return {label: max(each.items(), key=lambda one: one[1].total()) for label, each in found.items()}


def _proposal(survey: Survey, column: str, unit: str, cells: Counter[str], otherwise: str) -> Proposal | None:
    """None if the cells are not mostly numbers."""
    given = [
        text
        for text in cells
        if not (values.is_missing(text) or values.is_missing_code(text) or values.qualifier_of(text))
    ]
    mark = values.decimal_mark(given[:2_000]) or "."
    numbers, suffixes = {}, Counter[str]()
    for text in given:
        with suppress(ValueError):
            number, suffix = values.split_amount(text, mark)
            if not suffix or units.is_known(suffix):
                numbers[text] = number
                suffixes[suffix] += cells[text]
    if not numbers or 5 * suffixes.total() < 4 * sum(map(cells.__getitem__, given)):
        return None
    stem = column if survey.labels else stem_and_ending(column)[0]
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", stem))
    name = "_".join(words).lower()[:60] or "reading"
    usual = next((usual for pattern, usual in _USUAL_UNITS.items() if re.fullmatch(pattern, name)), "")
    unit = unit or suffixes.most_common(1)[0][0] or otherwise
    unit = unit.lower() if unit.isupper() and unit.lower() in ("mm", "cm", "m", "in", "ft") else unit
    unit, is_guess = _SPELT.get(units.plain(unit), unit) or usual, not unit and usual != "pH"
    sample = np.sort(np.repeat(list(numbers.values()), [cells[text] for text in numbers]))
    low, high = robust_range(sample, name, unit)
    # A storm is rare, and far beyond the rest. It is for the neighbours to judge, and not for the range.
    if accumulates := bool(_TOTAL.search(name)):
        high = max(high, _STORM.get(units.plain(unit), 0))
    outside = np.unique(sample[(sample < low) | (sample > high)]).tolist()
    is_numbering = len(numbers) == len(sample) > 20 and bool(np.all(np.diff(sample) == 1))
    return Proposal(
        name=name,
        column=column,
        unit=unit,
        is_unit_guessed=is_guess,
        minimum=low,
        maximum=high,
        accumulates=accumulates,
        values=len(sample),
        outside=outside if len(outside) <= 5 else outside[:2] + outside[-3:],
        likely=bool(unit) and not (is_numbering or _NO_MEASURE.fullmatch(name) or column.startswith("_")),
    )


def robust_range(ordered: Floats, name: str, unit: str) -> tuple[float, float]:
    """Room for all that is real, and for more than the file happens to hold, but not for its stray values."""
    if unit == "pH":
        return 0, 14
    if unit in ("°C", "°F"):
        # One season's file must leave room for the others.
        ends = (-5, 40) if re.search("water|stream|lake|river|sea", name) else (-50, 55)
        low, high = (5 * round(values.convert(end, "°C", unit) / 5) for end in ends)
        fewest, most = np.quantile(ordered, (0.05, 0.95), method="nearest")
        return min(low, 5 * math.floor(fewest / 5)), max(high, 5 * math.ceil(most / 5))
    top, negative = _reach(ordered[ordered > 0]), -ordered[ordered < 0][::-1]
    if unit == "%" and np.quantile(ordered, 0.95) <= 100 and not re.search("sat|oxygen|^do", name):
        top = 100
    return -_reach(negative) if len(negative) > max(2, 0.02 * len(ordered)) else 0, top


def _reach(positive: Floats) -> float:
    """A round number beyond the upper tail, as far as that goes on without a gap and keeps to its shape."""
    if not len(positive):
        return 1
    middle, upper = np.quantile(positive, (0.5, 0.95), method="lower")
    # Among few values, wide gaps are natural.
    gap, spread = (2.5, 1.5) if len(positive) >= 200 else (5, 2.2)
    tail = positive[(positive >= upper) & (positive <= upper * max(upper / middle, spread) ** 2)]
    steps = np.flatnonzero(tail[1:] > gap * tail[:-1])
    reach = float(tail[steps[0] if len(steps) else -1]) * spread
    size = 10.0 ** math.floor(math.log10(reach))
    return float(
        f"{next(step * size for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if step * size >= reach):.2g}"
    )
