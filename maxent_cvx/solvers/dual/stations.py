"""Blocks that scaling can fit, gathered so that one pass over the cells serves several of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators import Groups, Margin, Matrix, Term
from maxent_cvx.core.program import Block, Program

GATHERED_FROM = 20_000  # cells
SHRINKING = 16  # a station's own table must be this many times smaller than the cells


@dataclass(frozen=True, eq=False)
class Member:
    """A block's rows among all rows, and how they add up the station's own small table."""

    rows: slice
    term: Term | None  # None if the rows are that table

    def read(self, table: Floats) -> Floats:
        return table if self.term is None else self.term.mixed(self.term.source.apply(table))

    def spread(self, factors: Floats) -> Floats:
        """The factor of each entry of the station's table: its row's, or 1 if it is in none."""
        term = self.term
        return factors if term is None else term.source.adjoint(term.unmixed(factors) + self._outside)

    @cached_property
    def _outside(self) -> Floats:
        assert self.term is not None
        return 1 - self.term.unmixed(np.ones(self.rows.stop - self.rows.start))


@dataclass(frozen=True, eq=False)
class Station:
    source: Margin | Groups
    members: tuple[Member, ...]


Placed = tuple[slice, Term]


def stations_of(program: Program) -> list[Station] | None:
    """None unless every block adds up separate sets of cells."""
    if not program.blocks or not all(map(_adds_separate_cells, program.blocks)):
        return None
    layout, start = program.layout, 0
    margins: list[Placed] = []
    groups: list[Placed] = []
    for block in program.blocks:
        term = block.operator.terms[0]
        (margins if isinstance(term.source, Margin) else groups).append(
            (slice(start, start + block.rows), term)
        )
        start += block.rows
    if layout.size < GATHERED_FROM and len(margins) + len(groups) <= 2:
        return [_alone(*placed) for placed in (*margins, *groups)]
    stations = [_margin_station(layout, some) for some in _gathered_margins(layout, margins)]
    return stations + [_group_station(some) for some in _gathered_groups(layout, groups)]


def _adds_separate_cells(block: Block) -> bool:
    term, *more = block.operator.terms
    if more or isinstance(term.source, Matrix) or (isinstance(term.source, Margin) and term.source.is_cells):
        return False
    mix = term.mix
    return mix is None or bool((mix.data == 1).all() and np.bincount(mix.indices).max(initial=0) <= 1)


def _alone(rows: slice, term: Term) -> Station:
    assert not isinstance(term.source, Matrix)
    own = None if term.mix is None else Term(Margin(FullLayout((term.source.count,)), (0,)), term.mix)
    return Station(term.source, (Member(rows, own),))


def _axes(margins: Sequence[Placed]) -> Axes:
    return tuple(
        sorted({a for _, term in margins if isinstance(term.source, Margin) for a in term.source.axes})
    )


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


def _margin_station(layout: Layout, margins: list[Placed]) -> Station:
    if len(margins) == 1:
        return _alone(*margins[0])
    axes = _axes(margins)
    small = FullLayout(tuple(layout.shape[axis] for axis in axes))
    members = (
        Member(rows, Term(Margin(small, tuple(map(axes.index, _axes([(rows, term)])))), term.mix))
        for rows, term in margins
    )
    return Station(Margin(layout, axes), tuple(members))


def _gathered_groups(layout: Layout, groups: list[Placed]) -> list[list[Placed]]:
    gathered: list[list[Placed]] = []
    for placed in sorted(groups, key=lambda placed: -placed[1].source.count):
        for some in gathered:
            if math.prod(term.source.count for _, term in (*some, placed)) * SHRINKING <= layout.size:
                some.append(placed)
                break
        else:
            gathered.append([placed])
    return gathered


def _group_station(groups: list[Placed]) -> Station:
    """The groupings, cross-classified."""
    if len(groups) == 1:
        return _alone(*groups[0])
    small = FullLayout(tuple(term.source.count for _, term in groups))
    first, *others = (term.source for _, term in groups if isinstance(term.source, Groups))
    codes: Ints = first.codes.astype(np.intp)
    for source in others:
        codes *= source.count
        codes += source.codes
    members = (Member(rows, Term(Margin(small, (k,)), term.mix)) for k, (rows, term) in enumerate(groups))
    return Station(Groups(codes, small.size), tuple(members))
