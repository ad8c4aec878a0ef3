"""Presolve: steps that each rewrite a program into a simpler one and map its answer back."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from maxent_cvx.core.presolve.equal_columns import merge_equal_columns
from maxent_cvx.core.presolve.fixed_cells import fix_cells
from maxent_cvx.core.presolve.free_rows import drop_free_rows
from maxent_cvx.core.presolve.known_total import use_known_total
from maxent_cvx.core.presolve.margins import merge_margins
from maxent_cvx.core.presolve.order import tightest_first
from maxent_cvx.core.presolve.rewrite import Rewrite
from maxent_cvx.core.presolve.symmetry import fold_symmetry
from maxent_cvx.core.program import Program

__all__ = [
    "Rewrite",
    "drop_free_rows",
    "fix_cells",
    "fold_symmetry",
    "merge_equal_columns",
    "merge_margins",
    "presolve",
    "tightest_first",
    "use_known_total",
]

Step = Callable[[Program], Rewrite | None]


def presolve(program: Program, steps: Iterable[Step]) -> Rewrite:
    """Apply each step that applies, in order."""
    done = Rewrite(program, lambda multipliers: multipliers)
    for step in steps:
        rewrite = step(done.program)
        done = done if rewrite is None else done.then(rewrite)
    return done
