"""The species that observers mix up. Only a verdict makes that a fact."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.inference.species.reasons import observer_message
from app.storage.database import Row, among, fetch
from app.storage.tables.observations import observations

TOLD = 3  # pairs in a message

_c = observations.c
_PAIR = _c.true_species.label("present"), _c.species.label("reported")
_CORRECTED = (
    sa.select(_c.observer_key, *_PAIR, sa.func.count().label("times"))
    .where(among(_c.observer_key), _c.verdict.is_not(None), _c.true_species != _c.species, ~_c.withdrawn)
    .group_by(_c.observer_key, *_PAIR)
    .order_by(sa.desc("times"), *_PAIR)
)


def with_verdicts(connection: Connection, keys: Sequence[int], described: Sequence[Row]) -> list[Row]:
    """The model's descriptions, with `confusions` as reviewers found them and its own guesses set apart."""
    corrected = defaultdict(list)
    for pair in fetch(connection, _CORRECTED, among=keys):
        corrected[pair.pop("observer_key")].append(pair)
    return [_told(one, corrected[key]) for key, one in zip(keys, described, strict=True)]


def _told(described: Row, found: list[Row]) -> Row:
    facts = {_names(pair) for pair in found}
    guesses = [pair for pair in described["confusions"] if _names(pair) not in facts]
    hints = [_names(pair) for pair in guesses[: max(TOLD - len(found), 0)]]
    said = [observer_message(described["checklists"], described["species_per_hour"], hints)]
    for pair in found[:TOLD]:
        times = "once" if pair["times"] == 1 else f"{pair['times']:,} times"
        said.append(f"Your {pair['reported']} was corrected to {pair['present']} {times}.")
    return described | {"confusions": found, "possible_confusions": guesses, "message": " ".join(said)}


def _names(pair: Row) -> tuple[str, str]:
    return pair["present"], pair["reported"]
