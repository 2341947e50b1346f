"""What passes between a kind of program and whoever brings it submissions."""

from dataclasses import dataclass, field
from typing import Literal

from app.common.problems import Refusal
from app.storage.tables.observations import Observation


@dataclass(frozen=True)
class History:
    """Says that rows come from a file: they have a review budget of their own and announce nothing."""

    import_id: int | None = None
    queue: bool = False
    before: int = 0  # rows that its import has stored so far
    rough: bool = False  # whether a score from the value alone will do, as a training will soon outdate it


@dataclass(slots=True)
class Outcome:
    """What became of one submission. A dry run says what would have."""

    status: Literal["stored", "duplicate", "refused"]
    answer: str = ""  # JSON
    # The reading's, or one for each species as sent, with None for a count of 0. And each one's own answer.
    observations: list[Observation | None] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    refusal: Refusal | None = None
