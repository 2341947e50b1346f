"""A simulated district of casual birding, as messy as eBird's, in which every record is right.

A few keen people send most lists, from a few hotspots, after minutes or hours. Relatives share a habitat,
and much that decides a list is known to no model: the site's character, the month's water, the observer's
taste, and the odd vagrant.
"""

import numpy as np
from scipy.special import softmax

from app.inference.common import Floats, Ints
from app.inference.species.data import Checklists

HABITATS = np.array([0.34, 0.26, 0.17, 0.15, 0.08])  # shares of sites: town, wetland, farm, forest, coast
YEARS = 4
START = 1.6e9


def district(checklists: int = 5_000, species: int = 420, seed: int = 0) -> Checklists:
    """A list has 20 to 30 species on average, by the seed."""
    random = np.random.default_rng(seed)
    sites, observers = max(checklists // 7, 5), max(checklists // 16, 5)
    genus = np.repeat(np.arange(species), random.geometric(0.5, species))[:species]
    place = random.uniform(0, 0.6, (sites, 2))
    site, observer = _outings(random, checklists, place, observers)
    day = np.sort(random.integers(365 * YEARS, size=checklists))
    minutes = np.exp(random.normal(3.5, 0.7, observers)[observer] + random.normal(0, 0.8, checklists))
    minutes = minutes.clip(3, 600).round()

    def effect(spread: float, of_lists: Ints, of_species: Ints) -> Floats:
        """(lists, species): a factor that is shared within these groups of each."""
        groups = np.unique(of_lists, return_inverse=True)[1]
        table = random.normal(-(spread**2) / 2, spread, (groups.max() + 1, of_species.max() + 1))
        return np.exp(table)[groups][:, of_species]

    home = _like_relatives(random, genus, random.choice(len(HABITATS), (2, species)))
    suits = np.where(random.random((len(HABITATS), species)) < 0.15, 0.3, 0.001)
    suits[home, np.arange(species)] = 1
    cover = softmax(np.log(HABITATS) * 3 + 3 * random.gumbel(size=(sites, len(HABITATS))), axis=1)
    abundance = np.exp(random.normal(-2.2, 2.8, species).clip(max=2) + 0.7 * (home == 0))
    suits[:, (abundance > 2) & (home % 2 == 0)] += 0.4  # the crows and mynas, which are everywhere
    winters = _like_relatives(random, genus, random.random((2, species)) < 0.35)
    phase = np.cos(2 * np.pi * (day[:, None] - random.normal(0, 20, species)) / 365)
    season = np.where(winters, 0.003 + 1 / (1 + np.exp(-7 * phase)), np.exp(0.3 * phase))
    skill = random.normal(0, 0.6, observers) + 0.2 * np.log1p(np.bincount(observer, minlength=observers))
    hardness = _like_relatives(random, genus, random.uniform(0, 1.5, (2, species)))

    each, month = np.arange(species), site * 12 * YEARS + day // 31
    met = (cover @ suits)[site] * abundance * season * (minutes[:, None] / 40) ** 0.65
    met *= np.exp((skill[observer, None] - 1) * hardness)
    met *= effect(1.0, site, each) * effect(0.6, site, genus) * effect(0.8, month, each)
    met *= effect(0.5, observer, genus) * effect(0.4, observer, each)
    met *= effect(0.6, np.arange(checklists), home) * effect(0.6, np.arange(checklists), genus)
    seen = random.random(met.shape) < -np.expm1(-met - 2e-5)

    # An incomplete list has the few birds that its sender thought worth a mention.
    complete = random.random(checklists) < 0.85
    seen &= complete[:, None] | (random.random(met.shape) < 0.03 / (seen.mean(axis=0) + 0.06))
    row, kind = np.nonzero(seen)
    flock = np.exp(random.normal(0, 0.7, species) + (home == 1))[kind]
    return Checklists.of(
        [f"Genus{genus[index]} species{index}" for index in each],
        observer=observer,
        site=site,
        time=START + 86_400.0 * day + random.integers(36_000, size=checklists),
        latitude=(10 + place[site, 0]).round(4),
        longitude=(76 + place[site, 1]).round(4),
        minutes=np.where(complete, minutes, np.nan),
        complete=complete,
        checklist=row,
        species=kind,
        count=1 + random.poisson(flock * met[row, kind] ** 0.4 * random.lognormal(0, 1, len(row))),
    )


def _outings(random: np.random.Generator, size: int, place: Floats, observers: int) -> tuple[Ints, Ints]:
    """Each list's site and observer. People go to their own patch, or to a hotspot."""
    keenness, fame = (1 / np.arange(1.5, count + 1) ** 1.15 for count in (observers, len(place)))
    observer = random.choice(observers, size, p=keenness / keenness.sum())
    patch = random.integers(len(place), size=(observers, 3))[observer, random.integers(3, size=size)]
    hotspot = random.choice(len(place), size, p=fame / fame.sum())
    return np.where(random.random(size) < 0.35, patch, hotspot), observer


def _like_relatives(random: np.random.Generator, genus: Ints, drawn: np.ndarray) -> np.ndarray:
    """A trait of each species: mostly its genus's, from the first row, and else its own, from the second."""
    return np.where(random.random(len(genus)) < 0.8, drawn[0, genus], drawn[1])
