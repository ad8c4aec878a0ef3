"""A table of any size and form, reduced to a few small grids that can be drawn."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, Layout, ListLayout
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.tables import ProductTable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.statement import Statement

MOST_BLOCKS = 200  # along one side of a view
MOST_VIEWS = 4
COMPARABLE = math.log(2)  # past this ratio of totals, the change in size would hide every other change


@dataclass(frozen=True)
class Side:
    """An axis cut into blocks of `step` labels, each of which goes by its first label."""

    name: str
    labels: tuple[str, ...]
    step: int = 1


@dataclass(frozen=True, eq=False)
class View:
    """The answer on one or two axes, summed over the rest."""

    sides: tuple[Side, ...]
    answer: Floats  # the mean of each block
    ratio: Floats | None  # of each block's size to its size in the prior; NaN where both are 0


@dataclass(frozen=True, eq=False)
class Picture:
    """The views, and how the prior was taken for their ratios."""

    views: tuple[View, ...]
    rescaled: bool = False  # to the answer's total
    mirrored: bool = False  # each cell as the geometric mean of itself and its mirror cell
    lost: int = 0  # its cells that are left out because the answer has nothing in them


def picture(statement: Statement, outcome: Outcome) -> Picture:
    count = len(statement.axes)
    kept: list[Axes] = [(0, axis) for axis in range(1, min(count, MOST_VIEWS + 1))] or [(0,)]
    log_prior, recovered = _log_prior(statement, outcome), statement.prior.borrowed
    if log_prior is None:
        return Picture(tuple(_view(statement, outcome, axes, None) for axes in kept))
    program, table = outcome.program, outcome.answer.table
    lost = _possible_cells(statement) - int(np.count_nonzero(log_prior > -np.inf)) if recovered else 0
    peak = max(float(log_prior.max()), np.finfo(float).min)
    prior = np.exp(np.subtract(log_prior, peak, out=log_prior), out=log_prior)
    growth = table.total / max(float(prior.sum()), 1.0)
    rescaled = growth > 0 and (program.own_scale or abs(math.log(growth) - peak) > COMPARABLE)
    prior *= growth if rescaled else math.exp(peak) if growth else 1.0
    views = tuple(_view(statement, outcome, axes, prior) for axes in kept)
    return Picture(views, rescaled, recovered and program.symmetric, lost)


def _possible_cells(statement: Statement) -> int:
    return math.prod(statement.program.layout.shape) - statement.prior.zeros - statement.prior.absent


def _log_prior(statement: Statement, outcome: Outcome) -> Floats | None:
    """ln q as a new array. A borrowed prior may have changed since, so it is recovered as x·exp(Aᵀλ)."""
    program, answer = outcome.program, outcome.answer.real or outcome.answer
    if statement.prior.kind not in ("prior", "log_prior"):
        return None
    if not statement.prior.borrowed:
        return statement.program.prior.log(program.layout.size)
    if program.custom:
        return None  # the multipliers do not lead back to it
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(answer.table.cells) + program.adjoint(answer.multipliers))


def _view(statement: Statement, outcome: Outcome, axes: Axes, prior: Floats | None) -> View:
    table, signs = outcome.answer.table, outcome.program.signs
    sides = tuple(_side(statement.axes[axis]) for axis in axes)
    steps = [side.step for side in sides]
    if isinstance(table, ProductTable):
        rest = math.prod(vector.sum() for axis, vector in enumerate(table.vectors) if axis not in axes)
        sizes = rest * _outer([table.vectors[axis] for axis in axes], steps)
    else:
        sizes = _block_sums(table.layout, table.cells, axes, steps)
    sums = sizes if signs is None else _block_sums(table.layout, table.cells * signs, axes, steps)
    lengths = [len(statement.axes[axis]) for axis in axes]
    counts = [np.diff(np.arange(0.0, n, step), append=n) for n, step in zip(lengths, steps, strict=True)]
    with np.errstate(all="ignore"):
        ratio = None if prior is None else sizes / _block_sums(table.layout, prior, axes, steps)
    return View(sides, sums / reduce(np.multiply.outer, counts), ratio)


def _side(axis: Axis) -> Side:
    step = math.ceil(len(axis) / MOST_BLOCKS)
    return Side(axis.name, tuple(map(str, axis.labels[::step])), step)


def _outer(vectors: list[Floats], steps: list[int]) -> Floats:
    sums = [np.add.reduceat(v, np.arange(0, len(v), step)) for v, step in zip(vectors, steps, strict=True)]
    return np.asarray(reduce(np.multiply.outer, sums))


def _block_sums(layout: Layout, cells: Floats, axes: Axes, steps: list[int]) -> Floats:
    lengths = [layout.shape[axis] for axis in axes]
    if isinstance(layout, ListLayout):
        shape = [math.ceil(length / step) for length, step in zip(lengths, steps, strict=True)]
        blocks = [layout.stored[axis] // step for axis, step in zip(axes, steps, strict=True)]
        codes = np.ravel_multi_index(blocks, shape)
        return np.bincount(codes, cells, math.prod(shape)).astype(float).reshape(shape)
    sums = layout.margin(cells, axes).reshape(lengths)
    for side in reversed(range(len(axes))):
        sums = np.add.reduceat(sums, np.arange(0, lengths[side], steps[side]), axis=side)
    return sums
