"""Split a program into independent ones, along an axis that no row crosses: segments, zones or hours.

Small slices are alike, and stay together: one pass then serves them all. Large ones are solved one by one, so that
each takes only the steps that it needs, and stays in cache meanwhile.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.chunks import EVERYTHING, Chunk
from maxent_cvx.core.layout import Axes, FullLayout
from maxent_cvx.core.operators import Combination, Operator, Term
from maxent_cvx.core.program import CellBlock, Program
from maxent_cvx.core.tables import CellTable, ScaledTable, Table

APART_FROM = 100_000  # cells in a slice


@dataclass(frozen=True, eq=False)
class Slice:
    program: Program
    chunk: Chunk
    rows: Ints  # the place of each of its rows among all those of the whole


def split(program: Program) -> Iterator[Slice] | None:
    """None unless there are large independent slices. Symmetry must have been folded."""
    layout = program.layout
    if layout.size < 2 * APART_FROM or not (
        isinstance(layout, FullLayout) and layout.in_memory and program.blocks
    ):
        return None
    sources = [term.source for block in program.blocks for term in block.operator.terms]
    for axis, length in enumerate(layout.shape):
        is_kept = all(source.keeps(axis) for source in sources)
        if is_kept and length > 1 and layout.size >= length * APART_FROM:
            chunks = [
                Chunk(
                    layout.shape, tuple(slice(k, k + 1) if a == axis else EVERYTHING for a in layout.all_axes)
                )
                for k in range(length)
            ]
            cuts = [[_cut(block.operator, chunk) for block in program.blocks] for chunk in chunks]
            by_block = zip(program.blocks, *cuts, strict=True)
            if all(
                np.array_equal(np.sort(np.concatenate([rows for rows, _ in own])), np.arange(b.rows))
                for b, *own in by_block
            ):
                return (_slice(program, chunk, own) for chunk, own in zip(chunks, cuts, strict=True))
    return None


def joined(program: Program, parts: list[tuple[Chunk, Table]]) -> Table:
    """The slices' tables as one. If each is its prior times factors, so is the whole."""
    layout = program.layout
    if all(isinstance(table, ScaledTable) for _, table in parts):
        factors: dict[Axes, Floats] = {}
        for chunk, table in parts:
            for axes, factor in (table.factors or {}).items():
                factors.setdefault(axes, np.ones(layout.margin_size(axes)))[chunk.entries(axes)] = factor
        return ScaledTable(layout, program.prior, factors)
    cells = np.empty(layout.shape)
    while parts:  # each is let go once it is copied
        chunk, table = parts.pop()
        cells[chunk.index] = chunk.layout.view(table.cells)
    return CellTable(layout, cells.ravel())


def _cut(operator: Operator, chunk: Chunk) -> tuple[Ints, Operator]:
    """The rows that the chunk's cells are in, and those rows on those cells."""
    parts = [(term, *term.source.on(chunk)) for term in operator.terms]
    if len(parts) == 1 and parts[0][0].mix is None:
        return np.arange(operator.rows)[parts[0][1]], parts[0][2]
    mixes = [term.mix_matrix()[:, place] for term, place, _ in parts]
    rows = np.flatnonzero(sum(np.diff(mix.indptr) for mix in mixes))
    return rows, Combination(
        tuple(Term(part, mix[rows]) for (*_, part), mix in zip(parts, mixes, strict=True))
    )


def _slice(program: Program, chunk: Chunk, cuts: list[tuple[Ints, Operator]]) -> Slice:
    blocks, places, start = [], [], 0
    for block, (rows, operator) in zip(program.blocks, cuts, strict=True):
        blocks += [block.at(rows, operator)] * bool(rows.size)
        places.append(start + rows)
        start += block.rows
    box, prior = program.divergence.on(chunk), program.prior.on(chunk)
    own = replace(
        program,
        layout=chunk.layout,
        prior=prior if chunk.cut_axes == (0,) else prior.copied(chunk.layout.size),  # its cells lie far apart
        blocks=tuple(blocks),
        cell_blocks=(CellBlock.of(box.lower, box.upper),),
        signs=chunk.of(program.signs),
        dispersion=box.dispersion,
    )
    return Slice(own, chunk, np.concatenate(places))
