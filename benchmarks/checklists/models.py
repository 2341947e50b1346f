"""The occupancy models against R's unmarked, and ODE and the curve mixture on simulated observers."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, log_loss, roc_auc_score

from app.inference.species.accumulation import curve_sums, fit_skill_groups
from app.inference.species.expertise import CLASSES, fit_expertise
from app.inference.species.occupancy import Design, fit_occupancy
from benchmarks.checklists.data import reference_fits
from benchmarks.simulated.observers import Observed, experts_and_novices, planted_curves

Rows = Iterator[dict[str, Any]]
SEEDS = range(100, 110)

UNMARKED = """
suppressMessages(library(unmarked))
given <- commandArgs(TRUE)
visits <- read.csv(given[1])
frame <- unmarkedFrameOccu(
  matrix(visits$detected, ncol = 3, byrow = TRUE),
  visits[c(TRUE, FALSE, FALSE), c("a", "b")], visits[c("c", "d")]
)
for (engine in c("C", "TMB")) {
  seconds <- replicate(as.integer(given[2]), {
    start <- proc.time()
    fit <<- occu(~ c + d ~ a + b, frame, engine = engine)
    errors <- SE(fit)
    sum((proc.time() - start)[1:2])
  })
  cat(median(seconds), fit@AIC, "\\n")
}
"""


def reference() -> Rows:
    for name, expected, fit in reference_fits():
        gaps = {
            field: max(
                abs(getattr(fit, field)[part][key] - value)
                for part, values in expected[field].items()
                for key, value in values.items()
            )
            for field in ("coefficients", "standard_errors")
        }
        yield {"largest difference in": name, **gaps, "AIC": abs(fit.aic - expected["aic"])}


def beside_unmarked() -> Rows:
    """OD with standard errors: 3 visits a site, 2 + 2 covariates. Median CPU time, data in memory."""
    if not shutil.which("Rscript"):
        raise SystemExit("This part needs Rscript on PATH, with the package unmarked.")
    for sites, repeats in ((500, 21), (20_000, 3)):
        random = np.random.default_rng(sites)
        site = np.repeat(np.arange(sites), 3)
        (a, b), (c, d) = random.normal(size=(2, sites)), random.normal(size=(2, len(site)))
        occupied = random.random(sites) < expit(0.3 + a - 0.5 * b)
        detected = occupied[site] & (random.random(len(site)) < expit(0.7 * c - 0.4 * d))
        seconds = []
        for _ in range(repeats):
            start = time.process_time()
            fit = fit_occupancy(
                site, detected, Design.of(sites, {"a": a, "b": b}), Design.of(len(site), {"c": c, "d": d})
            )
            seconds.append(time.process_time() - start)
        with tempfile.TemporaryDirectory() as folder:
            script, data = Path(folder, "fit.R"), Path(folder, "visits.csv")
            script.write_text(UNMARKED)
            table = np.column_stack([detected, a[site], b[site], c, d])
            np.savetxt(data, table, delimiter=",", header="detected,a,b,c,d", comments="")
            printed = subprocess.check_output(["Rscript", script, data, str(repeats)], text=True)
        (with_c, _), (with_tmb, aic) = (map(float, line.split()) for line in printed.splitlines())
        ours = float(np.median(seconds))
        yield {
            "sites": sites,
            "fieldcheck, ms": 1000 * ours,
            "unmarked C, ms": round(1000 * with_c),
            "unmarked TMB, ms": round(1000 * with_tmb),
            "times as fast as the quicker": min(with_c, with_tmb) / ours,
            "AIC difference": abs(aic - fit.aic),
        }


def expertise() -> Rows:
    for species, labelled in ((1, 0), (1, 0.25), (1, 1), (5, 0)):
        runs = [_held_out(experts_and_novices(species, seed=seed), labelled) for seed in SEEDS]
        means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
        wins = sum(run["ODE log-loss"] < min(run["OD log-loss"], run["LR log-loss"]) for run in runs)
        yield {"species": species, "labelled": f"{labelled:.0%}", **means, "ODE best": f"{wins}/{len(runs)}"}


def _held_out(data: Observed, labelled: float) -> dict[str, float]:
    """Fit on every other site, and predict the reports at the rest."""
    train, observers = data.site % 2 == 0, len(data.expert)
    site, detected = data.site[train] // 2, data.detected[train]
    sent = np.log1p(np.bincount(data.observer[train], minlength=observers))
    labels = np.where(np.arange(observers) < labelled * observers, data.expert, np.nan)

    def visits(rows: np.ndarray, *names: str) -> Design:
        columns = {"forest": data.forest[data.site], "effort": data.effort, "sent": sent[data.observer]}
        return Design.of(rows.sum(), {name: columns[name][rows] for name in names})

    sites, record = (
        Design.of(site.max() + 1, {"forest": data.forest[::2]}),
        Design.of(observers, {"sent": sent}),
    )
    ode = fit_expertise(
        site, data.observer[train], detected, sites, visits(train, "effort"), visits(train), record, labels
    )
    occupied = ode.probability("occupancy", visits(~train, "forest"))
    expert, novice = (
        occupied * ode.probability(f"{name}_detection", visits(~train, "effort"))
        + (1 - occupied) * ode.probability(f"{name}_false_positive", visits(~train))
        for name in CLASSES
    )
    by_ode = novice + ode.expertise[data.observer[~train], None] * (expert - novice)
    by_od, by_lr = [], []
    for reports in detected.T:
        od = fit_occupancy(site, reports, sites, visits(train, "effort", "sent"))
        by_od.append(
            od.probability("occupancy", visits(~train, "forest"))
            * od.probability("detection", visits(~train, "effort", "sent"))
        )
        lr = LogisticRegression().fit(visits(train, "forest", "effort", "sent").values, reports)
        by_lr.append(lr.predict_proba(visits(~train, "forest", "effort", "sent").values)[:, 1])
    predicted = {"ODE": by_ode.T.ravel(), "OD": np.ravel(by_od), "LR": np.ravel(by_lr)}
    truth, unlabelled = data.detected[~train].T.ravel(), np.isnan(labels)
    figures = {f"{name} AUC": roc_auc_score(truth, chance) for name, chance in predicted.items()}
    figures |= {f"{name} log-loss": log_loss(truth, chance) for name, chance in predicted.items()}
    found = roc_auc_score(data.expert[unlabelled], ode.expertise[unlabelled]) if unlabelled.any() else np.nan
    return figures | {"experts' AUC, unlabelled": found}


def skill() -> Rows:
    for planted in range(1, 5):
        right, agreement = 0, []
        for seed in SEEDS:
            observer, minutes, species, group = planted_curves(planted, seed=seed)
            sums = curve_sums(observer, minutes, species, len(group))
            groups = fit_skill_groups(sums)[0]
            right += len(groups.shares) == planted
            agreement.append(adjusted_rand_score(group, groups.membership(sums).argmax(axis=1)))
        yield {
            "planted groups": planted,
            "number found": f"{right}/{len(SEEDS)}",
            "adjusted Rand index": float(np.mean(agreement)),
        }
