"""Learns the local prior by how well it predicts each reading from the others."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.bounds import moments
from app.inference.readings.adaptive.clues import Clues
from app.inference.readings.adaptive.network import Seen
from app.inference.readings.adaptive.prior import BELL, SUMMARIES, Predictor
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.surroundings import Around

_FREE = "of_own", "of_others", "effects", "log_shape", "skew", "log_disagreement"


@dataclass(frozen=True)
class Targets:
    value: Floats
    side: Ints  # of each that is a bound
    step: Floats  # to which each is written
    otherwise: Floats  # its density as a mistake, over the share of careful readings; 0 if it is verified


def thinned(around: Around, random: np.random.Generator) -> Around:
    """With some clues hidden, so that the fit holds for a first answer and for a lone reading too."""
    cuts = np.cumsum([c.WITHOUT_OTHERS, c.WITHOUT_ANY, c.WITHOUT_OWN, c.WITHOUT_LATER])
    lot = cuts.searchsorted(random.random(len(around.own)))
    own, others = around.own.copy(), around.others.copy()
    others[lot <= 1] = -1
    others[(lot == 3)[:, None] & (random.random(others.shape) < random.random((len(lot), 1)))] = -1
    own[(lot == 1) | (lot == 2)] = -1
    own[lot == 3, c.OWN + 1 :] = -1
    return Around(own, others, around.correlation)


def fit_predictor(start: Predictor, clues: Clues, sites: Sites, targets: Targets) -> Predictor:
    """Maximize the likelihood of the readings, each of which may instead be a mistake."""
    usual = packed(Predictor.usual(start.zeros))

    def penalized(numbers: Floats) -> tuple[float, Floats]:
        value, slope = loss(unpacked(numbers, start), clues, sites, targets)
        moved = numbers - usual
        size = len(targets.value)
        return float(value + c.STIFFNESS * moved @ moved / 2) / size, (slope + c.STIFFNESS * moved) / size

    options = {"maxiter": c.FIT_STEPS, "ftol": 1e-6, "maxcor": 30}
    return unpacked(minimize(penalized, packed(start), jac=True, method="L-BFGS-B", options=options).x, start)


def packed(predictor: Predictor) -> Floats:
    return np.concatenate([np.ravel(getattr(predictor, name)) for name in _FREE])


def unpacked(numbers: Floats, like: Predictor) -> Predictor:
    shapes = [np.shape(getattr(like, name)) for name in _FREE]
    parts = np.split(numbers, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    found: dict[str, Any] = {
        name: x.reshape(shape)[()] for name, x, shape in zip(_FREE, parts, shapes, strict=True)
    }
    return replace(like, **found)


def loss(predictor: Predictor, clues: Clues, sites: Sites, targets: Targets) -> tuple[float, Floats]:
    """Minus the log likelihood, and its gradient in the order of `packed`."""
    pooled = predictor.pooled(clues, sites)
    mean, own, disputed, zero = predictor.outputs(pooled)
    noise, stretch = sites.table.noise[clues.site], sites.axis.slope(targets.value) / clues.spread
    sd = (noise * np.sqrt(own + disputed))[:, None] * c.WIDTHS
    miss = (
        (sites.axis.forward(targets.value) - clues.usual) / clues.spread - mean - sites.table.bias[clues.site]
    )
    gap, variance = miss[:, None] - sd * predictor.skew, sd**2 + (targets.step * stretch)[:, None] ** 2 / 12
    is_zero, side = (targets.value == 0) & predictor.zeros & (targets.side == 0), targets.side[:, None]
    height = (
        predictor.shape * np.exp(-0.5 * np.minimum(gap**2 / variance, 200)) / np.sqrt(2 * math.pi * variance)
    )
    height *= (~is_zero * (1 - zero))[:, None]
    part = height * stretch[:, None]
    pull, bounds = part * gap / variance, targets.side != 0
    # A bound's density is the chance of all that lies beyond it, spread over a step.
    beyond = ndtr(-side[bounds] * gap[bounds] / np.sqrt(variance[bounds]))
    part[bounds] = predictor.shape * beyond * ((1 - zero) / targets.step)[bounds, None]
    pull[bounds] = (side * height / targets.step[:, None])[bounds]
    holds_zero = is_zero | (targets.side < 0)
    total = part.sum(1) + holds_zero * zero / targets.step + targets.otherwise
    total += c.ANYWHERE / sites.axis.span * stretch * clues.spread
    part, pull = part / total[:, None], pull / total[:, None]

    # The chain rule, from the Gaussians back to the clues' weights.
    by_width = pull * sd * predictor.skew + (pull * gap - part * (side == 0)) * sd**2 / variance
    by_variance = by_width.sum(1) / 2 / (own + disputed)
    by_zero = holds_zero / (targets.step * total) - part.sum(1) / (1 - zero)
    by_probit = by_zero * np.exp(-(ndtri(zero) ** 2) / 2) / math.sqrt(2 * math.pi)
    by_output = np.array([pull.sum(1), by_variance * own, by_probit]).T
    by = dict(zip(SUMMARIES, predictor.effects @ by_output.T, strict=True))
    summary = dict(zip(SUMMARIES, pooled.summaries.T[:, :, None], strict=True))
    by_mean = by["mean residual"] + by["level"] * pooled.steepness
    by_disagreement = by["log disagreement"] / (c.CALM + pooled.disagreement)
    by_disagreement += by_variance * math.exp(predictor.log_disagreement)
    off = clues.residual - summary["mean residual"]
    by_weight = by_mean[:, None] * off + by_disagreement[:, None] * (off**2 - pooled.disagreement[:, None])
    by_weight += by["log weight"][:, None] + by["zeros"][:, None] * (
        clues.zero * predictor.zeros - summary["zeros"]
    )
    of_own, of_others = np.hsplit(by_weight * pooled.share, [clues.of_own.shape[1]])
    gradient = [
        np.tensordot(of_own, clues.of_own),
        np.tensordot(of_others, clues.of_others),
        (pooled.summaries.T @ by_output).ravel(),
        part.sum(0) - part.sum() * predictor.shape,
        (pull * sd).sum(0),
        [by_variance @ disputed],
    ]
    return -float(np.log(total).sum()), -np.concatenate(gradient)


def with_site_terms(sites: Sites, blocks: list[tuple[Ints, Seen, Targets, Floats]]) -> Sites:
    """Each site's bias and noise: one of Newton's steps, with the program's counted as some more readings.

    A block has its rows' places in the table, and last their chances of being right.
    """
    table, sums = sites.table, np.zeros((5, len(sites.table.bias)))
    for site, seen, targets, right in blocks:
        prior, spread = seen.prior, seen.spread[:, None]
        own = prior.sds[:, BELL] ** 2
        gap = sites.axis.forward(targets.value)[:, None] - prior.means[:, BELL]
        variance = own + (targets.step * sites.axis.slope(targets.value))[:, None] ** 2 / 12
        z, side = gap / np.sqrt(variance), np.broadcast_to(targets.side[:, None], gap.shape)
        part = np.exp(-0.5 * np.minimum(z * z, 200)) / np.sqrt(variance)
        part[side != 0] = ndtr(-(side * z)[side != 0]) + 1e-99
        part *= prior.weights[:, BELL]
        part *= (right * ((targets.value != 0) | (prior.zero == 0)) / part.sum(1))[:, None]
        z, square = moments(z, side)
        terms = np.ones(1), spread**2 / variance, spread * z / np.sqrt(variance), (own / variance) ** 2
        for index, term in enumerate([*terms, (square - 1) * own / variance]):
            sums[index] += np.bincount(site, (part * term).sum(1), len(table.bias))
    count, precision, pull, told, excess = sums
    bias = (precision * table.bias + pull) / (
        precision + c.BIAS_WORTH * (precision.sum() + 1) / (count.sum() + 1)
    )
    log_noise = (told * np.log(table.noise) + excess) / (told + c.NOISE_WORTH)
    bias[-1] = log_noise[-1] = 0
    return replace(sites, table=replace(table, bias=bias, noise=np.exp(log_noise.clip(-1, 1))))
