"""The latest readings of each series, in memory. They are all that a new reading needs of its own site."""

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.kinds.readings.columns import KEY, NAMES, SITE, TIME, without_repeats

LENGTH = 16  # enough for the newest reading, and for those that it has rescored
MOST = 12_000  # series. Any others are read from the database each time.


class Tails:
    """Each tail is in order of time and key. One that starts with NaN is its whole series."""

    def __init__(self) -> None:
        self._slots: dict[float, int] = {}
        self._rows, self._known = np.empty((0, LENGTH, len(NAMES))), np.empty(0, bool)

    def __len__(self) -> int:
        return LENGTH * len(self._slots)

    def lacking(self, series: Floats) -> list[float]:
        """Those that `load` should be given next."""
        distinct = list(set(series.tolist()))
        held = [one for one in distinct if one in self._slots and not self._known[self._slots[one]]]
        return held + [one for one in distinct if one not in self._slots][: MOST - len(self._slots)]

    def load(self, series: list[float], matrix: Floats) -> None:
        """The matrix has the latest LENGTH of each of these, if there are so many."""
        slots = [self._slots.setdefault(one, len(self._slots)) for one in series]
        if len(self._slots) > len(self._known):
            room = min(2 * len(self._slots), MOST) - len(self._known)
            self._rows, self._known = (
                np.pad(self._rows, ((0, room), (0, 0), (0, 0))),
                np.pad(self._known, (0, room)),
            )
        self._rows[slots], self._known[slots] = np.nan, True
        self.add(matrix)

    def add(self, matrix: Floats) -> None:
        slots = self._slots_of(matrix)
        if not (wanted := (slots >= 0) & ~np.isnan(matrix[:, TIME])).any():
            return
        old = self._rows[list(set(slots[wanted].tolist()))].reshape(-1, len(NAMES))
        both = without_repeats(matrix[wanted], old[~np.isnan(old[:, KEY])])
        both = both[np.lexsort((both[:, KEY], both[:, TIME], both[:, SITE]))]
        place = LENGTH + np.arange(len(both)) - both[:, SITE].searchsorted(both[:, SITE], "right")
        series, back = np.unique(both[:, SITE], return_inverse=True)
        slots = np.array([self._slots[one] for one in series.tolist()])[back]
        self._rows[slots[place >= 0], place[place >= 0]] = both[place >= 0]

    def forget(self, keys: list[int], series: list[int]) -> None:
        """These readings have changed, and are now of these series."""
        self._known &= ~np.isin(self._rows[:, :, KEY], keys).any(1)
        self._known[[self._slots[one] for one in series if one in self._slots]] = False

    def around(self, matrix: Floats, count: int, slack: float) -> tuple[Floats, Bools]:
        """`count` readings on either side of these, and which of these the tails could serve."""
        slots = self._slots_of(matrix)
        served = slots >= 0
        slots, time = slots[served], matrix[served, TIME, None]
        times, place = self._rows[slots, :, TIME], np.arange(LENGTH)
        first = (~(times >= time - slack)).sum(1, keepdims=True) - count
        last = (~(times > time + slack)).sum(1, keepdims=True) + count
        served[served] = enough = (first[:, 0] >= 0) | np.isnan(times[:, 0])
        row, column = ((place >= first) & (place < last) & ~np.isnan(times) & enough[:, None]).nonzero()
        return self._rows.reshape(-1, len(NAMES))[np.unique(slots[row] * LENGTH + column)], served

    def _slots_of(self, matrix: Floats) -> Ints:
        """-1 where the tail is not known."""
        slots = np.array([self._slots.get(one, -1) for one in matrix[:, SITE].tolist()], np.int64)
        return np.where(self._known[slots], slots, -1) if len(self._known) else slots
