"""The divergence from the prior, and so each cell as a function of its potential p = Aᵀλ.

    D(x) = Σ (x ln(x/q) − x + q) / φ   within the cells' bounds,   and   x(p) = clip(q·exp(−φ p), bounds).

The dispersion φ is 1, or prior_sd² / q. The dual engine minimises the conjugate D*(−p) plus the rows' terms.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.chunks import Chunk
from maxent_cvx.core.tolerances import LARGEST_LOG, TINY

LOWEST_LOG = -1e250  # of an impossible cell. It is finite, so that its product with the cell is 0


@dataclass(frozen=True, eq=False)
class Divergence:
    """Each field is None where nothing is stated, and 0-d where it is the same for all cells."""

    lower: Floats | None = None
    upper: Floats | None = None
    dispersion: Floats | None = None

    @property
    def is_bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    def on(self, chunk: Chunk) -> Divergence:
        return Divergence(chunk.of(self.lower), chunk.of(self.upper), chunk.of(self.dispersion))

    def logs(self, log_prior: Floats, potential: Floats) -> Floats:
        """u = ln q − φ p, written over `log_prior`. A cell is eᵘ unless a bound holds it."""
        log_prior -= potential if self.dispersion is None else self.dispersion * potential
        return log_prior

    def clipped(self, cells: Floats, out: Floats | None = None) -> Floats:
        if self.lower is not None:
            cells = out = np.maximum(cells, self.lower, out=out)
        return cells if self.upper is None else np.minimum(cells, self.upper, out=out)

    def cells(self, logs: Floats, out: Floats | None = None) -> Floats:
        """The primal map. Against one number, `clip` is three times as fast as `minimum`."""
        free = np.exp(logs.clip(-np.inf, LARGEST_LOG, out=out), out=out)
        return self.clipped(free, free)

    def response(self, logs: Floats, curvature: Floats) -> tuple[Floats, float, float]:
        """The cells, the conjugate less its constant, and Σ x / φ. Also writes −dx/dp."""
        is_plain = not self.is_bounded and self.dispersion is None
        free = logs.clip(-np.inf, LARGEST_LOG, out=curvature if is_plain else None)
        cells = self.clipped(np.exp(free, out=free))
        weighted = cells if self.dispersion is None else cells / self.dispersion
        conjugate = total = float(weighted.sum())
        if self.is_bounded:
            np.multiply(cells, cells == free, out=curvature)
            beyond = logs.clip(LOWEST_LOG, np.inf) - np.log(cells.clip(TINY, np.inf))
            conjugate += float(np.dot(weighted, beyond * (cells != free)))  # at a bound it goes on linearly
        if self.dispersion is not None:
            np.multiply(curvature if self.is_bounded else cells, self.dispersion, out=curvature)
        return cells, conjugate, total

    def value(self, cells: Floats, log_prior: Floats) -> float:
        """D(x), for cells within their bounds."""
        with np.errstate(all="ignore"):
            terms = np.where(cells > 0, cells * (np.log(cells) - log_prior), 0.0) - cells + np.exp(log_prior)
        return float((terms if self.dispersion is None else terms / self.dispersion).sum())

    def atom(self, cells: Any, log_prior: Floats, weights: Floats) -> Any:
        """Σ weights·(x ln(x/q) − x) as a CVXPY expression. With weights 1/φ it is D less its constant."""
        import cvxpy as cp

        return -(weights @ cp.entr(cells)) - (weights * (log_prior + 1)) @ cells
