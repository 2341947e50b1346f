"""What differs between kinds of program. Queue, reviews, training and export are written against this."""

from collections.abc import Collection, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from sqlalchemy import Connection

from app.access.apps import App
from app.database import Row
from app.inference.common import Floats, Progress

if TYPE_CHECKING:
    from app.programs.service import Program

MODULES = {"reading": "app.readings.kind", "checklist": "app.checklists.kind"}


class Model(Protocol):
    typical_priorities: Floats

    def describe(self) -> dict[str, Any]: ...

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]: ...

    def save(self) -> dict[str, Any]: ...


class Scores(Protocol):
    priority: Floats

    @property
    def error_probability(self) -> Floats: ...

    def answers(self) -> list[dict[str, Any]]:
        """Each has at least `error_probability` and `reasons`."""


class TrainingSet(Protocol):
    """A program's observations, in memory. Keys are those of observations."""

    def fit(self, previous: Any, progress: Progress, hidden: Collection[int] = ()) -> Model:
        """Fit the program's method, as if the hidden observations had no verdicts."""

    def losses(self, model: Any, hidden: Collection[int]) -> Floats:
        """How badly the model predicts each hidden verdict."""

    def evaluate(self, progress: Progress) -> dict[str, Any]:
        """Cross-validated figures for each method."""


class Kind(Protocol):
    """Each module in MODULES is one."""

    METHODS: Sequence[str]

    def starter(self, program: "Program") -> Model: ...

    def load(self, saved: dict[str, Any]) -> Model: ...

    def profiles(
        self, connection: Connection, program: "Program", model: Any, observers: Sequence[Row]
    ) -> Floats:
        """A row for each observer, from their stored record. One marked `new` has none yet."""

    def rescore(self, connection: Connection, program: "Program", keys: Sequence[int]) -> Scores:
        """Score stored observations, in this order, none with its own verdict. Writes nothing."""

    def affected(self, connection: Connection, program: "Program", keys: Sequence[int]) -> set[int]:
        """The observations for which these are context."""

    def submitted(self, connection: Connection, program: "Program", rows: Sequence[Row]) -> list[Row]:
        """Each observation's submitted fields, as the API shows them."""

    def edit(
        self, connection: Connection, program: "Program", row: Row, body: Any, now: float, app: App | None
    ) -> Row:
        """The columns of the observation that an edit sets."""

    def restore(self, connection: Connection, program: "Program", rows: Sequence[Row], now: float) -> None:
        """Reverse their withdrawal."""

    def truth(self, connection: Connection, program: "Program", row: Row, review: Any) -> Row:
        """The `true_value` and `true_species` that a review gives. Refuses one that does not fit."""

    def training_set(self, connection: Connection, program: "Program") -> TrainingSet: ...


def kind_of(program: "Program") -> Kind:
    return cast(Kind, import_module(MODULES[program.kind]))
