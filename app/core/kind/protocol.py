"""All that differs between kinds of program. Shared code is written against `Kind`, and never asks which."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol, get_args

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.access.apps import App
from app.core.kind.reporting import Log, Mistake, Place
from app.core.kind.review import Review
from app.core.kind.submissions import History
from app.core.programs.schemas import KindName
from app.files.cells import Entry, Reader
from app.files.formats import Format
from app.files.submissions import Submission
from app.inference.common import Floats, Progress
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.observers import Observer
from app.storage.tables.programs import Program


class Model(Protocol):
    def describe(self) -> Row: ...

    def describe_observers(self, profiles: Floats) -> list[Row]: ...

    def save(self) -> Row: ...


# An answer, with at least `error_probability`, `correction` and `reasons`, and how much a review is worth.
Score = tuple[Row, float]


class Forecast(NamedTuple):
    """A model fitted without the newest observations, and how badly it and the active one predict each."""

    model: Model
    held_out: float  # as a share of all
    losses: Floats
    active_losses: Floats


class TrainingSet(Protocol):
    """A program's observations, in memory. Keys are those of observations."""

    def fit(self, previous: Any, progress: Progress, hidden: Collection[int] = ()) -> Model:
        """Fit the program's method, as if the hidden observations had no verdicts."""

    def losses(self, model: Any, hidden: Collection[int]) -> Floats:
        """How badly the model predicts each hidden verdict."""

    def forecast(self, active: Any, progress: Progress) -> Forecast | None:
        """On observations that the active model has not seen. None if they are too few, or tell nothing."""

    def evaluate(self, progress: Progress, quantity: str | None = None) -> Row:
        """Cross-validated figures for each method."""


class Estimates(Protocol):
    """The columns that an export or a scored file adds to what was submitted."""

    names: list[str]

    def cells(self, row: Observation, score: Row) -> list[Any]: ...


class Kind(Protocol):
    """The module `kind` in each folder of `app.kinds`. It gathers these from the modules beside it."""

    METHODS: Sequence[str]
    MEASURES: bool  # whether its programs have quantities
    PRIVATE: Sequence[str]  # submitted fields that not even their own app is shown again
    SENT: sa.Table  # holds what is sent as a whole, by its id
    COLUMNS: Format  # of a plain file

    # Models
    def starter(self, program: Program) -> Model: ...

    def carried_over(self, program: Program, model: Any, quantities: Collection[str]) -> Model:
        """What this model knows of these quantities, with a starter for each of the program's others."""

    def load(self, saved: Row) -> Model: ...

    def training_set(self, connection: Connection, program: Program) -> TrainingSet: ...

    def profiles(
        self, connection: Connection, program: Program, model: Any, people: Sequence[Observer]
    ) -> Floats:
        """A row for each observer, from their stored record."""

    def rescore(self, connection: Connection, program: Program, keys: Sequence[int]) -> list[Score]:
        """Score stored observations, in this order, none with its own verdict. Writes nothing."""

    def affected(self, connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
        """The observations for which these, as they are stored now, are context."""

    def quotes(self, connection: Connection, program: Program, keys: Sequence[int]) -> list[list[str]]:
        """For each, the reasons that quote other people's observations, and so are never stored."""

    # Observations
    def is_possible(self, program: Program, value: float | None, quantity: str | None = None) -> bool: ...

    def species_named(self, connection: Connection, program: Program, name: str) -> str:
        """The name under which a species is stored, from any that the program knows it by."""

    def prompt(self, program: Program, row: Observation, score: Row) -> Row | None:
        """What to ask the observer of a flagged one, if anything is worth their time."""

    def submitted(self, connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Row]:
        """Each observation's submitted fields, as the API shows them."""

    def edit(
        self, connection: Connection, program: Program, row: Observation, body: Row, app: App | None
    ) -> Observation:
        """A copy, as the edit makes it."""

    def restore(self, connection: Connection, program: Program, row: Observation, now: float) -> None:
        """Reverse its withdrawal."""

    def truth(self, connection: Connection, program: Program, row: Observation, review: Review) -> Row:
        """The `true_value` and `true_species` that a review gives. Refuses one that does not fit."""

    def differs(self, connection: Connection, program: Program) -> sa.ColumnElement[bool]:
        """A condition on corrected observations: whether the correction is enough to make one wrong."""

    # Files
    def batches(self, program: Program, reader: Reader, size: int) -> Iterator[list[Entry]]: ...

    def batches_to_score(
        self, program: Program, reader: Reader, model: Any
    ) -> Iterator[tuple[list[Entry], list[Entry]]]:
        """Each with the rows of other batches that are its context, since none will be stored."""

    def submissions(
        self, connection: Connection, program: Program, reader: Reader, entries: Sequence[Entry]
    ) -> list[Submission]:
        """Each with the id under which it is stored, if it is. Entries that make none get their outcome."""

    def submit_rows(
        self,
        connection: Connection,
        program: Program,
        reader: Reader,
        submissions: Sequence[Submission],
        history: History,
        dry_run: bool,
    ) -> None:
        """Leaves each entry `refused` or with a `status`, and with its `observation` and `answer` if any."""

    def stored_truth(self, connection: Connection, program: Program, row: Observation, entry: Entry) -> Row:
        """As `truth`, from a file's cells. Where they are empty, the truth is what was submitted."""

    def take_back(
        self, connection: Connection, program: Program, import_id: int, rows: Sequence[Observation]
    ) -> None:
        """Make these rows, which have got back what an undone import had changed, whole for storing."""

    def after_undo(self, connection: Connection, program: Program) -> None:
        """Forget what only an undone import's rows had taught."""

    def exported(self, connection: Connection, program: Program) -> list[str]:
        """The names of an export's columns, up to the estimates."""

    def unlisted(
        self, connection: Connection, program: Program, which: sa.ColumnElement[bool], after: int
    ) -> list[Row]:
        """The next rows of an export that are no observation, by their `key`. `which` is about `SENT`."""

    def estimates(self, program: Program, model: Any, above: float | None) -> Estimates: ...

    # Reports
    def logs(
        self, connection: Connection, program: Program, start: float, end: float
    ) -> tuple[list[Log], list[Place]]:
        """Of what was observed, or else received, in these seconds. A place may have no entries."""

    def mistakes(
        self, connection: Connection, program: Program, rows: Sequence[Observation]
    ) -> list[Mistake]:
        """What went wrong with each of these, which a reviewer found wrong or the model holds to be."""

    # Pages, beside the templates in a folder of the kind's name
    def claim(self, program: Program, fields: Row, named: bool = True) -> str:
        """What was submitted, in a few words. `named` says of which quantity, where there are several."""

    def evidence(self, connection: Connection, program: Program, row: Observation, score: Row) -> Row:
        """For the review page: the suggested `answers`, and all that the kind's template shows."""

    def judgements(self, connection: Connection, keys: Sequence[int], described: list[Row]) -> list[Row]:
        """The model's descriptions of these observers, with whatever verdicts add."""

    def record(self, connection: Connection, program: Program, observer_key: int) -> Row:
        """What the kind's template shows on an observer's page."""


def kind_of(program: Program) -> Kind:
    return kind_named(program.kind)


@cache
def kind_named(name: str) -> Kind:
    """Found by name, since the kinds are built on the core and it cannot import them."""
    if name not in get_args(KindName):
        raise Refusal(f"kind: must be {' or '.join(get_args(KindName))}", field="kind")
    return import_module(f"app.kinds.{name}s.kind")
