"""Where a name may stand outside the person's own observations: taking it out, and listing what is left."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observers import erased
from app.core.observers.names import HIDDEN, Name
from app.erasure.schemas import Mention
from app.erasure.sites import only_theirs
from app.exchange.forms import erasure as form_erasure
from app.exchange.imports import erasure as import_erasure
from app.storage.tables.access import actions, apps, keys
from app.storage.tables.checklists import checklists, taxa
from app.storage.tables.forms import forms, unread
from app.storage.tables.observations import in_program, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program, programs
from app.storage.tables.reviews import confirmations, reviews
from app.storage.tables.sites import sites
from app.storage.tables.training import models, trainings
from app.storage.tables.webhooks import deliveries, webhooks

EXAMPLES = 20

_LOOK = "It may mean something else. If it is the person, change it in the database."
_EDIT = "Edit them through the app that sent them. Earlier revisions keep what they held."
_FIXED = "Apps refer to these, so they can only be changed in the database."

_c, _list = observations.c, checklists.c


@dataclass
class Place:
    words: str
    remedy: str
    column: sa.Column[Any]
    known_by: sa.ColumnElement[Any]
    where: sa.ColumnElement[bool]
    free: bool = False  # only people read it, so the name can be taken out


def hide(connection: Connection, program: Program, name: Name) -> None:
    import_erasure.erase(connection, program, name)
    for place in _places(program, [], []):
        if not (place.free and name.distinct):
            continue
        table = place.column.table
        query = sa.select(table.c.id, place.column).where(place.where, name.may_be_in(place.column))
        for id, content in connection.execute(query).all():
            # Names that differed must still differ, since they tell apps and reviewers apart.
            cover = f"[{erased.veiled(program, content)[:15]}]" if table in (keys, apps) else HIDDEN
            if (hidden := name.hide(content, cover)) != content:
                connection.execute(table.update().where(table.c.id == id).values({place.column: hidden}))


def left(connection: Connection, program: Program, name: Name, people: list[int]) -> list[Mention]:
    """What an erasure of the observers with these keys leaves, whether or not it has happened."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    going = [row["id"] for row in form_erasure.unread_of(connection, program, name.id)]
    for place in _places(program, people, going):
        query = sa.select(place.known_by, place.column.label("content"))
        for known_by, content in connection.execute(query.where(place.where, name.may_be_in(place.column))):
            if name.is_in(name.hide(content) if place.free else _said(place.column, content)):
                found.setdefault((place.words, place.remedy), {})[str(known_by)] = None
    if reports := import_erasure.left(connection, program, name):
        found["Imports' file names, reports and refused rows", _LOOK] = dict.fromkeys(reports)
    if columns := import_erasure.left_columns(connection, program, name):
        found["Remembered column names", _LOOK] = dict.fromkeys(columns)
    placed = sites.c.latitude.is_not(None) & sites.c.placed_by.is_(None) & only_theirs(people)
    homes = connection.scalars(sa.select(sites.c.id).where(sites.c.program_id == program.id, placed))
    if kept := dict.fromkeys(id for id in homes if not name.marks(id)):
        found["Places of sites that only they read", "If it is their home, clear the site's place."] = kept
    return [
        Mention(place=words, count=len(which), examples=list(which)[:EXAMPLES], remedy=remedy)
        for (words, remedy), which in found.items()
    ]


def _said(column: sa.Column[Any], content: Any) -> Any:
    """Leave out the random ids, in which a short name turns up by chance."""
    if column is _list.covariates:
        return orjson.loads(content)
    if isinstance(content, str) and (content.startswith("erased-") or erased.MADE.fullmatch(content)):
        return None
    return content


def _places(program: Program, people: list[int], going: list[int]) -> Iterator[Place]:
    def of(table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.program_id == program.id

    others = of(observations) & _c.observer_key.not_in(people)
    noted = others & (reviews.c.observation_key == _c.key)
    yield Place("Notes on other people's observations", _LOOK, reviews.c.note, _c.id, noted, True)
    said = others & (confirmations.c.observation_key == _c.key)
    yield Place("Other people's confirmations", _LOOK, confirmations.c.note, _c.id, said, True)
    # An admin's key belongs to no program, and while in force it says who can do what.
    gone = keys.c.program_id.is_(None) & keys.c.revoked_at.is_not(None)
    yield Place("Keys' names", _LOOK, keys.c.name, keys.c.id, of(keys) | gone, True)
    admins = keys.c.program_id.is_(None) & keys.c.revoked_at.is_(None)
    yield Place("Admins' keys", "Revoke the key, and erase again.", keys.c.name, keys.c.id, admins)
    yield Place("Apps' names", _LOOK, apps.c.name, apps.c.name, of(apps), True)
    done = actions.c.program == program.name
    yield Place("The record of admins' activity", _LOOK, actions.c.details, actions.c.id, done, True)
    hook = webhooks.c
    yield Place("Webhooks' names", "Rename the webhook.", hook.name, hook.id, of(webhooks), True)
    yield Place("Webhooks' addresses", "Change or remove the webhook.", hook.url, hook.id, of(webhooks))
    sent = of(webhooks) & (deliveries.c.webhook_id == hook.id)
    yield Place("Webhooks' logs", "Remove the webhook.", deliveries.c.attempts, hook.id, sent, True)
    for column, free in ((forms.c.settings, False), (forms.c.error, True)):
        yield Place("Form servers' settings", "Change them.", column, forms.c.service, of(forms), free)
    waiting = of(unread) & unread.c.id.not_in(going)
    for column in unread.c["content", "submission_id", "cause"]:
        yield Place("Other people's unread submissions", "Discard them.", column, unread.c.id, waiting)
    yield Place("Trainings' reasons", _LOOK, trainings.c.reason, trainings.c.id, of(trainings), True)

    yield Place("Ids of other people's observations", _FIXED, _c.id, _c.id, others)
    yield Place("Events that other people share", _EDIT, _c.event, _c.event, others)
    yield Place("Replicates' labels", _EDIT, _c.replicate, _c.id, in_program(program.id))
    yield Place("Sites' names", "Rename the site.", sites.c.name, sites.c.id, of(sites))
    shared = of(sites) & ~only_theirs(people)
    yield Place("Sites that other people share", _EDIT, sites.c.id, sites.c.id, shared)
    yield Place("Other people's photo links", _EDIT, _c.photo_url, _c.id, others)
    earlier = others & (revisions.c.observation_key == _c.key) & revisions.c.observer_key.not_in(people)
    yield Place("Other people's earlier revisions", _LOOK, revisions.c.content, _c.id, earlier)
    lists = of(checklists) & _list.observer_key.not_in(people)
    yield Place("Ids of other people's checklists", _FIXED, _list.id, _list.id, lists)
    yield Place("Sites of other people's checklists", _EDIT, _list.site, _list.site, lists)
    yield Place("Covariates of other people's checklists", _EDIT, _list.covariates, _list.id, lists)
    for column in taxa.c["name", "common_name"]:
        yield Place("Species' names", _LOOK, column, taxa.c.name, of(taxa))
    person, too = observers.c, "If they are the same person, erase them too."
    rest = of(observers) & person.key.not_in(people)
    yield Place("Other observers' ids", too, person.id, person.id, rest)
    for column in person["characteristics", "described"]:
        yield Place("Other observers' characteristics", "Describe them anew.", column, person.id, rest)
    elsewhere = (person.program_id == programs.c.id) & ~of(observers)
    yield Place("Observers of other programs", too, person.id, programs.c.name, elsewhere)
    yield Place("Programs' names", _FIXED, programs.c.name, programs.c.name, sa.true())
    for column in programs.c["tile_url", "tile_credit"]:
        yield Place(
            "A tile server's settings", "Change them in the settings.", column, programs.c.name, sa.true()
        )
    if program.active_version:
        learnt = "A model keeps the names of characteristics, covariates and species. " + _LOOK
        yield Place("Saved models", learnt, models.c.description, models.c.version, of(models))
