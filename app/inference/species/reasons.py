"""A record's score in plain words, and what to tell an observer."""

from dataclasses import dataclass
from math import isnan
from typing import Any

from app.inference.species.adaptive.constants import RARE_HERE
from app.inference.wording import POSSIBLY, doubt, is_worth_naming

UNTRAINED = "No model has been trained yet, so there is too little data to judge this record."
REPEATED = 0.02  # the probability from which an earlier mistake is mentioned


@dataclass(slots=True)
class Facts:
    """Of one record. The fields of `Rates` and `Judged` come first, in their order."""

    frequency: float
    reports: int
    lists: int
    kilometres: int
    days: int
    error_probability: float
    worth: float
    rare: bool
    high_count: bool
    by_habitat: float
    seen: int
    missed: int
    confirmed: bool
    repeated: float
    too_high: float
    typical_count: float
    instead: dict[str, float] | None
    count: float
    expertise: float
    vague: bool
    new: bool
    untrained: bool


def correction(facts: Facts, instead: dict[str, float]) -> dict[str, Any] | None:
    """The one species that the record's reason names, if any stands out. `instead` is likeliest first."""
    name = next(iter(instead), None)
    if name is None or facts.vague or not is_worth_naming(instead[name], facts.error_probability):
        return None
    return {"value": name, "probability": instead[name]}


def reasons(facts: Facts, named: dict[str, Any] | None, spelt_like: list[str]) -> list[str]:
    if facts.vague and not facts.untrained:
        return ["This names no one species, so it is not checked, and implies no absence."]
    doubted, unusual = facts.error_probability >= 0.05, facts.rare
    said = _doubts(facts, named)
    if facts.high_count and facts.too_high <= POSSIBLY:
        usual = f"the usual {facts.typical_count:,.0f} or so"
        said.append(f"A count of {facts.count:,.0f} is among the highest yet, and far above {usual}.")
    if facts.repeated >= REPEATED:
        said.append("This species was found wrong on another of this observer's lists.")
    if facts.untrained:
        return [*said, UNTRAINED]
    if facts.rare and facts.worth and not facts.new:
        said.append(
            f"A rarity: expected on under 1 in {1 / RARE_HERE:.0f} of all lists, or of lists like this."
        )
    if facts.new:
        said.append("This name is new to the program.")
        said += [f"Is it a misspelling of {name}?" for name in spelt_like]
    else:
        said.append(_rarity(facts))
    if doubted and not (unusual or facts.new) and facts.by_habitat < 0.1:
        said.append("It does not fit this habitat and date, or the other species on the list.")
    if facts.confirmed:
        said.append("A reviewer confirmed it on another visit to this site.")
    elif facts.seen and (doubted or unusual):
        said.append(f"Also reported on {_plural(facts.seen, 'other visit')} to this site.")
    elif facts.missed and doubted:
        said.append(f"Not found on {_plural(facts.missed, 'other visit')} to this site.")
    if (doubted or unusual) and facts.expertise > 0.5:
        said.append(
            "This observer's record is that of an expert."
            if facts.expertise > 0.8
            else "This observer's record is fair."
        )
    elif doubted or unusual:
        said.append("This observer's record does not yet show expertise.")
    return said


def observer_message(lists: int, per_hour: float | None, pairs: list[tuple[str, str]]) -> str:
    if not lists:
        return "Welcome! Complete checklists, with their duration, help the most."
    said = [f"Thank you for your {_plural(lists, 'checklist')}."]
    if per_hour is not None:
        said.append(f"You find about {per_hour:.0f} species in an hour.")
    said += [f"Take a second look at {reported}: it may have been {present}." for present, reported in pairs]
    return " ".join(said)


def _doubts(facts: Facts, named: dict[str, Any] | None) -> list[str]:
    """What may be wrong, likeliest first."""
    error = facts.error_probability
    found = [(named["probability"], f"a mistake for {named['value']}", ".")] if named else []
    if facts.too_high > POSSIBLY:
        high = f"count of {facts.count:,.0f} is far above the usual {facts.typical_count:,.0f} or so."
        if error < POSSIBLY:
            return [f"A {high}"]
        found.append((min(facts.too_high, error), "miscounted", f": a {high}"))
    if not found:
        return [f"{doubt(None, 0, error)}."] if error >= POSSIBLY else []
    (chance, label, end), *others = sorted(found, reverse=True)
    return [doubt(label, chance, error) + end, *(f"Possibly {label}{end}" for _, label, end in others)]


def _rarity(facts: Facts) -> str:
    if isnan(facts.frequency):
        return "There is too little data to say how often it is reported here at this time of year."
    where = f"within {facts.kilometres} km" if facts.kilometres else "in this region"
    start = "Unusual: on" if facts.rare and not facts.worth else "On"
    return (
        f"{start} {facts.reports:,} of {facts.lists:,} complete lists {where} "
        f"and within {facts.days} days of this time of year."
    )


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
