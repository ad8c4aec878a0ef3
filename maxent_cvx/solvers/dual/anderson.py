"""Anderson acceleration: the mixture of recent sweeps whose changes most nearly cancel."""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import RIDGE

DEPTH = 20


class Anderson:
    def __init__(self) -> None:
        self._count = 0
        self._last: tuple[Floats, Floats] | None = None

    def extrapolated(self, result: Floats, change: Floats) -> Floats | None:
        """A better point than a sweep's result, given the weighted change that it made."""
        last, self._last = self._last, (result, change)
        if last is None:
            return None
        difference = change - last[1]
        length = float(np.sqrt(difference @ difference))
        if not length > 0:
            return None
        if not self._count:
            self._moves, self._changes = np.empty((2, DEPTH, len(result)))
            self._gram = np.zeros((DEPTH, DEPTH))
        slot, self._count = self._count % DEPTH, self._count + 1
        used = min(self._count, DEPTH)
        self._changes[slot], self._moves[slot] = difference / length, (result - last[0]) / length
        changes = self._changes[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = changes @ changes[slot]
        self._gram[slot, slot] += RIDGE
        shares = np.linalg.solve(self._gram[:used, :used], changes @ change)
        return np.asarray(result - shares @ self._moves[:used])
