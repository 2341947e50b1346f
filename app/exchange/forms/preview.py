"""How a form's latest submissions would be read under some settings. Nothing is stored."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import Refusal
from app.exchange.forms import erasure, service
from app.exchange.forms.answers import is_asked, is_skipped
from app.exchange.forms.mapping import Visit
from app.exchange.forms.schemas import KoboSettings, Mapping, OdkSettings
from app.exchange.forms.servers import SERVERS
from app.exchange.forms.submission import Submission
from app.kinds.readings import content
from app.storage.database import Database, Row, fetch
from app.storage.tables.forms import unread
from app.storage.tables.programs import Program

SUBMISSIONS = 20


def preview(database: Database, program: Program, wanted: KoboSettings | OdkSettings) -> Row:
    """A Kobo form that only posts cannot be asked, so its unread submissions stand in."""
    with database.read() as connection:
        form = service.proposed(connection, program, wanted)
        submissions = [] if wanted.url else _unread(connection, program)
    if wanted.url:
        submissions = asyncio.run(SERVERS[form["service"]].latest(form, SUBMISSIONS))
    mapping, shown = service.mapping_of(form), []
    examples: dict[str, str | None] = {}
    uses: dict[str, str] = {}
    used: Counter[str] = Counter()  # how many submissions each field or quantity was answered in
    with database.read() as connection:
        erased = erasure.Erased(connection, program, [])
        for submission in submissions:
            visit = Visit(submission, mapping, program)
            if erased.covers(submission, visit.observer, []):
                continue
            shown.append(_read(connection, program, submission, visit))
            uses = visit.uses | uses
            used.update(_sources(submission, visit) if shown[-1]["readings"] else ())
            for answers in (submission.answers, *submission.repeats.values()):
                for path, text in answers.items():
                    examples[path] = examples.get(path) or (None if is_skipped(text) else text[:100])
    questions = [
        {"path": path, "example": text, "use": uses.get(path)}
        for path, text in examples.items()
        if is_asked(path) or path in uses
    ]
    return {
        "submissions": shown,
        "questions": questions,
        "warnings": list(_warnings(program, mapping, shown, used)),
    }


def _unread(connection: Connection, program: Program) -> list[Submission]:
    query = unread.select().filter_by(program_id=program.id, service="kobo").order_by(unread.c.id.desc())
    return [Submission(**row["content"]) for row in fetch(connection, query.limit(SUBMISSIONS))]


def _read(connection: Connection, program: Program, submission: Submission, visit: Visit) -> Row:
    (answered, faults), rows = visit.read(), []
    for one in answered:
        try:
            rows.append(content.row_of(one.reading, program))
        except Refusal as refusal:
            faults.append(str(refusal))
    return {
        "id": submission.id,
        "submitted_at": time_of(submission.submitted_at, program.zone),
        "rejected": submission.removed,
        "cause": "; ".join(faults) or None,
        "readings": [
            fields | {"observer": row.observer, "in_range": program.quantity(row.quantity).allows(row.value)}
            for row, fields in zip(rows, content.submitted(connection, program, rows), strict=True)
        ],
    }


def _sources(submission: Submission, visit: Visit) -> set[str]:
    """The fields that one of the form's own questions answered."""
    layers = (submission.answers, *submission.repeats.values())
    answered = {path for answers in layers for path, text in answers.items() if not is_skipped(text)}
    return {
        use for path, use in visit.uses.items() if path in answered and (is_asked(path) or use == "location")
    }


def _warnings(program: Program, mapping: Mapping, shown: list[Row], used: Counter[str]) -> Iterator[str]:
    """What would be stored without complaint, and is often a mistake."""
    read = [one["readings"] for one in shown if one["readings"]]
    for field, words in (
        ("observer", "the observer is the account that sent it, which people may share"),
        ("observed_at", "the time is when the server got it, which can be days after the reading"),
    ):
        if used[field] < len(read):
            yield f"In {len(read) - used[field]} of {len(read)} submissions, {words}."
    if not read:
        return
    readings = [reading for each in read for reading in each]
    for name, quantity in program.quantities.items():
        own = [reading for reading in readings if reading["quantity"] == name]
        if not own and [one.question for one in mapping.quantities.get(name, ())] != ["-"]:
            yield f"No submission gives {name}. If the form asks for it, check the question's name."
        if outside := sum(not reading["in_range"] for reading in own):
            allowed = f"{quantity.minimum:g} to {quantity.maximum:g} {quantity.unit}"
            yield f"{outside} of {len(own)} readings of {name} are outside {allowed}. Is the unit right?"
    for field in ("site", "event", "location", "depth", "replicate", "time"):
        if (question := getattr(mapping.fields, field)) not in (None, "-") and not used[field]:
            yield f"No submission answers {question!r}, the question for {field}."
