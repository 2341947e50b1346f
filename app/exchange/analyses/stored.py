"""Visits from a program's stored checklists."""

from collections import Counter

import numpy as np
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.exchange.analyses.visits import Labels, Needs, Visits, some
from app.files.values import quoted
from app.inference.species.sites import group_sites
from app.kinds.checklists import arrays
from app.storage.tables.programs import Program

YEAR = 365 * 86400


def stored_visits(connection: Connection, program: Program, needs: Needs) -> Visits:
    """The complete lists. An incomplete one shows only presences, so it would bias every rate upwards."""
    program.require("checklist")
    stored = arrays.of_program(connection, program)
    rows = np.flatnonzero(stored.lists.complete)
    lists = stored.lists[rows]
    real = np.flatnonzero(~lists.vague)
    if not len(rows) or not len(real):
        raise Refusal(f"Program {program.name!r} has no complete checklist with a species.")

    columns = {
        "duration_minutes": lists.minutes,
        "day_of_year": np.where(lists.day >= 0, lists.day + 1, np.nan),
        "latitude": lists.latitude,
        "longitude": lists.longitude,
        **lists.covariates,
    }
    for name in (*needs.of_sites, *needs.of_visits):
        if name not in columns:
            raise Refusal(f"There is no covariate {quoted(name)}. The lists have {some(list(columns), 50)}.")

    _, first, site = np.unique(group_sites(lists), return_index=True, return_inverse=True)
    names = [stored.rows[row].site or f"around {stored.rows[row].id}" for row in rows[first]]
    detected = lists.detections()
    if needs.as_submitted:
        detected[:] = False
        detected[lists.checklist, lists.species] = True
    searched = np.ones_like(detected)
    searched[lists.hidden] = False

    place = {species: index for index, species in enumerate(real.tolist())}
    mistakes = zip(stored.lists.true_species.tolist(), stored.lists.species.tolist(), strict=True)
    corrections = Counter((place[a], place[b]) for a, b in mistakes if a in place and b in place)
    label = arrays.labels_of(stored.observers)[lists.observer]
    sites = Labels(names, site)
    warnings = []
    if incomplete := len(stored.lists) - len(rows):
        warnings.append(f"Left out {incomplete:,} of {len(stored.lists):,} checklists, which are incomplete.")
    if needs.sites and (np.abs(lists.time - sites.mean(lists.time)[site]) > YEAR / 2).any():
        warnings.append("Some sites' visits span years, and the model takes their species never to change.")
    return Visits(
        sites,
        Labels.of([stored.observers[one].id for one in lists.observer]),
        [lists.names[species] for species in place],
        detected[:, real],
        (searched | detected)[:, real],
        columns,
        lists.time,
        np.where(label == 0, np.nan, label > 0),
        dict(corrections),
        tuple(warnings),
    )
