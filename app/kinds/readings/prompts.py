"""What to ask a volunteer about a reading. It rests on their own value alone, and quotes no other."""

import re

from app.core.observations.budget import NEAR_CERTAIN
from app.inference.readings import naming
from app.inference.readings.corrections import MOST_DECIMALS
from app.inference.readings.reasons import UNTRAINED
from app.inference.wording import PROBABLY, is_worth_naming
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program, Quantity

# Lack of precision is for training, and not for a question at each reading.
_TRIFLES = ("imprecise", "meniscus", "overestimate", "underestimate", "too_high", "too_low")
_QUESTIONS = {
    "false_zero": "Did you measure 0? If you could not take a reading, please leave it out.",
    "stuck": "This is the same as the reading before. Is it a fresh one?",
    "several_days": "Is this the total of several days? If so, please say how many.",
    "wrong_day": "Is the date right? A total goes under the day on which you read it.",
}
_SMALL, _GROSS = 0.1, 5  # a miss as a share of the value, and as a factor
_POWER = re.compile(r"(\d+)_times_too_(large|small)")
_NUMBERED = re.compile(r"_\d+$")  # a second line of the same name


def prompt(program: Program, row: Observation, score: Row) -> Row | None:
    quantity, value = program.quantity(row.quantity), row.value or 0
    chances: dict[str, float] = {}
    for name, chance in score["error_types"].items():
        if (code := _NUMBERED.sub("", name)) not in ("none", *_TRIFLES):
            chances[code] = chances.get(code, 0) + chance
    is_possible, error = quantity.allows(value), sum(chances.values())
    if is_possible and error <= PROBABLY:
        return None
    code = max(chances, key=chances.__getitem__)
    if is_possible and not _is_clear(row, score, quantity, 0 if code == "unknown" else chances[code]):
        return None
    if is_worth_naming(chances[code], error):
        if not row.qualifier and (slip := _slip(code, value, quantity)):
            return slip
        if is_possible and code in _QUESTIONS:
            return _ask(code, _QUESTIONS[code])
    said = f"{value:,.10g} {quantity.unit}"
    if is_possible:
        return _ask(
            "unknown", f"{said} is unexpected. Please look again at the reading, and at what you typed."
        )
    allowed = f"{quantity.minimum:,.10g} to {quantity.maximum:,.10g} {quantity.unit}"
    return _ask("out_of_range", f"{said} is outside the range of {allowed}. Please look again.")


def _is_clear(row: Observation, score: Row, quantity: Quantity, named: float) -> bool:
    """Whether a second look could see the error. `named` is the chance of its type, if it has one."""
    value, median = abs(row.value or 0), abs(score["true_value"]["median"])
    if UNTRAINED in score["reasons"]:  # it does not know yet how far careful people differ, nor sites
        if row.event:
            return named >= NEAR_CERTAIN or (not named and max(value, median) > _GROSS * min(value, median))
        if not named and row.prior_sd is None:
            return False
    miss = score["expected_error"] / score["error_probability"]
    return bool(named) or miss > min(_SMALL * value, _SMALL / 5 * (quantity.maximum - quantity.minimum))


def _slip(code: str, value: float, quantity: Quantity) -> Row | None:
    """The suggestion is plain arithmetic. The model's own may be sharpened by someone else's reading."""
    others = {
        naming.slip_name(other, line[0]): (other, line)
        for other, line in naming.conversions(quantity.unit).items()
    }
    if code in others:
        other, (slope, offset) = others[code]
        question, meant = f"Did you read {other}?", (value - offset) / slope
        if offset or slope not in (0.01, 0.1, 10, 100):  # more digits than were read would be false precision
            meant = float(f"{meant:.3g}") if abs(meant) < 100 else round(meant)
    elif code == "sign":
        question, meant = "Is the minus sign right?" if value < 0 else "Is a minus sign missing?", -value
    elif power := _POWER.fullmatch("10_times_too_small" if code == "unit" else code):
        question = "Is the decimal point in the right place?"
        meant = value / int(power[1]) if power[2] == "large" else value * int(power[1])
    else:
        return None
    meant = round(meant, MOST_DECIMALS)
    if meant == value or not quantity.allows(meant):
        return None
    lead = "That would be" if code in others else "You may have meant"
    return _ask(code, f"{question} {lead} {meant:,.10g} {quantity.unit}.", meant)


def _ask(code: str, text: str, suggestion: float | None = None) -> Row:
    return {"code": code, "text": text, "suggestion": suggestion}
