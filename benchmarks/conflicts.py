"""What it costs to explain a conflict, or to solve with forced zeros, against an ordinary solve of the same size."""

import time
from unittest import mock

import numpy as np
from scipy.optimize import linear_sum_assignment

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


def conflict_of(constraints, prior, axes=None):
    try:
        mx.solve(constraints, prior=prior, axes=axes)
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


def cost_range(zones):
    """The least and the greatest total cost under both margins, and the time that they take."""
    rng = np.random.default_rng(0)
    cost = np.hypot(*(np.subtract.outer(along, along) for along in rng.uniform(0, 100, (2, zones))))
    problem = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], axes=cost.shape)
    cost += rng.uniform(0, 10, cost.shape)
    seconds, ends = best_time(lambda: problem.range(mx.dot(cost), progress=False), 2)
    np.testing.assert_allclose(
        ends, [cost[linear_sum_assignment(cost, most)].sum() for most in (False, True)]
    )
    return seconds


def conflict_in_one_zone(zones=2_000, records=2_000):
    rng = np.random.default_rng(0)
    sizes, table = rng.integers(0, 4, records), rng.lognormal(0, 1, (zones, records))
    classes, persons = np.eye(4)[sizes], sizes + 1.0 + (sizes == 3) * rng.integers(0, 3, records)

    def known(counts):
        return [mx.dot(classes, over="record") == table @ classes, mx.dot(persons, over="record") == counts]

    options = {"axes": {"zone": zones, "record": records}, "prior": rng.uniform(1, 2, table.shape)}
    ordinary, _ = best_time(lambda: mx.solve(known(table @ persons), **options), 3)
    too_few = table @ persons * np.where(np.arange(zones) == 11, 0.8, 1)
    seconds, conflict = best_time(lambda: conflict_of(known(too_few), **options), 3)
    assert {member.labels[0] for member in conflict.members} == {11}
    job, met = f"too few persons in one of {zones:,} zones", seconds <= MOST * ordinary
    return Row(job, seconds, "an ordinary solve", ordinary, f"≤ {MOST}×", met, is_cost=True)


def run():
    yield from trip_conflicts()
    yield conflict_in_one_zone()
    small, large = cost_range(316), cost_range(1_000)
    yield Row("the range of a total cost on 1,000 zones", large, "a tenth of the cells", small, is_cost=True)


def trip_conflicts():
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
