"""Every engine on the same planted problems."""

from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from benchmarks import problems
from tests.planted import plant, without_shortcuts
from tests.planted_noisy import plant_noisy


@pytest.mark.parametrize("seeds", np.arange(400).reshape(8, -1), ids=lambda seeds: str(seeds[0]))
def test_dual(seeds):
    for seed in seeds:
        planted = plant(seed)
        assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="dual")), seed


HARD = {
    "rows that nearly repeat each other": [9002290, 11002913, 11005449],
    "mirror rows with tiny cells": [8000211, 11001965, 14010917],
    "a prior of middling steepness": [14002513, 14007923],
}


@pytest.mark.parametrize("case", HARD)
def test_hard_problems(case):
    for seed in HARD[case]:
        planted = plant(seed)
        assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="dual")), seed


@pytest.mark.parametrize("make", [plant, plant_noisy])
@pytest.mark.parametrize("seeds", np.arange(100).reshape(2, -1), ids=lambda seeds: str(seeds[0]))
def test_small_problems_on_the_routes_of_large_ones(make, seeds):
    with without_shortcuts():
        for seed in seeds:
            planted = make(seed)
            assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="dual")), seed


@pytest.mark.parametrize("seed", range(40))
def test_conic(seed):
    planted = plant(seed)
    assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="conic"))


def test_closed_forms_are_right_wherever_they_apply():
    solved = 0
    for planted in map(plant, range(400, 700)):
        solution = mx.solve(planted.constraints, **planted.options, cross_check=False)
        assert not planted.faults(solution)
        solved += solution.method == "analytic"
    assert solved >= 10


def recovers(truth, constraints, **options):
    values = mx.solve(constraints, **options, method="dual").values
    assert abs(values - truth).max() <= 1e-6 * truth.max()


def margins(truth):
    return [mx.row_sum() == truth.sum(1), mx.col_sum() == truth.sum(0)]


def factors(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.lognormal(0, 1, (shape[0], 1)) * rng.lognormal(0, 1, shape[1])


@pytest.mark.parametrize("beta", [0.02, 0.3])
def test_a_large_gravity_prior(beta):
    prior = problems.gravity(800, beta)[0]
    truth = prior * factors(prior.shape)
    recovers(truth, margins(truth), prior=prior)


def test_a_steep_log_prior():
    rng = np.random.default_rng(0)
    truth = rng.lognormal(0, 2, (40, 40))
    recovers(truth, margins(truth), log_prior=np.log(truth) + np.add.outer(*rng.normal(0, 1e5, (2, 40))))


def test_many_rows_with_a_total_cost():
    cost = -np.log(problems.gravity(300, 1)[0])
    truth = np.exp(-0.1 * cost) * factors(cost.shape)
    recovers(truth, [*margins(truth), mx.dot(cost) == (cost * truth).sum()])


def test_caps_on_a_large_table():
    prior = problems.gravity(750, 0.05)[0]
    caps = np.quantile(prior, 0.8) * np.ones(prior.shape)
    truth = np.minimum(prior * factors(prior.shape), caps)
    recovers(truth, [*margins(truth), mx.cells() <= caps], prior=prior)


def test_a_sparse_table_that_could_not_be_stored_in_full():
    prior = problems.sparse_gravity(30_000, 6)[0]
    left, right = (sparse.diags_array(side) for side in np.random.default_rng(0).lognormal(0, 1, (2, 30_000)))
    truth = left @ prior @ right
    recovers(truth, margins(truth), prior=prior)


def test_link_loads():
    routing, _, prior = problems.network(50)
    truth = prior * np.exp(routing.T @ np.random.default_rng(0).normal(0, 0.5, routing.shape[0])).reshape(
        50, 50
    )
    recovers(truth, [mx.linear(routing) == routing @ truth.ravel()], prior=prior)


def test_overlapping_margins_on_five_axes():
    rng, shape = np.random.default_rng(0), (8, 9, 7, 10, 6)
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4), (0, 2), (1, 3)]
    truth = prior = rng.lognormal(0, 1, shape)
    for pair in pairs:
        truth = truth * rng.lognormal(0, 0.5, [n if axis in pair else 1 for axis, n in enumerate(shape)])
    recovers(truth, [mx.margin(*p) == np.einsum(truth, range(5), p) for p in pairs], prior=prior)


def test_records_with_classes_caps_and_moments():
    rng = np.random.default_rng(0)
    weights, columns, _, cap = problems.survey(40_000)
    features = rng.normal(size=(3, len(weights)))
    tilt = sum(rng.normal(0, 0.2, column.max() + 1)[column] for column in columns)
    for moments in (0, 0.2):
        truth = np.minimum(weights * np.exp(tilt + moments * features.sum(0)), cap)
        known = [mx.cells().grouped(by=column) == np.bincount(column, truth) for column in columns]
        known += [mx.linear(features) == features @ truth] * bool(moments)
        recovers(truth, [*known, mx.cells() <= cap], prior=weights)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
@pytest.mark.parametrize("has_prior", [True, False])
def test_the_unit_does_not_matter(unit, has_prior):
    prior, rows, cols, caps = problems.capped(12)

    def solved(unit):
        known = [mx.row_sum() <= rows * unit, mx.col_sum() <= cols * unit, mx.cells() <= caps * unit]
        return mx.solve(known, prior=prior * unit if has_prior else None).values

    assert_allclose(solved(unit), solved(1) * unit, rtol=1e-7)


def test_a_long_chain_of_weakly_linked_rows():
    size = 8_000
    links = sparse.diags_array([1.0, 1.0], offsets=[0, 1], shape=(size, size + 1), format="csr")
    truth = np.exp(links.T @ np.random.default_rng(0).normal(0, 0.5, size))
    recovers(truth, [mx.linear(links) == links @ truth], prior=np.ones(size + 1))


def test_forced_zeros_in_a_sparse_contingency_table():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.1 * rng.lognormal(0, 1.5, (20, 12, 8, 6)))
    known = [mx.margin(*axes) == np.einsum(counts, range(4), axes) for axes in combinations(range(4), 3)]
    solution = mx.solve(known)
    assert solution.forced
    assert all(counts[cell] == 0 == solution.values[cell] for cell in solution.forced)


def test_a_tiny_cell_of_a_symmetric_table_and_its_mirror_may_converge_apart():
    planted = plant(7001132)
    assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="dual"))


def test_round_off_in_tiny_shares_of_a_large_whole_proves_no_conflict():
    planted = plant(31003246)
    assert not planted.faults(mx.solve(planted.constraints, **planted.options))


def test_a_whole_that_is_known_only_from_a_tiny_share_is_no_conflict():
    """The shares add up to 1 only to round-off, which is a large part of the tiny one. It may go unsolved."""
    shares, part = (
        np.array([4.95556244953702e-06, 7.761697008817766e-07, 6.99999426826785]),
        2.607446187690272e-10,
    )
    known = [mx.col_sum() == [None, part, None], mx.col_sum().proportional_to(shares)]
    with suppress(mx.ConvergenceError):
        np.testing.assert_allclose(
            mx.solve(known, axes=(3, 3)).values.sum(0), shares * part / shares[1], rtol=1e-6
        )
