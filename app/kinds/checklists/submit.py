"""The one way in for checklists: HTTP, batches and files all end here."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access.apps import App
from app.core.kind.submissions import History, Outcome
from app.core.observations import admission, answers, early, rescoring, store
from app.core.observers import erased, profiles
from app.core.observers.roster import Roster
from app.core.programs import service as programs
from app.kinds.checklists import content, context, places, stored, taxonomy
from app.kinds.checklists.schemas import Checklist
from app.storage.database import insert_many, to_json
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import KEY_BITS, Observation, observations
from app.storage.tables.programs import Program

MERGED_REASON = "It is on the list more than once, perhaps under other names, so its counts were added."
_NOT_FOUND = {
    "needs_verification": False,
    "flag_reason": None,
    "error_probability": 0.0,
    "frequency": None,
    "likely_instead": [],
    "correction": None,
    "count_too_high": None,
    "prompt": None,
    "reasons": ["A count of 0 says that it was not found, so no observation was stored."],
}


@dataclass
class _Sent:
    """A list with its records, and their answers, by species."""

    row: ListRow
    records: dict[str, Observation]
    observer: str = ""
    merged: Collection[str] = ()  # the species that it names more than once
    answers: dict[str, str] = field(default_factory=dict)


def submit(
    connection: Connection,
    program_id: int,
    lists: Sequence[Checklist],
    now: float,
    *,
    senders: Sequence[App | None] = (),
    history: History | None = None,
    dry_run: bool = False,
) -> list[Outcome]:
    """Score checklists as each other's context, and store them. An outcome for each, in order.

    `senders` has the app behind each, if any. A dry run only reads, and scores afresh even if an id is taken.
    """
    program = (programs.get if dry_run else programs.lock)(connection, program_id)
    program.require("checklist")
    ids = [one.id or store.new_id(now) for one in lists]
    taken = stored.find_all(connection, program, ids)
    spelt = (entry.name for one in lists for entry in one.species)
    names = taxonomy.resolve(connection, program, spelt, remember=not dry_run)
    records = [content.records_of(one, id, names) for one, id in zip(lists, ids, strict=True)]
    wanted = [record.id for found in records for record in found.values()]
    used = set() if dry_run else erased.stored(connection, program, observations, wanted)
    roster = Roster(connection, program, {one.observer for one in lists}, now)
    new: dict[int, _Sent] = {}
    repeated: dict[int, ListRow] = {}

    def accept(place: int, held: ListRow | None, app: App | None) -> Outcome:
        checklist, row = lists[place], content.row_of(lists[place], program)
        if held and not dry_run:
            if row.digests not in held.digests.split():
                raise Conflict(f"id: checklist {held.id!r} is already stored with other content", field="id")
            repeated[place] = held
            return Outcome("duplicate")
        if not dry_run:
            claim_ids(used, records[place].values())
        roster.meet(checklist.observer, checklist.characteristics, app)  # last of all that can refuse it
        if not dry_run:
            taken[ids[place]] = row
        row.id, row.received_at, row.app_id, row.counted = ids[place], now, app.id if app else None, False
        row.import_id = history.import_id if history else None
        if row.observed_at is None and history is None:
            row.observed_at = now
        row.place = places.place_of(row)
        times = Counter(names[entry.name] for entry in checklist.species if entry.count != 0)
        new[place] = _Sent(
            row, records[place], checklist.observer, {name for name in times if times[name] > 1}
        )
        return Outcome("stored")

    outcomes = admission.admit(connection, program, ids, taken, senders, history, dry_run, accept)
    if sent := list(new.values()):
        if not dry_run:
            roster.save()
        _link(connection, program, sent, roster, taken if dry_run else None)
        withdrawn = {} if history or dry_run else early.apply(connection, program, [one.row for one in sent])
        for record in (record for one in sent if one.row.withdrawn for record in one.records.values()):
            record.withdrawn = True
        _score(connection, program, sent, roster, history, dry_run)
        for one in (one for one in sent if one.row.withdrawn):
            early.note(connection, [*one.records.values()], withdrawn[one.row.id])
            profiles.touch(connection, [one.row.observer_key])  # which took it in while it was scored
        if not dry_run:
            _store(connection, program, sent, history)
    for place, one in (new | _recall(connection, repeated, names)).items():
        _answer(outcomes[place], one, lists[place], names)
    return outcomes


def claim_ids(used: set[str], records: Iterable[Observation]) -> None:
    own: set[str] = set()
    for record in records:
        if record.id in used or record.id in own:
            raise Conflict(f"species: the id {record.id!r} belongs to another observation", field="species")
        own.add(record.id)
    used |= own


def _link(
    connection: Connection,
    program: Program,
    sent: Sequence[_Sent],
    roster: Roster,
    held: dict[str, ListRow] | None,
) -> None:
    """Give the lists and their records keys. `held` is given in a dry run, whose keys are only for itself."""
    numbers = range(len(sent)) if held is not None else programs.advance(connection, program, len(sent))
    for one, number in zip(sent, numbers, strict=True):
        row = one.row
        row.key = program.id << KEY_BITS | number if held is None else -1 - number
        row.observer_key = roster.observers[one.observer].key
        for record in one.records.values():
            content.on_list(record, row).received_at = row.received_at
        # A stored list is in its observer's profile already, with its verdicts, which must not count for it.
        if (was := held and held.get(row.id)) and was.observer_key == row.observer_key and not was.withdrawn:
            row.counted = True
            for old in stored.records(connection, [was.key]):
                if (same := one.records.get(old.species or "")) and not old.withdrawn:
                    same.verdict, same.true_species = old.verdict, old.true_species


def _score(
    connection: Connection,
    program: Program,
    sent: Sequence[_Sent],
    roster: Roster,
    history: History | None,
    dry_run: bool,
) -> None:
    """Store the records, and set each one's answer and each list's."""
    named = [(one, name) for one in sent for name in one.records]
    records = [one.records[name] for one, name in named]
    for place, record in enumerate(records):
        record.key = place + 1  # keeps their order until they are stored
    people = [roster.observers[id] for id in {one.observer for one in sent}]
    rows, tuples = [one.row for one in sent], context.tuples_of(records)
    scores, _ = context.score(
        connection, program, rows, tuples, people, store=not dry_run, fresh=dry_run or not history
    )
    for row, expertise, group in zip(rows, scores.expertise.tolist(), scores.skill_group, strict=True):
        head = {"id": row.id, "model_version": program.active_version}
        row.answer = to_json(head | {"expertise": expertise, "skill_group": group})
    if not records:
        return
    said = context.paired(scores, list(range(len(records))))
    for (one, name), (answer, _) in zip(named, said, strict=True):
        if name in one.merged:
            answer["reasons"].append(MERGED_REASON)
    texts = store.add(connection, program, records, said, history, dry_run)
    for (one, name), text in zip(named, texts, strict=True):
        one.answers[name] = text


def _store(connection: Connection, program: Program, sent: Sequence[_Sent], history: History | None) -> None:
    insert_many(connection, checklists, [one.row for one in sent])
    profiles.touch(connection, {one.row.observer_key for one in sent}, stale=bool(history), due=not history)
    if not history:  # an empty list has no record of its own to say what it touched
        empty = [one.row for one in sent if not one.records]
        rescoring.mark(connection, program, context.affected_by_lists(connection, program, empty))


def _recall(
    connection: Connection, lists: Mapping[int, ListRow], names: Mapping[str, str]
) -> dict[int, _Sent]:
    """Stored lists with their records, each with its first answer."""
    held: dict[int | None, _Sent] = {row.key: _Sent(row, {}) for row in lists.values()}
    records = stored.records(connection, held)
    texts = answers.of(connection, records)
    for record in reversed(records):
        one, text = held[record.checklist_key], texts[record.key].first
        first = orjson.loads(text)["name"]  # what it was called before any edit, which is what a retry sends
        for name in (record.species or "", names.get(first, first), _spelling(first)):
            one.records[name], one.answers[name] = record, text
    return {place: held[row.key] for place, row in lists.items()}


def _spelling(name: str) -> str:
    """Tells a list's records apart after a taxonomy has made them one species. No name starts so."""
    return f" {taxonomy.fold(name)}"


def _answer(outcome: Outcome, sent: _Sent, checklist: Checklist, names: Mapping[str, str]) -> None:
    for entry in checklist.species:
        name = spelt if (spelt := _spelling(entry.name)) in sent.records else names[entry.name]
        record = None if entry.count == 0 else sent.records.get(name)
        outcome.observations.append(record)
        outcome.answers.append(
            sent.answers[name] if record else to_json({"id": None, "name": name} | _NOT_FOUND)
        )
    outcome.answer = f'{sent.row.answer[:-1]},"species":[{",".join(outcome.answers)}]}}'
