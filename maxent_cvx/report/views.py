"""A table of any size and form, reduced to a few small grids that can be drawn."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, Layout, ListLayout
from maxent_cvx.core.tables import ProductTable
from maxent_cvx.errors import counted, listing
from maxent_cvx.report import charts, scales
from maxent_cvx.report.account import Account
from maxent_cvx.report.document import Chart

MOST_BLOCKS = 200  # along one side of a view
MOST_VIEWS = 4
COMPARABLE = math.log(2)  # past this ratio of totals, the change in size would hide every other change


def views(account: Account) -> Iterator[list[Chart]]:
    """The answer and its change from the prior, on the first axis against each of the next few."""
    count, (prior, remark) = len(account.statement.axes), _prior(account)
    for axes in [(0, axis) for axis in range(1, min(count, MOST_VIEWS + 1))] or [(0,)]:
        yield list(_view(account, axes, prior, remark))


def _view(account: Account, axes: Axes, prior: Floats | None, remark: str) -> Iterator[Chart]:
    table, signs, is_map = account.outcome.answer.table, account.outcome.program.signs, len(axes) == 2
    kept = [account.statement.axes[k] for k in axes]
    steps = [math.ceil(len(axis) / MOST_BLOCKS) for axis in kept]
    sides = [(axis.name, list(map(str, axis.labels[::step]))) for axis, step in zip(kept, steps, strict=True)]
    if isinstance(table, ProductTable):
        rest = math.prod(vector.sum() for axis, vector in enumerate(table.vectors) if axis not in axes)
        sizes = rest * _outer([table.vectors[axis] for axis in axes], steps)
    else:
        sizes = _block_sums(table.layout, table.cells, axes, steps)
    sums = sizes if signs is None else _block_sums(table.layout, table.cells * signs, axes, steps)
    counts = [
        np.diff(range(0, len(axis), step), append=len(axis)) for axis, step in zip(kept, steps, strict=True)
    ]
    means = np.where(is_map & (sums == 0), np.nan, sums / reduce(np.multiply.outer, counts))

    scale = scales.for_amounts(means, plain=not is_map)
    summed = [axis.name for k, axis in enumerate(account.statement.axes) if k not in axes]
    block = (
        f"Each {'patch' if is_map else 'bar'} is the mean of {' × '.join(f'{n:,}' for n in steps)} cells. "
    )
    caption = f"Summed over {listing(summed)}. " * bool(summed) + block * (max(steps) > 1)
    caption += "Grey is zero. " * bool(np.isnan(means).any())
    caption += "The scale is logarithmic. " * (scale.spacing != "linear") + remark * (prior is None)
    by = f" by {' and '.join(axis.name for axis in kept)}" * bool(summed)
    draw = partial(charts.heat_map if is_map else charts.bars, sides=sides)
    yield Chart(f"Answer{by}", partial(draw, values=means, scale=scale), caption)
    if prior is not None:
        with np.errstate(all="ignore"):
            ratio = sizes / _block_sums(table.layout, prior, axes, steps)
        yield Chart(
            f"Change from the prior{by}", partial(draw, values=ratio, scale=scales.for_ratios(ratio)), remark
        )


def _prior(account: Account) -> tuple[Floats | None, str]:
    """The prior to compare with, and how it was taken. A borrowed one is recovered as x·exp(Aᵀλ)."""
    facts, program = account.statement.prior, account.outcome.program
    answer, remark = account.outcome.answer.real or account.outcome.answer, ""
    if facts.kind not in ("prior", "log_prior"):
        return None, ""
    if not facts.borrowed:
        log_prior = account.statement.program.prior.log(program.layout.size)
    elif program.custom or program.symmetric:
        return None, "The change from the prior is not drawn: a prior this large is not kept with the answer."
    else:
        with np.errstate(divide="ignore"):
            log_prior = np.log(answer.table.cells) + program.adjoint(answer.multipliers)
        lost = math.prod(program.layout.shape) - facts.zeros - facts.absent - (log_prior > -np.inf).sum()
        remark += f"It leaves out {counted(lost, 'cell')} that the answer empties. " * bool(lost)
    peak = max(float(log_prior.max()), np.finfo(float).min)
    prior = np.exp(log_prior - peak)
    growth = account.outcome.answer.table.total / max(float(prior.sum()), 1.0)
    rescaled = growth > 0 and (program.own_scale or abs(math.log(growth) - peak) > COMPARABLE)
    remark += "The prior is first scaled to the answer's total. " * rescaled
    remark += "Sizes are compared, as each cell keeps its sign." * (program.signs is not None)
    return prior * (growth if rescaled else math.exp(peak) if growth else 1.0), remark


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
