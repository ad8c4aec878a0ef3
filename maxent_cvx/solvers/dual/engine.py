"""The engine's front door: presolve, fit, and map back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from maxent_cvx.core import presolve
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import FINEST
from maxent_cvx.solvers.control import OutOfTime
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.fitting import fit, polish
from maxent_cvx.solvers.dual.free_total import Fitter, fit_free_total
from maxent_cvx.solvers.dual.monitor import Monitor, Stall, with_rows
from maxent_cvx.solvers.dual.slices import fit_slices

STEPS = (
    presolve.drop_free_rows,
    presolve.merge_margins,
    presolve.use_known_total,
    presolve.merge_margins,
    presolve.fold_symmetry,
    presolve.fix_cells,
    presolve.merge_equal_columns,
    presolve.tightest_first,
)
TIGHTENINGS = (0.5, 1e-2, 1e-4)  # of the tolerance, for as long as the caller is not satisfied


def attempts(
    program: Program,
    start: Multipliers | None,
    monitor: Monitor,
    *,
    polishing: Answer | None = None,
    in_slices: bool = True,
) -> Iterator[Answer | Stall]:
    """Stalls, and ever closer answers. With `polishing`, only Newton steps from another solver's answer."""
    rewrite = presolve.presolve(program, STEPS)
    has_shares = any(len(block.operator.terms) > 1 for block in program.blocks)
    simpler = rewrite.program
    bounds = RowBounds.of(rewrite.program, has_shares=has_shares)
    start, total = (polishing.multipliers, polishing.table.total) if polishing else (start, None)
    fitter: Fitter = polish if polishing else fit_slices if in_slices else fit
    zero_rows = simpler.split(bounds.zero_rows.astype(float)) if bounds.zero_rows.any() else ()
    for share in TIGHTENINGS:
        tol = max(monitor.tol * share, FINEST)
        # Mapping back and forth evens the multipliers of mirror rows, on which the smallest cells depend.
        first = None if start is None else bounds.allowed(join(rewrite.carry(start)))
        if simpler.homogeneous:
            run = fit_free_total(fitter, simpler, bounds, first, total, tol, monitor)
        else:
            run = fitter(simpler, bounds, first, tol, monitor)
        try:
            monitor.latest = None
            found = yield from with_rows(run, rewrite.multipliers)
        except (OutOfTime, KeyboardInterrupt) as stopped:
            if monitor.latest is not None:
                vars(stopped)["start"] = rewrite.multipliers(simpler.split(monitor.latest))
            raise
        if found is None:
            return
        total = found.table.total if simpler.homogeneous else None
        answer = rewrite.restore(Answer(found.table, simpler.split(found.multipliers), zero_rows=zero_rows))
        start = answer.multipliers
        yield replace(answer, steps=monitor.steps)
        del found, answer  # their memory is needed for the next
