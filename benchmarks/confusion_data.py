"""For the benchmark of confusions: the public surveys as arrays, and the models that MSOD is set against."""

import csv
from datetime import date
from itertools import product

import numpy as np
from scipy.special import expit

from app.exchange.analyses.visits import Labels, Visits
from app.inference.common import positions
from app.inference.species.chains import spatial_folds
from app.inference.species.confusion import Surveys, fit_msod
from app.inference.species.occupancy import Design, fit_occupancy
from app.inference.species.sites import group_sites
from benchmarks import SHARED
from benchmarks.simulated.confusions import LEAK

SITE_COVARIATES = {"mhb2014": ["elevation", "forest"], "hbef2015": ["elevation"]}


def load(name):
    """The surveys, and each site's latitude and longitude."""
    visits, records = (
        list(csv.DictReader((SHARED / "checklists" / name / file).read_text("utf-8").splitlines()))
        for file in ("visits.csv", "observations.csv")
    )
    names = sorted({record["scientific_name"] for record in records})
    row = {visit["checklist_id"]: index for index, visit in enumerate(visits)}
    reported = np.zeros((len(visits), len(names)), dtype=bool)
    for record in records:
        reported[row[record["checklist_id"]], names.index(record["scientific_name"])] = True
    _, first, site = np.unique([visit["site"] for visit in visits], return_index=True, return_inverse=True)

    def numbers(columns):
        return np.array([[float(visit[column] or "nan") for column in columns] for visit in visits])

    habitat = numbers(SITE_COVARIATES[name])[first]
    habitat = np.column_stack([habitat, (habitat[:, 0] - habitat[:, 0].mean()) ** 2])
    day = np.array([date.fromisoformat(visit["date"]).toordinal() for visit in visits], dtype=float)
    day -= day.mean()
    minutes = numbers(["duration_minutes"])[:, 0]
    effort = np.log(np.nan_to_num(minutes, nan=np.nanmedian(minutes)))
    surveys = Surveys(site, reported, habitat, np.column_stack([day, day**2, effort]), names=names)
    return surveys, numbers(["latitude", "longitude"])[first]


def plain_surveys(lists):
    """The complete lists, as `analyze confusion --program` takes them when it is given no covariates."""
    lists = lists[np.flatnonzero(lists.complete)]
    site, real = group_sites(lists), np.flatnonzero(~lists.vague)
    searched = np.ones((len(lists), len(lists.names)), bool)
    searched[lists.hidden] = False
    no_covariates = np.empty((site.max() + 1, 0)), np.empty((len(lists), 0))
    names = [lists.names[species] for species in real]
    return Surveys(site, lists.detections()[:, real], *no_covariates, searched[:, real], names, lists.time)


def true_predictions(world, sample):
    """The world's own occupancy given the visits, and chance of a report given the covariates.

    Enumerates every state in the plainest way, so that it shares no code with the model that it judges.
    """
    surveys = sample.surveys
    total, occupancy, reporting = 0, 0, 0
    for state in map(np.array, product([False, True], repeat=surveys.n_species)):
        psi = world.interacting(sample.occupancy, np.broadcast_to(state, sample.occupancy.shape))
        prior = np.where(state, psi, 1 - psi).prod(axis=1)
        silence = np.full(surveys.reported.shape, 1 - LEAK)
        for (cause, species), chance in sample.chances.items():
            silence[:, species] *= 1 - state[cause] * chance
        visits = np.log(np.where(surveys.reported, 1 - silence, silence)).sum(axis=1)
        joint = prior * np.exp(np.bincount(surveys.site, visits))
        total += joint
        occupancy += np.outer(joint, state)
        reporting += prior[surveys.site, None] * (1 - silence)
    return occupancy / total[:, None], reporting


def single_species(training, test, leak):
    """What OD, or with `leak` ODLP, predicts, in the same form. Their prior is N(0, 2²)."""

    def designs(surveys):
        columns = surveys.site_covariates, surveys.visit_covariates
        parts = [
            Design.of(len(values), {str(i): x for i, x in enumerate(values.T) if np.ptp(x)})
            for values in columns
        ]
        return parts + [Design.of(len(surveys.site))] * leak

    known, new = designs(training), designs(test)
    occupancy, reporting = [], []
    for reports, new_reports in zip(training.reported.T, test.reported.T, strict=True):
        fit = fit_occupancy(training.site, reports, *known, penalty=0.25)
        psi, true = fit.probability("occupancy", new[0]), fit.probability("detection", new[1])
        false = fit.probability("false_positive", new[2]) if leak else 1e-300
        ratio = np.log(np.where(new_reports, true / false, (1 - true) / (1 - false)))
        occupancy.append(expit(np.log(psi / (1 - psi)) + np.bincount(test.site, ratio)))
        reporting.append(psi[test.site] * true + (1 - psi[test.site]) * false)
    return np.transpose(occupancy), np.transpose(reporting)


def held_out_reports(surveys, places):
    """(models, visits, species) the chance of a report by OD, ODLP and MSOD, on spatial blocks."""
    fold = spatial_folds(positions(*places.T))[surveys.site]
    predicted = np.empty((3, *surveys.reported.shape))
    for held in (fold == each for each in np.unique(fold)):
        training, test = surveys.of_visits(~held), surveys.of_visits(held)
        predicted[:2, held] = [single_species(training, test, leak)[1] for leak in (False, True)]
        predicted[2, held] = fit_msod(training).reporting(test)
    return predicted


def as_visits(surveys, places):
    """The surveys as the analyses take them, and the names of the sites' covariates."""
    covariates = {f"x{i}": values[surveys.site] for i, values in enumerate(surveys.site_covariates.T)}
    columns = covariates | dict(zip(("latitude", "longitude"), places[surveys.site].T, strict=True))
    site, unknown = Labels.of(surveys.site.astype(str)), np.full(len(surveys.site), np.nan)
    searched = np.ones_like(surveys.reported)
    return Visits(site, site, surveys.names, surveys.reported, searched, columns, unknown, unknown), list(
        covariates
    )
