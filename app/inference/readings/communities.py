"""Communities: groups of observers who err alike, and who may share characteristics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.inference.common import Floats
from app.inference.readings.data import Characteristics
from app.inference.readings.lines import Lines
from app.inference.readings.mixture import shares

THANKS = "Thank you: your readings are reliably right."
TOO_EARLY = "Thank you for your readings. Too few have been checked yet to say more."


@dataclass(frozen=True)
class Communities:
    names: list[str]
    share: Floats  # (communities,)
    rates: Floats  # (communities, error types)
    tables: dict[str, dict[str, list[float]]]  # characteristic, level: P(level | community) for each

    @classmethod
    def one(cls, rates: Floats) -> "Communities":
        return cls(["everyone"], np.ones(1), rates[None], {})

    @cached_property
    def log_rates(self) -> Floats:
        return np.log(self.rates)

    @cached_property
    def _log_tables(self) -> dict[tuple[str, str], Floats]:
        return {
            (name, level): np.log(row) for name, rows in self.tables.items() for level, row in rows.items()
        }

    def log_prior(self, characteristics: Characteristics) -> Floats:
        """(observers, communities), up to a constant. A missing or unseen level says nothing."""
        result = np.empty((len(characteristics), len(self.names)))
        result[:] = np.log(self.share)
        if self.tables:
            for row, known in zip(result, characteristics, strict=True):
                for pair in known.items():
                    if pair in self._log_tables:
                        row += self._log_tables[pair]
        return result

    def membership(self, log_prior: Floats, counts: Floats) -> Floats:
        """(observers, communities), given each one's count of verified readings of each error type."""
        return shares(log_prior + counts @ self.log_rates.T)

    def describe(self, lines: Lines) -> dict[str, Any]:
        """The API's `communities`, and `characteristics`: P(community | level) for each level."""
        return {
            "communities": [
                {
                    "name": name,
                    "share": share,
                    "error_types": named(lines.names, rates),
                    "message": advise(lines, rates)[1],
                }
                for name, share, rates in zip(self.names, self.share.tolist(), self.rates, strict=True)
            ],
            "characteristics": {
                name: {
                    level: named(self.names, shares(np.log(self.share * row))) for level, row in rows.items()
                }
                for name, rows in self.tables.items()
            },
        }

    def save(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "share": self.share.tolist(),
            "rates": self.rates.tolist(),
            "tables": self.tables,
        }

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Communities":
        return cls(saved["names"], np.array(saved["share"]), np.array(saved["rates"]), saved["tables"])


def named(names: Sequence[str], values: Floats) -> dict[str, float]:
    return dict(zip(names, values.round(10).tolist(), strict=True))


def advise(lines: Lines, rates: Floats) -> tuple[list[str], str]:
    """The habits worth fixing at these rates of each error type, worst first, and a message fit to send."""
    worst = [kind for kind in np.argsort(-rates).tolist() if kind]
    habits = [kind for kind in worst if rates[kind] >= 0.05] or (worst[:1] if rates[0] < 0.9 else [])
    return [lines.names[kind] for kind in habits], lines.lines[habits[0]].advice if habits else THANKS
