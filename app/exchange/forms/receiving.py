"""Receiving submissions: each revision once, and never an older over a newer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from hashlib import blake2b

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.access.apps import App, reaches
from app.core.kind.submissions import History
from app.core.observations import admission, store, withdrawals
from app.core.programs import service as programs
from app.core.reviews import edits
from app.exchange.forms import erasure, service
from app.exchange.forms.mapping import Answers
from app.exchange.forms.schemas import Service, Status
from app.exchange.forms.submission import Submission
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from app.storage.database import Row, among, fetch, to_json, update_many
from app.storage.tables.forms import form_submissions, unread
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

AT_ONCE = 25  # in one transaction, which stays short even if all are edits
RECENT_SECONDS = 30 * 86_400  # what was older than this when Central was connected is history

_NOTED = ("revision", "digests", "removed", "withdrew")
_SEEN = form_submissions.select().where(
    form_submissions.c.program_id == sa.bindparam("program_id"), among(form_submissions.c.id)
)


@dataclass
class Received:
    """A submission on its way in, and what became of it."""

    submission: Submission
    seen: Row  # its row of `form_submissions`
    status: Status = "ignored"
    cause: str | None = None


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
    program = programs.lock(connection, program_id)
    program.require("reading")
    form = service.find(connection, program_id, source)
    mapping = service.mapping_of(form)
    ids = [submission.id for submission in submissions]
    seen = {one["id"]: one for one in fetch(connection, _SEEN, among=ids, program_id=program_id)}
    stored = store.find_all(connection, program, ids)
    erased = erasure.Erased(connection, program, stored.values())

    received = [Received(one, seen.get(one.id) or _unseen(program, one.id)) for one in submissions]
    new: dict[History | None, list[tuple[Received, Reading]]] = {}
    for one in received:
        submission, row = one.submission, stored.get(one.submission.id)
        if row and not reaches(app, row):
            if row.import_id and not submission.revision:  # the form's export came first
                one.status = "duplicate"
                admission.note_repeats(connection, observations, [(row.key, row.import_id)], None)
            else:
                one.status, one.cause = "unread", f"id: {submission.id!r} is taken by another sender"
            continue
        answers = Answers(submission, mapping, program)
        if erased.covers(submission, answers.observer(), row):
            continue
        if not again and not _is_news(program, one):
            one.status = "duplicate"
            continue
        if submission.revision and not again:
            earlier = unread.delete().filter_by(program_id=program_id, submission_id=submission.id)
            connection.execute(earlier.where(unread.c.app_id.in_(app.ids)) if app else earlier)
        if not _is_wanted(connection, program, one, row, now):
            continue
        try:
            reading = answers.reading()
            if row and submission.revision:
                fields = reading.model_dump(exclude_unset=True)
                edits.edit(connection, program_id, row.id, fields, now, app)
                one.status = "edited"
            else:
                new.setdefault(_history(form, submission), []).append((one, reading))
        except Refusal as refusal:
            _keep_unread(one, refusal)

    for history, pairs in new.items():
        outcomes = submit(
            connection,
            program_id,
            [reading for _, reading in pairs],
            now,
            senders=[app] * len(pairs),
            history=history,
        )
        for (one, _), outcome in zip(pairs, outcomes, strict=True):
            if outcome.refusal:
                _keep_unread(one, outcome.refusal)
            else:
                one.status = "stored" if outcome.status == "stored" else "duplicate"
    _save(connection, program, source, app, received, now, again)
    return received


def _unseen(program: Program, id: str) -> Row:
    blank = {"revision": 0, "digests": [], "removed": False, "withdrew": False}
    return blank | {"program_id": program.id, "id": id}


def _is_news(program: Program, one: Received) -> bool:
    """Note this revision, and say whether it brings anything. Approving one in Central does not."""
    submission, seen = one.submission, one.seen
    if submission.revision < seen["revision"]:
        return False
    said = sorted(item for item in submission.answers.items() if not item[0].startswith("__"))
    digest = blake2b(to_json(said).encode(), key=program.secret, digest_size=8).hexdigest()
    # A later revision may well return to what an earlier one said.
    known = seen["digests"][-1:] if submission.revision > seen["revision"] else seen["digests"]
    news = digest not in known or submission.removed != seen["removed"]
    seen |= {"revision": submission.revision, "removed": submission.removed}
    if digest not in known:
        seen["digests"] = [*seen["digests"][-99:], digest]
    return news


def _is_wanted(
    connection: Connection, program: Program, one: Received, row: Observation | None, now: float
) -> bool:
    """Follow a rejection or deletion on the server, and its undoing. A withdrawal made here stands."""
    if one.submission.removed:
        if row and not row.withdrawn:
            withdrawals.withdraw(connection, program, [row], None, now)
            one.status, one.seen["withdrew"] = "withdrawn", True
        return False
    if row and one.seen["withdrew"]:
        one.seen["withdrew"] = False
        withdrawals.restore(connection, program, [row], now)
        return True
    return not (row and row.withdrawn)


def _history(form: Row | None, submission: Submission) -> History | None:
    """Years of a form's past must not flood the queue, nor send volunteers messages."""
    if form and form["service"] == "odk" and submission.submitted_at < form["connected_at"] - RECENT_SECONDS:
        return History(queue=form["settings"]["queue_history"])
    return None


def _keep_unread(one: Received, refusal: Refusal) -> None:
    if refusal.status >= 500:
        raise refusal
    one.status, one.cause = "unread", str(refusal)


def _save(
    connection: Connection,
    program: Program,
    source: Service,
    app: App | None,
    received: Sequence[Received],
    now: float,
    again: bool,
) -> None:
    update_many(connection, form_submissions, [one.seen for one in received if "key" in one.seen], _NOTED)
    if first := [one.seen for one in received if "key" not in one.seen]:
        connection.execute(form_submissions.insert(), first)
    common = {"program_id": program.id, "service": source, "app_id": app and app.id, "received_at": now}
    kept = [
        common | {"submission_id": one.submission.id, "cause": one.cause, "content": asdict(one.submission)}
        for one in received
        if one.cause
    ]
    if kept and not again:
        connection.execute(unread.insert(), kept)
