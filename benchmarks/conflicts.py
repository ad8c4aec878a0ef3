"""What it costs to explain a conflict, or to solve with forced zeros, against an ordinary solve of the same size."""

import time
from unittest import mock

import numpy as np

import maxent_cvx as mx
from benchmarks.harness import Row, best_time
from maxent_cvx.analysis.diagnosis import diagnose

ZONES = 3_000
MOST = 10  # times an ordinary solve


def trip_table(zones, seed=0):
    """A gravity prior in which a third of the cells are zero, and a table of the same pattern to take targets from."""
    rng = np.random.default_rng(seed)
    places, sizes = rng.uniform(0, 100, (2, zones)), rng.lognormal(0, 0.7, (2, zones))
    prior = np.exp(-0.05 * np.hypot(*(np.subtract.outer(along, along) for along in places)))
    prior *= rng.random((zones, zones)) > 1 / 3
    return prior, prior * np.outer(*sizes)


def margins(table):
    return [mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)]


def cut_off(prior, table, origins, destinations):
    """The first origins reach only the first destinations, and in the table they fill them."""
    prior, table = prior.copy(), table.copy()
    prior[:origins, destinations:] = table[:origins, destinations:] = table[origins:, :destinations] = 0
    return prior, table


def conflict_of(constraints, prior):
    try:
        mx.solve(constraints, prior=prior)
    except mx.InfeasibleError as error:
        return error.conflict
    raise AssertionError("the conflict was not found")


def time_in_checks(solve):
    seconds = []

    def timed(*arguments):
        start = time.perf_counter()
        rays = diagnose(*arguments)
        seconds.append(time.perf_counter() - start)
        return rays

    with mock.patch("maxent_cvx.driver.detection.diagnose", timed):
        solve()
    assert seconds, "the checks were not run"
    return sum(seconds)


def run():
    prior, table = trip_table(ZONES)
    constraints = margins(table)
    ordinary, solution = best_time(lambda: mx.solve(constraints, prior=prior))
    np.testing.assert_allclose(solution.values, table, rtol=1e-6)

    def row(job, seconds, notes, most=MOST):
        met = seconds <= most * ordinary
        return Row(job, seconds, "an ordinary solve", ordinary, f"≤ {most:g}×", met, notes, is_cost=True)

    checks = time_in_checks(lambda: mx.solve(constraints, prior=prior))
    yield row("an ordinary solve's checks", checks, "the time spent looking for conflicts", most=0.1)

    unequal = [mx.row_sum() == 1.001 * table.sum(axis=1), constraints[1]]
    seconds, conflict = best_time(lambda: conflict_of(unequal, prior), 3)
    np.testing.assert_allclose(conflict.shortfall, 0.001 * table.sum())
    yield row("unequal totals", seconds, f"{conflict.member_count:,} members")

    for origins, destinations in ((20, 10), (1_200, 1_000)):
        own_prior, edge = cut_off(prior, table, origins, destinations)
        tight = margins(edge)
        seconds, solution = best_time(lambda: mx.solve(tight, prior=own_prior), 3)  # noqa: B023
        np.testing.assert_allclose(solution.values, edge, rtol=1e-6)
        forced = np.count_nonzero(own_prior[origins:, :destinations])
        yield row(
            f"{origins:,} origins fill {destinations:,} destinations",
            seconds,
            f"{forced:,} cells forced to 0",
        )

        needs = edge.sum(axis=1)
        extra = 0.01 * needs[:origins].sum()
        needs[:origins] *= 1.01
        needs[origins:] *= 1 - extra / needs[origins:].sum()
        over = [mx.row_sum() == needs, tight[1]]
        seconds, conflict = best_time(lambda: conflict_of(over, own_prior), 3)  # noqa: B023
        assert conflict.kind == "reach" and 0 < conflict.shortfall <= extra * (1 + 1e-9)
        notes = (
            f"{conflict.member_count:,} members, {'minimal' if conflict.minimal else 'not proved minimal'}"
        )
        yield row(f"{origins:,} origins overfill {destinations:,} destinations", seconds, notes)
