"""The cells as a function of u = ln q − Aᵀλ."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import Program

IMPOSSIBLE = -1e250  # u of an impossible cell. It is finite, so that u − u is 0
HIGHEST = 650.0  # past this u a cell stops growing, so that sums of cells do not overflow


@dataclass(frozen=True, eq=False)
class Cells:
    logs: Floats  # u
    values: Floats  # x
    curvature: Floats  # dx/du: x, or 0 at a bound
    total: float
    excess: float  # Σ φ(u) − x, which only cells at a bound add to
    excess_size: float


class Response:
    def __init__(self, program: Program, *, boxed: bool = True) -> None:
        self.box = program.box if boxed else (None, None)
        lower, upper = self.box
        self.has_box = lower is not None or upper is not None
        self._floor = None if lower is None else np.maximum(np.log(lower), IMPOSSIBLE)
        self._ceiling = np.array(HIGHEST) if upper is None else np.clip(np.log(upper), IMPOSSIBLE, HIGHEST)

    def at(self, logs: Floats, shift: Floats | None = None, length: float = 1.0) -> Cells:
        """The cells at logs − length × shift."""
        moved, values = logs if shift is None else np.empty(len(logs)), np.empty(len(logs))
        curvature = np.empty(len(logs)) if self.has_box else values

        def work(slab: slice) -> tuple[float, float]:
            if shift is not None:
                np.add(logs[slab], np.multiply(shift[slab], -length, out=moved[slab]), out=moved[slab])
            held = np.minimum(moved[slab], _part(self._ceiling, slab))
            if self._floor is not None:
                np.maximum(held, _part(self._floor, slab), out=held)
            own = np.exp(held, out=values[slab])
            if not self.has_box:
                return float(own.sum()), 0.0
            beyond = np.subtract(moved[slab], held, out=held)
            np.multiply(own, beyond == 0, out=curvature[slab])
            return float(own.sum()), float(own @ beyond)

        totals, excesses = zip(*in_slabs(work, logs.shape), strict=True)
        return Cells(moved, values, curvature, sum(totals), sum(excesses), sum(map(abs, excesses)))

    def exact(self, cells: Cells) -> Floats:
        """The values, with each that is at a bound exactly there."""
        lower, upper = self.box
        return np.clip(np.exp(cells.logs), lower, upper) if self.has_box else cells.values


def _part(side: Floats, slab: slice) -> Floats:
    return side[slab] if side.ndim else side
