"""Every figure in docs/benchmarks/checklists.md: `python -m benchmarks.checklists [PART ...]`."""

import sys

from benchmarks import checklists_flags, checklists_models, checklists_service, checklists_speed

PARTS = {
    "reference": checklists_models.reference,
    "unmarked": checklists_models.beside_unmarked,
    "expertise": checklists_models.expertise,
    "skill": checklists_models.skill,
    "untouched": checklists_service.untouched,
    "planted": checklists_service.planted,
    "kinds": checklists_flags.kinds,
    "calibration": checklists_flags.calibration,
    "ablations": checklists_flags.ablations,
    "speed": checklists_speed.speed,
    "scale": checklists_speed.scale,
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
