"""The engine's front door: presolve, fit, and map back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from maxent_cvx.core.presolve import (
    Rewrite,
    fix_cells,
    fold_symmetry,
    level_totals,
    merge_margins,
    presolve,
    tightest_first,
    use_known_total,
)
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.tables import Answer
from maxent_cvx.solvers.dual.bounds import Bounds
from maxent_cvx.solvers.dual.fitting import fit, polish
from maxent_cvx.solvers.dual.free_total import Fitter, fit_free_total
from maxent_cvx.solvers.dual.monitor import Monitor, Result, Run, Stall

STEPS = (merge_margins, use_known_total, merge_margins, fold_symmetry, fix_cells, tightest_first)
TIGHTENINGS = (0.5, 1e-2, 1e-4)  # of the tolerance, for as long as the caller is not satisfied
FINEST = 2e-15


def attempts(
    program: Program, start: Multipliers | None, monitor: Monitor, *, polishing: Answer | None = None
) -> Iterator[Answer | Stall]:
    """Stalls, and ever closer answers. With `polishing`, only Newton steps from another engine's answer."""
    rewrite = presolve(program, (partial(level_totals, most=monitor.tol), *STEPS))
    has_shares = any(len(block.operator.terms) > 1 for block in program.blocks)
    simpler, bounds = rewrite.program, Bounds.of(rewrite.program, has_shares=has_shares)
    start, total = (polishing.multipliers, polishing.table.total) if polishing else (start, None)
    first = None if start is None else bounds.allowed(join(rewrite.carry(start)))
    fitter: Fitter = polish if polishing else fit
    for share in TIGHTENINGS:
        tol = max(monitor.tol * share, FINEST)
        if simpler.own_scale:
            run = fit_free_total(fitter, simpler, bounds, first, total, tol, monitor)
        else:
            run = fitter(simpler, bounds, first, tol, monitor)
        found = yield from restored(run, rewrite)
        if found is None:
            return
        first, total = found.multipliers, found.table.total if simpler.own_scale else None
        yield rewrite.restore(
            Answer(found.table, simpler.split(first + bounds.emptying), steps=monitor.steps)
        )
        del found  # its memory is needed for the next


def restored(run: Run[Result], rewrite: Rewrite) -> Run[Result]:
    """The run with its hints on the original rows. Overflow is the engine's to handle, so it raises no warning."""
    while True:
        try:
            with np.errstate(all="ignore"):
                stall = next(run)
                ray = None if stall.ray is None else rewrite.multipliers(stall.ray)
                stall = replace(stall, hints=tuple(map(rewrite.multipliers, stall.hints)), ray=ray)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        yield stall
