"""The canonical program, which every engine and the certificate read.

    minimise  Σ x ln(x / q) − x + q   over the stored cells x ≥ 0
    so that   low ≤ A x ≤ high for each block, and each cell is within its bounds.

Its answer is x = clip(q·exp(−Aᵀλ), cell bounds), with λ > 0 only on an upper bound that binds and λ < 0
only on a lower one. With `own_scale`, q is the prior times the answer's own total: G and relative shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Operator

# The multiplier of a sum that must be zero. It empties the sum's cells as ∞ would, but 0 × it is 0.
EMPTYING = 1e200
# Sums that differ by less than this share of their size differ only by floating-point rounding.
ROUNDING = 64 * float(np.finfo(float).eps)

Multipliers = tuple[Floats, ...]  # a vector for each block


@dataclass(frozen=True, eq=False)
class Prior:
    """q = exp(log_factor) × values, or × exp(values) if `is_log`. With no values, q is the same in every cell."""

    values: Floats | None = None
    is_log: bool = False
    log_factor: float = 0.0

    def possible(self, size: int) -> Bools:
        if self.values is None:
            return np.ones(size, dtype=bool)
        return self.values > (-np.inf if self.is_log else 0)

    def log(self, size: int) -> Floats:
        """ln q as a new array, with −∞ in impossible cells."""
        if self.values is None:
            return np.full(size, self.log_factor)
        with np.errstate(divide="ignore"):
            return (self.values if self.is_log else np.log(self.values)) + self.log_factor

    def without(self, cells: Bools | Ints, size: int) -> Prior:
        """The same prior with these cells made impossible."""
        values = np.ones(size) if self.values is None else self.values.copy()
        values[cells] = -np.inf if self.is_log else 0
        return replace(self, values=values)

    def symmetrised(self, layout: Layout) -> Prior:
        """√(q qᵀ), which is all that a symmetric table sees of q."""
        if self.values is None:
            return self
        if self.is_log:
            return replace(self, values=(self.values + layout.mirrored(self.values, -np.inf)) / 2)
        root = np.sqrt(self.values)
        return replace(self, values=root * layout.mirrored(root, 0))


@dataclass(frozen=True, eq=False)
class Block:
    """low ≤ A x ≤ high, with a row for each entry of an expression. A side that is not known is infinite."""

    operator: Operator
    low: Floats
    high: Floats
    sd: Floats | None = None  # set for a measurement, whose target low = high may move where sd > 0
    removed: Floats | None = None  # the size of what presolve took out of each row, which still counts in it

    @property
    def rows(self) -> int:
        return len(self.low)

    @cached_property
    def is_exact(self) -> bool:
        """Whether every row is an equality."""
        return bool((self.low == self.high).all())

    @property
    def gives_total(self) -> bool:
        """Whether its targets are all the parts of the table's total."""
        return self.is_exact and self.operator.is_partition


@dataclass(frozen=True, eq=False)
class CellBlock:
    """low ≤ x[positions] ≤ high, with no cell twice. None takes every cell; a side may be 0-d."""

    positions: Ints | None
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Program:
    layout: Layout
    prior: Prior
    blocks: tuple[Block, ...]
    cell_blocks: tuple[CellBlock, ...] = ()
    symmetric: bool = False
    own_scale: bool = False
    signs: Floats | None = None  # a signed table is signs × x, and A already holds them
    custom: tuple[Callable[[Any], Any], ...] = ()

    @cached_property
    def box(self) -> tuple[Floats | None, Floats | None]:
        """The tightest stated (lower, upper) bounds on each cell, shared with its mirror if symmetric.

        A side is None where nothing is stated, and 0-d where it is the same for all.
        """
        lower = self._tightest([(b.positions, b.low) for b in self.cell_blocks], np.maximum, 0.0)
        upper = self._tightest([(b.positions, b.high) for b in self.cell_blocks], np.minimum, np.inf)
        return lower, upper

    @cached_property
    def effective_prior(self) -> Prior:
        return self.prior.symmetrised(self.layout) if self.symmetric else self.prior

    def is_impossible(self, positions: Ints) -> Bools:
        """Which of these cells the prior or a bound holds at zero."""
        prior, upper = self.effective_prior, self.box[1]
        zero = np.zeros(len(positions), dtype=bool)
        if prior.values is not None:
            zero |= ~replace(prior, values=prior.values[positions]).possible(len(positions))
        return zero if upper is None else zero | ((upper[positions] if upper.ndim else upper) <= 0)

    def cell_limits(self) -> tuple[Floats, Floats]:
        """The box as two full arrays, with an upper limit of 0 in impossible cells."""
        self.layout.require_storable()
        size, (lower, upper) = self.layout.size, self.box
        return (
            np.zeros(size) if lower is None else np.broadcast_to(lower, size),
            np.where(self.effective_prior.possible(size), np.inf if upper is None else upper, 0.0),
        )

    @cached_property
    def total_block(self) -> int | None:
        """The first block that fixes the total by giving all the parts of it."""
        fixing = (k for k, b in enumerate(self.blocks) if b.sd is None and b.gives_total)
        return next(fixing, None)

    @property
    def fixed_total(self) -> float | None:
        return None if self.total_block is None else float(self.blocks[self.total_block].low.sum())

    def adjoint(self, multipliers: Sequence[Floats]) -> Floats:
        """Aᵀλ over the stored cells, averaged with its mirror if the table is symmetric."""
        self.layout.require_storable()
        cells = np.zeros(self.layout.size)
        view = self.layout.view(cells)
        for block, rows in zip(self.blocks, multipliers, strict=True):
            for term in block.operator.terms if rows.any() else ():
                term.add_adjoint(rows, self.layout, view)
        return (cells + self.layout.mirrored(cells, 0)) / 2 if self.symmetric else cells

    def magnitudes(self) -> Program:
        """The program with |A| in place of A, term by term."""
        return replace(self, blocks=tuple(replace(b, operator=b.operator.absolute()) for b in self.blocks))

    def stacked(self) -> tuple[Sparse, Floats, Floats]:
        """(A, low, high) over all blocks, with A written out in CSR."""
        self.layout.require_storable()
        matrices = [sparse.csr_array((0, self.layout.size)), *(b.operator.matrix() for b in self.blocks)]
        low, high = join([b.low for b in self.blocks]), join([b.high for b in self.blocks])
        return sparse.vstack(matrices, format="csr"), low, high

    def split(self, rows: Floats) -> Multipliers:
        """A vector over all rows, cut into one for each block."""
        start, parts = 0, []
        for block in self.blocks:
            parts.append(rows[start : start + block.rows])
            start += block.rows
        return tuple(parts)

    def _tightest(self, sides: list[tuple[Ints | None, Floats]], pick: Any, none: float) -> Floats | None:
        tightest: Any = None
        for positions, side in sorted(sides, key=lambda pair: pair[0] is not None):
            if positions is None:
                if side.ndim or pick(side, none) != none:
                    exact = tightest is None and (none > 0 or side.min(initial=0) >= 0)
                    tightest = (
                        side if exact else np.asarray(pick(side, none if tightest is None else tightest))
                    )
            elif (pick(side, none) != none).any():
                if tightest is None or not tightest.ndim or any(tightest is given for _, given in sides):
                    self.layout.require_storable()
                    tightest = np.full(self.layout.size, none if tightest is None else tightest)
                tightest[positions] = pick(tightest[positions], side)
        if self.symmetric and tightest is not None and tightest.ndim:
            tightest = pick(tightest, self.layout.mirrored(tightest, none))
        return tightest  # type: ignore[no-any-return]


def join(parts: Sequence[Floats]) -> Floats:
    """The vectors of all blocks, end to end."""
    return np.concatenate(parts) if parts else np.zeros(0)
