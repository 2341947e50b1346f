"""The chances at which every model's sentences change their words."""

PROBABLY = 0.5  # said only above this
POSSIBLY = 0.1  # from here on, a reason leads with the doubt
_LEAST_SHARE = 1 / 3


def is_worth_naming(correction: float, error: float) -> bool:
    """A correction is named only for a doubted observation, and only if it is a fair part of that doubt."""
    return error >= POSSIBLY and correction >= _LEAST_SHARE * error


def doubt(label: str | None, chance: float, error: float) -> str:
    """A doubt without its full stop. `chance` is that of the `label`, and `error` that of any mistake."""
    if error <= PROBABLY:
        return f"Possibly {label or 'wrong'}"
    if label is None:
        return "Probably wrong"
    return f"Probably {label}" if chance > PROBABLY else f"Probably wrong, and possibly {label}"
