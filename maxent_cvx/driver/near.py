"""Plain `near`: the measurements move as little as possible, in Σ (change / sd)², and are then met exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.least_moves import certify_moves
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.presolve.totals import Agreement
from maxent_cvx.core.program import Block, Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import UNMOVED
from maxent_cvx.driver.search import SolveLoop, Task, search
from maxent_cvx.errors import ConvergenceError, InfeasibleError, error_size
from maxent_cvx.solvers import conic, dual
from maxent_cvx.solvers.control import Declined, OutOfTime


def reconciled(task: Task, agreement: Agreement) -> Outcome:
    agreed, pairs = (
        agreement.program,
        zip(task.statement.program.blocks, agreement.program.blocks, strict=True),
    )
    program = replace(agreed, blocks=tuple(new if old.sd is None else old for old, new in pairs))
    if not program.sds.any():
        return search(task, _exact(agreed))
    # If agreeing totals are all that sums of separate cells lack, scaling shows it within a few sweeps.
    if all(block.sd is None or block.operator.partition for block in program.blocks) and not program.custom:
        try:
            outcome = search(replace(task, patience=1), _exact(agreed))
        except OutOfTime:
            raise
        except (ConvergenceError, InfeasibleError):
            pass
        else:
            moves = certify_moves(
                program, outcome.answer.table, [agreement.prices] if agreement.prices else []
            )
            if moves <= task.options.tol:
                return replace(outcome, certificate=replace(outcome.certificate, moves=moves))
    loop = SolveLoop(task, program)
    loop.screen()
    return (
        loop.first(lambda: _by_conic(loop) if program.custom else _by_dual(loop), "least-squares")
        or loop.give_up()
    )


def _by_dual(loop: SolveLoop) -> Iterator[Outcome | dual.Stall]:
    task, face = loop.task, loop.detection.face
    found = yield from dual.nearest(face, task.monitor)
    if found is None:
        return
    rays = (*loop.detection.forcing, found.ray)
    for outcome in _solved(loop, replace(task, start=found.start), found.table, rays):
        moves = certify_moves(face, outcome.answer.table, found.stages)
        if moves <= outcome.certificate.tol:
            yield replace(outcome, certificate=replace(outcome.certificate, moves=moves))
        loop.reasons.append(f"the moves of the near targets were the least only to {error_size(moves)}")


def _by_conic(loop: SolveLoop) -> Iterator[Outcome]:
    """Only a conic solver takes custom constraints, so the moves have its accuracy."""
    cells = conic.nearest_table(loop.program, loop.task.options.solver, loop.task.monitor.clock)
    if isinstance(cells, Declined):
        loop.reasons.append(cells.reason)
    else:
        yield from _solved(loop, loop.task, CellTable(loop.program.layout, cells))


def _solved(
    loop: SolveLoop, task: Task, table: Table, rays: tuple[tuple[Floats, ...], ...] = ()
) -> Iterator[Outcome]:
    """The most likely table with the same measured sums as this one."""
    blocks = (block if block.sd is None else _moved(block, table) for block in loop.program.blocks)
    try:
        yield search(task, _exact(replace(loop.program, blocks=tuple(blocks))), rays)
    except InfeasibleError:  # the moved targets are not the user's, so neither is their conflict
        loop.reasons.append("the moved targets only just fit")


def _exact(program: Program) -> Program:
    return replace(program, blocks=tuple(replace(block, sd=None) for block in program.blocks))


def _moved(block: Block, table: Table) -> Block:
    """At the table's values, but exactly at its target where they are that to within round-off."""
    values = table.read(block.operator)
    moves = (block.sd > 0) & (np.abs(values - block.low) > UNMOVED * table.magnitude(block.operator))
    return replace(block, low=np.where(moves, values, block.low), high=np.where(moves, values, block.high))
