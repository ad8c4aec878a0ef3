"""Ranges in closed form: the Fréchet bounds, for sums over a block of a table whose margins alone are known."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Sparse, sparse
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Margin, Operator
from maxent_cvx.core.presolve import merge_margins, presolve, use_known_total
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.analytic.facts import Facts

Interval = tuple[Any, Any]


def closed_form(program: Program, operator: Operator) -> Interval | None:
    """The range of each row, if the information is one-way margins and each row is a sum over a block."""
    if not isinstance(program.layout, FullLayout) or program.symmetric or program.signs is not None:
        return None
    known, asked = _known_margins(program), _asked_margin(program, operator)
    if known is None or asked is None:
        return None
    (margins, total), (source, mix) = known, asked
    if _cells_are_free(program):
        return _whole_margin(source, margins, total) if mix is None else _blocks(source, mix, margins, total)
    single = mix is None or np.diff(mix.indptr).max(initial=0) <= 1
    if source.is_cells and single and _only_diagonal_is_fixed(program, margins):
        low, high = _around_diagonal(margins[0][0], margins[1][0], program.cell_limits()[0])
        return (low, high) if mix is None else _ordered(mix @ low, mix @ high)
    return None


def _known_margins(program: Program) -> tuple[list[Interval], Interval] | None:
    """The bounds on each axis's margin, and those that all of them together put on the total."""
    facts = Facts(presolve(program, [use_known_total, merge_margins]).program)
    kept = [block.operator.axes for block in facts.program.blocks]
    if facts.others or len(set(kept)) < len(kept) or any(len(axes) > 1 for axes in facts.margins):
        return None
    *margins, total = (facts.bounds(axes) for axes in (*zip(program.layout.all_axes), ()))
    least = max(low.sum() for low, _ in (*margins, total))
    most = min(high.sum() for _, high in (*margins, total))
    return margins, (min(least, most), most)


def _asked_margin(program: Program, operator: Operator) -> tuple[Margin, Sparse | None] | None:
    term, *more = operator.terms
    source = term.source
    if more or source.is_dense or not (source.is_partition or source.is_written_out):
        return None
    if source.axes is not None:
        return Margin(program.layout, source.axes), term.mix
    return Margin(program.layout, program.layout.all_axes), operator.matrix()


def _cells_are_free(program: Program) -> bool:
    lower, upper = program.box
    possible = program.prior.is_uniform or program.prior.possible(program.layout.size).all()
    return bool(possible and (lower is None or not lower.any()) and (upper is None or np.isinf(upper).all()))


def _side(margin: Interval, members: Callable[[Floats], Any]) -> tuple[Interval, Interval]:
    """One axis's bounds on the sum of a block's labels, and on the sum of its other labels.

    `members` maps a number for each label to their sum for each block.
    """
    low, high = margin
    endless, finite = np.isinf(high) * 1.0, np.where(np.isinf(high), 0.0, high)
    within = np.where(members(endless) > 0, np.inf, members(finite))
    beyond = np.where(members(endless) < endless.sum(), np.inf, finite.sum() - members(finite))
    return (members(low), within), (low.sum() - members(low), beyond)


def _frechet(sides: list[tuple[Interval, Interval]], total: Interval) -> Interval:
    """With a total S and sums r on the axes, a block holds from S − Σ (S − r) up to the least r."""
    least, most = total
    high = reduce(np.minimum, (np.minimum(own[1], most - rest[0]) for own, rest in sides), most)
    # The lower bound is convex in S, and bends where an axis's other labels fill up. If two never do, it is
    # at most 0 from the sum of the least r on.
    spare = sum(own[0] for own, _ in sides)
    bends = [np.where(np.isinf(rest[1]), spare, own[0] + rest[1]) for own, rest in sides]
    low: Any = np.inf
    for size in [least] if least == most else [least, *(np.clip(bend, least, most) for bend in bends)]:
        sums = [np.maximum(own[0], size - rest[1]) for own, rest in sides]
        low = np.minimum(low, reduce(lambda kept, r: kept - (size - r), sums) if sums else size)
    return np.clip(low, 0, high), high


def _whole_margin(source: Margin, margins: list[Interval], total: Interval) -> Interval:
    kept = FullLayout(tuple(source.layout.shape[axis] for axis in source.axes))
    sides = [_side(margins[axis], partial(kept.spread, axes=(k,))) for k, axis in enumerate(source.axes)]
    low, high = _frechet(sides, total)
    return np.broadcast_to(low, kept.shape).ravel(), np.broadcast_to(high, kept.shape).ravel()


def _blocks(source: Margin, mix: Sparse, margins: list[Interval], total: Interval) -> Interval | None:
    """Each row must be a multiple of the sum over some labels of each axis."""
    mix = mix.copy()
    mix.sum_duplicates()
    mix.eliminate_zeros()
    entries = mix.tocoo()
    lengths = np.diff(mix.indptr)
    shape = [source.layout.shape[a] for a in source.axes]
    factors = np.zeros(len(lengths))
    factors[entries.row] = entries.data
    sides, volumes = [], np.sign(lengths).astype(np.int64)
    for axis, labels in zip(source.axes, np.unravel_index(entries.col, shape) if shape else (), strict=True):
        size = (len(lengths), source.layout.shape[axis])
        members = sparse.csr_array((np.ones(entries.nnz), (entries.row, labels)), shape=size).sign()
        volumes *= np.diff(members.indptr)
        sides.append(_side(margins[axis], members.dot))
    if (volumes != lengths).any() or (factors[entries.row] != entries.data).any():
        return None
    return _ordered(*(factors * np.where(factors == 0, 0.0, end) for end in _frechet(sides, total)))


def _ordered(one: Floats, other: Floats) -> Interval:
    return np.minimum(one, other), np.maximum(one, other)


def _only_diagonal_is_fixed(program: Program, margins: list[Interval]) -> bool:
    shape = program.layout.shape
    if len(shape) != 2 or not shape[0] == shape[1] > 2 or any((low != high).any() for low, high in margins):
        return False
    lower, upper = (limit.reshape(shape) for limit in program.cell_limits())
    return bool(np.where(np.eye(shape[0], dtype=bool), lower == upper, (lower == 0) & np.isinf(upper)).all())


def _around_diagonal(rows: Floats, columns: Floats, fixed: Floats) -> Interval:
    """With an empty diagonal, the cuts of the flow give each cell's range."""
    diagonal = fixed[:: len(rows) + 1]
    rows, columns = rows - diagonal, columns - diagonal
    room = rows.sum() - rows - columns  # what is left for the cells outside a node's row and column
    low = np.maximum(columns - room[:, None], rows[:, None] - room)
    high = np.minimum.outer(rows, columns)
    for node in np.argsort(room)[:3]:
        others = np.arange(len(rows)) != node
        np.minimum(high, room[node], out=high, where=np.outer(others, others))
    high = np.maximum(high, 0)
    low = np.clip(low, 0, high)
    np.fill_diagonal(low, diagonal)
    np.fill_diagonal(high, diagonal)
    return low.ravel(), high.ravel()
