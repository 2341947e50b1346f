"""The one way in for checklists: HTTP, batches and files all end here."""

from collections.abc import Mapping, Sequence
from itertools import chain

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.apps import App, reaches
from app.checklists import arrays, content, context, places, taxonomy
from app.checklists.schemas import Checklist
from app.checklists.tables import checklists
from app.database import Row, among, fetch_among, insert_many, to_json
from app.observations import service as observations
from app.observations import store
from app.observations.store import History, Outcome
from app.observations.tables import KEY_BITS
from app.observations.tables import observations as observation_table
from app.observers.erasure import ids as erased
from app.observers.roster import Roster
from app.prepared import Prepared
from app.problems import Conflict, Refusal
from app.programs import service as programs
from app.programs.service import Program

MERGED_REASON = "It is on the list more than once, perhaps under other names, so its counts were added."
_NOT_FOUND = {
    "needs_verification": False,
    "flag_reason": None,
    "error_probability": 0.0,
    "frequency": None,
    "likely_instead": [],
    "correction": None,
    "reasons": ["A count of 0 says that it was not found, so no observation was stored."],
}

_BY_ID = Prepared(
    checklists.select().where(checklists.c.program_id == sa.bindparam("program_id"), among(checklists.c.id))
)
_TAKEN = Prepared(
    sa.select(observation_table.c.id).where(
        observation_table.c.program_id == sa.bindparam("program_id"), among(observation_table.c.id)
    )
)
_RECORDS = observations.NAMED.where(among(observation_table.c.checklist_key))


def submit(
    connection: Connection,
    program_id: int,
    lists: Sequence[Checklist],
    now: float,
    *,
    app: App | None = None,
    history: History | None = None,
    dry_run: bool = False,
) -> list[Outcome]:
    """Score checklists as each other's context, and store them. An outcome for each, in order.

    An outcome's `row` is the list's, and its `entries` has the observation's row for each species as sent, or
    None for a count of 0. A dry run only reads, and scores a list afresh even if its id is taken.
    """
    program = (programs.get if dry_run else programs.lock)(connection, program_id)
    if program.kind != "checklist":
        raise Refusal(f"Program {program.name!r} takes readings, not checklists.")
    ids = [one.id or store.new_id(now) for one in lists]
    taken = find_all(connection, program, ids)
    sent = (entry.name for one in lists for entry in one.species)
    names = taxonomy.resolve(connection, program, sent, remember=not dry_run)
    records = [content.records_of(one, id, names) for one, id in zip(lists, ids, strict=True)]
    wanted = [record["id"] for found in records for record in found.values()]
    used = set() if dry_run else taken_ids(connection, program, wanted)
    barred = set() if history or dry_run else erased.barred(connection, program, checklists, ids)
    roster = Roster(connection, program, {one.observer for one in lists}, now)

    outcomes, rows = [], []
    for checklist, id, found in zip(lists, ids, records, strict=True):
        row = content.columns_of(checklist, program)
        digest, held = content.digest_of(checklist, row), taken.get(id)
        try:
            if held and not reaches(app, held):
                raise Conflict(f"id: {id!r} is taken by another sender", field="id")
            if id in barred:
                raise erased.refusal()
            if held and not dry_run:
                if digest not in held["digests"].split():
                    raise Conflict(f"id: checklist {id!r} is already stored with other content", field="id")
                outcomes.append(Outcome("duplicate", row=held))
                continue
            roster.meet(checklist.observer, checklist.characteristics, app)
            if not dry_run:
                claim_ids(used, list(found.values()))
        except Refusal as refusal:
            outcomes.append(Outcome("refused", refusal=refusal))
            continue
        row |= {"program_id": program.id, "id": id, "received_at": now, "withdrawn": False, "digests": digest}
        row |= {"app_id": app and app.id, "edits": 0}
        row |= {"import_id": history and history.import_id, "observer": checklist.observer, "counted": False}
        if row["observed_at"] is None and history is None:
            row["observed_at"] = now
        row["place"] = places.place_of(row)
        row["records"] = {
            name: store.new_row(program, "", history, now, app) | one for name, one in found.items()
        }
        if not dry_run:
            taken[id] = row
        rows.append(row)
        outcomes.append(Outcome("stored", row=row))

    if rows:
        if not dry_run:
            roster.save()
        _link(connection, program, rows, roster, taken if dry_run else None)
        _score(connection, program, rows, roster, history, dry_run)
        if not dry_run:
            insert_many(connection, checklists, rows)
    _recall(connection, [outcome.row for outcome in outcomes if outcome.status == "duplicate"], names)
    for outcome, checklist in zip(outcomes, lists, strict=True):
        if outcome.row:
            _answer(outcome, checklist, names)
    return outcomes


def find_all(connection: Connection, program: Program, ids: Sequence[str]) -> dict[str, Row]:
    """Those of the ids that are stored, withdrawn or not."""
    return {row["id"]: row for row in fetch_among(connection, _BY_ID, ids, program_id=program.id)}


def stored_records(connection: Connection, list_keys: Sequence[int]) -> list[Row]:
    """With their observer's id, withdrawn or not, oldest first."""
    return sorted(fetch_among(connection, _RECORDS, list_keys), key=lambda record: record["key"])


def taken_ids(connection: Connection, program: Program, ids: Sequence[str]) -> set[str]:
    return {row["id"] for row in fetch_among(connection, _TAKEN, ids, program_id=program.id)}


def claim_ids(used: set[str], records: Sequence[Row]) -> None:
    own: set[str] = set()
    for record in records:
        if record["id"] in used or record["id"] in own:
            raise Conflict(
                f"species: the id {record['id']!r} belongs to another observation", field="species"
            )
        own.add(record["id"])
    used |= own


def _link(
    connection: Connection, program: Program, rows: Sequence[Row], roster: Roster, held: dict[str, Row] | None
) -> None:
    """Give the lists and their records keys. `held` is given in a dry run, whose keys are only for itself."""
    numbers = range(len(rows)) if held is not None else programs.advance(connection, program, len(rows))
    for row, number in zip(rows, numbers, strict=True):
        row["key"] = program.id << KEY_BITS | number if held is None else -1 - number
        row["observer_key"] = roster.observers[row["observer"]]["key"]
        shared = {name: row[name] for name in content.SHARED} | {"checklist_key": row["key"]}
        for record in row["records"].values():
            record |= shared
    if not held:
        return
    # A stored list is in its observer's profile already, with its verdicts, which must not count for it.
    again = {}
    for row in rows:
        if (
            (was := held.get(row["id"]))
            and was["observer_key"] == row["observer_key"]
            and not was["withdrawn"]
        ):
            row["counted"], again[was["key"]] = True, row["records"]
    for list_key, _, name, _, verdict, true_species in chain.from_iterable(
        arrays.records_of(connection, again)
    ):
        if name in again[list_key]:
            again[list_key][name] |= {"verdict": verdict, "true_species": true_species}


def _score(
    connection: Connection,
    program: Program,
    rows: Sequence[Row],
    roster: Roster,
    history: History | None,
    dry_run: bool,
) -> None:
    """Store the records, and set each one's `answer` and each list's."""
    records = [record for row in rows for record in row["records"].values()]
    for place, record in enumerate(records):
        record["key"] = place  # keeps their order until they are stored
    people = [roster.observers[id] for id in {row["observer"] for row in rows}]
    tuples = context.tuples_of(records)
    scores, _ = context.score(
        connection, program, rows, tuples, people, store=not dry_run, fresh=dry_run or not history
    )
    for row, expertise, group in zip(rows, scores.expertise.tolist(), scores.skill_group, strict=True):
        head = {"id": row["id"], "model_version": program.active_version}
        row["answer"] = to_json(head | {"expertise": expertise, "skill_group": group})
    if not records:
        return
    said = scores.answers()
    for record, answer in zip(records, said, strict=True):
        if record["entries"] > 1:
            answer["reasons"].append(MERGED_REASON)
    texts = store.add(connection, program, records, context.Picked(scores.priority, said), history, dry_run)
    for record, text in zip(records, texts, strict=True):
        record["answer"] = text


def _recall(connection: Connection, rows: Sequence[Row], names: Mapping[str, str]) -> None:
    """Give stored lists their records, each with its first answer."""
    held = {row["key"]: row.setdefault("records", {}) for row in rows if "records" not in row}
    if not held:
        return
    records = stored_records(connection, list(held))
    texts = observations.score_texts(connection, [record["key"] for record in records])
    for record in records:
        record["answer"] = texts[record["key"]]["first"]
        held[record["checklist_key"]].setdefault(record["species"], record)
    for record in records:  # under the name that it had before any edit, which is what a retry sends
        first = orjson.loads(record["answer"]).get("name")
        if first is not None and names.get(first, first) != record["species"]:
            held[record["checklist_key"]][names.get(first, first)] = record


def _answer(outcome: Outcome, checklist: Checklist, names: Mapping[str, str]) -> None:
    records = outcome.row["records"]
    entries = [None if entry.count == 0 else records.get(names[entry.name]) for entry in checklist.species]
    species = [
        record["answer"] if record else to_json({"id": None, "name": names[entry.name]} | _NOT_FOUND)
        for entry, record in zip(checklist.species, entries, strict=True)
    ]
    outcome.answer = f'{outcome.row["answer"][:-1]},"species":[{",".join(species)}]}}'
    outcome.row = outcome.row | {"entries": entries}
