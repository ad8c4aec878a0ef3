"""Constraints that add up the same cells to different figures. Only the targets are read, never the cells."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import zero_ray


@dataclass(frozen=True, eq=False)
class _Cover:
    """A block whose rows add up to the total. `rows` has its `axes`, and one more unless it is a margin."""

    block: int
    axes: Axes
    rows: Ints
    low: Floats
    high: Floats

    def by(self, shared: Axes) -> Ints:
        """The rows in each entry of the margin on some of its axes."""
        moved = np.moveaxis(self.rows, [self.axes.index(axis) for axis in shared], range(len(shared)))
        return moved.reshape(np.prod(moved.shape[: len(shared)], dtype=int), -1)


@dataclass(frozen=True, eq=False)
class Disagreement:
    """The first block needs more than the second allows, in one entry of the margin on their shared axes."""

    blocks: tuple[int, int]
    rows: tuple[Ints, Ints]  # both sets cover exactly the cells of that entry
    figures: tuple[float, float]
    shared: Axes
    entries: Ints  # that entry, and then the others in which the two disagree
    between_margins: bool

    def ray(self, program: Program, tol: float) -> Multipliers:
        """−1 on the rows that need and +1 on those that limit, less needs so small that the conflict remains."""
        ray, needs, low = zero_ray(program), self.rows[0], program.blocks[self.blocks[0]].low
        if program.signs is None:
            needs = needs[np.argsort(-low[needs], kind="stable")]
            needs, available = needs[low[needs] > 0], self.figures[1]
            running = low[needs].cumsum()
            enough = np.flatnonzero(running - available > 1.01 * tol * (running + abs(available)))
            needs = needs[: enough[0] + 1] if enough.size else needs
        ray[self.blocks[0]][needs], ray[self.blocks[1]][self.rows[1]] = -1, 1
        return ray


def disagreement(program: Program, tol: float) -> Disagreement | None:
    """The disagreement on the most axes, which is the most local, and there the largest."""
    alike: dict[Axes, list[_Cover]] = {}
    for cover in filter(None, (_cover(program, k) for k in range(len(program.blocks)))):
        alike.setdefault(cover.axes, []).append(cover)
    found = (_between(one, other, tol) for one, other in product(alike.values(), repeat=2))
    return max(
        filter(None, found),
        key=lambda d: (len(d.shared), d.figures[0] - d.figures[1], -d.entries[0]),
        default=None,
    )


def _between(needing: list[_Cover], limiting: list[_Cover], tol: float) -> Disagreement | None:
    """The blocks of each list keep the same axes, so only the tightest of each need be compared."""
    shared = tuple(sorted(set(needing[0].axes) & set(limiting[0].axes)))
    (lows, own_highs), (own_lows, highs) = (_summed(covers, shared) for covers in (needing, limiting))
    needed, available = lows.max(axis=0), highs.min(axis=0)
    over, under = excess(needed, available, tol), excess(own_lows.max(axis=0), own_highs.min(axis=0), tol)
    if not over.any():
        return None
    entry, entries = over.argmax(), np.flatnonzero(over + under)
    more, less = needing[lows[:, entry].argmax()], limiting[highs[:, entry].argmin()]
    rows = more.by(shared)[entry], less.by(shared)[entry]
    figures, entries = (
        (needed.item(entry), available.item(entry)),
        np.append(entry, entries[entries != entry]),
    )
    margins = all(cover.rows.ndim == len(cover.axes) for cover in (more, less))
    return Disagreement((more.block, less.block), rows, figures, shared, entries, margins)


def _summed(covers: list[_Cover], shared: Axes) -> Floats:
    """Their lower and upper bounds on the shared margin: sides × blocks × entries."""
    return np.stack([[side[c.by(shared)].sum(axis=1) for side in (c.low, c.high)] for c in covers], axis=1)


def excess(low: Floats, high: Floats, tol: float) -> Floats:
    return np.where(low - high > tol * (np.abs(low) + np.abs(high)), low - high, 0.0)


def _cover(program: Program, k: int) -> _Cover | None:
    block, is_signed = program.blocks[k], program.signs is not None
    partition = (block.operator.unsigned or block.operator).partition
    # In a table with no signs, a row with a negative limit is a conflict by itself.
    if partition is None or not partition.covers or (block.high.min() < 0 and not is_signed):
        return None
    source, low = partition.source, block.low if is_signed else np.maximum(block.low, 0)
    rows = np.arange(block.rows) if partition.entry_rows is None else partition.entry_rows
    axes = source.zone_axes if source.axes is None else source.axes
    if axes is None or source.is_cells or len(rows) != block.rows or np.bincount(rows).max() > 1:
        return _Cover(k, (), np.arange(block.rows), low, block.high)
    shape = [program.layout.shape[axis] for axis in axes] + [-1] * (source.axes is None)
    return _Cover(k, axes, rows.reshape(shape), low, block.high)
