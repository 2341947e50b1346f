"""The public surveys as arrays, and the simulated worlds' own predictions."""

import csv
from datetime import date
from itertools import product

import numpy as np

from app.demo.confusions import LEAK
from app.inference.species.confusion import Surveys
from benchmarks import SHARED

SITE_COVARIATES = {"mhb2014": ["elevation", "forest"], "hbef2015": ["elevation"]}


def load(name):
    """The surveys, the species' names, and each site's latitude and longitude."""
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
    return surveys, names, numbers(["latitude", "longitude"])[first]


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
