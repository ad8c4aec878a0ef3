"""Constraints that add up the same cells to different figures. Only the targets are read, never the cells."""

from __future__ import annotations

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Conflict, gap
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.members import SHOWN
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import active_bounds, zero_ray
from maxent_cvx.errors import listing, number
from maxent_cvx.model.align import cell_name
from maxent_cvx.model.statement import Statement


class _Cover(NamedTuple):
    """A block whose rows add up to the total. `rows` has its `axes`, and one more unless it is a margin."""

    block: int
    axes: Axes
    rows: Ints
    low: Floats
    high: Floats


def disagreement(statement: Statement, program: Program, tol: float) -> tuple[Evidence, Conflict] | None:
    """The disagreement on the most axes, which is the most local, and there the largest."""
    alike: dict[
        tuple[Axes, tuple[int, ...]], list[_Cover]
    ] = {}  # only the tightest of these need be compared
    for cover in filter(None, (_cover(program, k) for k in range(len(program.blocks)))):
        alike.setdefault((cover.axes, cover.rows.shape), []).append(cover)
    groups = [
        (covers, np.array([[c.low[c.rows] for c in covers], [c.high[c.rows] for c in covers]]))
        for covers in alike.values()
    ]
    found = []
    for (needing, first), (limiting, second) in product(groups, repeat=2):
        if needing is limiting and len(needing) == 1:
            continue
        shared = tuple(sorted(set(needing[0].axes) & set(limiting[0].axes)))
        lows, own_highs = _by(shared, needing[0], first).sum(axis=-1)  # blocks × entries
        own_lows, highs = _by(shared, limiting[0], second).sum(axis=-1)
        if (over := excess(lows.max(axis=0), highs.min(axis=0), tol)).any():
            entry = over.argmax()
            others = np.flatnonzero(over + excess(own_lows.max(axis=0), own_highs.min(axis=0), tol))
            pair = needing[lows[:, entry].argmax()], limiting[highs[:, entry].argmin()]
            found.append(
                ((len(shared), over[entry], -entry), pair, shared, np.append(entry, others[others != entry]))
            )
    if not found:
        return None
    _, (more, less), shared, entries = max(found, key=lambda each: each[0])
    needs, limits = (_by(shared, cover, cover.rows)[entries[0]] for cover in (more, less))
    figures, ray = (float(more.low[needs].sum()), float(less.high[limits].sum())), zero_ray(program)
    sides = {
        cover.block: _figure(statement, cover, rows, bound, value)
        for cover, rows, bound, value in zip(
            (more, less), (needs, limits), ("least", "most"), figures, strict=True
        )
    }
    if program.signs is None:  # only as many of the largest needs as it takes
        needs = needs[np.argsort(-more.low[needs], kind="stable")][: np.count_nonzero(more.low[needs])]
        enough = excess(more.low[needs].cumsum(), np.array(figures[1]), 1.01 * tol) > 0
        needs = needs[: enough.argmax() + 1] if enough.any() else needs
    ray[more.block][needs], ray[less.block][limits] = -1, 1
    terms = active_bounds(program, ray)
    if -terms.sum() <= tol * np.abs(terms).sum():  # signed targets that cancel leave only their round-off
        return None
    is_minimal = program.signs is None and all(cover.rows.ndim == len(cover.axes) for cover in (more, less))
    claim = f"{sides[min(sides)]}, but {sides[max(sides)]}, a difference of {gap(*figures)}."
    told = Conflict(*_told(statement, shared, entries, claim), *figures)
    return Evidence(ray, -float(terms.sum()), minimal=is_minimal), told


def excess(low: Floats, high: Floats, tol: float) -> Floats:
    return np.where(low - high > tol * (np.abs(low) + np.abs(high)), low - high, 0.0)


def _by(shared: Axes, cover: _Cover, values: Any) -> Any:
    """Values whose last axes are those of the cover's rows, as (…, entries of the shared margin, rows in each)."""
    first = values.ndim - cover.rows.ndim
    kept = [first + cover.axes.index(axis) for axis in shared]
    moved = values.transpose(*range(first), *kept, *(k for k in range(first, values.ndim) if k not in kept))
    return moved.reshape(*values.shape[:first], math.prod(values.shape[k] for k in kept), -1)


def _figure(statement: Statement, cover: _Cover, rows: Ints, bound: str, value: float) -> str:
    verb = ("adds up to" if len(rows) > 1 else "is") + f" at {bound}" * bool(
        (cover.low != cover.high)[rows].any()
    )
    return f"{statement.origins[cover.block].name} {verb} {number(value)}"


def _told(statement: Statement, shared: Axes, entries: Ints, claim: str) -> tuple[str, str, str]:
    """The kind, the summary and the advice. The claim is about the first of these entries of the shared margin."""
    rounded = "If the figures are rounded, allow for that with between(low, high)."
    if not shared:
        advice = "Both count the whole table. If one is right only in its shares, state it with proportional_to(...)."
        return "totals", f"The totals disagree: {claim}", f"{advice} {rounded}"
    axes = [statement.axes[k] for k in shared]
    first, *others = (cell_name(axes, np.unravel_index(k, [*map(len, axes)])) for k in entries[: SHOWN + 1])
    summary = f"Two margins disagree on {listing(axis.name for axis in axes)}: for {first}, {claim}"
    summary += f" They also disagree for {listing(others, len(entries) - 1)}." * bool(others)
    return "shared_axis", summary, f"Correct one of them, or rescale one to agree with the other. {rounded}"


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
