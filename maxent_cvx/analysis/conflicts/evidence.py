"""What a proved ray rests on: rows, stated bounds on cells, the prior's zeros and symmetry."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Member
from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.program import CellBlock, Multipliers, Program, join
from maxent_cvx.core.proof import FarkasCheck, zero_ray
from maxent_cvx.core.tolerances import CANCELLED


@dataclass(frozen=True, eq=False)
class CandidateRay:
    """A ray that may prove something. Its finder may know more about the conflict, if it is one."""

    ray: Multipliers
    minimal: bool = False  # no row can be spared
    only_forces: bool = False  # its finder has seen a feasible point, so any shortfall is rounding
    wider: tuple[Multipliers, float] | None = None  # the ray that it was cut from, and that ray's shortfall


@dataclass(frozen=True, eq=False)
class CellBounds:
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
    bounds: tuple[CellBounds, ...] = ()
    zeros: bool = False
    symmetric: bool = False
    balanced: bool = False  # the rows on the two sides cover the same cells
    minimal: bool = False
    wider: tuple[Multipliers, float] | None = None
    implied: tuple[Member, ...] = ()  # see implied.py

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
        prior = program.prior if self.zeros else UniformPrior()
        return replace(program, prior=prior, blocks=blocks, cell_blocks=cell_blocks, symmetric=self.symmetric)


def gather(stated: Program, program: Program, ray: Multipliers, check: FarkasCheck) -> Evidence:
    """The evidence of a ray that was weighed in `program`, which is `stated` or a part of it."""
    coefficients, (lower, upper) = check.coefficients, program.box
    possible = program.effective_prior.possible(len(coefficients))
    falling = coefficients < 0
    bounds: list[CellBounds] = []
    if lower is not None:
        bounds += _stated_bounds(stated, program, (coefficients > 0) & (lower > 0), False, coefficients)
    if upper is not None:
        bounds += _stated_bounds(stated, program, falling & possible, True, coefficients)
    zeros = bool((falling & ~possible).any()) or _needs_absent_cells(program, ray)
    balanced = not (zeros or coefficients.any())
    return Evidence(ray, check.shortfall, tuple(bounds), zeros, program.symmetric, balanced)


def crossed_cell(program: Program, tol: float) -> Evidence | None:
    """The cell whose own lower bound is furthest above its upper one, which is a conflict that needs no ray."""
    if not program.cell_blocks:
        return None
    lower, upper = program.cell_limits()
    size = program.layout.size
    caps = program.box[1]
    upper = upper if caps is None else np.minimum(upper, caps)  # it may be negative
    crossed = np.flatnonzero(lower > upper)
    excess = (lower[crossed] - upper[crossed]) / (lower[crossed] + np.abs(upper[crossed]))
    if excess.max(initial=0) <= tol:
        return None
    cell = crossed[excess.argmax()]
    floor = float(lower[cell])
    cap = float(upper[cell])
    wanted = program.layout.each(False).copy()
    wanted[np.array([cell])], ones = True, program.layout.each(1.0)
    is_zero = cap >= 0 and not program.effective_prior.possible(size)[cell]
    if program.symmetric:
        wanted |= program.layout.mirrored(wanted, False)
    # A cap below zero conflicts with no other statement, but with the sign of its cell.
    sides = [True] if cap < 0 else [False] if is_zero else [False, True]
    found = [each for side in sides for each in _stated_bounds(program, program, wanted, side, ones)]
    cells = {int(each.cells[0]) for each in found}
    mirrored = len(cells) > 1 or (is_zero and bool(program.prior.possible(size)[min(cells)]))
    bounds = tuple(replace(b, weights=np.ones(1)) for b in found)
    shortfall = -cap if cap < 0 else floor - cap
    return Evidence(zero_ray(program), shortfall, bounds, is_zero, mirrored, minimal=True)


def _stated_bounds(
    stated: Program, program: Program, wanted: Bools, is_cap: bool, coefficients: Floats
) -> list[CellBounds]:
    """For each wanted cell, the first statement of the bound that it has in `program`. Mirror cells share one."""
    tightest, found, wanted = program.box[is_cap], [], wanted.copy()
    mirror = program.layout.mirror_positions() if program.symmetric else None
    for k, block in enumerate(stated.cell_blocks if tightest is not None else ()):
        entries = np.flatnonzero(wanted if block.positions is None else wanted[block.positions])
        cells = entries if block.positions is None else block.positions[entries]
        values = _at(block.high if is_cap else block.low, entries)
        sets = values == _at(tightest, cells)
        copies: Floats | float = 1.0
        if mirror is not None:
            paired = mirror[cells]
            sets &= ~((paired < cells) & np.isin(paired, cells[sets]))
            wanted[paired[sets]], copies = False, 1.0 + (paired != cells)[sets]
        if sets.any():
            weights = np.abs(coefficients[cells[sets]]) * copies
            found.append(CellBounds(k, is_cap, entries[sets], cells[sets], values[sets], weights))
            wanted[cells[sets]] = False
    return found


def _at(side: Any, entries: Ints) -> Any:
    return side[entries] if side.ndim else np.full(len(entries), side)


def _needs_absent_cells(program: Program, ray: Multipliers) -> bool:
    """Whether c may be negative in a cell that a sparse table does not store."""
    if program.layout.size == math.prod(program.layout.shape):
        return False
    weights: dict[tuple[int, ...], Floats] = {}
    for block, rows in zip(program.blocks, ray, strict=True):
        for term in block.operator.terms if rows.any() else ():
            if term.source.axes is not None and not term.source.is_cells:
                weights[term.source.axes] = weights.get(term.source.axes, 0.0) + term.unmixed(rows)
            elif (term.unmixed(rows) < 0).any() or not term.source.nonnegative:
                return True
    layout, least = program.layout, -CANCELLED * np.abs(join(ray)).max(initial=0)
    counts = ((layout.margin(np.ones(layout.size), axes), own) for axes, own in weights.items())
    in_open_sums = (own[stored * len(own) < math.prod(layout.shape)] for stored, own in counts)
    return bool(sum(own.min() for own in in_open_sums) < least)
