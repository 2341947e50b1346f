"""What the other readings of an event say about its true value."""

from collections.abc import Callable

import numpy as np

from app.inference.common import Bools, Ints, Verdict
from app.inference.readings.data import Readings
from app.inference.readings.mixture import Mixture, Scale

LIMIT = 32  # components kept in a product
_FLOOR = -28.0  # the log mass left for everyone being wrong, so that a product is never empty


def event_factors(
    readings: Readings, count: int, likelihood: Callable[[Ints], Mixture], scale: Scale
) -> tuple[Ints, Mixture, Ints] | None:
    """Which of the first `count` rows have mates, the product of their mates' likelihoods, and how many."""
    rows = np.flatnonzero(np.isin(readings.event, readings.event[:count]) & (readings.event >= 0))
    if len(rows) < 2:
        return None
    voices, voice_of = _one_each(readings, rows)
    event = readings.event[voices]
    size = np.searchsorted(event, event, "right") - np.searchsorted(event, event)
    asking = (rows < count) & (size[voice_of] > 1)
    if not asking.any():
        return None
    said = testimony(readings, voices, likelihood, scale)
    # Ordered by what they say, the result cannot depend on the order of the rows.
    order = np.lexsort((said.log_weight[:, 1], said.log_weight[:, 0], readings.value[voices], event))
    slot = np.argsort(order)[voice_of[asking]]
    wanted = np.zeros(len(voices), bool)
    wanted[slot] = True
    position = np.arange(len(voices)) - np.searchsorted(event, event)
    return rows[asking], _others(said[order], size, position, wanted, scale)[slot], size[slot] - 1


def testimony(readings: Readings, rows: Ints, likelihood: Callable[[Ints], Mixture], scale: Scale) -> Mixture:
    """Each row's likelihood, without its error types. A verified row gives the true value itself."""
    said = likelihood(rows)
    said = Mixture(said.log_weight, said.mean, said.variance, np.zeros_like(said.kind))
    rejected = readings.verdict[rows] == Verdict.REJECTED
    if rejected.any():
        said = said.replacing(rejected, Mixture.flat(scale))
    truth = readings.true_value[rows]
    known = ~np.isnan(truth) & ~readings.censored[rows]
    if known.any():
        place = scale.clip(scale.forward(truth[known]))
        said = said.replacing(known, _with_floor(Mixture.of(0.0, place[:, None], 0.0), scale))
    return said


def _one_each(readings: Readings, rows: Ints) -> tuple[Ints, Ints]:
    """The row that speaks for each observer in each event, by event, and each row's place among those.

    It is a verified one if there is any, and else the latest.
    """
    event, observer = readings.event[rows], readings.observer[rows]
    time, verified = np.fmax(readings.time[rows], -np.inf), ~np.isnan(readings.true_value[rows])
    order = np.lexsort((readings.value[rows], time, verified, observer, event))
    event, observer = event[order], observer[order]
    last = np.ones(len(rows), bool)
    last[:-1] = (event[1:] != event[:-1]) | (observer[1:] != observer[:-1])
    voice_of = np.empty(len(rows), np.int64)
    voice_of[order] = last.cumsum() - last
    return rows[order[last]], voice_of


def _others(said: Mixture, size: Ints, position: Ints, wanted: Bools, scale: Scale) -> Mixture:
    """For each wanted row, the product of the others in its group, in time linear in the rows.

    Fold each group in half, ask the same of the pairs, and multiply by the partner. As rows are sorted,
    each pair and each pair of pairs is a fair sample of the group, so what is pruned stays negligible.
    """
    half = (size + 1) // 2
    first = position < half
    index = np.arange(len(said))
    alone = first & (position + half >= size)
    partner_of = np.where(alone, index, np.where(first, index + half, index - half))
    partner = said[partner_of]
    if alone.any():
        partner = partner.replacing(alone, Mixture.flat(scale))
    asking = wanted & (size > 2)
    if not asking.any():
        return partner
    leads = first & (size > 2)
    pairs = _with_floor(said[leads].fused(partner[leads], scale, LIMIT), scale)
    rest = _others(pairs, half[leads], position[leads], (wanted | wanted[partner_of])[leads], scale)
    pair_of = (leads.cumsum() - 1)[np.minimum(index, partner_of)[asking]]
    return partner.replacing(asking, _with_floor(partner[asking].fused(rest[pair_of], scale, LIMIT), scale))


def _with_floor(mixture: Mixture, scale: Scale) -> Mixture:
    return mixture.plus(Mixture.flat(scale, _FLOOR - np.log(scale.span)))
