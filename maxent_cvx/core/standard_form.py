"""A program's feasible set written out: a vector of unknowns and a sparse matrix, as general solvers take it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.operators import selection
from maxent_cvx.core.program import Multipliers, Program


@dataclass(frozen=True, eq=False)
class Polytope:
    """low ≤ matrix z ≤ high and lower ≤ z ≤ upper. The matrix is CSR."""

    matrix: Sparse
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """The natural size of each row and of each column, as powers of two so that scaling is exact."""
        entries = self.matrix.tocoo()
        kept = entries.data != 0
        row = entries.row[kept]
        column = entries.col[kept]
        size = np.abs(entries.data[kept])
        demand = np.maximum(np.maximum(self.low, -self.high), 0.0)
        signed = np.bincount(row, entries.data[kept] < 0, len(demand)) > 0
        room = np.where(signed | (self.high <= 0), np.inf, self.high)

        # A column is as large as the most that is asked of it, but no larger than any limit on it.
        asked = np.maximum(self.lower, 0.0)
        allowed = np.where(self.upper > 0, self.upper, np.inf)
        with np.errstate(over="ignore"):
            np.maximum.at(asked, column, demand[row] / size)
            np.minimum.at(allowed, column, room[row] / size)
        known = asked[asked > 0] if asked.any() else allowed[np.isfinite(allowed)]
        usual = np.quantile(known, 0.5) if known.size else 1.0
        columns = np.minimum(np.where(asked > 0, asked, usual), allowed)
        rows = demand.copy()
        np.maximum.at(rows, row, size * columns[column])
        return power_of_two(np.where(rows > 0, rows, 1.0)), power_of_two(columns)

    def scaled(self) -> Polytope:
        """The same set in z / column size, with each row over its own size."""
        rows, columns = self.scales
        matrix = sparse.diags_array(1 / rows) @ self.matrix @ sparse.diags_array(columns)
        with np.errstate(over="ignore"):
            ends = (self.low / rows, self.high / rows, self.lower / columns, self.upper / columns)
        return Polytope(sparse.csr_array(matrix), *ends)


@dataclass(frozen=True, eq=False)
class StandardForm(Polytope):
    """A polytope with cells = unfold @ z + fixed. The cells of one column are equal, as mirror cells are."""

    program: Program
    rows: Ints  # the place of each row among the rows of all the blocks
    column: Ints  # of each stored cell, or −1 for one that has none
    fixed: Floats  # the value of each stored cell that has no column; 0 for the others

    @cached_property
    def unfold(self) -> Sparse:
        """The 0/1 matrix of cells × columns. So `unfold.T @ weights` is a cost on z."""
        return selection(self.column, len(self.lower))

    @cached_property
    def copies(self) -> Floats:
        """The number of cells in each column."""
        return np.bincount(self.column + 1, minlength=len(self.lower) + 1)[1:].astype(float)

    def mean(self, cells: Floats) -> Floats:
        """The mean over the cells of each column."""
        return np.asarray(self.unfold.T @ cells / self.copies)

    def cells(self, z: Floats) -> Floats:
        return np.asarray(self.unfold @ np.clip(z, self.lower, self.upper) + self.fixed)

    def multipliers(self, weights: Floats) -> Multipliers:
        """A weight for each of these rows, as a vector for each block of the program."""
        every = np.zeros(sum(block.rows for block in self.program.blocks))
        every[self.rows] = weights
        return self.program.split(every)


def standard_form(program: Program, held: Bools | None = None) -> StandardForm:
    """All the rows in order, on a column for each possible cell, or for each pair of mirror cells if symmetric.

    The cells that are `held`, and their mirrors, are fixed at their lower bounds. A cell with crossed bounds
    keeps its column, so that the set is empty as it should be.
    """
    lower, upper = program.cell_limits()
    held = (lower == 0) & (upper == 0) | (False if held is None else held)
    position = np.arange(program.layout.size)
    mirror = program.layout.mirror_positions() if program.symmetric else position
    first, held = np.minimum(position, mirror), held | held[mirror]
    leading = ~held & (first == position)
    column = np.where(held, -1, leading.cumsum()[first] - 1)
    fixed = np.where(held, lower, 0.0)
    matrix, low, high = program.stacked()
    folded = sparse.csr_array(matrix @ selection(column, int(leading.sum())))
    known = matrix @ fixed
    folded.eliminate_zeros()
    ends = (low - known, high - known, lower[leading], upper[leading])
    return StandardForm(folded, *ends, program, np.arange(len(low)), column, fixed)


def power_of_two(sizes: Any) -> Any:
    """The greatest power of two that is at most each size, but none so small that its inverse overflows."""
    return np.ldexp(0.5, np.maximum(np.frexp(sizes)[1], -1000))
