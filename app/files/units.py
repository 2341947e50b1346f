"""Units as people spell them. Pint converts, but never sees their text: it reads `pH` as picohenries."""

import re
import unicodedata
from functools import cache
from itertools import product
from typing import Any

from app.common.memory import text_cache

_LENGTHS = {
    "millimeter": "mm millimetre millimetres millimeter millimeters мм मिमी",
    "centimeter": "cm centimetre centimetres centimeter centimeters см सेमी",
    "meter": "m metre metres meter meters",
    "kilometer": "km",
    "inch": 'in inch inches " ” ′′',
    "foot": "ft foot feet",
}
_TEMPERATURES = {"degC": "c celsius centigrade", "degF": "f fahrenheit", "kelvin": "k kelvin"}
_MASSES = ("g", "mg", "ug", "ng")
_VOLUMES = {"l": "liter", "ml": "milliliter", "dl": "deciliter", "m3": "meter**3"}
_CONDUCTANCES = {"s": "S", "ds": "dS", "ms": "mS", "us": "uS", "mmho": "mS", "umho": "uS", "umhos": "uS"}
_FOR_PINT = {
    **{name: unit for unit, names in (_LENGTHS | _TEMPERATURES).items() for name in names.split()},
    **{f"{mass}/{name}": f"{mass}/{_VOLUMES[name]}" for mass, name in product(_MASSES, _VOLUMES)},
    **{f"{name}/{per}": f"{_CONDUCTANCES[name]}/{per}" for name, per in product(_CONDUCTANCES, ("cm", "m"))},
    "ppm": "mg/liter",  # as in water
    "ppb": "ug/liter",
}
# Units that convert to nothing, but have several spellings.
_SAME = {
    name: names.split()[0]
    for names in ("ph su stdunits standardunits phunits", "ppt ppth ‰ 0/00", "% percent", "ntu", "psu pss")
    for name in names.split()
}
# A question mark is what a degree sign or a micro sign becomes in a narrower encoding.
_RESPELT = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"[\s.]|@25.*", ""),
        (r"^(°|o|˚|\?|deg(rees?)?_?)(?=[cfk])", ""),
        (r"^(μ|micro|\?(?=[sg]/))", "u"),
    )
]


def plain(name: str) -> str:
    """A unit without its spelling."""
    name = unicodedata.normalize("NFKC", name[:100]).casefold()
    bare = name
    for pattern, instead in _RESPELT:
        bare = pattern.sub(instead, bare)
    return _SAME.get(bare, bare) if bare in _FOR_PINT or bare in _SAME else re.sub(r"[\s.°]", "", name)


def is_known(name: str) -> bool:
    return plain(name) in _FOR_PINT or plain(name) in _SAME


@text_cache(1_000)
def converter(given: str, unit: str) -> tuple[float, float] | None:
    """The factor and the offset that turn one into the other, if any do."""
    source, target = (_FOR_PINT.get(plain(name), plain(name)) for name in (given, unit))
    if source == target:
        return 1, 0
    return _line(source, target) if {plain(given), plain(unit)} <= _FOR_PINT.keys() else None


@cache
def _line(source: str, target: str) -> tuple[float, float] | None:
    zero, thousand = (_registry().Quantity(number, source) for number in (0, 1000))
    if not zero.is_compatible_with(target):
        return None
    return (thousand.m_as(target) - zero.m_as(target)) / 1000, zero.m_as(target)


@cache
def _registry() -> Any:
    """It takes half a second, which only a process that converts something should spend."""
    import pint

    return pint.UnitRegistry()
