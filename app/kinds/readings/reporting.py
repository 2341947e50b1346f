"""Readings in a period's report."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import UNNAMED
from app.core.kind.reporting import Log, Mistake, Place
from app.core.models import versions
from app.core.observations import store
from app.inference.common import Floats, Ints
from app.kinds.readings.columns import Facts, alone
from app.kinds.readings.models import by_quantity
from app.storage.database import fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, Observation, during, observations
from app.storage.tables.programs import Program
from app.storage.tables.sites import Site, sites

PARTS = 24  # of a period, so that a million rows are never in memory as tuples

_c = observations.c
# A total for other days than its own is still part of the month's.
_BEST = sa.case(
    ((_c.verdict == "rejected") & _c.finding.is_(None), None), else_=sa.func.coalesce(_c.true_value, _c.value)
)
_COLUMNS = (
    (_c.key % (1 << KEY_BITS)).label("number"),
    sa.case((_c.site.is_(None), -_c.observer_key), else_=_c.series).label("where"),
    *_c["series", "observer_key", "observed_at"],
    _BEST.label("best"),
    sa.case((_c.flag_reason != "audit", 1), else_=0).label("flagged"),
)


def logs(connection: Connection, program: Program, start: float, end: float) -> tuple[list[Log], list[Place]]:
    quantities = list(program.quantities.values())
    if not quantities:
        return [], []
    which = sa.case({one.name: at for at, one in enumerate(quantities)}, value=_c.quantity).label("which")
    parts = []
    for span in pairwise(np.linspace(start, end, PARTS + 1).tolist()):
        query = Prepared(sa.select(*_COLUMNS, which).where(during(program.id, *span), ~_c.withdrawn))
        parts.append(np.array(query.run(connection, {})[1], float).reshape(-1, len(_COLUMNS) + 1))
    number, where, series, observer, time, value, flagged, quantity = np.concatenate(parts).T
    place, places = _places(connection, program, number, where)
    found = []
    for at, one in enumerate(quantities):
        rows = quantity == at
        usable = np.where((value[rows] >= one.minimum) & (value[rows] <= one.maximum), value[rows], np.nan)
        title = "" if one.name == UNNAMED and len(quantities) == 1 else one.name
        whole = place[rows], series[rows].astype(np.int64), observer[rows].astype(np.int64)
        numbers = time[rows], usable, np.ones(len(usable)), flagged[rows]
        found.append(Log(title, one.unit, one.accumulates, True, *whole, *numbers))
    return found, places


def mistakes(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Mistake]:
    found, models = [], versions.active(connection, program)
    for name, group in by_quantity(rows).items():
        model, quantity = models.of[name], program.quantities[name]
        known = [row for row in group if row.true_value is not None and quantity.allows(row.true_value)]
        facts = [Facts.of(row, (None, None), None) for row in known]
        classes = model.classify(alone(facts, program)) if known else []
        explained = dict(zip((row.key for row in known), classes, strict=True))
        lines = {line.name: line for line in model.lines.lines[1:]}
        for row in group:
            line = lines.get(explained.get(row.key) or row.finding or row.error_type or "", lines["unknown"])
            if row.verdict == "rejected" and not row.finding:
                what, advice = "rejected, with no cause given", ""
            elif line.name == "unknown" and not quantity.allows(row.value):
                what, advice = "outside the range", line.advice
            else:
                what, advice = line.label, line.advice
            what = f"{name}: {what}" if len(program.quantities) > 1 else what[0].upper() + what[1:]
            found.append(Mistake(row.observer_key, what, advice, row.verdict in ("corrected", "rejected")))
    return found


def _places(
    connection: Connection, program: Program, number: Floats, where: Floats
) -> tuple[Ints, list[Place]]:
    """`where` is equal within a series, or within all that an observer sent with no site."""
    known = fetch_as(Site, connection, sites.select().where(sites.c.program_id == program.id))
    places = [Place(site.name or site.id, False, site.latitude, site.longitude) for site in known]
    at = {site.id: index for index, site in enumerate(known)}
    _, first, back = np.unique(where, return_index=True, return_inverse=True)
    found = []
    for row in store.load(connection, [program.id << KEY_BITS | int(one) for one in number[first]]):
        found.append(len(places) if row.site is None else at[row.site])
        if row.site is None:
            places.append(Place(row.observer, True, row.latitude, row.longitude))
    return np.array(found, np.int64)[back], places
