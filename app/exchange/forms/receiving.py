"""Receiving submissions: bringing each one's readings into line with what its server says."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.access.apps import App, reaches
from app.core.kind.submissions import History
from app.core.observations import admission, store, withdrawals
from app.core.programs import service as programs
from app.core.reviews import edits
from app.exchange.forms import erasure, seen, service
from app.exchange.forms.mapping import Answered, Visit
from app.exchange.forms.schemas import Service, Status
from app.exchange.forms.submission import Submission
from app.kinds.readings import content
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.database import Row
from app.storage.tables.forms import unread
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

AT_ONCE = 25  # in one transaction, which stays short even if all are edits
RECENT_SECONDS = 30 * 86_400  # what was older than this when the form was connected is history


@dataclass
class Received:
    """A submission on its way in, and what became of it."""

    submission: Submission
    seen: Row  # its row of `form_submissions`
    held: dict[str, Observation] = field(default_factory=dict)  # by what their ids add to its own
    status: Status = "ignored"
    causes: list[str] = field(default_factory=list)  # why it, or some of its answers, could not be read

    @property
    def cause(self) -> str | None:
        return "; ".join(list(dict.fromkeys(self.causes))[:10]) or None

    def refuse(self, refusal: Refusal) -> None:
        if refusal.status >= 500:
            raise refusal
        self.causes.append(str(refusal))


def receive(
    connection: Connection,
    program_id: int,
    source: Service,
    submissions: Sequence[Submission],
    now: float,
    *,
    app: App | None = None,
    again: bool = False,
) -> list[Received]:
    """Store, edit or withdraw, or else keep as unread. Ids must differ. `again` is for those so kept."""
    return _Batch(connection, programs.lock(connection, program_id), source, now, app, again).take(
        submissions
    )


@dataclass
class _Batch:
    connection: Connection
    program: Program  # locked
    source: Service
    now: float
    app: App | None
    again: bool

    def __post_init__(self) -> None:
        self.program.require("reading")
        self.form = service.find(self.connection, self.program.id, self.source)
        self.mapping = service.mapping_of(self.form)
        self.new: dict[History | None, list[tuple[Received, str, Reading]]] = {}
        self.edited: list[tuple[Observation, Observation]] = []

    def take(self, submissions: Sequence[Submission]) -> list[Received]:
        received = self._load(submissions)
        erased = erasure.Erased(
            self.connection, self.program, (row for one in received for row in one.held.values())
        )
        noted = []
        for one in received:
            visit, before = Visit(one.submission, self.mapping, self.program), {**one.seen}
            if self._is_anothers(one) or erased.covers(one.submission, visit.observer, one.held.values()):
                continue
            if one.submission.serial and not self.again:
                one.seen["serial"] = one.submission.serial
            if is_news := self.again or seen.is_news(self.program, one.submission, one.seen):
                self._follow(one, visit)
            else:
                one.status = "duplicate"
            if is_news or one.seen != before:  # in a sweep, few are
                noted.append(one.seen)
        edits.revise(self.connection, self.program, self.edited, self.now)
        self._store()
        seen.save(self.connection, noted)
        self._keep_unread([one for one in received if one.cause])
        return received

    def _load(self, submissions: Sequence[Submission]) -> list[Received]:
        """With their own readings, and those that an import of the form's export may have stored."""
        rows = seen.load(self.connection, self.program, self.source, [one.id for one in submissions])
        usual = ["", *(f"/{name}" for name in self.program.quantities)]
        ends = {id: dict.fromkeys([*usual, *row["readings"]]) for id, row in rows.items()}
        stored = store.find_all(self.connection, self.program, [id + end for id in ends for end in ends[id]])
        held = {id: {end: stored[id + end] for end in ends[id] if id + end in stored} for id in ends}
        return [Received(one, rows[one.id], held[one.id]) for one in submissions]

    def _is_anothers(self, one: Received) -> bool:
        """A key reaches only what its app sent. Yet a poll or the form's export may come before its post."""
        others = [row for row in one.held.values() if not reaches(self.app, row)]
        if not others:
            return False
        if one.seen["serial"] or (all(row.import_id for row in others) and not one.submission.revision):
            one.status = "duplicate"
            self._note_repeats(others)
        else:
            one.causes.append(f"id: {one.submission.id!r} is taken by another sender")
        return True

    def _follow(self, one: Received, visit: Visit) -> None:
        """A withdrawal that was made here stands, whatever the server says."""
        submission = one.submission
        if submission.supersedes and not self.again:
            earlier = unread.delete().filter_by(program_id=self.program.id, submission_id=submission.id)
            self.connection.execute(earlier.where(unread.c.app_id.in_(self.app.ids)) if self.app else earlier)
        if submission.removed:
            return self._withdraw(one, list(one.held))
        gone = {end for end, row in one.held.items() if row.withdrawn and end not in one.seen["withdrawn"]}
        if gone and gone == one.held.keys():
            return
        answered, faults = visit.read()
        one.causes += faults
        ends = {_end_of(one, each): each.reading for each in answered}
        for end, reading in ends.items():
            if end in gone:
                continue
            if end in one.held and submission.supersedes:
                self._edit(one, end, reading)
            else:
                sent = reading.model_copy(update={"id": submission.id + end})
                self.new.setdefault(self._history(submission), []).append((one, end, sent))
        # While an answer cannot be read, there is no telling which readings it has dropped.
        if submission.supersedes and not faults:
            self._withdraw(one, [end for end in one.seen["readings"] if end in one.held and end not in ends])

    def _withdraw(self, one: Received, ends: list[str]) -> None:
        if ends := [end for end in ends if not one.held[end].withdrawn]:
            withdrawals.withdraw(
                self.connection, self.program, [one.held[end] for end in ends], None, self.now
            )
            one.seen["withdrawn"] = [*one.seen["withdrawn"], *ends]
            one.status = "withdrawn" if one.submission.removed else "edited"

    def _edit(self, one: Received, end: str, reading: Reading) -> None:
        row, fields = one.held[end], reading.model_dump(exclude_unset=True)
        if row.withdrawn:
            withdrawals.restore(self.connection, self.program, [row], self.now)
            one.seen["withdrawn"] = [other for other in one.seen["withdrawn"] if other != end]
            row, one.status = replace(row, withdrawn=False), "edited"
        if (before := one.seen["readings"].get(end)) is not None:
            changes = seen.changes(self.program, fields, before)
        else:  # a file or release 0.1.0 stored it, so what the server said then is not known
            changes = {
                name: value for name, value in fields.items() if value is not None or not row.import_id
            }
            if row.edited and not one.submission.revision:
                changes |= {"value": row.value, "qualifier": row.qualifier}
            self._note_repeats([row])
        try:
            edited = content.edit(self.connection, self.program, row, changes, self.app) if changes else row
        except Refusal as refusal:
            return one.refuse(refusal)
        one.seen["readings"] = one.seen["readings"] | {end: seen.marks_of(self.program, fields)}
        if edited != row:
            self.edited.append((row, edited))
            one.status = "edited"
        elif one.status == "ignored":
            one.status = "duplicate"

    def _store(self) -> None:
        for history, items in self.new.items():
            readings = [reading for _, _, reading in items]
            senders = [self.app] * len(items)
            outcomes = submit(
                self.connection, self.program.id, readings, self.now, senders=senders, history=history
            )
            for (one, end, reading), outcome in zip(items, outcomes, strict=True):
                if outcome.refusal:
                    one.refuse(outcome.refusal)
                    continue
                marks = seen.marks_of(self.program, reading.model_dump(exclude_unset=True, exclude={"id"}))
                one.seen["readings"] = one.seen["readings"] | {end: marks}
                if outcome.status == "stored":
                    one.status = "edited" if one.held else "stored"
                elif one.status == "ignored":
                    one.status = "duplicate"

    def _history(self, submission: Submission) -> History | None:
        """Years of a form's past must not flood the queue, nor send volunteers messages."""
        form = self.form
        if form and submission.polled and submission.submitted_at < form["connected_at"] - RECENT_SECONDS:
            return History(queue=form["settings"].get("queue_history", False))
        return None

    def _note_repeats(self, rows: Sequence[Observation]) -> None:
        admission.note_repeats(
            self.connection, observations, [(row.key, row.import_id) for row in rows], None
        )

    def _keep_unread(self, received: Sequence[Received]) -> None:
        for one in received:
            one.status = one.status if one.status in ("stored", "edited") else "unread"
        common: Row = {"program_id": self.program.id, "service": self.source, "received_at": self.now}
        common["app_id"] = self.app and self.app.id
        kept = [
            common
            | {"submission_id": one.submission.id, "cause": one.cause, "content": asdict(one.submission)}
            for one in received
        ]
        if kept and not self.again:
            self.connection.execute(unread.insert(), kept)


def _end_of(one: Received, answered: Answered) -> str:
    """What a reading's id adds to its submission's. A stored reading keeps its id under any mapping."""
    quantity, plain = answered.reading.quantity, one.held.get("")
    if answered.number > 1:
        return f"/{quantity}/{answered.number}"
    is_plain = plain.quantity == quantity if plain else answered.is_plain
    return "" if is_plain and f"/{quantity}" not in one.held else f"/{quantity}"
