"""Joint distributions of two continuous marginals, against the same grid in CVXPY, and of many, against a copula."""

import multiprocessing
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
from scipy import stats

import maxent_cvx as mx
from benchmarks.harness import Row, best_time
from maxent_cvx.joint.fits import solve_on

PEER_SECONDS = 6
PAIRS = {
    "gamma and beta": (stats.gamma(2), stats.beta(2, 5), 0.6),
    "two exponentials": (stats.expon(), stats.expon(), 0.9),
    "two Student t(5)": (stats.t(5), stats.t(5), 0.7),
}
SOLVERS = {
    "Clarabel": {"solver": "CLARABEL"},
    "Clarabel's shorter steps": {"solver": "CLARABEL", "max_step_fraction": 0.8},
    "ECOS": {"solver": "ECOS"},
    "SCS": {"solver": "SCS", "eps": 1e-6},
}
MIXED = [
    *(stats.gamma(2), stats.lognorm(0.5), stats.beta(2, 5), stats.poisson(4), stats.norm()),
    *(stats.uniform(), stats.t(6), stats.bernoulli(0.3), stats.expon(), stats.binom(10, 0.3)),
]


def in_cvxpy(axes, correlation, solver):
    """The seconds, and λ of the standardised variables. Conic solvers need a table with a mean cell of 1."""
    (rows, columns), start = axes, time.perf_counter()
    scale = len(rows) * len(columns)
    table = cp.Variable((len(rows), len(columns)))
    moment = rows.nodes @ table @ columns.nodes == scale * correlation
    margins = [
        cp.sum(table, axis=1) == scale * rows.weights,
        cp.sum(table, axis=0) == scale * columns.weights,
    ]
    with warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.simplefilter("ignore")
        cp.Problem(cp.Maximize(cp.sum(cp.entr(table))), [*margins, moment]).solve(**SOLVERS[solver])
    return time.perf_counter() - start, np.nan if moment.dual_value is None else float(moment.dual_value)


def apart(call, *arguments, seconds=None):
    """The result from a process of its own, or None if that had to be stopped. Solvers overrun their own limits."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(portfolio, [2])  # so that imports are not counted
        try:
            return pool.apply_async(call, arguments).get(seconds)
        except multiprocessing.TimeoutError:
            return None


def solving(name, a, b, correlation):
    """Our time includes choosing the grid and checking between its nodes. CVXPY is handed the final grid."""
    ours, joint = best_time(lambda: mx.joint_distribution([a, b], correlation=correlation))
    assert (
        abs(joint.expect(lambda x, y: (x - a.mean()) * (y - b.mean())) / (a.std() * b.std()) - correlation)
        < 1e-6
    )
    axes, multiplier = joint._parts[0][1].factors[0].axes, joint.multipliers[0, 1] * a.std() * b.std()
    table_alone = best_time(lambda: solve_on(joint._whole, axes))[0]
    peers, accurate = [], {}
    for solver in SOLVERS:
        seconds, found = apart(in_cvxpy, axes, correlation, solver, seconds=PEER_SECONDS) or (None, np.nan)
        error = abs(found / multiplier - 1)
        outcome = "failed" if np.isnan(error) else f"λ off by {error:.0e}"
        peers.append(
            f"{solver} " + (f"{seconds:.2f} s, {outcome}" if seconds else f"stopped at {PEER_SECONDS} s")
        )
        if error < 1e-3:
            accurate[solver] = seconds
    best, others = min(accurate, key=accurate.get, default=None), "; ".join(peers)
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


def portfolio(size):
    """Mixed marginals, and a full matrix with one common factor and two smaller ones."""
    rng = np.random.default_rng(0)
    loadings = np.column_stack([rng.uniform(0.3, 0.65, size), rng.uniform(-0.3, 0.3, (size, 2))])
    matrix = loadings @ loadings.T
    np.fill_diagonal(matrix, 1)
    return [MIXED[k % len(MIXED)] for k in range(size)], matrix


def matched_copula(marginals, matrix):
    """The Gaussian copula whose values have these correlations, by fixed-point steps on those of its scores.

    With many variables those may not be positive definite, and the usual repair is to raise the least eigenvalues.
    """
    scores = matrix
    for _ in range(8):
        copula = mx.joint_distribution(marginals, normal_score_correlation=scores)
        values, vectors = np.linalg.eigh(scores + matrix - copula.corr())
        scores = vectors * np.maximum(values, 1e-3) @ vectors.T
        scores = (scores + scores.T) / 2 / np.sqrt(np.outer(scores.diagonal(), scores.diagonal()))
    return copula


def many_variables(size, seconds, count):
    """The copula is another distribution, with less entropy. It is the usual practice, and so the baseline."""
    marginals, matrix = portfolio(size)
    ours, joint = best_time(lambda: mx.joint_distribution(marginals, correlation=matrix), repeats=1)
    memory = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    theirs, copula = best_time(lambda: matched_copula(marginals, matrix), repeats=2)
    (drawing, samples), (plain, others) = (
        best_time(partial(d.rvs, count, 0), repeats=1) for d in (joint, copula)
    )
    miss = np.abs(np.corrcoef(samples.T) - matrix).max()
    assert miss < 0.02
    own, baseline = (np.quantile(points.sum(axis=1), 0.995) for points in (samples, others))
    fitting = Row(
        f"{size} mixed variables, every correlation known",
        ours,
        "the Gaussian copula with matched correlations",
        theirs,
        f"{seconds} s and 2 GB",
        ours < seconds and memory < 2e9,
        f"error estimate {joint.error_estimate:.4f}; {memory / 1e9:.2f} GB for the whole process; "
        "the 99.5% quantile of the sum is "
        f"{own:.1f}, and the copula's is {baseline:.1f} ({baseline / own - 1:+.1%}); "
        f"its correlations are within {np.abs(copula.corr() - matrix).max():.1g}",
        is_cost=True,
    )
    job, notes = f"a million samples of those {size}", f"sample correlations within {miss:.4f}"
    drawn = Row(job, drawing, "that copula", plain, "30 s", drawing < 30, notes, is_cost=True)
    return [fitting, drawn] if count == 1_000_000 else [fitting]


def run() -> Iterator[Row]:
    for name, pair in PAIRS.items():
        yield solving(name, *pair)
    yield sampling(*PAIRS["gamma and beta"])
    yield from apart(many_variables, 30, 5, 1_000_000)
    yield from apart(many_variables, 100, 60, 200_000)
