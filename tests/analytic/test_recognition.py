"""A closed form is found however its information is spelt, and declines when it does not apply."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.solvers import analytic
from maxent_cvx.solvers.control import Declined

U, V = np.array([10.0, 20, 30]), np.array([6.0, 12, 18, 24])
ROWS, COLUMNS = mx.row_sum() == U, mx.col_sum() == V
ROW_OF_CELL = np.repeat(np.arange(3), 4)
SUMMING = np.vstack([np.kron(np.eye(3), np.ones(4)), np.kron(np.ones(3), np.eye(4))])

PRODUCTS = {
    "reordered": [COLUMNS, ROWS],
    "split": [mx.row_sum() == {0: 10}, COLUMNS, mx.row_sum() == {2: 30, 1: 20}],
    "block sums": [*(mx.block_sum([i], None) == U[i] for i in range(3)), COLUMNS],
    "two bounds": [mx.row_sum() <= U, mx.row_sum() >= U, COLUMNS],
    "scaled": [-2 * mx.row_sum() == -2 * U, mx.col_sum() + 1 == V + 1],
    "dense matrix": [mx.linear(SUMMING) == [*U, *V]],
    "sparse matrix": [mx.linear(sparse.csr_array(3 * SUMMING[::-1])) == 3 * np.r_[U, V][::-1]],
    "groups": [mx.cells().grouped(by=ROW_OF_CELL.reshape(3, 4)) == U, COLUMNS],
    "dot": [mx.dot(np.ones((3, 4))) == 60, mx.row_sum() == {0: 10, 1: 20}, COLUMNS],
    "shares": [ROWS, mx.col_sum().proportional_to([1, 2, 3, 4])],
    "both as shares": [mx.row_sum().proportional_to(U), mx.col_sum().proportional_to(V), mx.total() == 60],
    "measured": [mx.row_sum().near(U), mx.col_sum().near(V)],
    "a total too": [mx.total() == 60, ROWS, COLUMNS, ROWS],
    "slack bounds": [ROWS, COLUMNS, mx.cells() <= 13, mx.cell(0, 0) >= 0.5, mx.total() <= 61],
    "a block sum too": [mx.block_sum([0, 1], [0, 1]) == 9, ROWS, COLUMNS],
    "a coarser margin": [
        mx.row_sum().grouped(row={0: "a", 1: "a", 2: "b"}) == {"a": 30, "b": 30},
        ROWS,
        COLUMNS,
    ],
}


@pytest.mark.parametrize("spelling", PRODUCTS)
def test_the_product_in_any_spelling(spelling):
    solution = mx.solve(PRODUCTS[spelling], axes=(3, 4), cross_check=False)
    assert solution.rule == "product"
    assert_allclose(solution.values, np.outer(U, V) / 60, rtol=1e-13)


def test_equal_margins_share_their_bounds():
    solution = mx.solve(
        [mx.row_sum() <= U, mx.col_sum() <= {2: 5}, mx.row_sum() == mx.col_sum()], axes=(3, 3)
    )
    assert solution.rule == "product"
    assert_allclose(solution.values, np.outer([10, 20, 5], [10, 20, 5]) / 35, rtol=1e-13)


BLOCKS = [[0, 3], [1], [2, 4]]
INSIDE = np.equal.outer([0, 1, 2, 0, 2], [0, 1, 2, 0, 2])
PLANTED = np.outer([1.0, 2, 3, 4, 5], [2.0, 7, 1, 8, 3]) * ~INSIDE
MARGINS = [mx.row_sum() == PLANTED.sum(1), mx.col_sum() == PLANTED.sum(0)]
EMPTY_BLOCKS = {
    "cells": ([mx.cells(where=INSIDE) == 0], {}),
    "caps": ([mx.cells() <= np.where(INSIDE, 0, 1000)], {}),
    "mask": ([], {"prior": ~INSIDE}),
    "ones and zeros": ([], {"prior": 3.0 * ~INSIDE}),
    "logarithms": ([], {"log_prior": np.where(INSIDE, -np.inf, -5.0)}),
    "block sums": ([mx.block_sum(block, block) == 0 for block in BLOCKS], {}),
    "dot": ([mx.dot(1.0 * INSIDE) <= 0], {}),
    "redundant": (
        [mx.total() == PLANTED.sum(), mx.block_sum([0, 1], [0, 1]) == PLANTED[:2, :2].sum()],
        {"prior": ~INSIDE},
    ),
}


@pytest.mark.parametrize("spelling", EMPTY_BLOCKS)
def test_empty_diagonal_blocks_in_any_spelling(spelling):
    constraints, options = EMPTY_BLOCKS[spelling]
    solution = mx.solve([constraints, MARGINS], cross_check=False, **options)
    assert solution.rule == "fixed_diagonal"
    assert_allclose(solution.values, PLANTED, rtol=1e-12)


def test_blocks_with_known_sums():
    table = np.outer([1.0, 2, 3, 4, 5], [2.0, 7, 1, 8, 3]) * np.where(
        INSIDE, [[3], [2], [0.5], [3], [0.5]], 1
    )
    sums = [mx.block_sum(block, block) == table[np.ix_(block, block)].sum() for block in BLOCKS]
    solution = mx.solve([sums, mx.row_sum() == table.sum(1), mx.col_sum() == table.sum(0)])
    assert solution.rule == "fixed_diagonal"
    assert_allclose(solution.values, table, rtol=1e-12)
    assert solution.multiplier(sums[0]) == pytest.approx(-np.log(3))


def test_decomposable_margins_with_coarser_ones_and_an_unmentioned_axis():
    table = np.einsum("ab,bc,d->abcd", [[1.0, 2], [3, 0]], [[1.0, 5, 2], [4, 1, 1]], np.ones(2))
    known = [
        mx.margin(1) == table.sum((0, 2, 3)),
        mx.margin(2, 1) == table.sum((0, 3)).T,
        mx.margin(0, 2) <= 1000,
        mx.margin(0, 1) == table.sum((2, 3)),
    ]
    solution = mx.solve(known, axes=table.shape)
    assert solution.rule == "decomposable"
    assert_allclose(solution.values, table, rtol=1e-13)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_a_rescaled_prior_with_redundant_sums(storage):
    known = [
        mx.col_sum() == [8, 4, 3],
        mx.total() == 15,
        mx.block_sum(None, [0, 1]) == 12,
        mx.row_sum() <= 11,
    ]
    solution = mx.solve(known, prior=storage(np.array([[1.0, 0, 2], [3, 5, 1]])))
    assert solution.rule == "rescaled_prior"
    assert_allclose(sparse.csr_array(solution.values).toarray(), [[2, 0, 2], [6, 4, 1]], rtol=1e-13)


def test_post_stratification_is_a_rescaled_prior():
    classes = mx.cells().grouped(by=np.array(["x", "y", "x", "y"]))
    solution = mx.solve([classes == {"x": 8, "y": 3}], prior=np.array([1.0, 2, 3, 4]))
    assert solution.rule == "rescaled_prior"
    assert_allclose(solution.values, [2, 1, 6, 2], rtol=1e-13)


PAIR = [[2, 3], [3, 2]]
NOT_CLOSED = {
    "one margin only": ([ROWS, COLUMNS], {"prior": np.arange(1.0, 13).reshape(3, 4)}),
    "does not meet": ([ROWS, COLUMNS, mx.cells() <= 11], {}),
    "loop": ([mx.margin(0, 1) == PAIR, mx.margin(1, 2) == PAIR, mx.margin(0, 2) == PAIR], {}),
    "to bind": ([mx.row_sum() <= [10, 20, 30, 55], mx.diagonal() == 0, mx.symmetric()], {"axes": (4, 4)}),
    "signed": ([mx.row_sum() == [1, 9]], {"prior": [[4, -2], [2, 6]], "signed": True}),
}


@pytest.mark.parametrize("reason", NOT_CLOSED)
def test_a_forced_closed_form_says_why_it_does_not_apply(reason):
    constraints, options = NOT_CLOSED[reason]
    with pytest.raises(mx.ModelError, match=reason):
        mx.solve(constraints, method="analytic", **options)
    assert mx.solve(constraints, **options).rule is None


@pytest.mark.parametrize(
    ("constraints", "error"),
    [
        ([ROWS, mx.col_sum() == [1, 2, 3]], mx.InfeasibleError),
        ([ROWS, mx.row_sum() <= 15], mx.InfeasibleError),
        ([ROWS, mx.cells() <= 5], mx.InfeasibleError),
        ([mx.row_sum() == [7, 2, 1], mx.col_sum() == [4, 3, 3], mx.diagonal() == 0], mx.InfeasibleError),
        ([mx.row_sum() <= {0: 1}], mx.UnboundedError),
        ([mx.cell(0, 0) <= 1], mx.UnboundedError),
    ],
)
def test_data_without_an_answer_is_left_to_the_diagnosis(constraints, error):
    problem = mx.Problem(constraints, axes=(3, 3))
    assert isinstance(analytic.solve(problem._statement.program), Declined)
    with pytest.raises(error):
        problem.solve(method="analytic")
