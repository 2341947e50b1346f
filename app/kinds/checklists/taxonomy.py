"""One name for each species: by a program's taxonomy if it has loaded one, else as it was first spelt."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.access import actions
from app.core.models import trainings
from app.core.programs import service as programs
from app.inference.species.names import is_vague
from app.kinds.checklists.schemas import Taxon
from app.storage.database import Row, among, fetch, insert_many
from app.storage.prepared import Prepared
from app.storage.tables.checklists import taxa
from app.storage.tables.observations import in_program, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

_BY_SPELLING = Prepared(
    sa.select(taxa.c.spelling, taxa.c.name, taxa.c.common_name).where(
        taxa.c.program_id == sa.bindparam("program_id"), among(taxa.c.spelling)
    )
)
_VAGUE = {"spuh": "sp.", "slash": "sp.", "hybrid": "hybrid"}
_BINOMIAL = re.compile(r"[A-Z][a-z]+ ([a-z][a-z-]+|sp\.)")


def fold(name: str) -> str:
    """Case, accents and the style of apostrophe make no other species."""
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFKD", name.replace("’", "'")).casefold()
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def resolve(connection: Connection, program: Program, names: Iterable[str], remember: bool) -> dict[str, str]:
    """The name under which each is stored. `remember` keeps new ones, and needs the program's lock."""
    spellings = {name: fold(name) for name in names}
    found = fetch(connection, _BY_SPELLING, among=set(spellings.values()), program_id=program.id)
    known, new = {row["spelling"]: row["name"] for row in found}, []
    corrected = _corrected_to(connection, program) if known.keys() != set(spellings.values()) else {}
    for name, spelling in spellings.items():
        if spelling not in known:
            known[spelling] = corrected.get(spelling, name)
            new.append(_row(program, spelling, known[spelling], None))
    if remember:
        insert_many(connection, taxa, new)
    return {name: known[spelling] for name, spelling in spellings.items()}


def identify(connection: Connection, program: Program, name: str, is_new: bool) -> str:
    """The species that a verdict names. It lasts only as long as the verdict, so it is not remembered."""
    for row in fetch(connection, _BY_SPELLING, among=[fold(name)], program_id=program.id):
        return row["name"]
    known = _corrected_to(connection, program)
    if fold(name) in known:
        return known[fold(name)]
    if not any(map(str.isalpha, name)):
        raise Refusal(f"true_species: {name!r} is not a species' name", field="true_species")
    if is_new:
        return name
    spelt = connection.execute(sa.select(taxa.c.spelling, taxa.c.name).where(taxa.c.program_id == program.id))
    known |= {row.spelling: row.name for row in spelt}
    like = get_close_matches(fold(name), known, 3, 0.9) or [one for one in known if fold(name) in one][:3]
    if not like and _BINOMIAL.fullmatch(name):
        return name
    guess = f" Is it {' or '.join(dict.fromkeys(known[one] for one in like))}?" if like else ""
    cause = f"this program knows no {name!r}.{guess} If it is right, say that it is a new species"
    raise Refusal(f"true_species: {cause}", field="true_species")


def common_names(connection: Connection, program: Program, names: Iterable[str]) -> dict[str, str]:
    found = fetch(connection, _BY_SPELLING, among={fold(name) for name in names}, program_id=program.id)
    return {row["name"]: row["common_name"] for row in found if row["common_name"]}


def load(connection: Connection, program_id: int, taxonomy: Sequence[Taxon], now: float) -> Row:
    """Replace the program's taxonomy, and bring stored records under its scientific names."""
    program = programs.lock(connection, program_id)
    program.require("checklist")
    meanings, ambiguous = _meanings(taxonomy)
    connection.execute(taxa.delete().where(taxa.c.program_id == program.id))
    rows = [_row(program, key, _name(taxon), taxon) for key, taxon in meanings.items()]
    insert_many(connection, taxa, rows)
    actions.record(connection, program.name, "taxonomy loaded", taxa=len(taxonomy))

    c = observations.c
    stored = sa.select(c.species, sa.func.count().label("records")).where(in_program(program.id))
    records = {row["species"]: row["records"] for row in fetch(connection, stored.group_by(c.species))}
    records.pop(None, None)
    given = connection.scalars(sa.select(c.true_species).where(in_program(program.id)).distinct())
    names = resolve(connection, program, list(filter(None, given)), remember=False)
    names |= resolve(connection, program, records, remember=True)
    changed = {old: new for old, new in names.items() if old != new}
    if changed:
        _rename(connection, program, changed)
        trainings.request(connection, program.id, "taxonomy loaded", now)
    return {
        "taxa": len(taxonomy),
        "renamed": sum(records.get(old, 0) for old in changed),
        "unmatched": sorted(name for name in records if fold(name) not in meanings),
        "ambiguous": ambiguous,
    }


def forget_unused(connection: Connection, program: Program) -> None:
    """A spelling that no record has any more must not decide how a later one is stored."""
    used = sa.select(observations.c.species).where(
        in_program(program.id), observations.c.species.is_not(None)
    )
    connection.execute(
        taxa.delete().where(taxa.c.program_id == program.id, ~taxa.c.loaded, taxa.c.name.not_in(used))
    )


def _corrected_to(connection: Connection, program: Program) -> dict[str, str]:
    """The species that verdicts in force name, by their spelling."""
    c = observations.c
    query = sa.select(c.true_species).where(c.program_id == program.id, c.review_id.is_not(None))
    return {
        fold(name): name for name in connection.scalars(query.where(c.true_species != c.species).distinct())
    }


def _meanings(taxonomy: Sequence[Taxon]) -> tuple[dict[str, Taxon], list[str]]:
    """The taxon that each spelling counts as, and the spellings that could be several."""
    by_key = {
        fold(key): taxon for taxon in taxonomy for key in (taxon.scientific_name, taxon.species_code) if key
    }
    scientific: dict[str, Taxon] = {}
    others: dict[str, dict[str, Taxon]] = defaultdict(dict)
    for taxon in taxonomy:
        species = by_key.get(fold(taxon.report_as)) if taxon.report_as else taxon
        if species is None:
            cause = f"{taxon.scientific_name} counts as {taxon.report_as!r}, which is not in the taxonomy"
            raise Refusal(f"report_as: {cause}", field="report_as")
        scientific[fold(taxon.scientific_name)] = scientific[fold(_name(taxon))] = species
        for spelling in filter(None, (taxon.common_name, taxon.species_code)):
            others[fold(spelling)][species.scientific_name] = species
    plain = {spelling: next(iter(found.values())) for spelling, found in others.items() if len(found) == 1}
    return plain | scientific, sorted(others.keys() - plain.keys() - scientific.keys())


def _name(taxon: Taxon) -> str:
    """Models know an entry that is no one species by its name alone."""
    mark = _VAGUE.get((taxon.category or "").lower())
    return (
        f"{taxon.scientific_name} {mark}"
        if mark and not is_vague(taxon.scientific_name)
        else taxon.scientific_name
    )


def _rename(connection: Connection, program: Program, changed: dict[str, str]) -> None:
    theirs = sa.select(observations.c.key).where(in_program(program.id))
    for column, rows in (
        (observations.c.species, in_program(program.id)),
        (observations.c.true_species, in_program(program.id)),
        (observations.c.first_species, in_program(program.id)),
        (reviews.c.true_species, reviews.c.observation_key.in_(theirs)),
    ):
        update = column.table.update().where(rows, column.in_(changed))
        connection.execute(update.values({column: sa.case(changed, value=column)}))
    # Or else undoing an import's correction would bring an old name back.
    for one in fetch(connection, revisions.select().where(revisions.c.observation_key.in_(theirs))):
        if name := changed.get(one["content"]["species"]):
            connection.execute(
                revisions.update().filter_by(id=one["id"]).values(content=one["content"] | {"species": name})
            )
    connection.execute(observers.update().where(observers.c.program_id == program.id).values(stale=True))
    programs.touch(connection, program)


def _row(program: Program, spelling: str, name: str, taxon: Taxon | None) -> Row:
    loaded = {"common_name": taxon and taxon.common_name, "loaded": taxon is not None}
    return {"program_id": program.id, "spelling": spelling, "name": name} | loaded
