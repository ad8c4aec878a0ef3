"""Constraints that add up the same cells to different figures. Only the targets are read, never the cells."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import SHOWN, Conflict, gap
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import active_bounds, zero_ray
from maxent_cvx.errors import listing, number
from maxent_cvx.model.align import cell_name
from maxent_cvx.model.statement import Statement

ROUNDED = "If the figures are rounded, state each as 'between' two bounds."


class _Cover(NamedTuple):
    """A block whose rows add up to the total. `rows` has its `axes`, and one more unless it is a margin."""

    block: int
    axes: Axes
    rows: Ints
    low: Floats
    high: Floats

    def by(self, shared: Axes) -> Ints:
        """The rows that add up to each entry of a coarser margin."""
        moved = np.moveaxis(self.rows, [self.axes.index(axis) for axis in shared], range(len(shared)))
        return moved.reshape(math.prod(moved.shape[: len(shared)]), -1)

    def figure(self, statement: Statement, rows: Ints, bound: str, value: float) -> str:
        verb = "adds up to" if len(rows) > 1 else "is"
        at = f" at {bound}" if (self.low != self.high)[rows].any() else ""
        return f"{statement.origins[self.block].name} {verb}{at} {number(value)}"


def disagreement(statement: Statement, program: Program, tol: float) -> tuple[Evidence, Conflict] | None:
    """The disagreement on the most axes, which is the most local, and there the largest."""
    covers = [cover for k in range(len(program.blocks)) if (cover := _cover(program, k))]
    kept, found = {cover.axes for cover in covers}, []
    for shared in sorted({tuple(sorted({*one} & {*other})) for one, other in product(kept, kept)}):
        if len(some := [cover for cover in covers if {*shared} <= {*cover.axes}]) > 1:
            sums = [np.array([cover.low, cover.high]).take(cover.by(shared), 1).sum(-1) for cover in some]
            lows, highs = np.stack(sums, axis=1)  # covers × entries
            if (over := excess(lows.max(axis=0), highs.min(axis=0), tol)).any():
                entry = over.argmax()
                pair = some[lows[:, entry].argmax()], some[highs[:, entry].argmin()]
                found.append((shared, over, entry, *pair))
    if not found:
        return None
    shared, over, entry, more, less = max(found, key=lambda each: (len(each[0]), each[1].max()))
    needs = more.by(shared)[entry]
    limits = less.by(shared)[entry]
    ray = zero_ray(program)
    needed, available = float(more.low[needs].sum()), float(less.high[limits].sum())
    sides = more.figure(statement, needs, "least", needed), less.figure(statement, limits, "most", available)
    if program.signs is None:  # only as many of the largest needs as it takes
        needs = needs[np.argsort(-more.low[needs], kind="stable")][: np.count_nonzero(more.low[needs])]
        enough = excess(more.low[needs].cumsum(), np.array(available), 1.01 * tol) > 0
        needs = needs[: enough.argmax() + 1] if enough.any() else needs
    ray[more.block][needs], ray[less.block][limits] = -1, 1
    terms = active_bounds(program, ray)
    if -terms.sum() <= tol * np.abs(terms).sum():  # signed targets that cancel leave only their round-off
        return None
    is_minimal = program.signs is None and all(cover.rows.ndim == len(cover.axes) for cover in (more, less))
    first, second = sides if more.block < less.block else sides[::-1]
    claim = f"{first}, but {second}, a difference of {gap(needed, available)}."
    others = np.flatnonzero(over)
    told = _told(statement, shared, np.append(entry, others[others != entry]), claim)
    return Evidence(ray, -float(terms.sum()), minimal=is_minimal), Conflict(*told, needed, available)


def excess(low: Floats, high: Floats, tol: float) -> Floats:
    return np.where(low - high > tol * (np.abs(low) + np.abs(high)), low - high, 0.0)


def _told(statement: Statement, shared: Axes, entries: Ints, claim: str) -> tuple[str, str, str]:
    """The kind, the summary and the advice. The claim is about the first of these entries of the shared margin."""
    if not shared:
        advice = "Both count the whole table. If one is right only in its shares, state it as 'proportional_to' them."
        return "totals", f"The totals disagree: {claim}", f"{advice} {ROUNDED}"
    axes = [statement.axes[k] for k in shared]
    first, *others = (cell_name(axes, np.unravel_index(k, [*map(len, axes)])) for k in entries[: SHOWN + 1])
    summary = f"Two margins disagree on {listing(axis.name for axis in axes)}: for {first}, {claim}"
    summary += f" They also disagree for {listing(others, len(entries) - 1)}." * bool(others)
    return "shared_axis", summary, f"Correct one of them, or rescale one to agree with the other. {ROUNDED}"


def _cover(program: Program, k: int) -> _Cover | None:
    block, is_signed = program.blocks[k], program.signs is not None
    partition = (block.operator.unsigned or block.operator).partition
    # In a table with no signs, a row with a negative limit is a conflict by itself.
    if partition is None or not partition.covers or (block.high.min() < 0 and not is_signed):
        return None
    source = partition.source
    low = block.low if is_signed else np.maximum(block.low, 0)
    rows = np.arange(block.rows) if partition.entry_rows is None else partition.entry_rows
    axes = source.zone_axes if source.axes is None else source.axes
    if axes is None or source.is_cells or len(rows) != block.rows or np.bincount(rows).max() > 1:
        return _Cover(k, (), np.arange(block.rows), low, block.high)
    shape = [program.layout.shape[axis] for axis in axes] + [-1] * (source.axes is None)
    return _Cover(k, axes, rows.reshape(shape), low, block.high)
