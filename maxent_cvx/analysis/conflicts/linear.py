"""Rays from linear programs, for any constraints. HiGHS only proposes a ray; proof.py decides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.conflicts.merged import Merged
from maxent_cvx.analysis.lp import LinearSolver, Polytope, power_of_two
from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import ROUNDING
from maxent_cvx.core.proof import CANCELLED, weigh, widened
from maxent_cvx.solvers.control import Clock

REFINEMENTS = 4  # each gains about ten digits on the solver's own tolerance
NOISE = 1e-11  # a dual below this share of the largest may be rounding
TOKEN = 1e-4  # the share of its natural size that a cell is rewarded for reaching


def polytope(merged: Merged) -> Polytope:
    return Polytope(merged.matrix, merged.low, merged.high, merged.lower, merged.upper)


class Elastic:
    """Minimises the rows' total violation. Its dual is a ray, under these bounds or any looser ones."""

    def __init__(self, merged: Merged, tol: float, clock: Clock) -> None:
        own = polytope(merged)
        self._tol, (self._rows, self._columns), scaled = tol, own.scales, own.scaled()
        self._matrix, count = scaled.matrix, len(merged.low)
        stretch = sparse.eye_array(count)
        elastic = Polytope(
            sparse.hstack([scaled.matrix, stretch, -stretch], format="csr"),
            scaled.low,
            scaled.high,
            np.append(scaled.lower, np.zeros(2 * count)),
            np.append(scaled.upper, np.full(2 * count, np.inf)),
        )
        self._solver = LinearSolver(elastic, clock, rescale=False)
        self._cost = np.append(np.zeros(len(merged.lower)), np.ones(2 * count))
        self.undecided = False  # whether any call found neither a proof nor a point

    def conflict(self, merged: Merged) -> Floats | None:
        """A ray that is proved to show a conflict beyond the tolerance, if one is found."""
        # Such a ray exists exactly if the bounds conflict after each is widened by the tolerance.
        low, high = widened(merged.low / self._rows, merged.high / self._rows, self._tol)
        lower, upper = widened(merged.lower / self._columns, merged.upper / self._columns, self._tol)
        point, zoom = np.zeros(len(lower)), 1.0
        for _ in range(REFINEMENTS):
            value = self._matrix @ point
            self._solver.bound_rows(np.arange(len(low)), (low - value) * zoom, (high - value) * zoom)
            self._solver.bound_columns(np.arange(len(lower)), (lower - point) * zoom, (upper - point) * zoom)
            optimum = self._solver.minimise(self._cost)
            if optimum.status != "optimal":
                self.undecided = True
                return None
            point = np.clip(point + optimum.point[: len(lower)] / zoom, lower, upper)
            value, size = self._matrix @ point, abs(self._matrix) @ point
            for ray in _tidied(merged, optimum.duals, self._rows) if optimum.value > 0 else ():
                weighing, rounding = (
                    weigh(merged.program(), (ray,)),
                    ROUNDING * np.abs(ray * self._rows) @ size,
                )
                if weighing.proves_conflict(self._tol) and weighing.shortfall > rounding:
                    return ray
            missed = np.abs(value - np.clip(value, low, high))
            missed = missed[missed > max(ROUNDING, self._tol / 100) * size]
            if not missed.size:
                return None
            zoom = float(power_of_two(1 / max(missed.max(), 1e-80)))
        self.undecided |= optimum.value > 1e-6
        return None


def forcing_rays(merged: Merged, clock: Clock) -> Iterator[Floats]:
    """Candidates for one ray that holds at zero every column that no feasible point fills.

    The first small part of each column earns a reward, until it has been seen to be positive. When no more can be
    earned, the dual shows why for all the columns that are left.
    """
    own = polytope(merged)
    scaled, width = own.scaled(), len(merged.lower)
    doubted = np.flatnonzero((scaled.lower == 0) & (scaled.upper > 0))
    token, rest = np.minimum(TOKEN, scaled.upper[doubted]), scaled.upper.copy()
    rest[doubted] -= token
    split = replace(
        scaled,
        matrix=sparse.hstack([scaled.matrix, scaled.matrix[:, doubted]], format="csr"),
        lower=np.append(scaled.lower, np.zeros(len(doubted))),
        upper=np.append(rest, token),
    )
    solver, reached = LinearSolver(split, clock, rescale=False), np.zeros(len(doubted))
    for visible in (1e-10, ROUNDING):
        while (unseen := reached <= visible).any():
            optimum = solver.minimise(np.append(np.zeros(width), -1.0 * unseen))
            if optimum.status != "optimal":
                return
            reached = np.maximum(reached, optimum.point[width:] + optimum.point[doubted])
            if (reached[unseen] <= visible).all():
                yield from _tidied(merged, optimum.duals, own.scales[0])
                break


def _tidied(merged: Merged, duals: Floats, sizes: Floats) -> Iterator[Floats]:
    """The solver's duals in the user's units, without its noise and then with it."""
    duals = np.where(np.isfinite(np.where(duals > 0, merged.high, merged.low)), duals, 0.0)
    clean = np.where(np.abs(duals) > NOISE * np.abs(duals).max(initial=0), duals, 0.0)
    for ray in (clean, duals) if (clean != duals).any() else (clean,):
        if ray.any():
            yield _covered(merged, ray / sizes / np.abs(ray / sizes).max())


def _covered(merged: Merged, ray: Floats) -> Floats:
    """The ray with more weight on upper bounds, where a column without a cap has c < 0.

    Beside a huge row, the weight of a small one is below what the solver can see.
    """
    coefficients = merged.matrix.T @ ray
    open_ended = (coefficients < -CANCELLED * (abs(merged.matrix).T @ np.abs(ray))) & np.isinf(merged.upper)
    if not open_ended.any():
        return ray
    usable = ((merged.matrix < 0).sum(axis=1) == 0) & np.isfinite(merged.high)
    entries = merged.matrix.tocoo()
    kept = usable[entries.row] & open_ended[entries.col]
    row, column, size = entries.row[kept], entries.col[kept], entries.data[kept]
    order = np.argsort(merged.high[row] / size, kind="stable")
    cheapest = order[np.unique(column[order], return_index=True)[1]]
    extra = np.zeros(len(ray))
    np.maximum.at(extra, row[cheapest], -coefficients[column[cheapest]] / size[cheapest])
    return np.where(np.abs(ray + extra) > CANCELLED * extra, ray + extra, 0.0)
