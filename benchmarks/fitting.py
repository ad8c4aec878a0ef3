"""A prior fitted to margins, against the tools that do only that."""

import numpy as np
from scipy import sparse

import maxent_cvx as mx
from benchmarks import peers, problems
from benchmarks.harness import Row, peak_bytes
from benchmarks.peers import TOL, compare, margin_residual

PAIRS = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4), (0, 2), (1, 3)]


def fit(prior, margins):
    return mx.solve([mx.margin(*axes) == target for axes, target in margins.items()], prior=prior).values


def gravity(beta, target, clustered):
    import ot
    from aequilibrae.distribution.cython.ipf_core import ipf_core

    prior, rows, cols = problems.gravity(3000, beta, clustered=clustered)
    margins, cost = {(0,): rows, (1,): cols}, -np.log(prior)

    def aequilibrae():
        table = prior.copy()
        ipf_core(table, rows, cols, max_iterations=100_000, tolerance=TOL)
        return table

    def pot():  # its tolerance is on the Euclidean norm of the columns' errors
        return ot.sinkhorn(rows, cols, cost, 1.0, numItermax=100_000, stopThr=TOL * np.linalg.norm(cols) / 2)

    job = f"3,000² gravity prior, {'clustered' if clustered else 'scattered'} zones, β = {beta}"
    others = {"POT": pot, "AequilibraE": aequilibrae}
    return compare(job, lambda: fit(prior, margins), others, target, margin_residual(margins))


def five_axes():
    prior, margins = problems.many_ways((20, 20, 20, 25, 10), PAIRS)
    others = {
        "NumPy IPF": lambda: peers.numpy_ipf(prior, margins),
        "ipfn": lambda: peers.ipfn(prior, margins),
        "humanleague": lambda: peers.humanleague(prior, margins),
    }
    job = "2,000,000 cells on five axes, seven margins"
    return compare(job, lambda: fit(prior, margins), others, 5, margin_residual(margins))


def independent_zones():
    prior, margins = problems.many_ways((5000, 20, 10), [(0, 1), (0, 2)])

    def loop(tool):
        zones = list(zip(prior, *margins.values(), strict=True))
        return lambda: np.array([tool(seed, {(0,): rows, (1,): cols}) for seed, rows, cols in zones])

    others = {"NumPy IPF in a loop": loop(peers.numpy_ipf), "humanleague in a loop": loop(peers.humanleague)}
    return compare(
        "5,000 zones of 20 × 10", lambda: fit(prior, margins), others, 10, margin_residual(margins)
    )


def sparse_table():
    prior, rows, cols = problems.sparse_gravity(100_000, 101)
    margins = {(0,): rows, (1,): cols}

    def scaling():
        down, across = np.ones(len(cols)), prior.T
        while True:
            left = rows / (prior @ down)
            down, last = cols / (across @ left), down
            if peers.relative(down, last) <= TOL:
                return sparse.csr_array(prior * left[:, None] * down)

    def residual(table):
        return max(peers.relative(table.sum(axis=1), rows), peers.relative(table.sum(axis=0), cols))

    job = f"sparse 100,000², {prior.nnz:,} non-zeros"
    row = compare(job, lambda: fit(prior, margins), {"SciPy scaling": scaling}, 3, residual)
    peak = peak_bytes(lambda: fit(prior, margins)) / 1e9
    notes = f"{row.notes}; our peak {peak:.2f} GB"
    return Row(job, row.ours, row.peer, row.theirs, "3×, 1.5 GB", row.met and peak < 1.5, notes)


def small_tables():
    rng = np.random.default_rng(0)
    jobs = [
        (rng.lognormal(0, 1, (10, 10)), dict(zip([(0,), (1,)], problems.margins(10, rng), strict=True)))
        for _ in range(200)
    ]

    def loop(tool):
        return lambda: np.array([tool(*job) for job in jobs])

    def residual(tables):
        return max(margin_residual(margins)(table) for table, (_, margins) in zip(tables, jobs, strict=True))

    return compare("10 × 10 with a prior, 200 in a loop", loop(fit), {"ipfn": loop(peers.ipfn)}, 3, residual)


def run():
    for clustered in (True, False):
        for beta, target in [(0.02, 2), (0.1, 12), (0.3, 45)]:
            yield gravity(beta, target, clustered)
    for job in (five_axes, independent_zones, sparse_table, small_tables):
        yield job()
