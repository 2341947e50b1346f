"""Every figure in docs/benchmarks/checklists.md: `python -m benchmarks.checklists [PART ...]`."""

import sys

from benchmarks.checklists import flags, models, service, speed

PARTS = {
    "reference": models.reference,
    "unmarked": models.beside_unmarked,
    "expertise": models.expertise,
    "skill": models.skill,
    "untouched": service.untouched,
    "planted": service.planted,
    "kinds": flags.kinds,
    "calibration": flags.calibration,
    "ablations": flags.ablations,
    "msod": flags.msod_pairs,
    "speed": speed.speed,
    "scale": speed.scale,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {unknown.pop()}. The parts are {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}\n")
        for index, row in enumerate(PARTS[name]()):
            if index == 0:
                print(f"| {' | '.join(row)} |\n|{' --- |' * len(row)}")
            cells = (f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values())
            print(f"| {' | '.join(cells)} |", flush=True)
