"""A program as one vector of free cells and one sparse matrix, which is what a conic solver takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.core.operators import selection
from maxent_cvx.core.program import EMPTYING, ROUNDING, Program

SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Flat:
    """cells = spread @ v + fixed, with low ≤ matrix @ v ≤ high and lower ≤ v ≤ upper.

    An entry of v is a free cell, or under symmetry a pair of them. The rows are those of all the blocks.
    """

    program: Program
    free: Ints  # a stored cell for each entry of v
    spread: Sparse
    fixed: Floats
    matrix: Sparse
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats
    emptying: Floats  # the multiplier of each row that holds all its cells at their lower bounds; else 0

    @cached_property
    def copies(self) -> Floats:
        return np.asarray(self.spread.sum(axis=0))

    @property
    def own_scale(self) -> bool:
        return self.program.own_scale and self.program.total_block is None

    @cached_property
    def log_prior(self) -> Floats:
        """ln q for every stored cell. It includes the total if that scales q and is known."""
        program, total = self.program, self.program.fixed_total
        log_total = math.log(total) if program.own_scale and total and total > 0 else 0.0
        return program.effective_prior.log(program.layout.size) + log_total

    def cells(self, values: Floats) -> Floats:
        return np.asarray(self.spread @ np.clip(values, self.lower, self.upper) + self.fixed)

    @cached_property
    def stated_size(self) -> float:
        """The largest size that any bound gives a cell, or 0 if none does."""
        largest = row_maxima(self.matrix)
        sides = [side[largest > 0] / largest[largest > 0] for side in (self.low, self.high)]
        sizes = np.abs(np.concatenate([*sides, self.lower, self.upper, self.fixed]))
        return float(sizes.max(initial=0, where=np.isfinite(sizes)))

    def log_guess(self, size: float) -> Floats:
        """ln v, roughly, from a few sweeps of scaling. With a free total the cells start at `size`."""
        logs = self.log_prior[self.free]
        if self.own_scale and logs.size:
            logs = logs - logs.max() + math.log(size or 1)
        ends = np.cumsum([0, *(block.rows for block in self.program.blocks)])
        with np.errstate(all="ignore"):
            least, most = np.log(self.lower), np.log(self.upper)
            blocks = [_Scaler(self, slice(*pair)) for pair in pairwise(ends)]
            for _ in range(SWEEPS):
                for block in blocks:
                    logs = block.swept(logs)
                logs = np.clip(logs, least, most)
        return logs


def flatten(program: Program) -> Flat:
    """Rows of a measurement that may move are kept, but they empty no cell."""
    layout, (lower, upper) = program.layout, program.cell_limits()
    matrix, low, high = program.stacked()
    own = np.arange(layout.size)
    mirror = layout.mirrored(own, -1) if program.symmetric else own
    first = np.where(mirror < 0, own, np.minimum(own, mirror))

    at_lower, is_free = matrix @ lower, (lower != upper).astype(float)
    rounding = ROUNDING * (abs(matrix) @ lower)
    rises, falls = ((matrix > 0) @ is_free > 0), ((matrix < 0) @ is_free > 0)
    emptying = EMPTYING * (
        1.0 * (rises & ~falls & (np.abs(high - at_lower) <= rounding))
        - (falls & ~rises & (np.abs(low - at_lower) <= rounding))
    )
    emptying[row_sds(program) > 0] = 0
    held = (lower == upper) | (abs(matrix).T @ np.abs(np.sign(emptying)) > 0)
    held |= held[mirror] & (mirror >= 0)

    free = np.flatnonzero(~held & (first == own))
    spread = selection(np.where(held, -1, np.searchsorted(free, first)), len(free))
    fixed = np.where(held, lower, 0.0)
    folded, known = sparse.csr_array(matrix @ spread), matrix @ fixed
    folded.eliminate_zeros()
    return Flat(
        program, free, spread, fixed, folded, low - known, high - known, lower[free], upper[free], emptying
    )


def row_sds(program: Program) -> Floats:
    """The sd of each row; 0 for one that may not move."""
    sds = [np.zeros(block.rows) if block.sd is None else block.sd for block in program.blocks]
    return np.concatenate([np.zeros(0), *sds])


def row_maxima(matrix: Sparse) -> Floats:
    """The largest size of a coefficient in each row of a CSR matrix."""
    maxima, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    maxima[filled] = np.maximum.reduceat(np.abs(matrix.data), matrix.indptr[:-1][filled])
    return maxima


class _Scaler:
    """Scales cells towards the bounds of some rows. It works in logarithms, where no prior underflows."""

    def __init__(self, flat: Flat, rows: slice) -> None:
        starts = flat.matrix.indptr[rows.start : rows.stop + 1]
        entries, lengths = slice(starts[0], starts[-1]), np.diff(starts)
        data, self.columns = flat.matrix.data[entries], flat.matrix.indices[entries]
        filled = lengths > 0
        self.starts, self.lengths = (starts[:-1] - starts[0])[filled], lengths[filled]
        self.log_sizes = np.log(np.abs(data))
        low, high = flat.low[rows][filled], flat.high[rows][filled]
        rises, falls = (np.logical_or.reduceat(sign, self.starts) for sign in (data > 0, data < 0))
        # |A|v is at least the bound's distance from 0. It has a limit only where no terms cancel.
        most = np.where(rises & falls, np.inf, np.where(rises, high, -low))
        self.least = np.log(np.maximum(np.maximum(low, -high), 0))
        self.most = np.log(np.where(most > 0, most, np.inf))

    def swept(self, logs: Floats) -> Floats:
        terms = self.log_sizes + logs[self.columns]
        sums = np.logaddexp.reduceat(terms, self.starts)
        steps = np.repeat(np.clip(sums, self.least, self.most) - sums, self.lengths)
        pulls = np.bincount(self.columns, steps != 0, len(logs))
        return logs + np.bincount(self.columns, steps, len(logs)) / np.maximum(pulls, 1)
