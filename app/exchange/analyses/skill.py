"""Groups of observers who find species equally fast."""

import numpy as np

from app.common.problems import Refusal
from app.exchange.analyses.visits import Needs, Result, Tables, Visits, by_name
from app.inference.species.accumulation import (
    SkillGroups,
    curve_sums,
    fit_skill_groups,
    hard_species,
    skill_over_time,
)

DURATION = "duration_minutes"
NEEDS = Needs(of_visits=[DURATION], sites=False, species=True, observers=True, times=True)
LONGEST_BY_MONTH = 2 * 365 * 86400


def analyze(visits: Visits, n_groups: int | None) -> Result:
    visits = visits.usable(NEEDS)
    observer, minutes, found = visits.observer, visits.columns[DURATION], visits.detected.sum(axis=1)
    for row in np.flatnonzero(minutes < 0):
        raise Refusal(
            f"A list by {observer.names[observer.index[row]]!r} has a {DURATION} of {minutes[row]:g}."
        )
    sums = curve_sums(observer.index, minutes, found, len(observer))
    groups, tried = fit_skill_groups(sums, n_groups)
    membership, speed = groups.membership(sums), groups.species_per_hour(sums)
    best = membership.argmax(axis=1)
    hardest, rates = hard_species(membership[observer.index], visits.detected)
    hourly = groups.expected(np.array([60.0]))[:, 0]
    return {
        "groups": {
            name: {
                "observers": int((best == group).sum()),
                "intercept": float(groups.curves[group, 0]),
                "slope": float(groups.curves[group, 1]),
                "species_per_hour": float(hourly[group]),
            }
            for group, name in enumerate(groups.names)
        },
        "held_out_log_likelihood": tried,
        "minutes": np.quantile(minutes, [0.01, 0.99]).tolist(),
        "observers": {
            name: {
                "group": groups.names[best[one]],
                "probability": float(membership[one].max()),
                "lists": int(sums[one, 0]),
                "species_per_hour": float(speed[one]),
            }
            for one, name in enumerate(observer.names)
        },
        "over_time": _over_time(visits, groups),
        "hard_species": by_name([visits.species[place] for place in hardest], groups.names, rates.T),
        "warnings": [*visits.warnings, *visits.confounding()],
    }


def _over_time(visits: Visits, groups: SkillGroups) -> dict[str, dict[str, float]]:
    """Each observer's species in an hour, by month, or by year in a long record."""
    dated = ~np.isnan(visits.time)
    if not dated.any():
        return {}
    unit = "datetime64[M]" if np.ptp(visits.time[dated]) <= LONGEST_BY_MONTH else "datetime64[Y]"
    period = visits.time[dated].astype("datetime64[s]").astype(unit).astype(np.int64)
    minutes, found = visits.columns[DURATION][dated], visits.detected[dated].sum(axis=1)
    observers, periods, _, speeds = skill_over_time(
        groups, visits.observer.index[dated], period, minutes, found
    )
    history: dict[str, dict[str, float]] = {}
    for one, when, speed in zip(observers, periods.astype(unit), speeds.tolist(), strict=True):
        history.setdefault(visits.observer.names[one], {})[str(when)] = speed
    return history


def tables(result: Result) -> Tables:
    observers = []
    for name, row in sorted(result["observers"].items(), key=lambda item: -item[1]["species_per_hour"]):
        history = list(result["over_time"].get(name, {}).values()) or [None]
        observers.append({"observer": name, **row, "at_first": history[0], "lately": history[-1]})
    return {
        "Groups: species = intercept + slope × √minutes": [
            {"group": name, **row} for name, row in result["groups"].items()
        ],
        "Hard species: the share of lists that have them": [
            {"species": name, **row} for name, row in result["hard_species"].items()
        ],
        "Observers": observers,
    }
