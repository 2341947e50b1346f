"""Our fit of the published model on the paper's own split, beside the paper's figures."""

import numpy as np
from rich.console import Console
from rich.table import Table

from app.inference.readings import methods, trials
from benchmarks.readings import datasets


def compare(console: Console) -> None:
    data = datasets.nepal("observers-as-published.csv")
    test = data.splits["published_split"] == "test"
    ours = methods.fit("eisma2023", data.quantity, data.readings[~test], data.characteristics)
    papers = methods.rainfall_starter("eisma2023", data.quantity)
    for source, model in (("ours", ours), ("the paper's", papers)):
        described = model.describe()
        lines = Table("error type", "slope", "offset", "precision", "share", title=f"Lines: {source}")
        for line in described["error_types"]:
            lines.add_row(
                line["name"], *(f"{line[key]:.5g}" for key in ("slope", "offset", "precision", "share"))
            )
        names = [line["name"] for line in described["error_types"]]
        communities = Table("community", "share", *names, title=f"Communities: {source}")
        for each in described["communities"]:
            communities.add_row(
                each["name"], *(f"{x:.3f}" for x in (each["share"], *each["error_types"].values()))
            )
        console.print(lines, communities)
    for name, curve in ours.describe()["evidence"].items():
        console.print(
            f"Evidence by number of {name}:", {point["count"]: round(point["evidence"]) for point in curve}
        )

    scores, truth = (
        trials.score_held_out(ours, data.characteristics, data.readings, test),
        data.readings.true_value[test],
    )
    table = Table("on the 527 test readings", "ours", "the paper's")
    table.add_row(
        "more than 20% likely to be wrong", f"{np.mean(scores.error_probability > 0.2):.1%}", "8.7%"
    )
    for name, estimate in (("mean", scores.posterior.mean()), ("median", scores.posterior.median())):
        percent = 100 * np.abs(estimate - truth)[truth > 0] / truth[truth > 0]
        theirs = ("0.9%", "98.8%") if name == "mean" else ("", "")
        table.add_row(
            f"median percent error of the posterior {name}", f"{np.median(percent):.1f}%", theirs[0]
        )
        table.add_row(f"sd of the percent error of the posterior {name}", f"{percent.std():.1f}%", theirs[1])
    console.print(table)
