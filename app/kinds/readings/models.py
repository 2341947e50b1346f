"""A version's models: one for each quantity, and how the quantities of a visit move together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from app.common.fields import default_of
from app.inference.common import Floats
from app.inference.readings import data, methods
from app.inference.readings.data import ReadingModel, Readings, Scores
from app.storage.database import Row
from app.storage.tables.programs import Program, Quantity


class _Measured(Protocol):
    @property
    def quantity(self) -> str | None: ...


Measured = TypeVar("Measured", bound=_Measured)


@dataclass(frozen=True)
class Relation:
    others: list[str]
    covariance: Floats  # of the anomalies: the quantity's own, and then those of the others


@dataclass(frozen=True)
class Models:
    of: dict[str, ReadingModel]
    relations: dict[str, Relation] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each model's part of a profile lies."""
        widths = [model.profiles(Readings.of([], []), [{}]).shape[1] for model in self.of.values()]
        ends = np.cumsum([0, *widths]).tolist()
        return dict(zip(self.of, map(slice, ends, ends[1:]), strict=False))

    def describe(self) -> Row:
        each = {name: model.describe() for name, model in self.of.items()}
        for name, described in each.items():
            described["predicted_by"] = self.relations[name].others if name in self.relations else []
        return self._joined(each)

    def describe_observers(self, profiles: Floats) -> list[Row]:
        each = {
            name: one.describe_observers(profiles[:, self.columns[name]]) for name, one in self.of.items()
        }
        joined = [self._joined({name: each[name][row] for name in each}) for row in range(len(profiles))]
        for one in joined if len(each) != 1 else ():
            parts = one["quantities"]
            taught = [f"{name}: {part['message']}" for name, part in parts.items() if part["habits"]]
            one["habits"] = list(dict.fromkeys(habit for part in parts.values() for habit in part["habits"]))
            one["message"] = "\n\n".join(taught) or None
        return joined

    def save(self) -> Row:
        return {
            "quantities": {name: model.save() for name, model in self.of.items()},
            "relations": {
                name: {"others": one.others, "covariance": one.covariance.tolist()}
                for name, one in self.relations.items()
            },
        }

    def _joined(self, each: dict[str, Row]) -> Row:
        """The quantity that need not be named also stands at the top."""
        return (default_of(each) or {}) | {"quantities": each}


def load(saved: Row) -> Models:
    return Models(
        {name: methods.load(one) for name, one in saved["quantities"].items()},
        {
            name: Relation(one["others"], np.array(one["covariance"]))
            for name, one in saved["relations"].items()
        },
    )


def modelled(quantity: Quantity) -> data.Quantity:
    return data.Quantity(**{name: getattr(quantity, name) for name in data.Quantity.__dataclass_fields__})


def starter(program: Program) -> Models:
    return carried_over(program, Models({}), ())


def carried_over(program: Program, model: Models, quantities: Collection[str]) -> Models:
    return Models(
        {
            name: model.of[name] if name in quantities else starter_of(program, one)
            for name, one in program.quantities.items()
        },
        {name: one for name, one in model.relations.items() if {name, *one.others} <= set(quantities)},
    )


def starter_of(program: Program, quantity: Quantity) -> ReadingModel:
    """The paper's figures suit a rain gauge like the paper's, and nothing else."""
    is_rain = quantity.accumulates and (quantity.unit, quantity.minimum, quantity.maximum) == ("mm", 0, 200)
    return (methods.rainfall_starter if is_rain else methods.starter)(program.method, modelled(quantity))


def by_quantity(rows: Iterable[Measured]) -> defaultdict[str, list[Measured]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.quantity or ""].append(row)
    return groups


class JoinedScores:
    """The scores of several quantities' readings, back in the order in which they came."""

    def __init__(self, parts: dict[str, Scores], quantities: list[str]) -> None:
        """`quantities` has each row's."""
        number = {name: place for place, name in enumerate(parts)}
        self._parts = list(parts.values())
        self._order = np.argsort([number[name] for name in quantities], kind="stable").argsort()
        self.error_probability = np.concatenate([one.error_probability for one in self._parts])[self._order]
        self.priority = np.concatenate([one.priority for one in self._parts])[self._order]

    def answers(self) -> list[Row]:
        answers = [answer for part in self._parts for answer in part.answers()]
        return [answers[place] for place in self._order.tolist()]

    @property
    def evidence(self) -> Callable[[int], list[str]]:
        rows = [(part, row) for part in self._parts for row in range(len(part.priority))]
        return lambda place: (found := rows[self._order[place]])[0].evidence(found[1])
