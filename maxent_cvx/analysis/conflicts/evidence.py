"""What a proved ray rests on: rows, stated bounds on cells, the prior's zeros and symmetry."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import FullLayout, ListLayout
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.program import CellBlock, Multipliers, Prior, Program, join
from maxent_cvx.core.proof import CANCELLED, Weighing


@dataclass(frozen=True, eq=False)
class Lead:
    """A ray that may prove something. Its finder may know more about the conflict, if it is one."""

    ray: Multipliers
    minimal: bool = False  # no row can be spared
    only_forces: bool = False  # its finder has seen a feasible point, so any shortfall is rounding
    wider: tuple[Multipliers, float] | None = None  # the ray that it was cut from, and that ray's shortfall


@dataclass(frozen=True, eq=False)
class Bounds:
    """Caps or floors that one cell block states."""

    block: int
    is_cap: bool
    entries: Ints  # of the block
    cells: Ints
    values: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    ray: Multipliers
    shortfall: float
    bounds: tuple[Bounds, ...] = ()
    zeros: bool = False
    symmetric: bool = False
    balanced: bool = False  # the rows on the two sides cover the same cells
    minimal: bool = False
    wider: tuple[Multipliers, float] | None = None

    def alone(self, program: Program) -> Program:
        """The program that says nothing but this. Its cell blocks are these bounds, in order."""
        blocks = tuple(
            replace(block, low=np.where(y < 0, block.low, -np.inf), high=np.where(y > 0, block.high, np.inf))
            for block, y in zip(program.blocks, self.ray, strict=True)
        )
        cell_blocks = tuple(
            CellBlock(b.cells, *((np.array(-np.inf), b.values) if b.is_cap else (b.values, np.array(np.inf))))
            for b in self.bounds
        )
        prior = program.prior if self.zeros else Prior()
        return replace(program, prior=prior, blocks=blocks, cell_blocks=cell_blocks, symmetric=self.symmetric)


def gather(stated: Program, program: Program, ray: Multipliers, weighing: Weighing) -> Evidence:
    """The evidence of a ray that was weighed in `program`, which is `stated` or a part of it."""
    coefficients, (lower, upper) = weighing.coefficients, program.box
    possible, falling = program.effective_prior.possible(len(coefficients)), coefficients < 0
    bounds: list[Bounds] = []
    if lower is not None:
        bounds += stated_bounds(stated, program, (coefficients > 0) & (lower > 0), False, coefficients)
    if upper is not None:
        bounds += stated_bounds(stated, program, falling & possible, True, coefficients)
    zeros = bool((falling & ~possible).any()) or _needs_absent_cells(program, ray)
    balanced = not (zeros or coefficients.any())
    return Evidence(ray, weighing.shortfall, tuple(bounds), zeros, program.symmetric, balanced)


def stated_bounds(
    stated: Program, program: Program, wanted: Bools, is_cap: bool, coefficients: Floats
) -> list[Bounds]:
    """For each wanted cell, the first statement of the bound that it has in `program`. Mirror cells share one."""
    tightest, found, wanted = program.box[is_cap], [], wanted.copy()
    mirror = program.layout.mirrored(np.arange(len(wanted)), -1) if program.symmetric else None
    for k, block in enumerate(stated.cell_blocks if tightest is not None else ()):
        entries = np.flatnonzero(wanted if block.positions is None else wanted[block.positions])
        cells = entries if block.positions is None else block.positions[entries]
        values = _at(block.high if is_cap else block.low, entries)
        sets = values == _at(np.asarray(tightest), cells)
        copies: Floats | float = 1.0
        if mirror is not None:
            paired = np.where(mirror[cells] < 0, cells, mirror[cells])
            sets &= ~((paired < cells) & np.isin(paired, cells[sets]))
            wanted[paired[sets]], copies = False, 1.0 + (paired != cells)[sets]
        if sets.any():
            weights = np.abs(coefficients[cells[sets]]) * copies
            found.append(Bounds(k, is_cap, entries[sets], cells[sets], values[sets], weights))
            wanted[cells[sets]] = False
    return found


def _at(side: Floats, entries: Ints) -> Floats:
    return side[entries] if side.ndim else np.full(len(entries), side)


def _needs_absent_cells(program: Program, ray: Multipliers) -> bool:
    """Whether c may be negative in a cell that a sparse table does not store."""
    layout = program.layout
    if not isinstance(layout, ListLayout) or layout.size == FullLayout(layout.shape).size:
        return False
    weights: dict[tuple[int, ...], Floats] = {}
    for block, rows in zip(program.blocks, ray, strict=True):
        for term in block.operator.terms if rows.any() else ():
            if isinstance(term.source, Margin) and not term.source.is_cells:
                weights[term.source.axes] = weights.get(term.source.axes, 0.0) + term.unmixed(rows)
            elif (term.unmixed(rows) < 0).any() or not term.source.nonnegative:
                return True
    return bool(sum(each.min() for each in weights.values()) < -CANCELLED * np.abs(join(ray)).max(initial=0))
