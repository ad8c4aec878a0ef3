"""Fold symmetry into the data: if all that is said of X is said of Xᵀ too, the one answer is symmetric."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.program import CellBlock, Multipliers, Program
from maxent_cvx.core.tables import CellTable, Table


def fold_symmetry(program: Program, *, keeps_sums: bool = False) -> Rewrite | None:
    """Each block that differs from its mirror image is followed, after all the others, by that image.

    A cell and its mirror come out nearly equal. They get their geometric mean, which is what the summed multipliers
    give, or with `keeps_sums` their plain mean.
    """
    if not program.symmetric:
        return None
    layout = program.layout
    blocks, images = list(program.blocks), {}
    for k, block in enumerate(program.blocks):
        image = block.operator.mirrored(layout)
        if image is not block.operator:
            if block.sd is not None:  # a measurement that is stated twice must count half as much
                blocks[k] = replace(block, sd=block.sd * math.sqrt(2))
            images[k] = len(blocks)
            blocks.append(replace(blocks[k], operator=image))

    def summed(multipliers: Multipliers) -> Multipliers:
        stated = enumerate(multipliers[: len(program.blocks)])
        return tuple(rows + multipliers[images[k]] if k in images else rows for k, rows in stated)

    def halved(multipliers: Multipliers) -> Multipliers:
        halves = [rows / 2 if k in images else rows for k, rows in enumerate(multipliers)]
        return (*halves, *(halves[k] for k in images))

    def evened(table: Table) -> Table:
        own, mirror = table.cells, layout.mirrored(table.cells, 0)
        with np.errstate(invalid="ignore"):  # a negative cap, which is a conflict
            mean = (own + mirror) / 2 if keeps_sums else np.sqrt(own) * np.sqrt(mirror)
        return CellTable(layout, mean.clip(np.minimum(own, mirror), np.maximum(own, mirror), out=mean))

    folded = replace(
        program,
        prior=program.effective_prior,
        blocks=tuple(blocks),
        cell_blocks=(CellBlock.of(*program.box),),
        symmetric=False,
        dispersion=program.divergence.dispersion,
    )
    return Rewrite(folded, summed, evened, halved)
