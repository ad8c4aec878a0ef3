"""Whether anything limits the total, which G and a relative shape need in order to have a best table."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import islice, product

import numpy as np

from maxent_cvx.analysis.conflicts.linear import merge
from maxent_cvx.analysis.diagnosis import Effort, diagnose
from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.certificate import residual
from maxent_cvx.core.priors import LinearPrior
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tables import CellTable
from maxent_cvx.core.tolerances import NEGLIGIBLE
from maxent_cvx.errors import ModelError, UnboundedError, listing
from maxent_cvx.limits import MAX_STORED_CELLS
from maxent_cvx.model.align import cell_name
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import setting
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver
from maxent_cvx.solvers.ties import largest_multiple, tying_shape

SHOWN = 5
SAMPLES = (20_000, 200_000)  # cells
MOST_ENTRIES = 1_000_000  # in the matrix of the linear program


def require_bounded(statement: Statement, program: Program, clock: Clock) -> None:
    """Raise UnboundedError if the table can grow for ever and gain by it, or InfeasibleError if there is no table."""
    if (caps := program.box[1]) is not None and caps.min(initial=0) < 0:  # no total can be searched for
        diagnose(statement, program, (), (), Effort.CELLS, NEGLIGIBLE, clock)
    is_limited = any(b.operator.is_partition and b.high.max() < np.inf for b in program.blocks)
    if is_limited or program.custom or not program.homogeneous:
        return
    if statement.objective == "relative_shape":
        message = _open_shape(program)
    elif _has_only_margins(program):
        message = _open_margins(statement, program)
    else:
        message = _open_cells(statement, program, clock)
    if message:
        rays: tuple[Multipliers, ...] = ()
        while more := diagnose(statement, program, rays, (), Effort.FULL, NEGLIGIBLE, clock):
            rays += more
        raise UnboundedError(message)


def require_positive_total(statement: Statement, program: Program) -> None:
    """Where no table was found: one that strays from the prior's shape costs in proportion to its total."""
    if statement.objective == "relative_shape" and program.total_block is None and not program.custom:
        empty = CellTable(program.layout, np.zeros(program.layout.size))
        if residual(program, empty) == 0:
            raise ModelError(
                "Nothing keeps the total above 0, and no table in the shape of the prior meets the constraints, so the "
                f"most likely table is empty. Give the total, or leave out {setting('objective', 'relative_shape')}."
            )


def _limiting(block: Block) -> Floats:
    """1 for each row that puts a limit on all the cells that it reads, and 0 for the others."""
    return np.where(np.isfinite(block.high) & block.operator.nonnegative_rows, 1.0, 0.0)


def _open_shape(program: Program) -> str | None:
    """Only the prior's own shape can grow without straying from the prior."""
    shape = tying_shape(program)
    if shape is None or largest_multiple(_directions(program), shape) < math.inf:
        return None
    return (
        "Nothing limits the total: the table can grow for ever in the shape of the prior, so none is the most likely. "
        f"Give the total or an upper bound on it, or leave out {setting('objective', 'relative_shape')} to let the "
        "prior's size count."
    )


def _has_only_margins(program: Program) -> bool:
    sources = [term.source for block in program.blocks for term in block.operator.terms]
    return (
        program.prior.is_uniform
        and program.box[1] is None
        and all(source.axes is not None and len(source.axes) < 2 for source in sources)
        and all(block.operator.nonnegative for block in program.blocks)
    )


def _open_margins(statement: Statement, program: Program) -> str | None:
    """With only limits on one-axis margins, the open cells are a product of labels, and the table is never read."""
    is_open = [np.ones(size, bool) for size in program.layout.shape]
    if program.symmetric:
        is_open[1] = is_open[0]
    for block in program.blocks:
        for term in block.operator.terms:  # a limit on the total closes every label
            is_open[(term.source.axes or (0,))[0]] &= term.unmixed(_limiting(block)) == 0
    free = [np.flatnonzero(labels) for labels in is_open]
    first = islice(product(*(labels[:SHOWN] for labels in free)), SHOWN)
    return _message([cell_name(statement.axes, cell) for cell in first], math.prod(map(len, free)))


def _open_cells(statement: Statement, program: Program, clock: Clock) -> str | None:
    if program.layout.size > MAX_STORED_CELLS:
        return None
    free = np.isinf(program.cell_limits()[1]) & (program.adjoint([_limiting(b) for b in program.blocks]) == 0)
    # A direction among some of the cells is one among all, and a random few usually hold one.
    order = np.random.default_rng(0).permutation(np.flatnonzero(free))
    directions = _directions(program)
    for count in sorted({min(count, len(order)) for count in (*SAMPLES, len(order))} - {0}):
        some = np.zeros(len(free), bool)
        some[order[:count]] = True
        some |= program.layout.mirrored(some, False) if program.symmetric else False
        among = replace(directions, prior=LinearPrior(1.0 * some), cell_blocks=())
        if (cells := _growing(among, some, clock)).size:
            return _message(list(map(statement.cell_name, cells[:SHOWN])), len(cells))
    return None


def _growing(directions: Program, free: Bools, clock: Clock) -> Ints:
    """The cells of a direction in which the table can grow. It is checked before it is believed."""
    # A row with no negative weight either limits its cells, which are then not free, or never holds any back.
    mixed = np.concatenate([np.zeros(0, bool), *(~b.operator.nonnegative_rows for b in directions.blocks)])
    merged = merge(directions, MOST_ENTRIES, mixed)
    if merged is None:
        return np.zeros(0, np.intp)
    growing = free & (merged.column < 0)
    if not growing.any():
        ones = np.ones(len(merged.upper))
        point = np.maximum(LinearSolver(replace(merged, upper=ones), clock).minimise(-ones).point, 0)
        value, size = merged.matrix @ point, abs(merged.matrix) @ point
        if (np.abs(value - np.clip(value, merged.low, merged.high)) <= NEGLIGIBLE * size).all():
            growing = merged.cells(point) > 0
    return np.flatnonzero(growing)


def _directions(program: Program) -> Program:
    """The program that a change must meet to be added to a table any number of times: each bound becomes 0."""

    def zeroed(side: Floats) -> Floats:
        return np.where(np.isinf(side), side, 0.0)

    return replace(
        program,
        blocks=tuple(replace(b, low=zeroed(b.low), high=zeroed(b.high)) for b in program.blocks),
        cell_blocks=tuple(replace(b, low=zeroed(b.low), high=zeroed(b.high)) for b in program.cell_blocks),
    )


def _message(names: list[str], count: int) -> str | None:
    if not count:
        return None
    cells = f"the cell {names[0]}" if count == 1 else f"the cells {listing(names, count, SHOWN)}"
    return (
        f"Nothing limits {cells}, so the total can grow for ever and no table is the most likely. Give the total, "
        f"an upper bound on a sum that includes {'it' if count == 1 else 'them'}, or a prior in the answer's units."
    )
