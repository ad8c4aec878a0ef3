"""Constraints that add up the same cells to different figures. Only the targets are read, never the cells."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.statement import Origin, Statement


@dataclass(frozen=True, eq=False)
class Partition:
    """A block whose rows add up to the total. For a margin, `axes` are those that it keeps, in its own order."""

    block: int
    axes: tuple[int, ...] | None
    shape: tuple[int, ...]
    low: Floats
    high: Floats

    def summed(self, side: Floats, shared: tuple[int, ...]) -> Floats:
        """The sums that keep the shared axes, flat."""
        return np.asarray(self._by(side, shared).sum(axis=1)) if shared else side.sum()[None]

    def rows(self, shared: tuple[int, ...], entry: int) -> Ints:
        """The rows in one of those sums."""
        return self._by(np.arange(len(self.low)), shared)[entry]  # type: ignore[arg-type, no-any-return]

    def _by(self, values: Floats, shared: tuple[int, ...]) -> Floats:
        places = [(self.axes or ()).index(axis) for axis in shared]
        moved = np.moveaxis(values.reshape(self.shape), places, range(len(places)))
        return moved.reshape(math.prod(self.shape[k] for k in places), -1)


@dataclass(frozen=True, eq=False)
class Disagreement:
    """`larger` needs more than `smaller` allows, in one entry of the margin on their shared axes."""

    larger: Partition
    smaller: Partition
    shared: tuple[int, ...]
    entry: int
    needed: float
    available: float
    others: Ints  # the other entries in which the two disagree

    @property
    def is_between_margins(self) -> bool:
        return self.larger.axes is not None and self.smaller.axes is not None

    def ray(self, program: Program, tol: float) -> Multipliers:
        """−1 on the rows that need and +1 on those that limit, less needs so small that the conflict remains."""
        ray = tuple(np.zeros(block.rows) for block in program.blocks)
        needs = self.larger.rows(self.shared, self.entry)
        if program.signs is None:
            needs = needs[np.argsort(-self.larger.low[needs], kind="stable")]
            running = self.larger.low[needs].cumsum()
            enough = np.flatnonzero(running - self.available > 1.01 * tol * (running + abs(self.available)))
            needs = needs[: enough[0] + 1] if enough.size else needs
            needs = needs[self.larger.low[needs] > 0]
        ray[self.larger.block][needs] = -1
        ray[self.smaller.block][self.smaller.rows(self.shared, self.entry)] = 1
        return ray


def disagreement(statement: Statement, program: Program, tol: float) -> Disagreement | None:
    """The disagreement on the most axes, which is the most local, and there the largest."""
    found = [_partition(statement, k, *pair) for k, pair in enumerate(zip(program.blocks, statement.origins))]  # noqa: B905
    partitions = [each for each in found if each is not None]
    sums: dict[tuple[int, bool, tuple[int, ...]], Floats] = {}

    def summed(partition: Partition, high: bool, shared: tuple[int, ...]) -> Floats:
        key = (partition.block, high, shared)
        if key not in sums:
            sums[key] = partition.summed(partition.high if high else partition.low, shared)
        return sums[key]

    best: Disagreement | None = None
    for one, other in combinations(partitions, 2):
        shared = tuple(sorted(set(one.axes or ()) & set(other.axes or ())))
        if best is not None and len(shared) <= len(best.shared):
            continue
        needed = np.array([summed(one, False, shared), summed(other, False, shared)])
        available = np.array([summed(other, True, shared), summed(one, True, shared)])
        over = needed - available
        over = np.where(over > tol * (np.abs(needed) + np.abs(available)), over, 0.0)
        if over.any():
            entry, turn = divmod(int(over.T.argmax()), 2)
            others = np.setdiff1d(np.flatnonzero(over.any(axis=0)), [entry])
            larger, smaller = (other, one) if turn else (one, other)
            figures = float(needed[turn, entry]), float(available[turn, entry])
            best = Disagreement(larger, smaller, shared, entry, *figures, others)
    return best


def _partition(statement: Statement, index: int, block: Block, origin: Origin) -> Partition | None:
    relation, rows = origin.constraint, origin.rows
    is_margin = isinstance(relation.expression, ex.Margin) and rows.listed is None
    if relation.kind == "proportional_to" or not (is_margin or block.operator.is_partition):
        return None
    if statement.program.signs is None and block.high.min() < 0:  # that row is a conflict by itself
        return None
    low = block.low if statement.program.signs is not None else np.maximum(block.low, 0)
    if not is_margin:
        return Partition(index, None, (block.rows,), low, block.high)
    return Partition(index, tuple(map(statement.axes.index, rows.axes)), rows.shape, low, block.high)
