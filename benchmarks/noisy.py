"""Measurements that disagree, with and without a `prior_sd`."""

import numpy as np
from scipy import sparse

import maxent_cvx as mx
from benchmarks import peers
from benchmarks.harness import Row, best_time
from benchmarks.scaling_up import cost_row, margins
from tests import generators


def road_counts():
    truth, prior, routing, counts = generators.road_counts(50, 400, 1200)

    def exact():
        return mx.solve(mx.linear(routing) == routing @ truth.ravel(), prior=prior)

    def noisy(**options):
        return lambda: mx.solve(mx.linear(routing).near(counts, sd=0.08 * counts), prior=prior, **options)

    yield cost_row(
        "400 zones, 1,200 counts, `prior_sd`", noisy(prior_sd=0.4 * prior), "exact counts", exact, 1
    )
    yield cost_row("the same with plain `near`", noisy(), "exact counts", exact, 10)


def capped_counts():
    _, prior, routing, counts = generators.road_counts(20, 100, 400)

    def ours():
        known = [mx.linear(routing).near(counts, sd=0.08 * counts), mx.cells() <= 1.5 * prior]
        return mx.solve(known, prior=prior, prior_sd=0.4 * prior).values

    def build(cp):
        ratio = cp.Variable(prior.size)
        misses = sparse.diags_array(1 / (0.08 * counts)) @ routing @ sparse.diags_array(prior.ravel()) @ ratio
        objective = -cp.sum(cp.entr(ratio) + ratio) / 0.4**2 + cp.sum_squares(misses - 1 / 0.08) / 2
        table = cp.multiply(prior, cp.reshape(ratio, prior.shape, order="C"))
        return cp.Problem(cp.Minimize(objective), [ratio <= 1.5]), table

    def residual(table):
        slope = routing.T @ ((routing @ table.ravel() - counts) / (0.08 * counts) ** 2)
        return peers.relative(
            table.ravel(), prior.ravel() * np.minimum(np.exp(-0.16 * prior.ravel() * slope), 1.5)
        )

    job = "100 zones, 400 counts, `prior_sd` and caps"
    return peers.compare(job, ours, peers.conic_solvers(build), 50, residual)


def reliabilities():
    _, prior, truth = generators.city(1000)
    known, sd = margins(truth.sum(1), truth.sum(0)), 0.3 * prior
    job = "1,000², exact margins, a `prior_sd` for each cell"
    return cost_row(
        job,
        lambda: mx.solve(known, prior=prior, prior_sd=sd),
        "the plain fit",
        lambda: mx.solve(known, prior=prior),
        10,
    )


def thin_contacts():
    import cvxpy as cp

    prior = generators.thin_contacts(5000)
    ours, solution = best_time(lambda: mx.solve([mx.row_sum().near(1), mx.col_sum().near(1)], prior=prior))

    def least_squares():
        cells, x = prior.tocoo(), cp.Variable(prior.nnz, nonneg=True)
        sums = (sparse.csr_array((np.ones(prior.nnz), (side, np.arange(prior.nnz)))) for side in cells.coords)
        return cp.Problem(cp.Minimize(sum(cp.sum_squares(own @ x - 1) for own in sums))).solve("CLARABEL")

    theirs, least = best_time(least_squares)
    notes = f"Σ miss² is {sum(move.change**2 for move in solution.moved):.7f}, against {least:.7f}"
    job = "5,000 thin contacts, both margins `near`"
    return Row(job, ours, "Clarabel on the least squares alone", theirs, "1×", ours <= theirs, notes)


def segments():
    prior, truth = np.array([generators.city(600, seed)[1:] for seed in range(12)]).swapaxes(0, 1).copy()
    rows, cols = truth.sum(2), truth.sum(1) * np.linspace(1, 1.1, 12)[:, None]

    def stacked():
        return mx.solve([mx.margin(0, 1) == rows, mx.margin(0, 2).near(cols)], prior=prior)

    def loop():
        return [
            mx.solve([mx.row_sum() == r, mx.col_sum().near(c)], prior=q)
            for q, r, c in zip(prior, rows, cols, strict=True)
        ]

    return cost_row("12 segments of 600² as one table, columns `near`", stacked, "a loop over them", loop, 1)


def run():
    yield from road_counts()
    for job in (capped_counts, reliabilities, thin_contacts, segments):
        yield job()
