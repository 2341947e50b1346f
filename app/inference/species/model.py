"""A fitted model of a checklist program. It holds nothing of any one observer: that is in their profile."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from app.inference.common import Floats, Ints
from app.inference.species import corrections, saving
from app.inference.species.accumulation import SkillGroups
from app.inference.species.data import Checklists, key_of
from app.inference.species.frequency import Frequency, Rates
from app.inference.species.judging import (
    CURVE,
    GUESSES,
    LISTS,
    PAIRS,
    SPECIES,
    Judged,
    Method,
)
from app.inference.species.profiles import blank_profiles, commonest_guesses, with_lists
from app.inference.species.reasons import Facts, correction, observer_message, reasons
from app.inference.species.sites import other_visits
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
    summary: dict[str, Any]  # for people: counts, confusions, hard species

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def by_key(self) -> dict[int, str]:
        return {key_of(name): name for name in self.names}

    @cached_property
    def _identity(self) -> object:
        """Stands for it in a cache that must not keep it alive."""
        return object()

    @cached(LRUCache(20_000), key=lambda self, name: (self._identity, name), lock=threading.Lock())
    def spelt_like(self, name: str) -> list[str]:
        """Remembered, since the search is slow and a new name comes back at each rescoring."""
        return get_close_matches(name, self.names, 1, 0.85)

    @property
    def profiles_read_visits(self) -> bool:
        """Otherwise a profile needs no lists but its observer's own."""
        return isinstance(self.method, TwoStep) and len(self.method.species) > 0

    def profiles(
        self,
        lists: Checklists,
        labels: Floats,
        count: int | None = None,
        others: Ints | None = None,
        looks: Iterable[corrections.SecondLook] = (),
    ) -> Floats:
        """(observers, WIDTH) from the first `count` lists. The rest is as in `score`.

        `labels` has a row an observer: 1 for a known expert, -1 for a known novice, else 0.
        """
        rows = np.arange(len(lists) if count is None else count)
        if others is None:
            others = other_visits(lists) if self.profiles_read_visits else np.full((len(lists), 0), -1)
        reader = self.method.read(lists, self._column(lists), others)
        profiles = with_lists(blank_profiles(labels), lists, rows, reader)
        profiles[:, GUESSES] = commonest_guesses(reader.guesses(profiles), len(labels))
        profiles[:, PAIRS] = corrections.tabulate(lists, rows, len(labels), looks)
        return profiles

    def score(
        self, lists: Checklists, profiles: Floats, count: int | None = None, others: Ints | None = None
    ) -> "Scores":
        """Score the first `count` lists. A record with a verdict is scored as if it had none.

        `others` has a row for each: its other visits among `lists`, padded with -1. Else they are sought.
        """
        count, column = len(lists) if count is None else count, self._column(lists)
        reader = self.method.read(lists, column, other_visits(lists) if others is None else others)
        profiles = with_lists(profiles, lists, np.flatnonzero(~lists.counted[:count]), reader)
        rates = self.frequency.rates(lists, column, count)
        judged = reader.judge(count, rates, profiles)
        if self.method_name == "adaptive" and isinstance(self.method, TwoStep):
            judged = corrections.before_training(judged, lists, profiles, self.by_key)
        observer = lists.observer[:count]
        return Scores(
            self,
            lists,
            rates,
            judged,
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
                (self.names[int(present)], self.names[int(reported)], times)
                for present, reported, times in np.reshape(profile[GUESSES], (-1, 3)).tolist()
                if times >= TOLD_PAIR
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
        return self.error_probability + (1 - self.error_probability) * self.judged.worth

    def answers(self, records: list[int] | None = None) -> list[dict[str, Any]]:
        """A JSON-ready dict for each of these records, or for all.

        `needs_verification` is there where the model asks for a look, or for none, whatever the probability.
        """
        lists, model, size = self.lists, self.model, len(self.priority)
        name = lists.species[:size]
        columns = [getattr(self.rates, field.name) for field in fields(Rates)]
        columns += [getattr(self.judged, field.name) for field in fields(Judged)]
        columns += [lists.count[:size], self.expertise[lists.checklist[:size]], lists.vague[name]]
        columns.append(model._column(lists)[name] < 0)
        columns.append(np.full(size, not model.names))
        new = np.unique(name[columns[-2]])[:MOST_RESPELT].tolist()
        spelt_like = {each: model.spelt_like(lists.names[each]) for each in new}
        answers = []
        records = list(range(size)) if records is None else records
        picked = np.array(records, np.int64)
        for species, *row in zip(*(c[picked].tolist() for c in (name, *columns)), strict=True):
            facts = Facts(*row)
            instead = facts.instead or {}
            named = correction(facts, instead)
            answers.append(
                {
                    "name": lists.names[species],
                    "error_probability": facts.error_probability,
                    "frequency": None if facts.vague or isnan(facts.frequency) else facts.frequency,
                    "likely_instead": [{"name": key, "probability": value} for key, value in instead.items()],
                    "correction": named,
                    "count_too_high": None
                    if isnan(facts.too_high)
                    else round(min(facts.too_high, facts.error_probability), 6),
                    "reasons": reasons(facts, named, spelt_like.get(species, [])),
                }
            )
            if facts.vague or (isinstance(model.method, TwoStep) and not facts.repeated):
                answers[-1]["needs_verification"] = facts.error_probability == FROM_NOVICE
            elif facts.worth:
                answers[-1]["needs_verification"] = True
        return answers
