"""Fold symmetry into the data: if all that is said of X is said of Xᵀ too, the one answer is symmetric."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.core.layout import FullLayout, Layout
from maxent_cvx.core.operators import Groups, Margin, Matrix, Operator, Term, selection
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import CellBlock, Multipliers, Program
from maxent_cvx.core.tables import CellTable, Table


def fold_symmetry(program: Program) -> Rewrite | None:
    """Each block that differs from its mirror image is followed, after all the others, by that image."""
    if not program.symmetric:
        return None
    layout, (lower, upper) = program.layout, program.box
    box = CellBlock(
        None, np.zeros(()) if lower is None else lower, np.array(np.inf) if upper is None else upper
    )
    blocks, images = list(program.blocks), {}
    for k, block in enumerate(program.blocks):
        terms = tuple(_mirrored(term, layout) for term in block.operator.terms)
        if terms != block.operator.terms:
            if block.sd is not None:  # a measurement that is stated twice must count half as much
                blocks[k] = replace(block, sd=block.sd * math.sqrt(2))
            images[k] = len(blocks)
            blocks.append(replace(blocks[k], operator=Operator(terms)))

    def summed(multipliers: Multipliers) -> Multipliers:
        stated = enumerate(multipliers[: len(program.blocks)])
        return tuple(rows + multipliers[images[k]] if k in images else rows for k, rows in stated)

    def halved(multipliers: Multipliers) -> Multipliers:
        halves = [rows / 2 if k in images else rows for k, rows in enumerate(multipliers)]
        return (*halves, *(halves[k] for k in images))

    def evened(table: Table) -> Table:
        cells = table.cells + layout.mirrored(table.cells, 0)
        cells /= 2
        return CellTable(layout, cells)

    folded = replace(
        program, prior=program.effective_prior, blocks=tuple(blocks), cell_blocks=(box,), symmetric=False
    )
    return Rewrite(folded, summed, evened, halved)


def _mirrored(term: Term, layout: Layout) -> Term:
    """The term on Xᵀ."""
    source = term.source
    if isinstance(source, Matrix):
        return Term(Matrix(source.values[:, _mirror(layout)]), term.mix)
    if isinstance(source, Groups):
        return Term(Groups(source.codes[_mirror(layout)], source.count), term.mix)
    if source.axes[:2] == (0, 1):
        margin = layout if source.is_cells else FullLayout(tuple(layout.shape[axis] for axis in source.axes))
        return (
            Operator.of(source).mixed(term.mix_matrix() @ selection(_mirror(margin), source.count)).terms[0]
        )
    if source.axes[:1] in ((0,), (1,)):
        return Term(Margin(layout, (1 - source.axes[0], *source.axes[1:])), term.mix)
    return term


def _mirror(layout: Layout) -> np.ndarray:
    """Each cell's mirror. One that has none is impossible, and stands for itself."""
    own = np.arange(layout.size)
    mirror = layout.mirrored(own, -1)
    return np.where(mirror < 0, own, mirror)
