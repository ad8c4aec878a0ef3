"""Two sets of sums, each of which counts a cell at most once, seen as a network with an arc for each cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.conflicts.flow import Links
from maxent_cvx.analysis.conflicts.merged import classes
from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Groups, Margin, Matrix
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import Multipliers, Program


@dataclass(frozen=True, eq=False)
class Side:
    """Nodes that share out the cells, with the tightest bounds on each and the rows that state them."""

    source: Margin | Groups
    node: Ints  # of each of the source's sums
    blocks: tuple[int, ...]
    low: Floats
    high: Floats
    low_row: Ints  # among the rows of all the blocks, or −1
    high_row: Ints

    def __len__(self) -> int:
        return len(self.low)

    def sums(self, cells: Floats) -> Floats:
        return np.bincount(self.node, self.source.apply(cells), len(self)).astype(float)

    def spread(self, values: Any) -> Any:
        """Each cell's entry of a vector over the nodes."""
        return self.source.adjoint(values[self.node])


@dataclass(frozen=True, eq=False)
class Pair:
    program: Program
    left: Side
    right: Side

    @property
    def is_whole(self) -> bool:
        """Whether the program says nothing else about sums."""
        own = {*self.left.blocks, *self.right.blocks}
        others = (b for k, b in enumerate(self.program.blocks) if k not in own)
        silent = not any(np.isfinite(b.low).any() or np.isfinite(b.high).any() for b in others)
        return silent and (self.left.blocks == self.right.blocks or not self.program.symmetric)

    @cached_property
    def possible(self) -> Bools:
        return self.program.effective_prior.possible(self.program.layout.size)

    @cached_property
    def is_grid(self) -> bool:
        """Whether the nodes are the rows and the columns of a dense table."""
        layout, sides = self.program.layout, (self.left, self.right)
        lines = all(
            s.source == Margin(layout, (k,)) and (s.node == np.arange(len(s.node))).all()
            for k, s in enumerate(sides)
        )
        return lines and isinstance(layout, FullLayout) and layout.shape == (len(self.left), len(self.right))

    @property
    def is_roomy(self) -> bool:
        """Whether the zeros are plainly too few to cause a conflict or to force a cell, given equal totals.

        That takes a block of zeros whose rows and columns together need the whole total.
        """
        left, right, (lower, upper) = self.left, self.right, self.program.box
        if (
            not self.is_grid
            or lower is not None
            or (left.low != left.high).any()
            or (right.low != right.high).any()
        ):
            return False
        if upper is not None and (np.isfinite(upper) & (upper != 0)).any():
            return False
        usable = self.program.layout.view(self.possible if upper is None else self.possible & (upper > 0))
        shares = [(side.low / (side.low.sum() or 1)).astype(np.float32) for side in (left, right)]

        def reach(slab: slice) -> tuple[float, Floats]:
            part = usable[slab].astype(np.float32)
            return (part @ shares[1]).min(), shares[0][slab] @ part

        of_rows, of_columns = zip(*in_slabs(reach, usable.shape), strict=True)
        return bool(min(of_rows) + np.sum(of_columns, axis=0).min() > 1.01)

    def ray(self, weights: Floats) -> Multipliers:
        """A weight for each node, left and then right, put on the row that states the bound it presses on."""
        sides = (self.left, self.right)
        rows = np.where(
            weights > 0, np.append(*(s.high_row for s in sides)), np.append(*(s.low_row for s in sides))
        )
        count = sum(block.rows for block in self.program.blocks)
        return self.program.split(np.bincount(rows[rows >= 0], weights[rows >= 0], count).astype(float))

    def links(self, most: int) -> Links | None:
        """The arcs, or None if more than `most` would have to be listed."""
        shape, (lower, upper) = (len(self.left), len(self.right)), self.program.box
        usable = self.possible if upper is None else self.possible & (upper > 0)
        open_ended = None
        if self.is_grid and np.count_nonzero(usable) > 20 * sum(shape):
            open_ended = usable.copy() if upper is None else usable & np.isinf(upper)
            open_ended &= True if lower is None else lower == 0
            usable, open_ended = usable & ~open_ended, open_ended.reshape(shape)
        if min(int(np.count_nonzero(usable)), shape[0] * shape[1]) > most:
            return None
        cells = np.flatnonzero(usable)
        left, right = self._ends(cells)
        places = left.astype(np.int64) * shape[1] + right
        if shape[0] * shape[1] <= len(cells):
            seen = np.bincount(places) > 0
            places, arc = np.flatnonzero(seen), (seen.cumsum() - 1)[places]
        else:
            places, arc = np.unique(places, return_inverse=True)
        bounds = [
            np.full(len(places), none)
            if side is None
            else np.bincount(arc, np.broadcast_to(side, usable.shape)[cells])
            for side, none in ((lower, 0.0), (upper, np.inf))
        ]
        return Links(
            shape, *np.divmod(places, shape[1]), bounds[0].astype(float), bounds[1].astype(float), open_ended
        )

    def mask(self, lefts: Bools, rights: Bools) -> Any:
        """Which of these nodes share a cell that the prior allows."""
        if self.is_grid:
            return self.program.layout.view(self.possible)[lefts].compress(rights, axis=1)
        ends = self._ends(np.flatnonzero(self.possible & self.left.spread(lefts) & self.right.spread(rights)))
        whole = sparse.csr_array((np.ones(len(ends[0]), bool), ends), shape=(len(self.left), len(self.right)))
        return whole[np.flatnonzero(lefts)][:, np.flatnonzero(rights)]

    def _ends(self, cells: Ints) -> tuple[Ints, Ints]:
        return self.left.node[classes(self.left.source, cells)], self.right.node[
            classes(self.right.source, cells)
        ]


def pairs(program: Program) -> Iterator[Pair]:
    """Each two sides, the finest first. A symmetric table's rows also pair with themselves, as its columns."""
    sides = sorted(_sides(program), key=len, reverse=True)
    rows, columns = Margin(program.layout, (0,)), Margin(program.layout, (1,))
    if program.symmetric:
        yield from (Pair(program, s, replace(s, source=columns)) for s in sides if s.source == rows)
    for pair in combinations(sides, 2):
        yield Pair(program, *sorted(pair, key=lambda side: (side.source != rows, side.blocks)))


def _sides(program: Program) -> list[Side]:
    sides: dict[Any, Side] = {}
    starts = np.cumsum([0, *(block.rows for block in program.blocks)])
    for k, block in enumerate(program.blocks):
        term, *more = block.operator.terms
        source, mix, nodes = term.source, term.mix, np.arange(block.rows)
        if more or isinstance(source, Matrix) or (isinstance(source, Margin) and source.is_cells):
            continue
        if mix is not None and not ((mix.data == 1).all() and np.bincount(mix.indices).max(initial=0) == 1):
            continue
        if not (np.isfinite(block.low).any() or np.isfinite(block.high).any()):
            continue
        if program.symmetric and source == Margin(program.layout, (1,)):
            source = Margin(program.layout, (0,))
        if mix is None or (np.diff(mix.indptr) == 1).all():
            key: Any = source
            node, count, nodes = np.arange(source.count), source.count, nodes if mix is None else mix.indices
        else:  # the sums that no row reads share one more node, which has no bounds
            key, node, count = k, np.full(source.count, block.rows), block.rows + 1
            node[mix.indices] = nodes.repeat(np.diff(mix.indptr))
        side = sides.get(key) or Side(
            source, node, (), np.zeros(count), np.full(count, np.inf), *np.full((2, count), -1)
        )
        raises, lowers = (
            np.flatnonzero(block.low > side.low[nodes]),
            np.flatnonzero(block.high < side.high[nodes]),
        )
        side.low[nodes[raises]], side.low_row[nodes[raises]] = block.low[raises], starts[k] + raises
        side.high[nodes[lowers]], side.high_row[nodes[lowers]] = block.high[lowers], starts[k] + lowers
        sides[key] = replace(side, blocks=(*side.blocks, k))
    return list(sides.values())
