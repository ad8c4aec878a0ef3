"""`near`: the measurements move as little as possible, in Σ (change / sd)², and are then met exactly."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.diagnosis import Effort, diagnose
from maxent_cvx.arrays import Floats
from maxent_cvx.core.outcome import Move, Outcome
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.errors import ConvergenceError, InfeasibleError
from maxent_cvx.pipeline.inquiry import Job
from maxent_cvx.pipeline.search import CONIC_FALLBACK_UP_TO, search
from maxent_cvx.solvers import dual
from maxent_cvx.solvers.control import Declined, OutOfTime

UNMOVED = 1e-11  # a change below this share of a target is rounding


def has_measurements(program: Program) -> bool:
    return any(block.sd is not None for block in program.blocks)


def reconciled(job: Job) -> Outcome:
    program = job.statement.program
    if not any(block.sd is not None and block.sd.any() for block in program.blocks):
        return search(job, _moved(program, [block.low for block in program.blocks]))
    # Making the totals agree is the least that any reconciliation does. If that is enough, it is the best.
    try:
        return _solved(job, _with_equal_totals(program), hasty=True)
    except OutOfTime:
        raise
    except (ConvergenceError, InfeasibleError):
        pass
    for table in _nearest_tables(job):
        with suppress(InfeasibleError):  # the moved targets are not the user's, so neither is their conflict
            return _solved(job, [_achieved(block, table) for block in program.blocks], hasty=False)
    _require_consistent(job, (), Effort.FULL)
    raise ConvergenceError(
        "The near targets could not be reconciled, and no conflict could be proved in the rest. Check for sds "
        "that differ by many orders of magnitude: give an sd of 0 to a measurement that is as good as exact."
    )


def _solved(job: Job, targets: list[Floats], *, hasty: bool) -> Outcome:
    outcome = search(job, _moved(job.statement.program, targets), hasty=hasty)
    return replace(outcome, moved=tuple(_moves(job, outcome.program)))


def _moved(program: Program, targets: list[Floats]) -> Program:
    """The program with each measurement as an equality at its new target."""
    blocks = list(program.blocks)
    for k, (block, new) in enumerate(zip(blocks, targets, strict=True)):
        if block.sd is not None:
            low, high = (np.where(block.sd > 0, new, side) for side in (block.low, block.high))
            blocks[k] = Block(block.operator, low, high)
    return replace(program, blocks=tuple(blocks))


def _with_equal_totals(program: Program) -> list[Floats]:
    """The least moves that give the same total to all blocks that cover the table."""
    targets = [block.low for block in program.blocks]
    covering = {k: b for k, b in enumerate(program.blocks) if b.gives_total}
    unit = max(float(b.sd.max(initial=0)) for b in program.blocks if b.sd is not None)
    variances = {k: (b.sd / unit) ** 2 for k, b in covering.items() if b.sd is not None and b.sd.any()}
    totals = {k: math.fsum(block.low) for k, block in covering.items()}
    exact = [total for k, total in totals.items() if k not in variances]
    if variances:
        weights = [1 / variance.sum() for variance in variances.values()]
        agreed = exact[0] if exact else np.average([totals[k] for k in variances], weights=weights)
        for k, variance in variances.items():
            if abs(agreed - totals[k]) > UNMOVED * abs(agreed):
                targets[k] = targets[k] + variance / variance.sum() * (agreed - totals[k])
    return targets


def _nearest_tables(job: Job) -> Iterator[Table]:
    program, options = job.statement.program, job.options
    _require_consistent(job, (), Effort.MARGINS)
    if options.method != "conic" and not program.custom:
        run = dual.nearest_table(program, job.monitor)
        try:
            while True:
                _require_consistent(job, next(run).hints, Effort.CELLS)
        except StopIteration as stop:
            if stop.value is not None:
                yield stop.value
    if options.method == "conic" or program.custom or program.layout.size <= CONIC_FALLBACK_UP_TO:
        from maxent_cvx.solvers import conic

        _require_consistent(job, (), Effort.FULL)
        cells = conic.nearest_table(program, options.solver, job.monitor.clock)
        if not isinstance(cells, Declined):
            yield CellTable(program.layout, cells)


def _require_consistent(job: Job, hints: tuple[Multipliers, ...], effort: Effort) -> None:
    """Raise any conflict among the constraints that may not move."""
    program = job.statement.program
    soft = [np.zeros(b.rows, dtype=bool) if b.sd is None else b.sd > 0 for b in program.blocks]
    blocks = tuple(
        Block(block.operator, np.where(rows, -np.inf, block.low), np.where(rows, np.inf, block.high))
        for block, rows in zip(program.blocks, soft, strict=True)
    )
    hints = tuple(tuple(y * ~rows for y, rows in zip(hint, soft, strict=True)) for hint in hints)
    diagnose(
        job.statement, replace(program, blocks=blocks), (), hints, effort, job.options.tol, job.monitor.clock
    )


def _achieved(block: Block, table: Table) -> Floats:
    """A block's values, but exactly its target or 0 where they are that to within rounding."""
    if block.sd is None:
        return block.low
    values, target = table.read(block.operator), np.where(block.sd > 0, block.low, 0.0)
    values = np.where(np.abs(values) <= UNMOVED * np.abs(target), 0.0, values)
    return np.where(np.abs(values - target) <= UNMOVED * table.magnitude(block.operator), target, values)


def _moves(job: Job, moved: Program) -> Iterator[Move]:
    statement = job.statement
    for origin, before, after in zip(statement.origins, statement.program.blocks, moved.blocks, strict=True):
        if before.sd is not None:
            for row in np.flatnonzero(after.low != before.low).tolist():
                target, value = float(before.low[row]), float(after.low[row])
                change = value - target
                yield Move(
                    origin.name,
                    origin.rows.labels(row),
                    target,
                    value,
                    change,
                    change / float(before.sd[row]),
                )
