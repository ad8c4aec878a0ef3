"""The closed forms: a million-square product, and each form against CVXPY on the same problem."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import maxent_cvx as mx
from benchmarks.harness import Row, best_time, peak_bytes

SIDE = 100
SOLVERS = ("CLARABEL", "ECOS", "SCS")
SOLVER_SECONDS = {"CLARABEL": {"time_limit": 4}, "SCS": {"time_limit_secs": 4}}
CLOSE = 1e-3  # of the largest cell: a solver that is further off does not count as having solved it


def run() -> Iterator[Row]:
    yield million_square()
    for rule, constraints, options in forms():
        yield against_cvxpy(rule, constraints, options)


def million_square():
    n, rng = 1_000_000, np.random.default_rng(0)
    rows, columns = rng.lognormal(0, 1, n), 2 * rng.lognormal(0, 1, n)
    column = int(columns.argmin())  # the least bound binds, and so do all of the rows'

    def job():
        solution = mx.solve([mx.row_sum() <= rows, mx.col_sum() <= columns])
        return solution.certificate, solution.value(mx.cell(7, column))

    seconds, (certificate, cell) = best_time(job)
    assert abs(cell / (rows[7] * columns[column] / rows.sum()) - 1) < 1e-12
    memory = peak_bytes(job)
    return Row(
        "1,000,000 × 1,000,000 with row and column bounds: solve, certify, read a cell",
        seconds,
        target="2 s and 1 GB",
        met=seconds <= 2 and memory < 1e9,
        notes=f"{memory / 1e6:.0f} MB; residual {certificate.residual:.0e}",
    )


def forms():
    rng = np.random.default_rng(1)
    table = rng.lognormal(0, 1, (SIDE, SIDE)) * rng.lognormal(0, 0.5, (SIDE, 1))
    cube, prior = rng.lognormal(0, 1, (20, 25, 20)), rng.lognormal(0, 1, table.shape)
    rows, columns = table.sum(1), table.sum(0)
    yield "product", [mx.row_sum() <= rows, mx.col_sum() <= 1.1 * columns], {}
    yield "water_fill", [mx.row_sum() <= rows, mx.cells() <= 2 * table], {}
    yield (
        "fixed_diagonal",
        [mx.row_sum() == rows, mx.col_sum() == columns, mx.diagonal() == table.diagonal()],
        {},
    )
    yield "decomposable", [mx.margin(0, 1) == cube.sum(2), mx.margin(1, 2) == cube.sum(0)], {}
    yield "rescaled_prior", [mx.row_sum() == rows], {"prior": prior}


def against_cvxpy(rule, constraints, options):
    """The solvers get our own rescaled model and their default accuracy, which is far below ours."""
    import cvxpy as cp

    seconds, solution = best_time(lambda: mx.solve(constraints, cross_check=False, **options))
    assert solution.rule == rule
    problem, times, notes = mx.Problem(constraints, **options), {}, []
    for solver in (name for name in SOLVERS if name in cp.installed_solvers()):
        compiled, table = problem.to_cvxpy()
        with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
            taken, _ = best_time(partial(compiled.solve, solver=solver, **SOLVER_SECONDS.get(solver, {})), 1)
        if table.value is None:
            notes.append(f"{solver} failed")
            continue
        error = np.abs(table.value - solution.values).max() / solution.values.max()
        notes.append(f"{solver} {taken:.2f} s, off by {error:.0e}")
        if error <= CLOSE:
            times[solver] = taken
    fastest = min(times, key=times.get, default=None)
    return Row(
        f"{rule}, {solution.values.size:,} cells",
        seconds,
        f"CVXPY with {fastest}" if fastest else "CVXPY",
        times.get(fastest),
        notes=f"our residual {solution.certificate.residual:.0e}; {'; '.join(notes)}",
    )
