"""The first stage of `near`: a table whose measurements are as close to their targets as the rest allows.

Each round minimises the squared misses plus a small multiple of the divergence from the last round's table.
That is the proximal method with an entropy, and a round is the usual F with soft rows.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from maxent_cvx.core.presolve import fold_symmetry, presolve
from maxent_cvx.core.program import Prior, Program, join
from maxent_cvx.core.tables import CellTable, Table
from maxent_cvx.solvers.dual.bounds import TINY, Bounds
from maxent_cvx.solvers.dual.driver import restored
from maxent_cvx.solvers.dual.fitting import data_size
from maxent_cvx.solvers.dual.monitor import End, Monitor, Run
from maxent_cvx.solvers.dual.newton import Newton

MOST_ROUNDS = 40
STIFFENING = 10.0
SETTLED = 1e-12  # the relative change of every measurement in a last round


def nearest_table(program: Program, monitor: Monitor) -> Run[Table | None]:
    rewrite = presolve(program, [fold_symmetry])
    table = yield from restored(_rounds(_flat(rewrite.program), monitor), rewrite)
    return None if table is None else rewrite.table(table)


def _flat(program: Program) -> Program:
    """Only the prior's zeros matter here, and an even prior is the easiest to fit."""
    size = program.layout.size
    program.layout.require_storable()
    level = math.log(abs(data_size(program)) / max(size, 1))
    return replace(
        program, prior=Prior(program.prior.possible(size).astype(float), False, level), own_scale=False
    )


def _rounds(program: Program, monitor: Monitor) -> Run[Table | None]:
    sd = join([np.zeros(block.rows) if block.sd is None else block.sd for block in program.blocks])
    soft, hard = sd > 0, Bounds.of(program)
    targets = join([block.low for block in program.blocks])
    bounds = Bounds(
        np.where(soft, targets, hard.low), np.where(soft, targets, hard.high), hard.emptying * ~soft
    )
    newton = Newton(program, bounds, monitor)
    newton.removed += np.where(soft, np.abs(targets), 0)  # a row that moves to 0 keeps its size
    point = newton.start(np.zeros(len(sd)), cold=False)
    variance = (sd / sd.max()) ** 2
    # The stiffest row starts about as soft as the cells are.
    stiffness = np.maximum(newton.stack.squares(point.cells.values), TINY)
    weight = float((stiffness / variance)[soft & (stiffness > TINY)].min(initial=np.inf))
    weight = weight if math.isfinite(weight) else 1.0
    change, newton.radius = 1.0, math.inf  # λ grows as the rows stiffen, and empties cells as it does
    for done in range(MOST_ROUNDS):
        newton.softness, before = weight * variance / STIFFENING**done, point.values
        tol, damping = max(change**2 / 1e4, SETTLED / 10), 1e-3 / STIFFENING**done
        point, end = yield from newton.solve(point, tol, 6, damping)
        if end is End.STUCK:
            return None
        sizes = newton.stack.magnitude(point.cells.values) + newton.removed
        change = min(float((np.abs(point.values - before) / np.maximum(sizes, 1e-6 * sd))[soft].max()), 1.0)
        if change <= SETTLED and tol < SETTLED:
            return CellTable(program.layout, newton.response.exact(point.cells))
        point = replace(point, multipliers=np.zeros(len(sd)))
    return None
