"""Plain `near`: a table whose measurements miss their targets by the least Σ (miss / sd)².

It is the limit of the penalised problem, and is found by following a path of them: Mehrotra's interior-point
method, whose every step solves the engine's own system A D Aᵀ + V. D comes from a barrier and not from the prior,
so a cell near its bound keeps some curvature, and the prices y stay finite where λ would run off.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core import presolve
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import (
    CANCELLED,
    LEAST_DAMPING,
    LEAST_MOVES,
    LEAST_ROW,
    RIDGE,
    ROUGH,
    ROUNDING,
    TINY,
    UNMOVED,
)
from maxent_cvx.solvers.dual.drift import null_part
from maxent_cvx.solvers.dual.engine import restored
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.monitor import Monitor, Patience, Run, Stall
from maxent_cvx.solvers.dual.newton_system import NewtonSystem
from maxent_cvx.solvers.dual.stack import Stack

PAUSE = 15  # steps without a tenfold gain
PAUSES = 4
PROXIMAL = 1e-9  # the weight of the proximal term, beside that of the loosest measurement in the window
TO_BOUNDARY = 0.995  # the most of the way that a step goes


@dataclass(frozen=True, eq=False)
class Nearest:
    table: Table  # its sums are the moved targets
    settled: tuple[Bools, ...]  # the measurements that it is accurate for
    prices: Multipliers  # y, with miss = (sd / the largest sd)²·y
    ray: Multipliers  # which should prove that the moved targets hold some cells at their bounds


def nearest(program: Program, hard: Multipliers, window: float, monitor: Monitor) -> Run[Nearest | None]:
    """It settles the measurements that count at least 1/`window` as much as the most precise one.

    `hard` is 1 on the rows that were never measurements, which the table meets to round-off.
    """
    rewrite = presolve.presolve(program, [presolve.fold_symmetry, presolve.merge_equal_columns])
    with np.errstate(all="ignore"):
        path = _InteriorPoint(
            rewrite.program, program.sds.max(), join(rewrite.carry(hard)) > 0, window, monitor
        )
    found = yield from restored(path.run(), rewrite, monitor)
    back = rewrite.multipliers
    if found is None:
        return None
    settled = tuple(rows > 0 for rows in back(tuple(1.0 * rows for rows in found.settled)))
    return Nearest(rewrite.table(found.table), settled, back(found.prices), back(found.ray))


class _InteriorPoint:
    """The unknowns v are the cells, then a slack for each row: A x − slack − V y = 0. An exact target fixes its slack.

    Each finite bound of an unknown that is not fixed has a gap g > 0 and a multiplier z > 0, and g·z falls to 0.
    """

    def __init__(
        self, program: Program, largest_sd: float, is_hard: Bools, window: float, monitor: Monitor
    ) -> None:
        self.is_hard, self.window = is_hard, window
        self.program, self.monitor, self.stack = program, monitor, Stack(program)
        self.system, self.size = NewtonSystem(self.stack, monitor.clock), program.layout.size
        low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
        self.is_used = np.isfinite(low) | np.isfinite(high)
        lower, upper = (np.append(*sides) for sides in zip(program.cell_limits(), (low, high), strict=True))
        guess = self._guess(lower, upper)
        self.unit = float(guess.max(initial=TINY))
        self.lower, self.upper, guess = lower / self.unit, upper / self.unit, guess / self.unit
        self.variances = (program.sds / largest_sd) ** 2
        self.demand = np.abs(np.where(low == high, low, 0.0)) / self.unit
        self.floor = np.where(self.demand > 0, self.demand, guess[self.size :])

        room = np.minimum((self.upper - self.lower) / 2, guess)
        self.v = np.clip(
            np.append(guess[: self.size], self.stack.apply(guess[: self.size])),
            self.lower + room,
            self.upper - room,
        )
        sides = [np.flatnonzero(np.isfinite(side) & (room > 0)) for side in (self.lower, self.upper)]
        self.index, self.sign = np.concatenate(sides), np.repeat([1.0, -1.0], [len(side) for side in sides])
        self.bound = np.append(self.lower[sides[0]], self.upper[sides[1]])
        self.g = np.maximum(self.sign * (self.v[self.index] - self.bound), room[self.index])
        self.first_gaps = self.g
        self.y, self.unbalanced = np.zeros(len(low)), np.zeros(len(lower))
        self.z = np.nanmax(self._scales(self._sizes())) / self.g

    def run(self) -> Run[Nearest | None]:
        patience, paused, is_soft, change = Patience(PAUSE), 0, self.variances > 0, 1.0
        last = np.inf
        while True:
            sizes, values = self._sizes(), self.stack.apply(self.v[: self.size])
            residual = (values - self.v[self.size :] - self.variances * self.y) * self.is_used
            # Exact rows may have no room between them, and so are left this much.
            residual -= np.clip(residual, -CANCELLED * sizes, CANCELLED * sizes) * ~is_soft
            # Until the barrier is weak beside the loosest measurement, that one has not begun to count.
            barrier = (self.g * self.z).max(initial=0) / np.nanmin(self._scales(sizes))
            infeasibility = np.abs(residual / sizes).max()
            error = float(max(infeasibility, barrier, change))
            # Where sds differ by many orders, round-off may leave a residual that no later step can remove.
            if error <= UNMOVED / 10 or (barrier <= UNMOVED / 1e3 and last / 2 < error <= LEAST_MOVES / 2):
                return self._result(sizes)
            self.monitor.step(error, None)
            if patience.has_run_out(error) or not np.isfinite(error):
                paused += 1
                if error <= LEAST_MOVES / 100:
                    return self._result(sizes)
                yield Stall((self.program.split(np.nan_to_num(self.y) * ~is_soft),), lasting=True)
                if paused == PAUSES or not np.isfinite(error):
                    return None
            last = error
            moves = self.variances * self._step(residual, sizes, min(error, 1.0))
            change = float(np.abs(moves / sizes).max(initial=0, where=self._scales(sizes) > 0))

    def _step(self, residual: Floats, sizes: Floats, error: float) -> Floats:
        """A predictor and a corrector. It returns the predictor's change of y."""
        stack, size, g, z = self.stack, self.size, self.g, self.z
        weights = self._to_unknowns(z / g)
        # A proximal term keeps D from growing past what the loosest measurement needs, which would cost digits.
        proximal = PROXIMAL * np.nanmin(self._scales(sizes)) * self._terms(1 / sizes) ** 2
        curvature = np.divide(1, weights + proximal, out=np.zeros(len(weights)), where=weights > 0)
        hessian = Hessian(stack, curvature[:size])
        ridge = self.variances + curvature[size:] + LEAST_DAMPING * hessian.diagonal
        free, afresh = self.is_used & (ridge > 0), self._forces(self.y) - self._to_unknowns(self.sign * z)
        # Large prices that cancel would drown small ones, so the imbalance is carried along unless it has drifted.
        has_drifted = np.abs(afresh - self.unbalanced) > ROUNDING * self._terms(np.abs(self.y))
        unbalanced = np.where(has_drifted, afresh, self.unbalanced)

        def direction(products: Floats, share: float) -> tuple[Floats, Floats, Floats, Floats, float]:
            pull = curvature * (self._to_unknowns(self.sign * products / g) - share * unbalanced)
            given = stack.apply(pull[:size]) - pull[size:] + share * residual
            dy = self.system.solve(hessian, ridge, free, given, max(error / 1e3, ROUNDING) * sizes)
            dv = pull - curvature * self._forces(dy)
            dg = self.sign * dv[self.index]
            dz = (products - z * dg) / g
            return dv, dy, dg, dz, float(max(-(dg / g).min(initial=0), -(dz / z).min(initial=0), TINY))

        _, predicted, dg, dz, overshoot = direction(-g * z, 1.0)
        length, gap = min(1.0, 1 / overshoot), float(g @ z)
        centring = min(max(((g + length * dg) @ (z + length * dz) / (gap or 1)) ** 3, 1e-4), 1.0)
        dv, dy, dg, dz, overshoot = direction(
            centring * gap / max(len(g), 1) - g * z - length * dg * dz, 1 - centring
        )
        length = min(1.0, max(TO_BOUNDARY, 1 - 10 * centring) / overshoot)
        self.v, self.y, self.g, self.z = (
            self.v + length * dv,
            self.y + length * dy,
            g + length * dg,
            z + length * dz,
        )
        self.unbalanced = unbalanced - length * ((1 - centring) * unbalanced + proximal * dv)
        return predicted

    def _result(self, sizes: Floats) -> Nearest:
        """A gap that is negligible is closed."""
        size, v = self.size, np.clip(self.v, self.lower, self.upper)
        is_closed = (self.g < ROUGH * self.first_gaps) & (
            self.g * self._terms(1 / sizes)[self.index] < 1e3 * UNMOVED
        )
        v[self.index[is_closed]] = self.bound[is_closed]
        is_held = (v == self.lower) | (v == self.upper)
        prices, is_hard = self.y * is_held[size:], is_held[size:] & self.is_hard
        room = np.minimum(v - self.lower, self.upper - v)[:size]
        hessian = Hessian(self.stack, room)
        for _ in range(2 * is_hard.any()):  # the free cells make up what the hard rows lack
            lacking, ridge = (v[size:] - self.stack.apply(v[:size])), RIDGE * hessian.diagonal
            step = self.system.solve(hessian, ridge, is_hard & (ridge > 0), lacking, ROUNDING * sizes)
            v[:size] = np.clip(
                v[:size] + room * self._forces(step)[:size], self.lower[:size], self.upper[:size]
            )
        ray = null_part(self.stack, prices, is_held[size:], ~is_held[:size], self.monitor.clock)
        split = self.program.split
        return Nearest(
            CellTable(self.program.layout, v[:size] * self.unit),
            tuple(rows > 0 for rows in split(self._scales(sizes))),
            split(prices * self.unit),
            split(ray / (np.abs(ray).max() or 1)),
        )

    def _guess(self, lower: Floats, upper: Floats) -> Floats:
        """A size for each unknown: for a cell, the mean of the even shares that its rows' bounds would give it."""
        stack, size = self.stack, self.size
        is_open = 1.0 * (upper[:size] > 0)
        stated = np.maximum(*(np.where(np.isfinite(side), np.abs(side), 0.0) for side in (lower, upper)))
        demand = np.maximum(lower, -upper)
        stated = np.where(demand > 0, demand, 0.0 if (demand > 0).any() else stated)
        reach = stack.magnitude(is_open)
        votes = ((stated[size:] > 0) & (reach > 0)) / stack.largest
        count = self._terms(votes)[:size]
        cells = np.maximum(
            self._terms(votes * stated[size:] / np.maximum(reach, TINY))[:size] / np.maximum(count, TINY),
            stated[:size],
        )
        cells = np.minimum(np.where(cells > 0, cells, cells.max(initial=0) or 1.0), upper[:size])
        rows = np.maximum(stack.magnitude(cells), stated[size:])
        return np.append(cells, np.where(rows > 0, rows, cells.max(initial=TINY) * stack.largest))

    def _sizes(self) -> Floats:
        cells = np.abs(self.v[: self.size])
        return np.maximum(
            np.maximum(self.stack.magnitude(cells), self.floor), LEAST_ROW * cells.mean() * self.stack.largest
        )

    def _scales(self, sizes: Floats) -> Floats:
        """What each measurement would add to the objective if it missed by its whole size. NaN outside the window."""
        scales = np.where(self.variances > 0, sizes**2 / self.variances, 0.0)
        return np.where(scales * self.window >= scales.max(), scales, np.nan)

    def _to_unknowns(self, on_bounds: Floats) -> Floats:
        return np.bincount(self.index, on_bounds, len(self.v)).astype(float, copy=False)

    def _forces(self, prices: Floats) -> Floats:
        return np.append(self.stack.potential(prices).cells(self.program.layout), -prices)

    def _terms(self, rows: Floats) -> Floats:
        return np.append(self.stack.absolute_potential(rows).cells(self.program.layout), rows)
