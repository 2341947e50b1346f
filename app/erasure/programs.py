"""Deleting a program, and all that it holds."""

import secrets
import time

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access import actions
from app.core.programs import caches
from app.core.programs import service as programs
from app.erasure.service import empty_log
from app.storage.database import Database
from app.storage.paging import in_parts
from app.storage.tables import every_table, ids
from app.storage.tables.access import actions as action_table
from app.storage.tables.access import keys
from app.storage.tables.checklists import checklists
from app.storage.tables.forms import forms
from app.storage.tables.imports import imports, repeats
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.programs import programs as program_table
from app.storage.tables.reviews import reviews
from app.storage.tables.sessions import sessions
from app.storage.tables.training import trainings
from app.storage.tables.webhooks import webhooks


def delete(database: Database, program_id: int) -> None:
    """One transaction puts it out of reach. Its rows then go in parts, so that others can write meanwhile."""
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        if program.default:
            raise Conflict("This is the default program. Make another the default first.")
        for table in (program_table, keys, trainings):
            ids.spend(connection, table)
        _shut(connection, program)
        programs.update(connection, program, deleted=True, name=f"deleted {secrets.token_hex(16)}")
        actions.record(connection, None, "program deleted", id=program.id)
    finish(database)


def finish(database: Database) -> None:
    """The worker calls this too, in case a deletion was cut short."""
    with database.read() as connection:
        deleted = connection.scalars(sa.select(program_table.c.id).where(program_table.c.deleted)).all()
    for id in deleted:
        for table in (observations, checklists):
            its = sa.select(table.c.key).where(table.c.key < (id + 1) << KEY_BITS)
            for part in in_parts(database, its, after=id << KEY_BITS):
                with database.write() as connection:
                    _delete_sent(connection, table, part)
        for part in in_parts(database, sa.select(observers.c.key).filter_by(program_id=id)):
            with database.write() as connection:
                connection.execute(observers.delete().where(observers.c.key.in_(part)))
        with database.write() as connection:
            for table in reversed(every_table().sorted_tables):
                if "program_id" in table.c:
                    connection.execute(table.delete().where(table.c.program_id == id))
            connection.execute(program_table.delete().where(program_table.c.id == id))
        caches.clear()
        if database.path:
            empty_log(database)


def _shut(connection: Connection, program: Program) -> None:
    """End its keys and its jobs, and take it out of what all programs share."""
    its_keys = sa.select(keys.c.id).where(keys.c.program_id == program.id)
    connection.execute(keys.update().where(keys.c.program_id == program.id).values(revoked_at=time.time()))
    connection.execute(sessions.delete().where(sessions.c.key_id.in_(its_keys)))
    for table in (forms, webhooks, trainings, imports):
        connection.execute(table.delete().where(table.c.program_id == program.id))
    for digest, steps, draft in connection.execute(sa.select(*sessions.c["digest", "steps", "draft"])).all():
        kept = [step for step in steps if step["program_id"] != program.id]
        draft = {name: text for name, text in (draft or {}).items() if name.split()[0] != str(program.id)}
        connection.execute(sessions.update().filter_by(digest=digest).values(steps=kept, draft=draft or None))
    # An admin's key outlives the program in which it was made, and so must the record of that.
    done = action_table.c
    of_admin = (done.action == "key created") & (done.details["role"].as_string() == "admin")
    connection.execute(
        action_table.update().where(done.program == program.name, of_admin).values(program=None)
    )
    connection.execute(
        action_table.delete().where((done.program == program.name) | done.key_id.in_(its_keys))
    )


def _delete_sent(connection: Connection, table: sa.Table, part: list[int]) -> None:
    """What else refers to an observation goes with it by itself."""
    if table is observations:
        given = sa.select(reviews.c.id).where(reviews.c.observation_key.in_(part))
        connection.execute(
            repeats.delete().where(repeats.c.table_name == reviews.name, repeats.c.key.in_(given))
        )
    connection.execute(repeats.delete().where(repeats.c.table_name != reviews.name, repeats.c.key.in_(part)))
    connection.execute(table.delete().where(table.c.key.in_(part)))
