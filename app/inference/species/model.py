"""A fitted model of a checklist program. It holds nothing of any one observer: that is in their profile."""

from collections import defaultdict
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.species import saving
from app.inference.species.accumulation import SkillGroups, curve_sums
from app.inference.species.data import Checklists
from app.inference.species.frequency import Frequency, Rates
from app.inference.species.judging import (
    CURVE,
    EVIDENCE,
    LABEL,
    LISTS,
    OWN_PAIRS,
    PAIRS,
    SPECIES,
    WIDTH,
    Judged,
    Method,
    Reader,
)
from app.inference.species.reasons import UNTRAINED, Facts, correction, observer_message, reasons
from app.inference.species.yu2013 import FROM_NOVICE, TwoStep

FORMAT = 1
MOST_RESPELT = 20  # new names in one call that are compared with every known one
TOLD_PAIR = 1.2  # with no verdict, an observer hears of a pair only once it shows in two records


@dataclass(frozen=True)
class ChecklistModel:
    method_name: str
    names: list[str]
    frequency: Frequency
    groups: SkillGroups  # one group with no curve, where no lists were timed
    method: Method
    typical_priorities: Floats  # 200 evenly spaced quantiles, which start the flag threshold
    summary: dict[str, Any]  # for people: counts, confusions, hard species

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def profiles(self, record: Checklists, labels: Floats, count: int | None = None) -> Floats:
        """(observers, WIDTH) from the first `count` lists, with the rest as other visits to their sites.

        `labels` has a row an observer: 1 for a known expert, -1 for a known novice, else 0.
        """
        rows, column = np.arange(len(record) if count is None else count), self._column(record)
        return self._with(blank_profiles(labels), record, column, rows, self.method.read(record, column))

    def score(self, lists: Checklists, profiles: Floats, count: int | None = None) -> "Scores":
        """Score the first `count` lists, with all the others as context.

        A record with a verdict is scored as if it had none.
        """
        count, column = len(lists) if count is None else count, self._column(lists)
        reader = self.method.read(lists, column)
        profiles = self._with(profiles, lists, column, np.flatnonzero(~lists.counted[:count]), reader)
        rates = self.frequency.rates(lists, column, count)
        observer = lists.observer[:count]
        return Scores(
            self,
            lists,
            rates,
            reader.judge(count, rates, profiles),
            profiles,
            self.method.expertise(profiles)[observer],
            np.array(self._group_names(profiles), object)[observer].tolist(),
        )

    def describe(self) -> dict[str, Any]:
        hourly = self.groups.expected(np.array([60.0]))[:, 0]
        groups = zip(self.groups.names, self.groups.shares, self.groups.curves, hourly, strict=True)
        described = [
            {
                "name": name,
                "share": share,
                "intercept": curve[0],
                "slope": curve[1],
                "species_per_hour": found,
            }
            for name, share, curve, found in groups
            if curve.any()
        ]
        described = [{k: v if k == "name" else float(v) for k, v in group.items()} for group in described]
        return {
            "method": self.method_name,
            "species": len(self.names),
            "skill_groups": described,
        } | self.summary

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]:
        columns = (
            profiles.tolist(),
            self.method.expertise(profiles).tolist(),
            self._group_names(profiles),
            self.groups.own_curves(profiles[:, CURVE]).tolist(),
            self.groups.species_per_hour(profiles[:, CURVE]).tolist(),
        )
        described = []
        for profile, expertise, group, curve, per_hour in zip(*columns, strict=True):
            pairs = [
                (self.names[int(present)], self.names[int(reported)], named + guessed)
                for present, reported, named, guessed in np.reshape(profile[PAIRS], (-1, 4)).tolist()
                if named or guessed >= TOLD_PAIR
            ]
            per_hour = per_hour if group else None
            described.append(
                {
                    "checklists": int(profile[LISTS]),
                    "species_reported": int(profile[SPECIES]),
                    "expertise": expertise,
                    "skill_group": group,
                    "species_per_hour": per_hour,
                    "curve": {"intercept": curve[0], "slope": curve[1]} if group else None,
                    "confusions": [{"present": a, "reported": b, "times": round(n, 1)} for a, b, n in pairs],
                    "message": observer_message(int(profile[LISTS]), per_hour, [p[:2] for p in pairs[:3]]),
                }
            )
        return described

    def save(self) -> dict[str, Any]:
        """Plain data, from which `methods.load` makes the same model."""
        return {"format": FORMAT, "judge": type(self.method).__name__} | saving.save(self)

    def _column(self, lists: Checklists) -> Ints:
        return np.array([self.columns.get(name, -1) for name in lists.names], np.int64)

    def _group_names(self, profiles: Floats) -> list[str | None]:
        """Nobody has a group before their first complete list with a duration."""
        membership = self.groups.membership(profiles[:, CURVE])
        known = (profiles[:, CURVE.start] > 0) & self.groups.curves.any()
        return [
            self.groups.names[i] if k else None for i, k in zip(membership.argmax(axis=1), known, strict=True)
        ]

    def _with(self, profiles: Floats, lists: Checklists, column: Ints, rows: Ints, reader: Reader) -> Floats:
        """The profiles once these lists are in them."""
        if not len(rows):
            return profiles
        profiles = tally(profiles, lists, rows)
        np.add.at(profiles[:, EVIDENCE], lists.observer[rows], reader.evidence(rows))
        records = lists.records_of(rows)
        named = records[lists.wrong[records] & (lists.true_species[records] >= 0)]
        corrected = [
            lists.observer[lists.checklist[named]],
            column[lists.true_species[named]],
            column[lists.species[named]],
            np.ones(len(named)),
            np.zeros(len(named)),
        ]
        likely = reader.pairs(rows, profiles)
        pairs = np.vstack([np.transpose(corrected), np.insert(likely, 3, 0, axis=1)])
        _add_pairs(profiles, pairs[(pairs >= 0).all(axis=1)])
        return profiles


@dataclass(frozen=True)
class Scores:
    model: ChecklistModel
    lists: Checklists
    rates: Rates
    judged: Judged
    profiles: Floats  # with the scored lists in them
    expertise: Floats  # a row a scored list
    skill_group: list[str | None]

    @property
    def error_probability(self) -> Floats:
        return self.judged.error_probability

    @property
    def priority(self) -> Floats:
        return self.error_probability

    def answers(self, records: list[int] | None = None) -> list[dict[str, Any]]:
        """A JSON-ready dict for each of these records, or for all.

        The published rule, and a model with too little data, also decide `needs_verification`.
        """
        lists, model, size = self.lists, self.model, len(self.priority)
        name = lists.species[:size]
        columns = [getattr(self.rates, field.name) for field in fields(Rates)]
        columns += [getattr(self.judged, field.name) for field in fields(Judged)[:-1]]
        columns += [lists.count[:size], self.expertise[lists.checklist[:size]], lists.vague[name]]
        columns.append(model._column(lists)[name] < 0)
        new = np.unique(name[columns[-1]])[:MOST_RESPELT].tolist()
        spelt_like = {each: get_close_matches(lists.names[each], model.names, 1, 0.85) for each in new}
        answers = []
        records = list(range(size)) if records is None else records
        picked = np.array(records, np.int64)
        for record, species, *row in zip(
            records, *(c[picked].tolist() for c in (name, *columns)), strict=True
        ):
            facts = Facts(*row)
            instead = {
                model.names[species]: chance for species, chance in self.judged.instead.get(record, ())
            }
            named = correction(facts, instead)
            answers.append(
                {
                    "name": lists.names[species],
                    "error_probability": facts.error_probability,
                    "frequency": None if facts.vague or isnan(facts.frequency) else facts.frequency,
                    "likely_instead": [{"name": key, "probability": value} for key, value in instead.items()],
                    "correction": named,
                    "reasons": reasons(facts, named, spelt_like.get(species, []))
                    if model.names
                    else [UNTRAINED],
                }
            )
            if facts.vague or isinstance(model.method, TwoStep):
                answers[-1]["needs_verification"] = facts.error_probability == FROM_NOVICE
        return answers


def blank_profiles(labels: Floats) -> Floats:
    profiles = np.zeros((len(labels), WIDTH))
    profiles[:, LABEL] = labels
    return profiles


def tally(profiles: Floats, lists: Checklists, rows: Ints) -> Floats:
    """The profiles with the plain counts of these lists added. None depends on a verdict."""
    profiles, size = profiles.copy(), len(profiles)
    records = lists.records_of(rows)
    observer, by = lists.observer[rows], lists.observer[lists.checklist[records]]
    profiles[:, LISTS] += np.bincount(observer, minlength=size)
    # Which species were counted before is not kept, so this is a floor until the profile is next rebuilt.
    distinct = np.unique(by * len(lists.names) + lists.species[records]) // max(len(lists.names), 1)
    profiles[:, SPECIES] = np.maximum(profiles[:, SPECIES], np.bincount(distinct, minlength=size))
    found = np.bincount(lists.checklist[records], ~lists.vague[lists.species[records]], len(lists))[rows]
    profiles[:, CURVE] += curve_sums(observer, np.where(lists.complete, lists.minutes, 0)[rows], found, size)
    return profiles


def _add_pairs(profiles: Floats, pairs: Floats) -> None:
    """Keep each observer's most frequent pairs, those that reviewers named first."""
    tallies: dict[int, dict[tuple[float, float], Floats]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros(2))
    )
    for observer, present, reported, *times in pairs.tolist():
        tallies[int(observer)][present, reported] += times
    for observer, tallied in tallies.items():
        for present, reported, *times in profiles[observer, PAIRS].reshape(-1, 4).tolist():
            tallied[present, reported] += times
        top = sorted(tallied.items(), key=lambda item: item[1].tolist(), reverse=True)[:OWN_PAIRS]
        profiles[observer, PAIRS] = 0
        profiles[observer, PAIRS][: 4 * len(top)] = [
            value for pair, times in top for value in (*pair, *times)
        ]
