"""Presolve steps that find what is known of margins, however it was stated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Ints, Sparse, sparse
from maxent_cvx.core.layout import Axes, FullLayout
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.presolve import Rewrite
from maxent_cvx.core.program import Block, Multipliers, Program

WRITTEN_UP_TO = 1_000_000  # coefficients that are searched for margins, where there is no prior


def recognise_margins(program: Program, limit: int = WRITTEN_UP_TO) -> Rewrite | None:
    """Rows of `dot`, `linear` or a grouping that sum one entry of a margin become blocks on that margin.

    Measurements become exact, since those that can be met are met.
    """
    pieces: list[tuple[int, Ints | slice, Block]] = []  # a stated block, some rows of it, and their new form
    for k, block in enumerate(program.blocks):
        found = list(_margin_rows(program, block, limit))
        pieces += [(k, rows, piece) for rows, piece in found]
        if sum(piece.rows for _, piece in found) < block.rows:
            pieces.append((k, slice(None), block if block.sd is None else replace(block, sd=None)))
    blocks = tuple(piece for _, _, piece in pieces)
    if blocks == program.blocks:
        return None

    def restore(multipliers: Multipliers) -> Multipliers:
        restored = [np.zeros(block.rows) for block in program.blocks]
        for (k, rows, _), pressed in zip(pieces, multipliers, strict=True):
            restored[k][rows] += pressed
        return tuple(restored)

    return Rewrite(replace(program, blocks=blocks), restore)


def copy_balanced(program: Program) -> Rewrite | None:
    """Given row_sum() == col_sum(), what is known of either holds for the other."""
    balance = next((k for k, block in enumerate(program.blocks) if _is_balance(block)), None)
    if balance is None:
        return None
    sides = program.blocks[balance].operator.terms
    copies = [
        (k, here, replace(block, operator=there.source.mixed(block.operator.terms[0].mix_matrix())))
        for k, block in enumerate(program.blocks)
        for here, there in (sides, sides[::-1])
        if [term.source for term in block.operator.terms] == [here.source]
    ]

    def restore(multipliers: Multipliers) -> Multipliers:
        # A copy's multiplier goes to its original, and the balance carries its effect back across.
        restored, count = list(multipliers[: len(program.blocks)]), len(program.blocks)
        for (k, here, copy), pressed in zip(copies, multipliers[count:], strict=True):
            restored[k] = restored[k] + pressed
            restored[balance] = restored[balance] - here.mixed(copy.operator.terms[0].unmixed(pressed))
        return tuple(restored)

    return Rewrite(replace(program, blocks=(*program.blocks, *(copy for _, _, copy in copies))), restore)


def _is_balance(block: Block) -> bool:
    """Whether the block says that two margins are equal, entry by entry."""
    terms = block.operator.terms
    if len(terms) != 2 or any(t.source.axes is None or t.source.rows != block.rows for t in terms):
        return False
    one, other = (term.mix_matrix() for term in terms)
    signs = one.diagonal()
    opposed = (np.abs(signs) == 1).all() and (other.diagonal() == -signs).all()
    return bool(opposed and one.nnz == other.nnz == block.rows and block.is_exact and not block.low.any())


def _margin_rows(program: Program, block: Block, limit: int) -> Iterator[tuple[Ints, Block]]:
    """For each margin, the rows that are a multiple of one entry of it, and the block that says so."""
    layout, written = program.layout, _written(program, block, limit)
    if written is None or not written[0].nnz:
        return
    matrix, axes = written
    rows = np.flatnonzero(np.diff(matrix.indptr))
    starts, lengths = matrix.indptr[rows], np.diff(matrix.indptr)[rows]
    shape = np.array([layout.shape[axis] for axis in axes])
    coords = np.array(np.unravel_index(matrix.indices, tuple(shape)))
    kept = np.minimum.reduceat(coords, starts, axis=1) == np.maximum.reduceat(coords, starts, axis=1)
    even = np.minimum.reduceat(matrix.data, starts) == np.maximum.reduceat(matrix.data, starts)
    whole = even & (matrix.data[starts] != 0) & (lengths == np.where(kept, 1, shape[:, None]).prod(axis=0))
    for pattern in np.unique(kept[:, whole], axis=1).T:
        source = Margin(layout, tuple(axis for axis, keep in zip(axes, pattern, strict=True) if keep))
        alike = np.flatnonzero(whole & (kept == pattern[:, None]).all(axis=0))
        places = np.ravel_multi_index(tuple(coords[:, starts[alike]] * pattern[:, None]), shape**pattern)
        entries, first = np.unique(places, return_index=True)
        own, coefficients = rows[alike[first]], matrix.data[starts[alike[first]]]
        mix = sparse.csr_array((coefficients, entries, np.arange(len(own) + 1)), (len(own), source.rows))
        if not source.is_cells:
            yield own, Block(source.mixed(mix), block.low[own], block.high[own])


def _written(program: Program, block: Block, limit: int) -> tuple[Sparse, Axes] | None:
    """The block's rows over the entries of some margin, if a coarser one may hide in them."""
    (term, *more), layout = block.operator.terms, program.layout
    source = term.source
    if more or not isinstance(layout, FullLayout) or source.zone_axes is not None:
        return None
    if source.axes is not None:
        adds_entries = source.axes and term.mix is not None and term.mix.nnz > block.rows
        return (term.mix, source.axes) if adds_entries else None
    if len(layout.shape) == 1 and block.rows > 1 and block.operator.partition is not None:
        return None  # the total is the only margin, and these are its parts
    return (block.operator.matrix(), layout.all_axes) if source.entries <= limit else None
