"""Other tools, each set up as well as we know how, and the comparison with them."""

import contextlib
import io
import warnings

import numpy as np

from benchmarks.harness import Row, best_time

TOL = 1e-9
SAME_ANSWER = 1e-3  # of the largest cell, for peers that cannot be asked for TOL


def compare(job, ours, peers, target, residual, budget=4.0):
    """Time our solve and each peer. A peer counts only if its table is close to ours."""
    seconds, table = best_time(ours, budget=budget)
    results = {}
    for name, call in peers.items():
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            theirs, found = best_time(call, budget=budget)
        agrees = found is not None and abs(found - table).max() <= SAME_ANSWER * table.max()
        results[name] = (theirs, agrees, None if found is None else residual(found))
    notes = [f"ours: residual {residual(table):.0e}"] + [
        f"{name}: {theirs:.3g} s, " + (f"residual {error:.0e}" if agrees else "did not reach the answer")
        for name, (theirs, agrees, error) in results.items()
    ]
    name = min(results, key=lambda name: (not results[name][1], results[name][0]))
    theirs = results[name][0]
    return Row(job, seconds, name, theirs, f"{target:g}×", theirs >= target * seconds, "; ".join(notes))


def relative(values, targets):
    return float(np.abs(values / targets - 1).max())


def margin_residual(margins):
    def residual(table):
        others = {axes: tuple(set(range(table.ndim)) - set(axes)) for axes in margins}
        return max(relative(table.sum(others[axes]), target) for axes, target in margins.items())

    return residual


def numpy_ipf(prior, margins):
    table = prior.copy()
    steps = []
    for axes, target in margins.items():
        others = tuple(set(range(table.ndim)) - set(axes))
        steps.append((others, np.expand_dims(target, others)))
    while True:
        worst = 0.0
        for others, target in steps:
            ratio = target / table.sum(others, keepdims=True)
            table *= ratio
            worst = max(worst, np.abs(ratio - 1).max())
        if worst <= TOL:
            return table


def ipfn(prior, margins):
    from ipfn.ipfn import ipfn

    settings = {"convergence_rate": TOL, "rate_tolerance": 0, "max_iteration": 10_000}
    return ipfn(prior.copy(), list(margins.values()), list(map(list, margins)), **settings).iteration()


def humanleague(prior, margins):
    """Its tolerance is an absolute 1e-8, so the data is scaled to make that TOL of a typical margin."""
    import humanleague

    unit = np.median(next(iter(margins.values()))) * TOL / 1e-8
    targets = [target / unit for target in margins.values()]
    return humanleague.ipf(prior, list(map(np.array, margins)), targets)[0] * unit


def conic_solvers(build):
    """A call for each solver. `build` makes the CVXPY problem and its table afresh, as compiling is part of the job."""
    import cvxpy as cp

    def solve(**settings):
        problem, table = build(cp)
        with contextlib.suppress(cp.SolverError):
            problem.solve(**settings)
        return table.value

    return {
        "CVXPY with Clarabel": lambda: solve(solver="CLARABEL"),
        "CVXPY with Clarabel's shorter steps": lambda: solve(solver="CLARABEL", max_step_fraction=0.8),
        "CVXPY with ECOS": lambda: solve(solver="ECOS", max_iters=200),
        "CVXPY with SCS": lambda: solve(solver="SCS", eps=1e-6, time_limit_secs=15),
    }
