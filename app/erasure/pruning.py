"""Dropping old models and old changes, by the rule in docs/operations.md."""

from contextlib import suppress
from itertools import product, takewhile

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.programs import changes
from app.core.programs import service as programs
from app.exchange.webhooks import outbox
from app.storage.database import Database
from app.storage.tables.changes import changes as change_table
from app.storage.tables.programs import Program
from app.storage.tables.training import models

DAY = 86_400
LATEST_MODELS = 10
MODEL_DAYS = 30
CHANGE_DAYS = 90
# In one transaction.
MODELS_AT_ONCE = 20
CHANGES_AT_ONCE = 5_000


def prune(database: Database, now: float) -> None:
    with database.read() as connection:
        ids = [program.id for program in programs.every(connection)]
    for id, part in product(ids, (_prune_models, _prune_changes)):
        with suppress(NotFound):  # the program has been deleted meanwhile
            more = True
            while more:
                with database.write() as connection:
                    more = part(connection, programs.lock(connection, id), now)
                database.give_way()


def _prune_models(connection: Connection, program: Program, now: float) -> bool:
    """A version's record stays, since scores and trainings name it. Gives whether there may be more."""
    were_active = changes.activations(connection, program.id)
    latest = list(dict.fromkeys(version for version, _ in were_active))[:LATEST_MODELS]
    daily = {at // DAY: version for version, at in reversed(were_active) if at > now - MODEL_DAYS * DAY}
    c, ours = models.c, models.c.program_id == program.id
    newest = connection.scalars(
        sa.select(c.version).where(ours).order_by(c.version.desc()).limit(LATEST_MODELS)
    )
    kept = {program.active_version, *newest, *latest, *daily.values()}
    old = sa.select(c.version).where(
        ours, c.trained, c.version.not_in(kept), sa.cast(c.saved, sa.Text) != "{}"
    )
    if found := connection.scalars(old.limit(MODELS_AT_ONCE)).all():
        barred = sa.func.coalesce(c.barred, "it is old, and only its record is kept")
        connection.execute(models.update().where(ours, c.version.in_(found)).values(saved={}, barred=barred))
    return len(found) == MODELS_AT_ONCE


def _prune_changes(connection: Connection, program: Program, now: float) -> bool:
    """Only from the feed's start, so that one id says what a cursor has missed."""
    c, ours = change_table.c, change_table.c.program_id == program.id
    first = sa.select(c.id, c.created_at).where(ours, c.id > program.pruned_change).order_by(c.id)
    if needed := outbox.first_needed(connection, program.id):
        first = first.where(c.id < needed)
    rows = connection.execute(first.limit(CHANGES_AT_ONCE)).all()
    if old := list(takewhile(lambda row: row.created_at < now - CHANGE_DAYS * DAY, rows)):
        # These stay, unseen by the feed: they say which version takes over from an unfit one.
        usable = sa.select(models.c.version).filter_by(program_id=program.id, barred=None)
        stays = (c.type == "model.activated") & c.model_version.in_(usable)
        connection.execute(change_table.delete().where(ours, c.id <= old[-1].id, ~stays))
        programs.update(connection, program, pruned_change=old[-1].id)
    return len(old) == CHANGES_AT_ONCE
