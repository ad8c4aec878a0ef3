"""Plain `near`: a table whose measurements miss their targets by the least Σ (miss / sd)².

It is the limit of the penalised problem, and is found by following a path of them: Mehrotra's interior-point
method, whose every step solves the engine's own system A D Aᵀ + V. D comes from a barrier and not from the prior,
so a cell near its bound keeps some curvature, and the prices y stay finite where λ would run off.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core import presolve, tolerances
from maxent_cvx.core.least_moves import row_sizes
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.proof import row_bounds
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import CANCELLED, LEAST_MOVES, ROUNDING, TINY
from maxent_cvx.solvers.dual.drift import null_part
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.monitor import Monitor, Patience, Run, Stall, with_rows
from maxent_cvx.solvers.dual.newton_system import NewtonSystem
from maxent_cvx.solvers.dual.stack import Stack

PAUSE = 15  # steps without a tenfold gain
CENTRINGS = (1e-4, 0.1, 0.3)  # the least, before each pause. Bold steps may cycle, far from the central path
TO_BOUNDARY = 0.995  # the most of the way that a step goes
ENDGAME = 1e-2  # the error from which it is plain which bounds hold


@dataclass(frozen=True, eq=False)
class Nearest:
    table: Table  # its sums are the moved targets
    settled: Multipliers  # positive on the measurements that it is accurate for
    prices: Multipliers  # y, with miss = (sd / the largest sd)²·y
    rays: tuple[Multipliers, ...]  # which should prove that the moved targets hold some cells at their bounds


def nearest(
    program: Program, hard: Multipliers, window: float, outliers: float, monitor: Monitor
) -> Run[Nearest | None]:
    """It settles the measurements that count at least 1/`window` as much as the most precise one.

    `hard` is 1 on the rows that were never measurements, which the table meets to round-off. `outliers` is the share
    of gaps that may overshoot in a step and be put back, so that a few do not hold up the rest.
    """
    folding = partial(presolve.fold_symmetry, keeps_sums=True)
    rewrite = presolve.presolve(program, [presolve.drop_free_rows, folding, presolve.merge_equal_columns])
    with np.errstate(all="ignore"):
        path = _InteriorPoint(rewrite.program, program.sds.max(), window, outliers, monitor)
    found = yield from with_rows(path.run(join(rewrite.carry(hard)) > 0), rewrite.multipliers)
    back = rewrite.multipliers
    return found and Nearest(
        rewrite.table(found.table), back(found.settled), back(found.prices), tuple(map(back, found.rays))
    )


class _InteriorPoint:
    """The unknowns v are the cells, then a slack for each row: A x − slack − V y = 0. A target fixes its slack.

    Each finite bound of an unknown that is not fixed has a gap g > 0 and a multiplier z > 0, and g·z falls to 0.
    """

    def __init__(
        self, program: Program, largest_sd: float, window: float, outliers: float, monitor: Monitor
    ) -> None:
        self.program, self.window, self.monitor, self.stack = program, window, monitor, Stack(program)
        self.system, self.size = NewtonSystem(self.stack, monitor.clock), program.layout.size
        low, high = row_bounds(program)
        lower, upper = (np.append(*sides) for sides in zip(program.cell_limits(), (low, high), strict=True))
        guess = self._guess(lower, upper)
        self.unit = float(guess.max(initial=TINY))
        self.lower, self.upper, guess = lower / self.unit, upper / self.unit, guess / self.unit
        self.variances = (program.sds / largest_sd) ** 2
        self.is_used = np.isfinite(low) | np.isfinite(high)
        self.targets = np.where(low == high, low, 0.0) / self.unit

        room = np.minimum((self.upper - self.lower) / 2, guess)
        cells = guess[: self.size]
        self.v = np.clip(np.append(cells, self.stack.apply(cells)), self.lower + room, self.upper - room)
        sides = [np.flatnonzero(np.isfinite(side) & (room > 0)) for side in (self.lower, self.upper)]
        self.index = np.concatenate(sides)
        self.sign = np.repeat([1.0, -1.0], [len(side) for side in sides])
        self.bound = np.append(self.lower[sides[0]], self.upper[sides[1]])
        self.g = self.first_gaps = np.maximum(self.sign * (self.v[self.index] - self.bound), room[self.index])
        self.y = np.zeros(len(low))
        self.z = np.nanmax(self._weights(self._sizes())) / self.g
        self.outliers = int(len(self.g) * outliers)
        self.imbalance = np.zeros(len(lower))  # Aᵀy − z
        self.proximal = tolerances.PROXIMAL

    def run(self, is_hard: Bools) -> Run[Nearest | None]:
        patience, paused, change, last = Patience(PAUSE), 0, 1.0, np.inf
        while True:
            sizes, values = self._sizes(), self.stack.apply(self.v[: self.size])
            weights = self._weights(sizes)
            # Exact rows may have no room between them, where prices would run off. So they give by round-off.
            give = np.where(self.variances > 0, self.variances, CANCELLED * sizes**2 / np.nanmax(weights))
            residual = (values - self.v[self.size :] - give * self.y) * self.is_used
            # Until the barrier is weak beside the loosest measurement, that one has not begun to count.
            barrier = (self.g * self.z).max(initial=0) / np.nanmin(weights)
            missed = np.abs(residual / sizes).max()
            error = float(max(missed, barrier, change))
            is_stuck = barrier <= ROUNDING and 0.9 * last < error <= min(1e3 * missed, LEAST_MOVES / 2)
            aim = CANCELLED if self.proximal <= tolerances.PROXIMAL else LEAST_MOVES / 100
            if error <= aim or (is_stuck and self.proximal > tolerances.ROUGH):
                return self._result(sizes, is_hard)
            self.monitor.step(error, None)
            if patience.has_run_out(error) or not np.isfinite(error):
                if error <= LEAST_MOVES:
                    return self._result(sizes, is_hard)
                yield Stall(
                    (self.program.split(np.nan_to_num(self.y) * (self.variances == 0)),), lasting=True
                )
                if (paused := paused + 1) == len(CENTRINGS) or not np.isfinite(error):
                    return None
            if is_stuck:  # on the round-off of A D Aᵀ, which a stronger proximal term lessens, but slowly
                self.proximal *= 1e3
            moves = self.variances * self._step(residual, give, sizes, min(error, 1.0), CENTRINGS[paused])
            change = float(np.abs(moves / sizes).max(initial=0, where=weights > 0))
            last = error
            is_held_back = barrier < change**2 / 1e3 and change > last / 2
            if is_held_back and not is_stuck and self.proximal <= tolerances.PROXIMAL:
                self.proximal = max(self.proximal / 10, tolerances.EPSILON)

    def _step(
        self, residual: Floats, give: Floats, sizes: Floats, error: float, least_centring: float
    ) -> Floats:
        """A predictor and a corrector. It returns the predictor's change of y."""
        stack, size, g, z, outliers = self.stack, self.size, self.g, self.z, self.outliers
        # A proximal term keeps D from growing past what the loosest measurement needs, which would cost digits.
        proximal = self.proximal * np.nanmin(self._weights(sizes)) * self._terms(1 / sizes) ** 2
        stiffness = self._to_unknowns(z / g)
        curvature = (stiffness > 0) / (stiffness + proximal + TINY)
        hessian = Hessian(stack, curvature[:size])
        ridge = give + curvature[size:] + tolerances.LEAST_DAMPING * hessian.diagonal
        free = self.is_used & (ridge > 0)
        afresh = self._forces(self.y) - self._to_unknowns(self.sign * z)
        # Large prices that cancel would drown small ones, so the imbalance is carried along unless it has drifted.
        has_drifted = np.abs(afresh - self.imbalance) > ROUNDING * self._terms(np.abs(self.y))
        imbalance = np.where(has_drifted, afresh, self.imbalance)

        def direction(products: Floats, share: float) -> tuple[Floats, Floats, Floats, Floats, float]:
            pull = curvature * (self._to_unknowns(self.sign * products / g) - share * imbalance)
            given = stack.apply(pull[:size]) - pull[size:] + share * residual
            dy = self.system.solve(hessian, ridge, free, given, max(error / 1e3, ROUNDING) * sizes)
            dv = pull - curvature * self._forces(dy)
            dg = self.sign * dv[self.index]
            dz = (products - z * dg) / g
            fall = -np.partition(np.append(np.minimum(dg / g, dz / z), 0.0), outliers)[outliers]
            return dv, dy, dg, dz, 1 / max(float(fall), TINY)

        _, predicted, dg, dz, reach = direction(-g * z, 1.0)
        length, mean = min(1.0, reach), float(g @ z) / max(len(g), 1) or 1.0
        after = np.maximum(g + length * dg, 0) @ np.maximum(z + length * dz, 0) / max(len(g), 1)
        centring = min(max((after / mean) ** 3, least_centring), 0.3 if outliers else 1.0)
        second_order = np.clip(length * dg * dz, -g * z, g * z) if outliers else length * dg * dz
        if error < ENDGAME:  # where a gap and its price both fall to 0, the predictor only halves them
            second_order *= 1 + 2.6 * np.clip(4 * dg * dz / (g * z), 0, 1) ** 8
        dv, dy, dg, dz, reach = direction(centring * mean - g * z - second_order, 1 - centring)
        length = min(1.0, max(TO_BOUNDARY, 1 - 10 * centring) * reach)
        self.v, self.y = self.v + length * dv, self.y + length * dy
        self.g, self.z = g + length * dg, z + length * dz
        self.imbalance = imbalance - length * ((1 - centring) * imbalance + proximal * dv)
        if outliers:
            self._recentre(g, z, (1 - length * (1 - centring)) * mean)
        return predicted

    def _recentre(self, g: Floats, z: Floats, mean: float) -> None:
        """Where a product fell far below the mean, the side that fell more is raised. Later steps absorb that."""
        late = np.flatnonzero((self.g * self.z < 0.1 * mean) | (self.g <= 0))
        gaps, prices = np.maximum(self.g[late], 0.1 * g[late]), np.maximum(self.z[late], 0.1 * z[late])
        is_gap = self.g[late] / g[late] < self.z[late] / z[late]
        new_g = np.where(is_gap, np.minimum(0.3 * mean / prices, g[late]), gaps)
        new_z = np.where(is_gap, prices, np.minimum(0.3 * mean / gaps, z[late]))
        shift = np.bincount(self.index[late], self.sign[late] * (new_g - self.g[late]), len(self.v))
        self.v = self.v + shift
        self.g = np.maximum(self.g + self.sign * shift[self.index], tolerances.DEAD * g)
        self.g[late], self.z[late] = new_g, new_z

    def _result(self, sizes: Floats, is_hard: Bools) -> Nearest:
        """Negligible gaps are closed, and the free cells make up what the hard rows then lack."""
        stack = self.stack
        size = self.size
        v = np.clip(self.v, self.lower, self.upper)
        shares = self.g * self._terms(1 / sizes)[self.index]
        is_closed = (self.g < tolerances.ROUGH * self.first_gaps) & (shares < LEAST_MOVES / 100)
        v[self.index[is_closed]] = self.bound[is_closed]
        room = np.minimum(v - self.lower, self.upper - v)
        is_held = room[size:] == 0
        hessian = Hessian(stack, room[:size])
        cells = v[:size]
        for _ in range(2 * (is_held & is_hard).any()):
            lacking = v[size:] - stack.apply(cells)
            ridge = tolerances.RIDGE * hessian.diagonal
            step = self.system.solve(
                hessian, ridge, is_held & is_hard & (ridge > 0), lacking, ROUNDING * sizes
            )
            cells = np.clip(cells + (room * self._forces(step))[:size], self.lower[:size], self.upper[:size])
        # The prices of cells that only just reach a bound are far smaller than the rest, and are a proof of their own.
        prices, split, rays = self.y * is_held, self.program.split, []
        for most in (np.inf, LEAST_MOVES * np.abs(prices).max()):
            part = prices * (np.abs(prices) < most)
            ray = null_part(stack, part, is_held, room[:size] > 0, self.monitor.clock)
            rays.append(split(ray / (np.abs(ray).max() or 1)))
        table = CellTable(self.program.layout, cells * self.unit)
        settled = np.nan_to_num(self._weights(sizes))
        return Nearest(table, split(settled), split(prices * self.unit), tuple(rays))

    def _guess(self, lower: Floats, upper: Floats) -> Floats:
        """A size for each unknown: for a cell, the mean of the even shares that its rows' bounds would give it."""
        stack = self.stack
        size = self.size
        stated = np.maximum(np.maximum(lower, -upper), 0)
        if not stated.any():
            stated = np.where(np.isfinite(upper), upper, 0.0)
        reach = stack.magnitude((upper[:size] > 0).astype(float))
        votes = ((stated[size:] > 0) & (reach > 0)) / stack.largest
        shares = self._terms(votes * stated[size:] / np.maximum(reach, TINY)) / np.maximum(
            self._terms(votes), TINY
        )
        cells = np.maximum(shares, stated)[:size]
        cells = np.minimum(np.where(cells > 0, cells, cells.max(initial=0) or 1.0), upper[:size])
        rows = np.maximum(stack.magnitude(cells), stated[size:])
        return np.append(cells, np.where(rows > 0, rows, cells.max(initial=TINY) * stack.largest))

    def _sizes(self) -> Floats:
        return row_sizes(self.stack.magnitude(np.abs(self.v[: self.size])), self.targets, self.stack.largest)

    def _weights(self, sizes: Floats) -> Floats:
        """What each measurement would add to the objective if it missed by its whole size. NaN outside the window."""
        weights = np.where(self.variances > 0, sizes**2 / self.variances, 0.0)
        return np.where(weights * self.window >= weights.max(), weights, np.nan)

    def _to_unknowns(self, on_bounds: Floats) -> Floats:
        return np.bincount(self.index, on_bounds, len(self.v)).astype(float, copy=False)

    def _forces(self, prices: Floats) -> Floats:
        return np.append(self.stack.potential(prices).cells(self.program.layout), -prices)

    def _terms(self, rows: Floats) -> Floats:
        return np.append(self.stack.absolute_potential(rows).cells(self.program.layout), rows)
