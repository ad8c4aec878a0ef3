"""Two sets of sums, each of which counts a cell at most once, seen as a network with an arc for each cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.analysis.conflicts.flow import DENSE_FROM, Arcs
from maxent_cvx.arrays import Bools, Floats, Ints, sparse
from maxent_cvx.core.layout import FullLayout, Layout
from maxent_cvx.core.operators import Margin, Operator
from maxent_cvx.core.program import Multipliers, Program

MOST_LISTED = 2_000_000  # cells of a table on Dask


@dataclass(frozen=True, eq=False)
class NodeSet:
    """Nodes that share out the cells, with the tightest bounds on each and the rows that state them."""

    layout: Layout
    source: Operator
    node: Ints  # of each of the source's sums
    blocks: tuple[int, ...]
    low: Floats
    high: Floats
    low_row: Ints  # among the rows of all the blocks, or −1
    high_row: Ints

    def __len__(self) -> int:
        return len(self.low)

    def sums(self, cells: Floats) -> Floats:
        return np.bincount(self.node, self.layout.apply(self.source, cells), len(self)).astype(float)

    def spread(self, values: Any) -> Any:
        """Each cell's entry of a vector over the nodes."""
        return self.layout.adjoint(self.source, values[self.node]).astype(values.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class BipartiteNetwork:
    program: Program
    left: NodeSet
    right: NodeSet

    @property
    def is_whole(self) -> bool:
        """Whether the program says nothing else about sums."""
        own = {*self.left.blocks, *self.right.blocks}
        others = (b for k, b in enumerate(self.program.blocks) if k not in own)
        silent = not any(np.isfinite(b.low).any() or np.isfinite(b.high).any() for b in others)
        return silent and (self.left.blocks == self.right.blocks or not self.program.symmetric)

    @property
    def low(self) -> Floats:
        return np.append(self.left.low, self.right.low)

    @property
    def high(self) -> Floats:
        return np.append(self.left.high, self.right.high)

    @cached_property
    def possible(self) -> Bools:
        return self.program.effective_prior.possible(self.program.layout.size)

    @cached_property
    def is_grid(self) -> bool:
        """Whether the nodes are the rows and the columns of a dense table."""
        layout, sides = self.program.layout, (self.left, self.right)
        lines = all(
            s.source.axes == (k,) and (s.node == np.arange(len(s.node))).all() for k, s in enumerate(sides)
        )
        return lines and isinstance(layout, FullLayout) and layout.shape == (len(self.left), len(self.right))

    def ray(self, weights: Floats) -> Multipliers:
        """A weight for each node, left and then right, put on the row that states the bound its sign picks."""
        sides = (self.left, self.right)
        rows = np.where(
            weights > 0, np.append(*(s.high_row for s in sides)), np.append(*(s.low_row for s in sides))
        )
        count = sum(block.rows for block in self.program.blocks)
        return self.program.split(np.bincount(rows[rows >= 0], weights[rows >= 0], count).astype(float))

    def arcs(self, most: int) -> Arcs | None:
        """The arcs, or None if more than `most` would have to be listed."""
        if not self.program.layout.in_memory:
            return None
        shape, (lower, upper) = (len(self.left), len(self.right)), self.program.box
        usable = self.possible if upper is None else self.possible & (upper > 0)
        open_ended = None
        if self.is_grid and np.count_nonzero(usable) > DENSE_FROM * sum(shape):
            open_ended = usable.copy() if upper is None else usable & np.isinf(upper)
            open_ended &= True if lower is None else lower == 0
            usable, open_ended = usable & ~open_ended, open_ended.reshape(shape)
        if min(int(np.count_nonzero(usable)), shape[0] * shape[1]) > most:
            return None
        cells, sides = np.flatnonzero(usable), ((lower, 0.0), (upper, np.inf))
        limits = [np.broadcast_to(none if side is None else side, usable.shape) for side, none in sides]
        left, right = self._ends(cells)
        places = left.astype(np.int64) * shape[1] + right
        if shape[0] * shape[1] <= len(cells):
            seen = np.bincount(places) > 0
            places, arc = np.flatnonzero(seen), (seen.cumsum() - 1)[places]
        else:
            places, arc = np.unique(places, return_inverse=True)
        least, most_held = (np.bincount(arc, side[cells], len(places)).astype(float) for side in limits)
        return Arcs(shape, *np.divmod(places, shape[1]), least, most_held, open_ended)

    def mask(self, lefts: Bools, rights: Bools) -> Any:
        """Which of these nodes share a cell that the prior allows. None if Dask has too many such cells."""
        if self.is_grid and self.program.layout.in_memory:
            return self.program.layout.view(self.possible)[lefts].compress(rights, axis=1)
        shared = self.possible & self.left.spread(lefts) & self.right.spread(rights)
        if not self.program.layout.in_memory and np.count_nonzero(shared) > MOST_LISTED:
            return None
        ends = self._ends(np.flatnonzero(shared))
        whole = sparse.csr_array((np.ones(len(ends[0]), bool), ends), shape=(len(self.left), len(self.right)))
        return whole[np.flatnonzero(lefts)][:, np.flatnonzero(rights)]

    def _ends(self, cells: Ints) -> tuple[Ints, Ints]:
        left, right = (s.node[s.source.columns(cells).tocsc().indices] for s in (self.left, self.right))
        return left, right


def pairs(program: Program) -> Iterator[BipartiteNetwork]:
    """Each two sides, the finest first. A symmetric table's rows also pair with themselves, as its columns."""
    sides = sorted(_sides(program), key=len, reverse=True)
    rows, columns = Margin(program.layout, (0,)), Margin(program.layout, (1,))
    if program.symmetric:
        yield from (
            BipartiteNetwork(program, s, replace(s, source=columns)) for s in sides if s.source == rows
        )
    for pair in combinations(sides, 2):
        yield BipartiteNetwork(program, *sorted(pair, key=lambda side: (side.source != rows, side.blocks)))


def _sides(program: Program) -> list[NodeSet]:
    sides: dict[Any, NodeSet] = {}
    starts = np.cumsum([0, *(block.rows for block in program.blocks)])
    for k, block in enumerate(program.blocks):
        partition, nodes = block.operator.partition, np.arange(block.rows)
        if partition is None or partition.source.is_cells or np.isinf([block.low, block.high]).all():
            continue
        source, rows = partition.source, partition.entry_rows
        if program.symmetric and source.axes == (1,):
            source = Margin(program.layout, (0,))
        key: Any = source
        node, count = np.arange(source.rows), source.rows
        if rows is not None and (np.bincount(rows + 1, minlength=block.rows + 1)[1:] == 1).all():
            nodes[rows[rows >= 0]] = node[rows >= 0]
        elif rows is not None:  # the sums that no row reads share one more node, which has no bounds
            key = k
            node = np.where(rows < 0, block.rows, rows)
            count = block.rows + 1
        unbounded = np.zeros(count), np.full(count, np.inf), np.full(count, -1), np.full(count, -1)
        side = sides.get(key) or NodeSet(program.layout, source, node, (), *unbounded)
        raises = np.flatnonzero(block.low > side.low[nodes])
        lowers = np.flatnonzero(block.high < side.high[nodes])
        side.low[nodes[raises]], side.low_row[nodes[raises]] = block.low[raises], starts[k] + raises
        side.high[nodes[lowers]], side.high_row[nodes[lowers]] = block.high[lowers], starts[k] + lowers
        sides[key] = replace(side, blocks=(*side.blocks, k))
    return list(sides.values())
