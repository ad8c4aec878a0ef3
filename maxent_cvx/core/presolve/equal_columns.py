"""Merge the records that no constraint tells apart. They share one factor, so their sum stands for them all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.chunks import EVERYTHING, Chunk
from maxent_cvx.core.layout import FullLayout, Layout
from maxent_cvx.core.operators import Combination, Contraction, Groups, Operator, Term, indicator
from maxent_cvx.core.passes import Potential, multiply
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.priors import LinearPrior, Prior
from maxent_cvx.core.program import CellBlock, Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import ROUNDING

MERGED_FROM = 5_000  # cells
SHRINKING = 1.5  # the least gain that pays for merging


def merge_equal_columns(program: Program) -> Rewrite | None:
    """Cell bounds must be multiples of the prior, and the dispersion the same for all."""
    layout, prior, dispersion = program.layout, program.prior, program.dispersion
    is_plain = isinstance(layout, FullLayout) and prior.in_memory and not (prior.is_log or program.symmetric)
    if layout.size < MERGED_FROM or not is_plain or (dispersion is not None and dispersion.ndim):
        return None
    sources = list(dict.fromkeys(term.source for block in program.blocks for term in block.operator.terms))
    axis = max(
        layout.all_axes,
        key=lambda k: (not any(s.keeps(k) for s in sources), layout.shape[k]),
    )
    if any(s.keeps(axis) for s in sources):
        return None
    if (multiples := _multiples(program)) is None or (classes := _classes(layout, axis, sources)) is None:
        return None
    codes, count = classes
    members = np.empty(count, np.intp)
    members[codes] = np.arange(len(codes))
    chunk = Chunk(layout.shape, tuple(members if k == axis else EVERYTHING for k in layout.all_axes))
    small, order = chunk.layout, [*(k for k in layout.all_axes if k != axis), axis]
    merging = (
        Groups(codes, count)
        if len(layout.shape) == 1
        else Contraction(layout, (axis,), indicator(codes, count))
    )
    sums = merging.apply(prior.linear(layout.size)).reshape([small.shape[k] for k in order])
    merged = np.ravel(sums.transpose(np.argsort(order)))
    parts = {source: source.on(chunk)[1] for source in sources}
    blocks = tuple(
        replace(b, operator=Combination.of_terms([Term(parts[t.source], t.mix) for t in b.operator.terms]))
        for b in program.blocks
    )

    def restore(table: Table) -> Table:
        factors = np.divide(table.cells, merged, out=np.zeros(small.size), where=merged > 0)
        shared = Potential(((merging, np.ravel(small.view(factors).transpose(order))),))
        return CellTable(layout, prior.fill(layout, _write, shared)[0])

    simpler = replace(
        program,
        layout=small,
        prior=LinearPrior(merged, log_factor=prior.log_factor),
        blocks=blocks,
        cell_blocks=(
            CellBlock.of(*(None if multiple is None else multiple * merged for multiple in multiples)),
        ),
    )
    return Rewrite(simpler, lambda multipliers: multipliers, restore)


def _write(layout: Layout, prior: Prior, out: Floats, factors: Potential) -> None:
    multiply(layout, prior, factors, out)


def _classes(layout: Layout, axis: int, sources: list[Operator]) -> tuple[Ints, int] | None:
    """The cross-classification of all the sources' classes, without its empty ones. None if they are too many."""
    length = layout.shape[axis]
    codes, count = np.zeros(length, np.intp), 1
    for k, source in enumerate(sources, 1):
        own = source.classes(layout, axis)
        if own is None:
            return None
        codes *= own[1]
        codes += own[0]
        count *= own[1]
        if count > 4 * length:
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
        elif k == len(sources) or count > length / SHRINKING:
            numbers = (np.bincount(codes, minlength=count) > 0).cumsum()
            codes, count = (numbers - 1).take(codes), int(numbers[-1])
        if count * SHRINKING > length:
            return None
    return codes, count


def _multiples(program: Program) -> list[float | None] | None:
    """Each side of the box as a multiple of the prior's stored values. None if one is not."""
    multiples: list[float | None] = []
    for side in program.box:
        if side is None:
            multiples.append(None)
            continue
        values = program.prior.linear(program.layout.size)
        largest = int(values.argmax())
        multiple = float(side[largest] if side.ndim else side) / (values[largest] or np.inf)
        if not np.isfinite(multiple) or (np.abs(side - multiple * values) > ROUNDING / 8 * side).any():
            return None
        multiples.append(multiple)
    return multiples
