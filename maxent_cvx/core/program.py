"""The canonical program, which every engine and the certificate read.

    minimise  Σ x ln(x / q) − x + q   over the stored cells x ≥ 0
    so that   low ≤ A x ≤ high for each block, and each cell is within its bounds.

Its answer is x = clip(q·exp(−Aᵀλ), cell bounds), with λ > 0 only on an upper bound that binds and λ < 0
only on a lower one.

With `homogeneous`, q is the prior times the answer's own total: G and relative shape. With a `dispersion`, the cells'
terms are weighed (see divergence.py), and a row with an sd is not held to its target b but adds ½ ((a·x − b) / sd)².
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.passes import Potential
from maxent_cvx.core.priors import LinearPrior, LogPrior, Prior
from maxent_cvx.core.tolerances import ROUNDING

Multipliers = tuple[Floats, ...]  # a vector for each block


@dataclass(frozen=True, eq=False)
class Block:
    """low ≤ A x ≤ high, with a row for each entry of an expression. A side that is not known is infinite."""

    operator: Operator
    low: Floats
    high: Floats
    sd: Floats | None = None  # set for a measurement, whose target low = high may move where sd > 0
    removed: Floats | None = None  # the size of what presolve took out of each row, which still counts in it
    precision: float = 0.0  # the relative round-off of targets that came in single precision

    @property
    def rows(self) -> int:
        return len(self.low)

    @cached_property
    def is_exact(self) -> bool:
        """Whether every row is an equality."""
        return bool((self.low == self.high).all())

    @property
    def gives_total(self) -> bool:
        """Whether its targets are all the parts of the table's total, and must be met."""
        return self.sd is None and self.is_exact and self.operator.is_partition

    def less(self, part: Floats) -> tuple[Floats, Floats]:
        """(low, high) once a known part of each row is taken out. What round-off leaves of a side is 0."""
        low, high = self.low - part, self.high - part
        noise = ROUNDING * np.abs(part)
        return np.where(np.abs(low) <= noise, 0.0, low), np.where(np.abs(high) <= noise, 0.0, high)

    def at(self, rows: Ints, operator: Operator) -> Block:
        """Some of its rows, which this operator gives."""
        sd, removed = (None if each is None else each[rows] for each in (self.sd, self.removed))
        return Block(operator, self.low[rows], self.high[rows], sd, removed)


@dataclass(frozen=True, eq=False)
class CellBlock:
    """low ≤ x[positions] ≤ high, with no cell twice. None takes every cell; a side may be 0-d."""

    positions: Ints | None
    low: Floats
    high: Floats

    @staticmethod
    def of(lower: Floats | None, upper: Floats | None) -> CellBlock:
        """The bounds of a box, in which None is no bound."""
        return CellBlock(
            None, np.zeros(()) if lower is None else lower, np.array(np.inf) if upper is None else upper
        )


@dataclass(frozen=True, eq=False)
class Program:
    layout: Layout
    prior: Prior
    blocks: tuple[Block, ...]
    cell_blocks: tuple[CellBlock, ...] = ()
    symmetric: bool = False
    homogeneous: bool = False
    signs: Floats | None = None  # a signed table is signs × x, and A already holds them
    custom: tuple[Callable[[Any], Any], ...] = ()
    dispersion: Floats | None = None  # φ = prior_sd² / q, which is positive; 0-d if the same in all cells

    @cached_property
    def box(self) -> tuple[Floats | None, Floats | None]:
        """The tightest stated (lower, upper) bounds on each cell, shared with its mirror if symmetric.

        A side is None where nothing is stated, and 0-d where it is the same for all.
        """
        lower = self._tightest([(b.positions, b.low) for b in self.cell_blocks], np.maximum, 0.0)
        upper = self._tightest([(b.positions, b.high) for b in self.cell_blocks], np.minimum, np.inf)
        return lower, upper

    @cached_property
    def divergence(self) -> Divergence:
        """A symmetric table sees the mean of each cell's weight 1/φ and its mirror's."""
        dispersion = self.dispersion
        if self.symmetric and dispersion is not None and dispersion.ndim:
            dispersion = 2 / (1 / dispersion + 1 / self.layout.mirrored(dispersion, 1))
        return Divergence(*self.box, dispersion)

    @cached_property
    def effective_prior(self) -> Prior:
        """A symmetric table sees only the geometric mean of q and qᵀ, weighted by 1/φ."""
        prior, layout, dispersion = self.prior, self.layout, self.dispersion
        if not self.symmetric or prior.is_uniform:
            return prior
        if prior.is_log or (dispersion is not None and dispersion.ndim):
            logs = prior.scaled(-prior.log_factor).log(layout.size)
            if dispersion is not None and self.divergence.dispersion is not None:
                logs *= self.divergence.dispersion / dispersion
            return LogPrior((logs + layout.mirrored(logs, -np.inf)) / 2, log_factor=prior.log_factor)
        root = np.sqrt(prior.linear(layout.size))
        return LinearPrior(root * layout.mirrored(root, 0), log_factor=prior.log_factor)

    @cached_property
    def sds(self) -> Floats:
        """The sd of each row; 0 for one that is not a measurement."""
        return join([np.zeros(block.rows) if block.sd is None else block.sd for block in self.blocks])

    @cached_property
    def hard(self) -> Program:
        """What must hold: the same rows, but with no bounds on the measurements."""
        if all(block.sd is None for block in self.blocks):
            return self
        blocks = (
            replace(b, low=np.where(sd > 0, -np.inf, b.low), high=np.where(sd > 0, np.inf, b.high), sd=None)
            for b, sd in zip(self.blocks, self.split(self.sds), strict=True)
        )
        return replace(self, blocks=tuple(blocks))

    @cached_property
    def weight(self) -> int:
        """About how many numbers a pass reads for each cell, in units of a plain pass."""
        sources = {term.source for block in self.blocks for term in block.operator.terms}
        return min(2 + sum(source.rows for source in sources if source.is_dense), 32)

    def is_impossible(self, positions: Ints | None) -> Bools:
        """Which of these cells, or of all, the prior or a bound holds at zero."""
        if positions is None:
            return self.cell_limits()[1] <= 0
        zero = ~self.effective_prior.at(positions).possible(len(positions))
        upper = self.box[1]
        return zero if upper is None else zero | ((upper[positions] if upper.ndim else upper) <= 0)

    def cell_limits(self) -> tuple[Floats, Floats]:
        """The box as two full arrays, with an upper limit of 0 in impossible cells."""
        size, (lower, upper) = self.layout.size, self.box
        return (
            self.layout.each(0.0 if lower is None else lower),
            np.where(self.effective_prior.possible(size), np.inf if upper is None else upper, 0.0),
        )

    @cached_property
    def total_block(self) -> int | None:
        """The first block that fixes the total by giving all the parts of it."""
        fixing = (k for k, b in enumerate(self.blocks) if b.gives_total)
        return next(fixing, None)

    @property
    def fixed_total(self) -> float | None:
        return None if self.total_block is None else float(self.blocks[self.total_block].low.sum())

    def potential(self, multipliers: Sequence[Floats], operators: Sequence[Operator] = ()) -> Potential:
        """Aᵀλ, averaged with its mirror if the table is symmetric. `operators` stand in for the blocks' own."""
        potential = Potential.of(operators or [block.operator for block in self.blocks], multipliers)
        if not self.symmetric:
            return potential
        sources = [source for source, _ in potential.terms]
        halves = [vector / 2 for _, vector in potential.terms]
        return Potential.of(sources + [source.mirrored(self.layout) for source in sources], halves * 2)

    def adjoint(self, multipliers: Sequence[Floats]) -> Floats:
        """The potential in each stored cell, exactly symmetric if the table is."""
        if not self.layout.in_memory:
            return self.potential(multipliers).cells(self.layout)
        self.layout.require_storable()
        cells = Potential.of([block.operator for block in self.blocks], multipliers).cells(self.layout)
        return (cells + self.layout.mirrored(cells, 0)) / 2 if self.symmetric else np.array(cells)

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
        for side in (side for positions, side in sides if positions is None):
            if side.ndim or pick(side, none) != none:
                is_whole = tightest is None and (
                    none > 0 or (self.layout.in_memory and side.min(initial=0) >= 0)
                )
                tightest = side if is_whole else pick(side, none if tightest is None else tightest)[...]
        listed = [(at, side) for at, side in sides if at is not None and (pick(side, none) != none).any()]
        if listed:
            tightest = self.layout.each(none if tightest is None else tightest).copy()
        for positions, side in listed:
            tightest[positions] = pick(tightest[positions], side)
        if self.symmetric and tightest is not None and tightest.ndim:
            tightest = pick(tightest, self.layout.mirrored(tightest, none))
        if tightest is not None and tightest.ndim and not self.layout.in_memory:
            tightest = self.layout.each(tightest)
        return tightest  # type: ignore[no-any-return]


def join(parts: Sequence[Floats]) -> Floats:
    """The vectors of all blocks, end to end."""
    return np.concatenate(parts) if parts else np.zeros(0)
