"""Fold symmetry into the data: with a symmetric prior, box and rows, the one answer is symmetric by itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.program.layout import FullLayout, Layout
from maxent_cvx.program.operators import Groups, Margin, Matrix, Operator, Term, add, selection
from maxent_cvx.program.presolve.rewrite import Rewrite
from maxent_cvx.program.program import CellBlock, Program
from maxent_cvx.program.tables import CellTable, Table


def fold_symmetry(program: Program) -> Rewrite | None:
    if not program.symmetric:
        return None
    layout, (lower, upper) = program.layout, program.box
    box = CellBlock(
        None, np.zeros(()) if lower is None else lower, np.array(np.inf) if upper is None else upper
    )
    blocks = tuple(replace(block, operator=_averaged(block.operator, layout)) for block in program.blocks)

    def restore(table: Table) -> Table:
        return CellTable(layout, (table.cells + layout.mirrored(table.cells, 0)) / 2)  # exact, past rounding

    folded = replace(
        program, prior=program.effective_prior, blocks=blocks, cell_blocks=(box,), symmetric=False
    )
    return Rewrite(folded, lambda multipliers: multipliers, restore)


def _averaged(operator: Operator, layout: Layout) -> Operator:
    """The operator that reads (X + Xᵀ) / 2. Terms that then cancel are kept, as they give a row its size."""
    return Operator(tuple(half for term in operator.terms for half in _averaged_term(term, layout).terms))


def _averaged_term(term: Term, layout: Layout) -> Operator:
    source = term.source
    if isinstance(source, Matrix):
        mirror = _mirror(layout)
        return Operator((Term(Matrix((source.values + source.values[:, mirror]) / 2), term.mix),))
    if isinstance(source, Groups):
        other = Operator((Term(Groups(source.codes[_mirror(layout)], source.count), term.mix),))
    elif source.axes[:2] == (0, 1):
        margin = layout if source.is_cells else FullLayout(tuple(layout.shape[axis] for axis in source.axes))
        other = Operator.of(source).mixed(term.mix_matrix() @ selection(_mirror(margin), source.count))
    elif source.axes[:1] in ((0,), (1,)):
        other = Operator((Term(Margin(layout, (1 - source.axes[0], *source.axes[1:])), term.mix),))
    else:
        return Operator((term,))
    return add([Operator((term,)), other]).scaled(np.array(0.5))


def _mirror(layout: Layout) -> np.ndarray:
    """Each cell's mirror. One that has none is impossible, and stands for itself."""
    own = np.arange(layout.size)
    mirror = layout.mirrored(own, -1)
    return np.where(mirror < 0, own, mirror)
