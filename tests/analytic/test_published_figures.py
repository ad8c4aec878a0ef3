"""Each closed form on figures that follow from the formulas in Oikonomou's and Good's papers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import maxent_cvx as mx

NAN = np.nan
U = np.array([10.0, 20, 30])
CAPS = np.array([[1.0, 2, 9], [9, 9, 9], [1, 1, 1]])
UNITS = pytest.mark.parametrize("unit", [1, 1e-9, 1e12])


def closed(rule, constraints, **options):
    solution = mx.solve(constraints, method="analytic", **options)
    assert solution.rule == rule
    return solution


@UNITS
@pytest.mark.parametrize(
    ("constraints", "rows", "columns"),
    [
        (lambda k: [mx.row_sum() == U * k, mx.col_sum() == np.array([6, 54]) * k], U, [6, 54]),
        (lambda k: [mx.row_sum() == U * k, mx.col_sum() == {0: 6 * k, 1: 18 * k}], U, [6, 18, 12, 12, 12]),
        (lambda k: [mx.row_sum() <= U * k], U, [12] * 5),
        (lambda k: [mx.row_sum().between(U * k / 2, U * k)], U, [12] * 5),
        (lambda k: [mx.row_sum() <= U * k, mx.total() == 45 * k], [10, 17.5, 17.5], [22.5] * 2),
        (lambda k: [mx.row_sum() <= U * k, mx.total() <= 45 * k], [10, 17.5, 17.5], [22.5] * 2),
        (lambda k: [mx.row_sum() >= U * k, mx.total() == 80 * k], [25, 25, 30], [40] * 2),
        (
            lambda k: [mx.row_sum() <= U * k, mx.col_sum() <= np.array([6, 12, 40, np.inf]) * k],
            U,
            [6, 12, 21, 21],
        ),
        (lambda k: [mx.total() == 12 * k], [4] * 3, [3] * 4),
    ],
)
def test_products_of_water_fills(constraints, rows, columns, unit):
    solution = closed("product", constraints(unit), axes=(len(rows), len(columns)))
    assert_allclose(solution.values, np.outer(rows, columns) / sum(rows) * unit, rtol=1e-13)
    assert solution.cross_check.status == "agreed"


def test_only_the_informative_columns_have_multipliers():
    columns = mx.col_sum() <= [6, 12, 40, 50]
    solution = closed("product", [mx.row_sum() <= U, columns])
    assert_allclose(solution.multiplier(columns), np.log([21 / 6, 21 / 12, 1, 1]), atol=1e-13)


def test_symmetry_intersects_the_row_and_column_bounds():
    solution = closed("product", [mx.row_sum() <= U, mx.col_sum() <= [40, 5, NAN], mx.symmetric()])
    assert_allclose(solution.values, np.outer([10, 5, 30], [10, 5, 30]) / 45, rtol=1e-13)
    assert_array_equal(solution.values, solution.values.T)


@UNITS
@pytest.mark.parametrize(
    ("total", "expected"),
    [(NAN, [[1, 2, 7], [4, 4, 4], [1, 1, 1]]), (18, [[1, 2, 3], [3, 3, 3], [1, 1, 1]])],
)
def test_row_bounds_with_cell_bounds(total, expected, unit):
    bounds, known = np.array([10, 12, 30]) * unit, mx.total() == total * unit
    by_row = closed("water_fill", [mx.row_sum() <= bounds, mx.cells() <= CAPS * unit, known], axes=(3, 3))
    by_column = closed(
        "water_fill", [mx.col_sum() <= bounds, mx.cells() <= CAPS.T * unit, known], axes=(3, 3)
    )
    assert_allclose(by_row.values / unit, expected, rtol=1e-13)
    assert_allclose(by_column.values.T / unit, expected, rtol=1e-13)
    assert by_row.cross_check.status == "agreed"


@UNITS
@pytest.mark.parametrize("relation", ["__eq__", "__le__"])
def test_symmetric_with_a_zero_diagonal(relation, unit):
    rows = getattr(mx.row_sum(), relation)(np.array([40, 20, 30, 40]) * unit)
    solution = closed("fixed_diagonal", [rows, mx.diagonal() == 0, mx.symmetric()], axes=(4, 4))
    assert_allclose(solution.values[0] / unit, [0, 7.58963, 12.58963, 19.82074], atol=1e-5)
    assert_array_equal(solution.values, solution.values.T)
    assert solution.cross_check.status == "agreed"


def test_a_dominant_node_takes_the_larger_root():
    known = [mx.row_sum() == [10, 20, 30, 55], mx.diagonal() == 0, mx.symmetric()]
    solution = closed("fixed_diagonal", known, axes=(4, 4))
    assert_allclose(solution.values[0], [0, 0.439968, 0.676303, 8.883730], atol=1e-6)


def test_bounds_need_not_bind_once_cells_are_fixed():
    known = [mx.row_sum() <= [10, 20, 30, 55], mx.diagonal() == 0, mx.symmetric()]
    solution = mx.solve(known, axes=(4, 4))
    assert solution.method != "analytic"
    assert solution.value(mx.row_sum())[3] == pytest.approx(47.4547, abs=1e-4)


def test_three_symmetric_nodes_are_determined():
    solution = closed(
        "fixed_diagonal", [mx.row_sum() == [3, 4, 5], mx.diagonal() == 0, mx.symmetric()], axes=(3, 3)
    )
    assert_allclose(solution.values, [[0, 1, 2], [1, 0, 3], [2, 3, 0]], rtol=1e-13)


def test_one_fixed_cell_is_a_block():
    solution = closed(
        "fixed_diagonal", [mx.row_sum() == [12, 18], mx.col_sum() == [10, 8, 12], mx.cell(0, 0) == 2]
    )
    assert_allclose(solution.values, [[2, 4, 6], [8, 4, 6]], rtol=1e-13)


@UNITS
def test_a_chain_of_margins(unit):
    table = np.arange(1.0, 25).reshape(2, 3, 4) ** 2 * unit
    ab, bc = table.sum(2), table.sum(0)
    solution = closed("decomposable", [mx.margin(0, 1) == ab, mx.margin(2, 1) == bc.T])
    assert_allclose(solution.values, np.einsum("ab,bc,b->abc", ab, bc, 1 / ab.sum(0)), rtol=1e-13)
    assert solution.cross_check.status == "agreed"


@UNITS
def test_a_prior_with_one_margin(unit):
    prior = np.array([[1.0, 3], [0, 2], [5, 5]]) * unit
    solution = closed("rescaled_prior", [mx.row_sum() == np.array([8, 1, NAN]) * unit], prior=prior)
    assert_allclose(solution.values / unit, [[2, 6], [0, 1], [5, 5]], rtol=1e-13)
    assert solution.cross_check.status == "agreed"


def test_a_log_prior_that_underflows():
    solution = closed(
        "rescaled_prior", [mx.row_sum() == 10], log_prior=-np.array([[1000, 1001], [2001, 2000]])
    )
    assert_allclose(solution.values.diagonal(), 10 / (1 + np.exp(-1)), rtol=1e-12)
