"""What constraints imply but no row states: the total that caps refer to, and a positive whole for shares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.conflict import Member
from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.arrays import Bools
from maxent_cvx.core.operators import Margin, Operator, selection
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.model.statement import Statement

POSITIVE = Member("a whole above 0", (), "positive", None, "shape", None)


def with_total_put_in(statement: Statement, program: Program) -> Statement | None:
    """The same with each set of rows like `cells() <= total() / 100` as bounds on cells, if the total is known."""
    blocks = list(program.blocks)
    cell_blocks = list(program.cell_blocks)
    origins = statement.cell_origins
    for k, block in enumerate(program.blocks if program.fixed_total else ()):
        own, *total = sorted(block.operator.terms, key=lambda term: term.source.axes == ())
        if [t.source.axes for t in total] != [()] or not (own.source.is_cells or own.source.is_written_out):
            continue
        matrix = own.mix_matrix() @ own.source.matrix()
        if (np.diff(matrix.indptr) == 1).all() and np.unique(matrix.indices).size == block.rows:
            part = total[0].mixed(np.array([program.fixed_total]))
            ends = [side / matrix.data for side in block.less(part)]
            if statement.origins[k].constraint.kind != "proportional_to":
                cell_blocks.append(CellBlock(matrix.indices, np.minimum(*ends), np.maximum(*ends)))
                blocks[k] = _only(block, False)
                origins = (*origins, replace(statement.origins[k], coefficients=matrix.data))
    if origins is statement.cell_origins:
        return None
    plain = replace(program, blocks=tuple(blocks), cell_blocks=tuple(cell_blocks))
    return replace(statement, program=plain, cell_origins=origins)


def with_total_member(statement: Statement, program: Program, evidence: Evidence) -> Evidence:
    """The evidence from `with_total_put_in`, with the total as a member if a bound rests on it."""
    if program.total_block is None or all(b.block < len(program.cell_blocks) for b in evidence.bounds):
        return evidence
    name = statement.origins[program.total_block].name
    return replace(evidence, implied=(Member(name, (), "total", program.fixed_total, "shape", None),))


def with_positive_wholes(statement: Statement, table: Table | None) -> Iterator[Program]:
    """Programs of shares alone that are likely to conflict, each with a last row that asks for a whole above 0."""
    program = statement.program
    shares = [origin.constraint.kind == "proportional_to" for origin in statement.origins]

    def asking(kept: Sequence[Bools | bool], whole: Operator) -> Program:
        blocks = *map(_only, program.blocks, kept), Block(whole, np.ones(1), np.full(1, np.inf))
        zeros = [
            CellBlock(b.positions, np.array(0.0), np.where(b.high == 0, 0, np.inf))
            for b in program.cell_blocks
        ]
        return replace(program, blocks=blocks, cell_blocks=tuple(zeros))

    if table is not None and any(shares) and table.total == 0:
        yield asking(shares, Margin(program.layout, ()))
    for k, origin in enumerate(statement.origins if table is None else ()):
        empty, operator = origin.empty, program.blocks[k].operator
        if empty is not None and not empty.size and any((b.high == 0).any() for b in program.cell_blocks):
            # The classes are read by themselves, as in a row their weights may cancel against their shares.
            allowed = CellTable(program.layout, (~program.is_impossible(None)).astype(float))
            classes = statement.bind(origin.constraint.expression).operator
            empty = np.flatnonzero((allowed.magnitude(classes) == 0) & (allowed.magnitude(operator) > 0))
        if empty is not None and empty.size:
            kept = [(np.arange(b.rows) == empty[0]) & (j == k) for j, b in enumerate(program.blocks)]
            # Term by term, the size of a row is its class plus its share of the whole.
            yield asking(kept, operator.absolute().mixed(selection(empty[:1], operator.rows)))


def plain_sums(program: Program) -> Program:
    """The program with bounds only on those rows that add up separate cells."""
    return replace(program, blocks=tuple(_only(b, b.operator.partition is not None) for b in program.blocks))


def _only(block: Block, rows: Bools | bool) -> Block:
    return Block(block.operator, np.where(rows, block.low, -np.inf), np.where(rows, block.high, np.inf))
