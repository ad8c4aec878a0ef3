"""Plain `near`: the measurements move as little as possible, in Σ (change / sd)², and are then met exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_cvx.core.certificate import residual
from maxent_cvx.core.least_moves import certify_moves
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.presolve.totals import Agreement
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.proof import reduced_to_face
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.core.tolerances import LEAST_MOVES, UNMOVED
from maxent_cvx.driver.search import SolveLoop, Task, search
from maxent_cvx.errors import ConvergenceError, InfeasibleError, error_size
from maxent_cvx.options import setting
from maxent_cvx.solvers import conic, dual
from maxent_cvx.solvers.control import Declined, OutOfTime

# The ranges of weights that are fitted at once, in the order tried (see dual.nearest). A wide range lets round-off
# in the precise measurements drown the loose ones, which at 1e12 the certificate no longer sees. A narrow one takes
# more stages, each as dear as a solve.
WINDOWS = (1e6, 1e3, 1e9)
LARGE_FROM = 500  # cells, from which a quick attempt comes first: one wide stage, with some outliers
OUTLIERS = 0.02


def reconciled(task: Task, agreement: Agreement) -> Outcome:
    agreed = agreement.program
    pairs = zip(task.statement.program.blocks, agreement.program.blocks, strict=True)
    program = replace(agreed, blocks=tuple(new if old.sd is None else old for old, new in pairs))
    if not program.sds.any():
        return search(task, _exact(agreed))
    # If agreeing totals are all that sums of separate cells lack, scaling shows it within a few sweeps.
    # Targets that are all 0 are tried as they are too, since they give the interior-point method no scale.
    measured = [block for block in program.blocks if block.sd is not None]
    is_quick = all(b.operator.partition for b in measured) or not any(
        b.low[b.low == b.high].any() for b in measured
    )
    if is_quick and not program.custom:
        try:
            outcome = search(replace(task, patience=1), _exact(agreed))
        except OutOfTime:
            raise
        except (ConvergenceError, InfeasibleError):
            pass
        else:
            moves = certify_moves(
                program, outcome.answer.table, agreement.prices or program.split(0 * program.sds)
            )
            if moves <= task.options.tol:
                return replace(outcome, certificate=replace(outcome.certificate, moves=moves))
    loop = SolveLoop(task, program)
    loop.screen()
    remedy = f"Give {setting('prior_sd')}, which weighs the measurements against the prior."
    program.layout.require_in_memory("Plain near, where more must move than the totals of margins,", remedy)
    return (
        loop.first(lambda: _by_conic(loop) if program.custom else _by_dual(loop), "least-squares")
        or loop.give_up()
    )


def _by_dual(loop: SolveLoop) -> Iterator[Outcome | dual.Stall]:
    """Moves that only just pass may be magnified in small sums, so they wait while the other windows are tried."""
    quick = [(WINDOWS[2], OUTLIERS)] if loop.program.layout.size >= LARGE_FROM else []
    waiting = []
    for window, outliers in (*quick, *((window, 0.0) for window in WINDOWS)):
        for event in _in_windows(loop, window, outliers):
            if isinstance(event, Outcome) and (event.certificate.moves or 0) > LEAST_MOVES / 10:
                waiting.append(event)
            else:
                yield event
    yield from sorted(waiting, key=lambda outcome: outcome.certificate.moves or 0)


def _in_windows(loop: SolveLoop, window: float, outliers: float) -> Iterator[Outcome | dual.Stall]:
    """Measurements that are far more precise than the rest are settled first, and are then as good as exact."""
    program, stages, sds = loop.detection.face, [], loop.program.sds
    while True:
        found = yield from dual.nearest(
            program, program.split(1 - np.sign(sds)), window, outliers, loop.task.monitor
        )
        if found is None:
            return
        stages.append((program, found.prices, found.settled))
        program = _moved(program, found.table, found.settled)
        if not program.sds.any():
            break
        if outliers:
            return
    program = _moved(loop.detection.face, found.table, program.split(sds))
    rays, face = loop.detection.forcing, program
    for ray in found.rays:
        with np.errstate(all="ignore"):
            smaller = reduced_to_face(face, ray)
        # The table lies inside all that the moved targets allow, so a ray that excludes it is spoilt by round-off.
        if smaller is not None and residual(smaller, found.table) <= LEAST_MOVES:
            rays, face = (*rays, ray), smaller
    for outcome in _solved(loop, program, rays):
        moves = max(certify_moves(stage, outcome.answer.table, *prices) for stage, *prices in stages)
        if (certificate := replace(outcome.certificate, moves=moves)).passed:
            yield replace(outcome, certificate=certificate)
        loop.reasons.append(f"the moves of the near targets were the least only to {error_size(moves)}")


def _by_conic(loop: SolveLoop) -> Iterator[Outcome]:
    """Only a conic solver takes custom constraints, so the moves have its accuracy."""
    cells = conic.nearest_table(loop.program, loop.task.options.solver, loop.task.monitor.clock)
    if isinstance(cells, Declined):
        loop.reasons.append(cells.reason)
    else:
        program = loop.program
        yield from _solved(
            loop, _moved(program, CellTable(program.layout, cells), program.split(program.sds))
        )


def _solved(loop: SolveLoop, moved: Program, rays: tuple[Multipliers, ...] = ()) -> Iterator[Outcome]:
    pairs = zip(loop.program.blocks, moved.blocks, strict=True)
    blocks = tuple(stated if stated.sd is None else replace(new, sd=None) for stated, new in pairs)
    try:
        yield search(loop.task, replace(loop.program, blocks=blocks), rays)
    except OutOfTime:
        raise
    except (ConvergenceError, InfeasibleError):  # the moved targets are ours, and so is their conflict
        loop.reasons.append("the moved targets only just fit")


def _exact(program: Program) -> Program:
    return replace(program, blocks=tuple(replace(block, sd=None) for block in program.blocks))


def _moved(program: Program, table: Table, settled: Multipliers) -> Program:
    """These measurements become exact at the table's values, or at their targets if that is the same."""
    blocks = list(program.blocks)
    for k, (block, rows) in enumerate(zip(blocks, settled, strict=True)):
        if block.sd is not None:
            values = table.read(block.operator)
            sizes = np.where(block.low == 0, table.magnitude(block.operator), np.abs(block.low))
            moves = (rows > 0) & (np.abs(values - block.low) > UNMOVED * sizes)
            low, high = (np.where(moves, values, side) for side in (block.low, block.high))
            blocks[k] = replace(block, low=low, high=high, sd=block.sd * (rows == 0))
    return replace(program, blocks=tuple(blocks))
