"""Joint distributions of two continuous marginals, against the same grid in CVXPY."""

import time
import warnings
from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from scipy import stats

import maxent_cvx as mx
from benchmarks.harness import Row, best_time
from maxent_cvx.joint.fits import solve_on
from maxent_cvx.joint.structure import Group

PEER_SECONDS = 6
PAIRS = {
    "gamma and beta": (stats.gamma(2), stats.beta(2, 5), 0.6),
    "two exponentials": (stats.expon(), stats.expon(), 0.9),
    "two Student t(5)": (stats.t(5), stats.t(5), 0.7),
}
SOLVERS = {
    "Clarabel": {"solver": "CLARABEL", "time_limit": PEER_SECONDS},
    "Clarabel's shorter steps": {"solver": "CLARABEL", "time_limit": PEER_SECONDS, "max_step_fraction": 0.8},
    "ECOS": {"solver": "ECOS", "max_iters": 50},
    "SCS": {"solver": "SCS", "eps": 1e-7, "time_limit_secs": PEER_SECONDS},
}


def in_cvxpy(axes, correlation, solver):
    """λ of the standardised variables. The table is scaled to a mean cell of 1, which conic solvers need."""
    rows, columns = axes
    scale = len(rows) * len(columns)
    table = cp.Variable((len(rows), len(columns)))
    moment = rows.nodes @ table @ columns.nodes == scale * correlation
    margins = [
        cp.sum(table, axis=1) == scale * rows.weights,
        cp.sum(table, axis=0) == scale * columns.weights,
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            cp.Problem(cp.Maximize(cp.sum(cp.entr(table))), [*margins, moment]).solve(**SOLVERS[solver])
        except cp.SolverError:
            return np.nan
    return np.nan if moment.dual_value is None else float(moment.dual_value)


def solving(name, a, b, correlation):
    """Our time includes choosing the grid and checking between its nodes. CVXPY is handed the final grid."""
    ours, joint = best_time(lambda: mx.joint_distribution([a, b], correlation=correlation))
    assert (
        abs(joint.expect(lambda x, y: (x - a.mean()) * (y - b.mean())) / (a.std() * b.std()) - correlation)
        < 1e-6
    )
    axes, multiplier = joint._answer.law.factors[0].axes, joint.multipliers[0, 1] * a.std() * b.std()
    group = Group(joint._knowledge, (0, 1))
    table_alone = best_time(lambda: solve_on(group, axes))[0]
    peers = {}
    for solver in SOLVERS:
        start = time.perf_counter()
        error = abs(in_cvxpy(axes, correlation, solver) / multiplier - 1)
        peers[solver] = (time.perf_counter() - start, error)
    accurate = {solver: seconds for solver, (seconds, error) in peers.items() if error < 1e-3}
    best = min(accurate, key=accurate.get, default=None)
    others = "; ".join(
        f"{solver} {seconds:.2f} s, " + ("failed" if np.isnan(error) else f"λ off by {error:.0e}")
        for solver, (seconds, error) in peers.items()
    )
    return Row(
        f"{name}, correlation {correlation}, {len(axes[0])} × {len(axes[1])} grid",
        ours,
        f"CVXPY with {best}" if best else "CVXPY, which did not find λ in the time allowed",
        accurate.get(best),
        "50× faster, about 0.1 s",
        accurate[best] >= 50 * ours if best else None,
        f"error estimate {joint.error_estimate:.0e}; ours on the finished grid {table_alone:.3f} s; {others}",
    )


def sampling(a, b, correlation):
    joint = mx.joint_distribution([a, b], correlation=correlation)
    seconds, samples = best_time(lambda: joint.rvs(1_000_000, 0), repeats=3)
    found = np.corrcoef(samples.T)[0, 1]
    assert abs(found - correlation) < 0.003
    job = "a million samples of gamma and beta"
    return Row(job, seconds, target="about 1 s", met=seconds < 1.5, notes=f"sample correlation {found:.4f}")


def run() -> Iterator[Row]:
    for name, pair in PAIRS.items():
        yield solving(name, *pair)
    yield sampling(*PAIRS["gamma and beta"])
