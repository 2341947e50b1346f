"""Fitting the default method by EM, in which each record without a verdict may be real or false."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit, logsumexp, softmax

from app.inference.common import Bools, Floats, Progress, Verdict
from app.inference.species.adaptive import checking, scepticism
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch, Cells
from app.inference.species.adaptive.bins import Bins
from app.inference.species.adaptive.counts import Counts
from app.inference.species.adaptive.kinship import Kinship
from app.inference.species.adaptive.mistakes import Mistakes, Sources, total
from app.inference.species.adaptive.observers import Observers, list_evidence
from app.inference.species.adaptive.scoring import VERDICT_FEATURES, Adaptive, alone
from app.inference.species.adaptive.sightings import Regression, from_list
from app.inference.species.adaptive.tallies import Tallies
from app.inference.species.adaptive.visits import Visits
from app.inference.species.confusion import Confusion
from app.inference.species.data import Checklists
from app.inference.species.logistic import fit_logistic
from app.inference.species.sites import other_visits, sample_sites


@dataclass(frozen=True)
class Posterior:
    false: Floats  # a row a record
    made: tuple[Floats, Floats]  # the same, shared among the causes of `Mistakes.rates`
    belief: Floats  # (observers, CARELESSNESS)
    log_likelihood: float  # over that of real sightings alone


def fit_adaptive(
    lists: Checklists, profiles: Floats, confusions: list[Confusion], progress: Progress
) -> Adaptive:
    """`lists.names` has the commonest species first and vague entries last."""
    size = min(int((~lists.vague).sum()), c.MOST_SPECIES)
    lists = sample_sites(lists, min(c.MOST_CELLS // size, c.MOST_RECORDS * len(lists) // len(lists.species)))
    lists = lists.only(lists.species < size)
    corrected = lists.corrected(size)
    bins = Bins.fit(lists)
    pairs = list(zip(lists.true_species[corrected].tolist(), lists.species[corrected].tolist(), strict=True))
    kinship = Kinship.fit(lists.names[:size], [(one.present, one.reported) for one in confusions] + pairs)
    batch = Batch.of(lists, np.arange(len(lists.names)), bins, kinship)
    sample, weight = _sample(batch)
    active = np.unique(lists.observer)
    blamed = scepticism.blamed(batch)

    false, regression, objective = lists.wrong.astype(float), None, []
    mistakes = Mistakes(c.FIRST_RATES, np.zeros(batch.sources.shape), np.zeros(size))
    observers, carelessness = Observers.start(), np.ones(len(lists))
    for done in range(c.MOST_ROUNDS):
        progress(done / c.MOST_ROUNDS, "learning habitats and mistakes")
        real = _real(batch, false, corrected)
        tallies = Tallies.fit(bins, kinship, batch, real)
        first, features = from_list(tallies, batch, sample)
        outcome = real[sample]
        regression = Regression.fit(first, features, outcome, weight, regression)
        fitted = regression.logit(first, features)

        of_records, of_suspects = alone(tallies, regression, batch)
        sources = Sources.of(batch, of_records, of_suspects)
        earned = scepticism.earned(batch, of_records, sources, mistakes.routes, carelessness, confusions)
        mistakes = mistakes.restart(earned)
        for _ in range(c.RATE_STEPS):
            posterior = e_step(batch, of_records, sources, blamed, mistakes, observers.log_prior(profiles))
            carelessness = (posterior.belief @ c.CARELESSNESS)[lists.observer]
            mistakes = mistakes.update(batch, posterior.made, carelessness, earned)
            observers = Observers.fit(posterior.belief[active])
        false = posterior.false

        of_sightings = of_records.sum() - weight @ np.logaddexp(0, fitted)
        objective.append(float(of_sightings + posterior.log_likelihood + mistakes.log_prior()) / len(false))
        if done > 1 and objective[-1] - objective[-2] < c.TOLERANCE:
            break

    assert regression
    visits = Visits.of(lists, other_visits(lists), batch, sample)
    with_visits = Regression.fit(*visits.features(fitted), outcome, weight)
    held = batch.fold[sample.row] % 2 == 1
    chance = checking.held_out_chances(first, features, outcome, weight, held, regression)
    found = _real(batch, lists.wrong.astype(float), corrected)[sample] > 0
    checked = checking.bands(chance, found[held], weight[held])
    stands = ~lists.wrong & (lists.verdict != Verdict.CORRECTED)
    counts = Counts.fit(lists.count[stands], lists.species[stands], batch.fold[lists.checklist[stands]], size)
    uncorrected = np.zeros(len(VERDICT_FEATURES))
    return Adaptive(
        tallies, regression, with_visits, mistakes, observers, counts, uncorrected, objective, checked
    )


def e_step(
    batch: Batch, logits: Floats, sources: Sources, blamed: Bools, mistakes: Mistakes, log_prior: Floats
) -> Posterior:
    """Which records are false, by what cause, and how careless each observer is."""
    lists = batch.lists
    by_suspect, by_record = mistakes.rates(batch, sources)
    by_suspect *= blamed
    rate = total(batch, (by_suspect, by_record))
    odds = rate * np.exp(-logits)
    by_list = list_evidence(batch, odds, mistakes.expected(batch))
    evidence = np.transpose([np.bincount(lists.observer, each, len(log_prior)) for each in by_list.T])
    belief = softmax(log_prior + evidence, axis=1)
    real = (belief[lists.observer[lists.checklist]] / (1 + odds[:, None] * c.CARELESSNESS)).sum(axis=1)
    false = np.where(lists.verdict == Verdict.NONE, (1 - real).clip(0, 1), lists.wrong)
    made = by_suspect * (false / rate)[batch.behind[0]], by_record * false / rate
    log_likelihood = float(logsumexp(log_prior + evidence, axis=1).sum())
    return Posterior(false, made, belief, log_likelihood)


def calibrate(model: Adaptive, lists: Checklists, profiles: Floats) -> Adaptive:
    """Correct the scores by the verdicts, each predicted without itself.

    Reviewers see mostly flagged records. A flag depends on the score, and this fit conditions on it, so
    the selection does not bias it.
    """
    rows = np.unique(lists.checklist[lists.verdict != Verdict.NONE])[-c.MOST_ROWS // 10 :]
    reader = model.read(lists, np.arange(len(lists.names)), other_visits(lists))
    judged, features = reader.judge_rows(rows, profiles)
    records = lists.records_of(rows)
    chosen = (lists.verdict[records] != Verdict.NONE) & ~lists.vague[lists.species[records]]
    outcome = (lists.verdict[records][chosen] != Verdict.CORRECT) * 1.0
    offset = logit(judged.error_probability[chosen])
    return replace(
        model, by_verdicts=fit_logistic(features[chosen], outcome, c.VERDICT_PENALTY, offset=offset)
    )


def _sample(batch: Batch) -> tuple[Cells, Floats]:
    """About MOST_ROWS cells, with all of the rare species' records, and the weights that make up the rest."""
    listed = batch.listed[:, :-1]
    reports = listed.sum(axis=0)
    of_silences = np.minimum(c.SILENCES + reports / len(listed), 1)
    silences = len(listed) - reports
    of_records = np.minimum(c.MOST_ROWS / 2 / np.sqrt(reports).sum() / np.sqrt(reports + 1e-9), 1)
    of_silences *= min(c.MOST_ROWS / 2 / (of_silences @ silences + 1), 1 / c.SILENCES)
    chance = np.where(listed, of_records.astype(np.float32), of_silences.clip(max=1).astype(np.float32))
    cells = Cells(*np.nonzero(np.random.default_rng(0).random(listed.shape, np.float32) < chance))
    return cells, 1 / chance[cells].astype(float)


def _real(batch: Batch, false: Floats, corrected: Bools) -> csr_array:
    """(lists, species): the probability of a real sighting. A correction is one of the species it names."""
    lists = batch.lists
    named = Cells(lists.checklist[corrected], lists.true_species[corrected])
    cells = np.hstack([batch.reported, named])
    real = csr_array((np.append(1 - false, np.ones(len(named.row))), cells), batch.listed[:, :-1].shape)
    real.data = real.data.clip(max=1)
    return real
