"""A sweep of scaling: each block in turn is fitted by a factor on its rows.

In a signed table (GRAS) a factor multiplies the positive cells and divides the negative ones.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Axes, Layout
from maxent_cvx.core.passes import Potential, multiply, write_cells
from maxent_cvx.core.priors import Prior, UniformPrior
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import CellTable, ScaledTable, Table
from maxent_cvx.core.tolerances import LARGEST_LOG, TINY
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.iterative_scaling import scaling_step
from maxent_cvx.solvers.dual.kernels import Kernel, kernel_for
from maxent_cvx.solvers.dual.scaling_blocks import ScalingBlock


@dataclass(eq=False, slots=True)
class Sweep:
    multipliers: Floats
    sizes: Floats  # of each row, once it was fitted
    total: float  # afterwards; not finite if the sweep failed


class Sweeper:
    """`base` is multipliers that a logarithmic prior absorbs before it is exponentiated."""

    def __init__(self, program: Program, bounds: RowBounds, blocks: list[ScalingBlock], base: Floats) -> None:
        self.program, self.bounds, self.blocks = program, bounds, blocks
        self.sources = [block.source for block in blocks]
        self.is_bounded = program.divergence.is_bounded
        exact = bounds.low == bounds.high
        self._exact = {member for block in blocks for member in block.members if exact[member.rows].all()}
        self.is_exact = bool(exact.all())
        self._prior = program.prior
        self._level = math.exp(min(program.prior.log_factor, LARGEST_LOG))
        self._base = np.where(bounds.zero_rows, -np.inf, 0.0)
        if program.prior.is_log or (program.signs is not None and self._level != 1):
            potential = Potential.of((block.operator for block in program.blocks), program.split(base))
            self._prior = self._derived(write_cells, Divergence(), potential)
            self._level, self._base = 1.0, self._base + base
        self._buffer: Any = None
        self._last: tuple[Floats, list[Floats]] | None = None  # multipliers, and their factors

    def sweep(self, start: Floats, *, boxed: bool = True) -> Sweep:
        """With cell bounds, the cells are clipped once and then scaled as if free. That falls short, but F falls."""
        multipliers, sizes = np.empty((2, len(start)))
        factors = self._factors(start)
        if self.is_bounded and boxed:
            kernels = [
                kernel_for(self.program.layout, self._prior.derived(self._cells(factors)), self.sources)
            ]
            factors = [np.ones(len(factor)) for factor in factors]
        else:
            kernels = self._kernels
        ahead = self._read_ahead(kernels, factors, start)
        for k, block in enumerate(self.blocks):
            rising = ahead[k] if ahead else kernels[0].sums(k, factors)
            falling = kernels[1].sums(k, [_inverse(factor) for factor in factors]) if kernels[1:] else None
            for member in block.members:
                rows = member.rows
                up = member.read(rising)
                low, is_exact = self.bounds.low[rows], member in self._exact
                if is_exact and falling is None:  # the commonest case, in the fewest operations
                    sizes[rows], ratio = low, low / up
                    np.subtract(start[rows], np.log(ratio), out=multipliers[rows])
                else:
                    up = np.maximum(up, TINY)
                    down = None if falling is None else np.maximum(member.read(falling), TINY)
                    step = scaling_step(
                        start[rows], up, down, low, low if is_exact else self.bounds.high[rows]
                    )
                    multipliers[rows], ratio = start[rows] + step, np.exp(-step)
                    sizes[rows] = up * ratio if down is None else up * ratio + down / ratio
                ratio = member.spread(ratio)
                rising, factors[k] = rising * ratio, factors[k] * ratio
                falling = None if falling is None else falling / ratio
        total = float((rising if falling is None else rising + falling).sum())
        is_sound = math.isfinite(total + multipliers.dot(multipliers))
        self._last = (multipliers, factors) if is_sound and not self.is_bounded else None
        return Sweep(multipliers, sizes, total if is_sound else math.nan)

    def repeated(self, start: Floats, count: int) -> Floats:
        """The multipliers after more sweeps of plain margins, without the bookkeeping that is most of a small one."""
        members = [block.members[0] for block in self.blocks]
        if (
            not self.is_exact
            or self.is_bounded
            or self._kernels[1:]
            or any(member.term for member in members)
        ):
            return start
        before, sums = self._factors(start), self._kernels[0].sums
        factors = before.copy()
        targets = [self.bounds.low[member.rows] for member in members]
        multipliers = start.copy()
        for k in list(range(len(members))) * count:
            factors[k] = factors[k] * targets[k] / sums(k, factors)
        for member, old, new in zip(members, before, factors, strict=True):
            multipliers[member.rows] -= np.log(new / old)
        self._last = multipliers, factors
        return multipliers

    def table(self, multipliers: Floats) -> Table:
        program = self.program
        if (
            self.is_bounded
            or program.signs is not None
            or any(source.axes is None for source in self.sources)
        ):
            return CellTable(program.layout, self._cells(self._factors(multipliers)))
        factors: dict[Axes, Floats] = {}
        for block, rows in zip(program.blocks, program.split(self._base - multipliers), strict=True):
            term = block.operator.terms[0]
            axes, level = term.source.axes or (), 1.0 if factors else self._level
            factors[axes] = np.exp(term.unmixed(rows)) * factors.get(axes, level)
        return ScaledTable(program.layout, program.prior, factors)

    def _read_ahead(self, kernels: list[Kernel], factors: list[Floats], start: Floats) -> list[Floats]:
        """Both blocks' sums from one pass, where the kernel can fit the first by itself."""
        first, *others = self.blocks[0].members
        if not kernels[0].fits_first or kernels[1:] or others or first.term is not None:
            return []
        rows = first.rows
        unfitted = factors[0] * np.exp(np.minimum(start[rows], LARGEST_LOG))
        return kernels[0].both_sums(factors, unfitted, self.bounds.low[rows], self.bounds.high[rows])

    @cached_property
    def _kernels(self) -> list[Kernel]:
        """One for the prior, or for each of its signs. They may copy it, so they wait until a sweep needs them."""
        signs = self.program.signs
        priors = (
            [self._prior] if signs is None else [self._derived(_write_part, signs, sign) for sign in (1, -1)]
        )
        return [kernel_for(self.program.layout, prior, self.sources) for prior in priors]

    def _derived(self, work: Any, *pieces: Any) -> Prior:
        return self._prior.derived(self._prior.fill(self.program.layout, work, *pieces)[0])

    def _cells(self, factors: list[Floats]) -> Floats:
        """The table, in one array that each call overwrites."""
        pieces = (
            Potential(tuple(zip(self.sources, factors, strict=True))),
            self.program.divergence,
            self.program.signs,
        )
        self._buffer = self._prior.fill(self.program.layout, _write_scaled, *pieces, into=self._buffer)[0]
        return self._buffer  # type: ignore[no-any-return]

    def _factors(self, multipliers: Floats) -> list[Floats]:
        """A factor on each block's own table. Those of the last sweep serve where nothing has changed."""
        last, factors = self._last, []
        if last and multipliers is last[0]:
            return last[1].copy()
        for k, block in enumerate(self.blocks):
            if last and all((multipliers[m.rows] == last[0][m.rows]).all() for m in block.members):
                factors.append(last[1][k])
                continue
            parts = (m.spread(np.exp(self._base[m.rows] - multipliers[m.rows])) for m in block.members)
            factors.append(math.prod(parts, start=np.array(1.0 if k else self._level)))
        return factors


def _inverse(factor: Floats) -> Floats:
    """An emptied row has no negative cell, so any number serves for it."""
    return np.reciprocal(factor, out=np.zeros(len(factor)), where=factor > 0)


def _write_part(layout: Layout, prior: Prior, out: Floats, signs: Floats, sign: int) -> None:
    (sign * signs * prior.linear(layout.size)).clip(0, np.inf, out=out)


def _write_scaled(
    layout: Layout,
    prior: Prior,
    out: Floats,
    factors: Potential,
    divergence: Divergence,
    signs: Floats | None,
) -> None:
    if signs is None:
        divergence.clipped(multiply(layout, prior, factors, out), out)
        return
    negative = np.flatnonzero(signs < 0)
    out[negative] = _inverse(multiply(layout, UniformPrior(), factors, out)[negative])
    out *= prior.linear(layout.size)
