"""Blocks that scaling can fit, gathered so that one pass over the cells serves several of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators import Groups, Margin, Operator, Partition, Term
from maxent_cvx.core.program import Program

GATHERED_FROM = 20_000  # cells
SHRINKING = 16  # a scaling block's own table must be this many times smaller than the cells


@dataclass(frozen=True, eq=False)
class ScaledRows:
    """A block's rows among all rows, and how they add up the scaling block's own small table."""

    rows: slice
    term: Term | None  # None if the rows are that table

    def read(self, table: Floats) -> Floats:
        return table if self.term is None else self.term.mixed(self.term.source.apply(table))

    def spread(self, factors: Floats) -> Floats:
        """The factor of each entry of the small table: its row's, or 1 if it is in none."""
        term = self.term
        return factors if term is None else term.source.adjoint(term.unmixed(factors) + self._outside)

    @cached_property
    def _outside(self) -> Floats:
        assert self.term is not None
        return 1 - self.term.unmixed(np.ones(self.rows.stop - self.rows.start))


@dataclass(frozen=True, eq=False)
class ScalingBlock:
    source: Operator  # a partition of the cells, whose rows are the small table
    members: tuple[ScaledRows, ...]


Placed = tuple[slice, Term]


def scaling_blocks(program: Program) -> list[ScalingBlock] | None:
    """None unless every block adds up separate sets of cells, with their signs if they have any."""
    if program.dispersion is not None or (program.signs is not None and program.divergence.is_bounded):
        return None
    layout, start = program.layout, 0
    margins: list[Placed] = []
    groups: list[Placed] = []
    for block in program.blocks:
        operator = block.operator if program.signs is None else block.operator.unsigned
        if operator is None or operator.partition is None or operator.is_cells:
            return None
        term = operator.terms[0]
        (groups if term.source.axes is None else margins).append((slice(start, start + block.rows), term))
        start += block.rows
    if layout.size < GATHERED_FROM and len(margins) + len(groups) <= 2:
        return [_alone(*placed) for placed in (*margins, *groups)]
    gathered = (
        _gathered_groups(layout, groups) if program.prior.in_memory else [[placed] for placed in groups]
    )
    return [
        *(_of_margins(layout, some) for some in _gathered_margins(layout, margins)),
        *map(_of_groups, gathered),
    ]


def _alone(rows: slice, term: Term) -> ScalingBlock:
    own = None if term.mix is None else Term(Margin(FullLayout((term.source.rows,)), (0,)), term.mix)
    return ScalingBlock(term.source, (ScaledRows(rows, own),))


def _axes(margins: Sequence[Placed]) -> Axes:
    return tuple(sorted({axis for _, term in margins for axis in term.source.axes or ()}))


def _gathered_margins(layout: Layout, margins: list[Placed]) -> list[list[Placed]]:
    """Two sets if possible, those with some axis and those without, as two factors are quickest to apply."""

    def size(some: list[Placed]) -> int:
        return math.prod(layout.shape[axis] for axis in _axes(some))

    if len(margins) > 2 and not (isinstance(layout, ListLayout) and len(layout.shape) > 2):
        splits = [
            [[m for m in margins if (axis in _axes([m])) == side] for side in (True, False)]
            for axis in layout.all_axes
        ]
        splits = [pair for pair in splits if all(some and _axes(some) != layout.all_axes for some in pair)]
        if splits:
            return min(splits, key=lambda pair: sum(len(some) * size(some) for some in pair))
    return [[placed] for placed in margins]


def _of_margins(layout: Layout, margins: list[Placed]) -> ScalingBlock:
    if len(margins) == 1:
        return _alone(*margins[0])
    axes = _axes(margins)
    small = FullLayout(tuple(layout.shape[axis] for axis in axes))
    members = (
        ScaledRows(rows, Term(Margin(small, tuple(map(axes.index, term.source.axes or ()))), term.mix))
        for rows, term in margins
    )
    return ScalingBlock(Margin(layout, axes), tuple(members))


def _gathered_groups(layout: Layout, groups: list[Placed]) -> list[list[Placed]]:
    gathered: list[list[Placed]] = []
    for placed in sorted(groups, key=lambda placed: -placed[1].source.rows):
        for some in gathered:
            if math.prod(term.source.rows for _, term in (*some, placed)) * SHRINKING <= layout.size:
                some.append(placed)
                break
        else:
            gathered.append([placed])
    return gathered


def _of_groups(groups: list[Placed]) -> ScalingBlock:
    """The groupings, cross-classified."""
    if len(groups) == 1:
        return _alone(*groups[0])
    small = FullLayout(tuple(term.source.rows for _, term in groups))
    codes = Partition(groups[0][1].source).codes().astype(np.intp)
    for _, term in groups[1:]:
        codes *= term.source.rows
        codes += Partition(term.source).codes()
    members = (ScaledRows(rows, Term(Margin(small, (k,)), term.mix)) for k, (rows, term) in enumerate(groups))
    return ScalingBlock(Groups(codes, small.size), tuple(members))
