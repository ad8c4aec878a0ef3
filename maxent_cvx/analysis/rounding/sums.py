"""The sums that rounding has to keep, or to stay near, each with the interval that it should end in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.analysis.integers.lattice import round_inwards
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Margin, Operator, SparseMatrix
from maxent_cvx.core.presolve import merge_margins, presolve, use_known_total
from maxent_cvx.core.program import Block, Program
from maxent_cvx.core.tolerances import CANCELLED, NEGLIGIBLE_UNITS
from maxent_cvx.model.statement import Statement
from maxent_cvx.solvers.analytic.recognition import recognise_margins

OVERLAPS = 4  # rows that share a cell, on average, beyond which terms are not written out


@dataclass(frozen=True, eq=False)
class KeptSums:
    """low ≤ A x / units ≤ high, on the signed cells. Only the `hard` rows must hold."""

    operator: Operator
    units: Floats
    low: Floats
    high: Floats
    hard: Bools


def stated_sums(statement: Statement, program: Program, cells: Floats) -> list[KeptSums]:
    """Hard constraints before measurements, and the finest of each first."""
    program = presolve(program, [use_known_total]).program
    exact = []
    measured = []
    for block, stated, origin in zip(
        program.blocks, statement.program.blocks, statement.origins, strict=True
    ):
        operator = block.operator
        if program.signs is not None:  # putting the signs in a second time takes them out
            operator = operator.unsigned or operator.signed(program.signs)
        if origin.shares is None:
            operator = _with_terms_cancelled(operator, len(cells))
        soft = np.zeros(block.rows, bool) if stated.sd is None else stated.sd > 0
        if soft.any():
            values, is_whole = operator.apply(cells), stated.low == stated.low.round()
            # A whole target that the answer all but meets is what to aim at: its neighbour is a whole unit off.
            is_met = is_whole & (np.abs(values - stated.low) < operator.largest() / 2)
            values = np.where(is_met, stated.low, values)
            measured.append(_kept(Block(operator, values, values), cells, hard=False))
        if not soft.all():
            low, high = np.where(soft, -np.inf, block.low), np.where(soft, np.inf, block.high)
            exact.append(_whole(Block(operator, low, high), len(cells)))
    if program.symmetric and program.fixed_total is not None:  # it shows at once if the parity is wrong
        total = np.array([program.fixed_total])
        exact.append(Block(Margin(program.layout, ()), total, total))
    merged = presolve(replace(program, blocks=tuple(exact)), [recognise_margins, merge_margins]).program
    families = [*(_kept(block, cells) for block in merged.blocks), *measured]
    return sorted(families, key=lambda sums: (not sums.hard.any(), -sums.operator.rows))


def margin_sums(layout: Layout, cells: Floats) -> list[KeptSums]:
    """The one-way margins and the total, each next to its value in the answer."""
    kept_axes = [*((axis,) for axis in layout.all_axes if len(layout.shape) > 1), ()]
    margins = ((Margin(layout, axes), layout.margin(cells, axes)) for axes in kept_axes)
    return [_kept(Block(operator, values, values), cells) for operator, values in margins]


def whole_interval(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Bounds move inwards to whole numbers, and an equality that none meets moves outwards."""
    equal, (least, most) = low == high, round_inwards(low, high)
    floor, ceiling = np.floor(low + NEGLIGIBLE_UNITS), np.ceil(high - NEGLIGIBLE_UNITS)
    return np.where(equal, floor, least), np.where(equal, ceiling, most)


def _with_terms_cancelled(operator: Operator, size: int) -> Operator:
    """Weights are read term by term, but those of cell(0) − total() / 2 have one size only together."""
    terms = len(operator.terms)
    if terms == 1 or _units(operator, size)[1].all() or operator.entries > terms * size * OVERLAPS:
        return operator
    return SparseMatrix(operator.matrix())


def _whole(block: Block, size: int) -> Block:
    """A plain sum takes only whole values. Each block is rounded alone, or an equality would hide a bound."""
    units, plain = _units(block.operator, size)
    least, most = whole_interval(block.low / units, block.high / units)
    return Block(
        block.operator, np.where(plain, least * units, block.low), np.where(plain, most * units, block.high)
    )


def _kept(block: Block, cells: Floats, *, hard: bool = True) -> KeptSums:
    """A weighted sum keeps its bounds, but can only come near a given value."""
    units, plain = _units(block.operator, len(cells))
    low, high = block.low / units, block.high / units
    equal, (least, most) = low == high, whole_interval(low, high)
    low = np.where(plain, least, low - NEGLIGIBLE_UNITS * equal)
    high = np.where(plain, most, high + NEGLIGIBLE_UNITS * equal)
    return KeptSums(block.operator, units, low, high, hard & (plain | ~equal))


def _units(operator: Operator, size: int) -> tuple[Floats, Bools]:
    """The usual size of each row's weights, and whether all that are not 0 have that size."""
    if operator.partition is not None:
        return np.ones(operator.rows), np.ones(operator.rows, bool)
    # Σ a² w / Σ |a| w is the same for any w only if |a| is.
    even, uneven = np.ones(size), np.random.default_rng(0).random(size)
    length, squares = operator.magnitude(even), operator.squares(uneven)
    units = np.divide(operator.squares(even), length, out=np.ones(operator.rows), where=length > 0)
    return units, np.isclose(squares, units * operator.magnitude(uneven), rtol=CANCELLED, atol=0)
