"""Extreme sizes, extreme scales and degenerate data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import maxent_cvx as mx
from benchmarks.harness import peak_bytes
from maxent_cvx.core.operators import Contraction
from maxent_cvx.solvers import analytic
from maxent_cvx.solvers.control import Declined


def closed(constraints, **options):
    return mx.solve(constraints, method="analytic", cross_check=False, **options)


def test_a_million_square_stays_in_factors():
    n = 1_000_000
    rows, columns = np.tile([1.0, 3.0], n // 2), np.tile([1.0, 9.0], n // 2)
    found = []
    known = [mx.row_sum() <= rows, mx.col_sum() <= columns, mx.cell(0, 0) <= 1]
    assert peak_bytes(lambda: found.append(mx.solve(known))) < 1e9
    (solution,) = found
    assert solution.rule == "product"
    assert solution.value(mx.cell(1, n - 1)) == pytest.approx(3 * 3 / (2 * n), rel=1e-12)
    with pytest.raises(mx.ModelError, match="1,000,000,000,000 numbers"):
        _ = solution.values


@pytest.mark.parametrize("mask", [False, True])
def test_declining_does_not_work_on_a_large_prior(mask):
    prior = np.random.default_rng(0).random((1000, 1000))
    problem = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], prior=prior > 0.5 if mask else prior)
    assert peak_bytes(lambda: analytic.solve(problem._statement.program)) < prior.size / 4


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_small_row_beside_a_huge_one(unit):
    known = [
        mx.row_sum() == np.array([4e12, 4]) * unit,
        mx.col_sum() == np.array([1e12 + 1, 3e12 + 3]) * unit,
    ]
    assert_allclose(closed(known).values / unit, [[1e12, 3e12], [1, 3]], rtol=1e-14)


def test_a_small_water_fill_beside_a_huge_one():
    solution = closed([mx.row_sum() <= [4e12, 4e-3], mx.cells() <= [[1e12, 1e13], [1e-3, 1e13]]])
    assert_allclose(solution.values, [[1e12, 3e12], [1e-3, 3e-3]], rtol=1e-14)


@pytest.mark.parametrize("seed", range(20))
def test_a_zero_diagonal_with_sums_of_all_sizes(seed):
    table = np.random.default_rng(seed).lognormal(0, 9, (4, 4)) * (1 - np.eye(4))
    solution = closed([mx.row_sum() == table.sum(1), mx.col_sum() == table.sum(0), mx.diagonal() == 0])
    assert_allclose(solution.values.sum(1), table.sum(1), rtol=1e-12)
    assert_allclose(solution.values.sum(0), table.sum(0), rtol=1e-12)


@pytest.mark.parametrize("leader", [3 - 1e-7, 3, 3 + 1e-7, 1e9])
def test_a_zero_diagonal_where_the_two_roots_meet_and_far_past_it(leader):
    table = np.outer([leader, 1, 1, 1], [leader, 1, 1, 1]) * (1 - np.eye(4))
    solution = closed([mx.row_sum() == table.sum(1), mx.symmetric(), mx.diagonal() == 0], axes=(4, 4))
    assert_allclose(solution.values, table, rtol=1e-13 * leader)


def test_a_node_that_exactly_dominates_forces_zeros():
    solution = closed([mx.row_sum() == [6, 2, 2], mx.col_sum() == [4, 3, 3], mx.diagonal() == 0])
    assert_allclose(solution.values, [[0, 3, 3], [2, 0, 0], [2, 0, 0]], rtol=1e-15)
    assert solution.forced == ((1, 2), (2, 1))


def test_known_columns_that_use_up_the_total_force_zeros():
    solution = closed([mx.row_sum() == [1, 3], mx.col_sum() == {0: 4}], axes=(2, 2))
    assert_array_equal(solution.values, [[1, 0], [3, 0]])
    assert solution.forced == ((0, 1), (1, 1))


def test_a_zero_margin_has_an_infinite_multiplier():
    rows = mx.row_sum() == [0, 4]
    solution = closed([rows, mx.col_sum() <= [1, 0, 9]])
    assert_array_equal(solution.values, [[0, 0, 0], [1, 0, 3]])
    assert solution.multiplier(rows)[0] == np.inf


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ([mx.total() <= 7], [[7]]),
        ([mx.cell(0, 0).between(2, 7)], [[7]]),
        ([mx.row_sum() == 6, mx.col_sum() <= [1, 9, 9]], [[1, 2.5, 2.5]]),
        ([mx.total() == 6, mx.cells() <= [1, 9, 9]], [1, 2.5, 2.5]),
        ([mx.total() == 0], [[0, 0], [0, 0]]),
        ([mx.row_sum() == 0, mx.col_sum() == 0, mx.diagonal() == 0], [[0, 0], [0, 0]]),
        ([mx.row_sum() == [3, 5], mx.col_sum() == [5, 3], mx.diagonal() == 0], [[0, 3], [5, 0]]),
        ([mx.row_sum() == [0.1, 0.2], mx.col_sum() == [0.3]], [[0.1], [0.2]]),
    ],
)
def test_degenerate_tables(constraints, expected):
    assert_allclose(closed(constraints, axes=np.shape(expected)).values, expected, rtol=1e-14)


def test_shares_of_the_cells_themselves_leave_the_prior_alone():
    prior = np.array([0.0, 1, 2, 3])
    solution = mx.solve([mx.total() == 100, mx.cells().proportional_to([0, 35, 40, 25])], prior=prior)
    assert_allclose(solution.values, [0, 35, 40, 25])
    assert prior.tolist() == [0, 1, 2, 3]


def test_multiples_of_a_shape_tie_and_the_largest_is_taken():
    solution = closed([mx.row_sum() <= [6, 70]], prior=[[1, 2], [3, 4]], objective="relative_shape")
    assert_allclose(solution.values, [[2, 4], [6, 8]], rtol=1e-13)


def test_bounds_that_leave_the_leader_too_much_have_no_closed_form():
    problem = mx.Problem([mx.row_sum() <= [9, 1], mx.col_sum() <= [9, 1], mx.diagonal() == 0])
    assert "to bind" in analytic.solve(problem._statement.program).reason
    assert_allclose(problem.solve().values, [[0, 1], [1, 0]], atol=1e-8)


@pytest.mark.parametrize("prior", [None, 1 - np.eye(4)])
def test_sums_that_keep_an_axis_are_never_written_out(prior, monkeypatch):
    known = [mx.row_sum() == 6, mx.col_sum() == 6, mx.dot(np.arange(4.0), over="b") == [10, 9, 9, 8]]
    program = mx.Problem(known, axes={"a": 4, "b": 4}, prior=prior)._statement.program
    assert isinstance(program.blocks[-1].operator.terms[0].source, Contraction)
    monkeypatch.setattr(Contraction, "columns", lambda *_: pytest.fail("written out"))
    assert isinstance(analytic.solve(program), Declined)


def test_a_sparse_prior_with_slack_rows_and_a_binding_cap():
    prior = sparse.csr_array([[4.0, 0, 0], [0, 2, 1], [0, 0, 3]])
    solution = mx.solve([mx.row_sum() <= 9, mx.cell(0, 0) <= 1], prior=prior)
    assert_allclose(solution.values.toarray(), [[1, 0, 0], [0, 2, 1], [0, 0, 3]])
