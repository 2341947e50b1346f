"""python -m benchmarks.readings [PART ...] [--only CONTENDER ...]"""

import argparse

from rich.console import Console
from rich.table import Table

from benchmarks.readings import ablation, first_day, paper, visits
from benchmarks.readings.networks import SERIES
from benchmarks.readings.parts import CONTENDERS, PARTS


def main() -> None:
    names = [*PARTS, *SERIES, "visits", "ablation", "paper"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.readings")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seeds", type=int, default=5, help="runs with simulated errors, for each network")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    console = Console(width=110)
    for name in arguments.parts or names:
        if name == "paper":
            paper.compare(console)
            continue
        if name == "visits":
            visits.report(console, arguments.seeds)
            continue
        if name == "ablation":
            ablation.report(console)
            continue
        if name in SERIES:
            first_day.report(name, console, arguments.seeds)
            continue
        results = {who: figures for who in arguments.only if (figures := PARTS[name](who))}
        table = Table(name, *results)
        for figure in dict.fromkeys(key for figures in results.values() for key in figures):
            cells = (f"{figures[figure]:.4g}" if figure in figures else "" for figures in results.values())
            table.add_row(figure.replace("_", " "), *cells)
        console.print(table)


if __name__ == "__main__":
    main()
