"""Bounds, caps, symmetry, link loads and survey records: problems that margin fitters cannot state."""

import numpy as np

import maxent_cvx as mx
from benchmarks import peers, problems
from benchmarks.harness import Row, best_time, peak_bytes
from benchmarks.peers import TOL, compare, relative


def bounded(rows, cols, caps):
    return [mx.row_sum() <= rows, mx.col_sum() == cols, mx.cells() <= caps]


def capped_table(kind):
    symmetric = kind == "symmetric, zero diagonal"
    prior, rows, cols, caps = problems.capped(200, symmetric)
    more = [mx.symmetric(), mx.diagonal() == 0] if symmetric else []
    options = {"axes": prior.shape} if kind == "under G" else {"prior": prior}

    def build(cp):
        from scipy import sparse

        unit, place = cols.mean() / len(cols), sparse.eye_array(prior.size, format="csr")
        free = np.arange(prior.size)
        if symmetric:  # one variable for each pair of cells
            upper = np.triu_indices(len(prior), 1)
            free, mirror = (np.ravel_multi_index(side, prior.shape) for side in (upper, upper[::-1]))
            place = place[:, free] + place[:, mirror]
        x = cp.Variable(len(free))
        table = cp.reshape(place @ x, prior.shape, order="C")
        # The column sums fix the total, so G has the maximiser of the plain entropy, which is the smaller program.
        cost = 0 if kind == "under G" else np.log(prior.ravel()[free] / unit) @ x
        known = [
            cp.sum(table, 1) <= rows / unit,
            cp.sum(table, 0) == cols / unit,
            x <= caps.ravel()[free] / unit,
        ]
        return cp.Problem(cp.Maximize(cp.sum(cp.entr(x)) + cost), known), table * unit

    def residual(table):
        return max(relative(table.sum(0), cols), (table.sum(1) / rows).max() - 1)

    def ours():
        return mx.solve([*bounded(rows, cols, caps), *more], **options).values

    return compare(f"200², bounds, sums and caps, {kind}", ours, peers.conic_solvers(build), 50, residual)


def network():
    routing, loads, prior = problems.network(200)

    def build(cp):
        x, unit = cp.Variable(prior.size), prior.mean()
        objective = cp.sum(cp.entr(x)) + (np.log(prior.ravel() / unit) + 1) @ x
        problem = cp.Problem(cp.Maximize(objective), [routing @ x == loads / unit])
        return problem, cp.reshape(x, prior.shape, order="C") * unit

    def ours():
        return mx.solve([mx.linear(routing) == loads], prior=prior).values

    job = f"40,000 flows from {len(loads)} link loads"
    return compare(job, ours, peers.conic_solvers(build), 20, lambda x: relative(routing @ x.ravel(), loads))


def raking():
    weights, columns, totals, cap = problems.survey(1_000_000)
    margins = list(zip(columns, totals, strict=True))

    def ours():
        known = [mx.cells().grouped(by=column) == total for column, total in margins]
        return mx.solve([*known, mx.cells() <= cap], prior=weights).values

    def loop():  # it keeps the uncapped weights, since trimming them would lead to another answer
        uncapped, capped = weights.copy(), np.minimum(weights, cap)
        while True:
            worst = 0.0
            for column, total in margins:
                ratio = total / np.bincount(column, capped)
                uncapped *= ratio[column]
                np.minimum(uncapped, cap, out=capped)
                worst = max(worst, np.abs(ratio - 1).max())
            if worst <= TOL:
                return capped

    def residual(found):
        return max(relative(np.bincount(column, found), total) for column, total in margins)

    return compare("1,000,000 records, ten margins, caps", ours, {"NumPy raking": loop}, 3, residual)


def balancing(tol):
    """entropy-pooling has no setting for its accuracy, and stops near 1e-6."""
    from entropy_pooling import ep

    prior, features, means = problems.moments(1_000_000)
    matrix, targets = np.vstack([np.ones(len(prior)), features]), np.append(1, means)

    def ours():
        return mx.solve([mx.total() == 1, mx.linear(features) == means], prior=prior, tol=tol).values

    def pooling(method):
        return lambda: ep(prior[:, None], matrix, targets[:, None], method=method).ravel()

    def residual(found):
        return float((np.abs(matrix @ found - targets) / (np.abs(matrix) @ found)).max())

    others = {f"entropy-pooling ({method})": pooling(method) for method in ("TNC", "L-BFGS-B")}
    return compare(f"1,000,000 records, 20 moments, tol = {tol:g}", ours, others, 3, residual)


def large_capped():
    """Against our own plain fit, and against a table with a tenth of the cells."""
    figures = {}
    for count in (949, 3000):
        prior, rows, cols, caps = problems.capped(count)

        def solve(prior=prior, data=(rows, cols, caps)):
            return mx.solve(bounded(*data), prior=prior)

        figures[count] = best_time(solve)[0], peak_bytes(solve)
    plain, _ = best_time(lambda: mx.solve([mx.row_sum() == rows / 1.2, mx.col_sum() == cols], prior=prior))
    (small, small_peak), (large, large_peak) = figures.values()
    job = "3,000², bounds, sums and caps"
    yield Row(job, large, "our plain fit", plain, "≤ 10×", large <= 10 * plain, is_cost=True)
    growth = large / small, large_peak / small_peak
    job, notes = "the same, against a tenth of the cells", f"{growth[1]:.1f}× its memory"
    yield Row(job, large, "949²", small, "≤ 12×", max(growth) <= 12, notes, is_cost=True)


def run():
    for kind in ("with a prior", "symmetric, zero diagonal", "under G"):
        yield capped_table(kind)
    for job in (network, raking):
        yield job()
    for tol in (TOL, 1e-6):
        yield balancing(tol)
    yield from large_capped()
