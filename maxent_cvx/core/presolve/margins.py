"""Merge everything that is said about single entries of a margin into one block for that margin."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tolerances import AGREEING


@dataclass(frozen=True, eq=False)
class _MarginRows:
    """Block `block`, whose row rows[k] is coefficients[k] × entry entries[k] of a margin."""

    block: int
    rows: Ints
    entries: Ints
    coefficients: Floats
    low: Floats
    high: Floats


def merge_margins(program: Program) -> Rewrite | None:
    """Afterwards each such margin is one plain block, and under symmetry the columns' are the rows'."""
    margins: dict[Axes, list[int]] = {}
    others, untouched = [], True
    for k, block in enumerate(program.blocks):
        kept = _margin_of(block)
        if kept is None:
            others.append(k)
            continue
        axes = (0, *kept[1:]) if program.symmetric and kept[:1] == (1,) else kept
        untouched &= axes not in margins and block.operator.axes == axes
        margins.setdefault(axes, []).append(k)
    if untouched:
        return None
    parts = [[_part(k, program.blocks[k]) for k in members] for members in margins.values()]
    merged = [_merged(Margin(program.layout, axes), some) for axes, some in zip(margins, parts, strict=True)]
    if any((block.low > block.high).any() for block, _, _ in merged):
        return None  # a conflict, which is named from the constraints as stated

    def restore(multipliers: Multipliers) -> Multipliers:
        restored = [np.zeros(block.rows) for block in program.blocks]
        for k, rows in zip(others, multipliers[len(merged) :], strict=True):
            restored[k] = rows
        for some, (_, low, high), pressed in zip(parts, merged, multipliers, strict=False):
            left = pressed.copy()
            for part in some:  # the first row that sets the binding side takes the multiplier
                own = left[part.entries]
                sets = np.where(own > 0, part.high == high[part.entries], part.low == low[part.entries])
                restored[part.block][part.rows] = np.where(sets, own / part.coefficients, 0.0)
                left[part.entries[sets]] = 0
        return tuple(restored)

    def carry(multipliers: Multipliers) -> Multipliers:
        sums = [np.zeros(block.rows) for block, _, _ in merged]
        for some, pressed in zip(parts, sums, strict=True):
            for part in some:
                pressed[part.entries] += multipliers[part.block][part.rows] * part.coefficients
        return (*sums, *(multipliers[k] for k in others))

    blocks = (*(block for block, _, _ in merged), *(program.blocks[k] for k in others))
    return Rewrite(replace(program, blocks=blocks), restore, carry=carry)


def _margin_of(block: Block) -> Axes | None:
    """The margin's axes, if each row of the block is a multiple of a different entry of it."""
    term, *more = block.operator.terms
    if more or block.sd is not None or block.removed is not None or term.source.axes is None:
        return None
    if term.mix is None:
        return term.source.axes
    single = (np.diff(term.mix.indptr) == 1).all() and term.mix.data.all()
    return term.source.axes if single and np.unique(term.mix.indices).size == block.rows else None


def _part(index: int, block: Block) -> _MarginRows:
    rows, mix = np.arange(block.rows), block.operator.terms[0].mix
    entries, coefficients = (rows, np.ones(block.rows)) if mix is None else (mix.indices, mix.data)
    ends = block.low / coefficients, block.high / coefficients
    return _MarginRows(index, rows, entries, coefficients, np.minimum(*ends), np.maximum(*ends))


def _merged(source: Margin, parts: list[_MarginRows]) -> tuple[Block, Floats, Floats]:
    """The merged block, and the tightest stated low and high."""
    low, high = np.full(source.rows, -np.inf), np.full(source.rows, np.inf)
    for part in parts:
        low[part.entries] = np.maximum(low[part.entries], part.low)
        high[part.entries] = np.minimum(high[part.entries], part.high)
    block = Block(source, low.copy(), high.copy())
    touching = np.flatnonzero((low > high) & (low - high <= AGREEING * np.abs(low)))
    block.low[touching] = block.high[touching] = (low[touching] + high[touching]) / 2
    return block, low, high
