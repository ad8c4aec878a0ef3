"""Problems that can be met only just: with cells at zero or at a bound, or only to within rounding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

BANKS = {"lender": ["K", "L", "M"], "borrower": ["K", "L", "M"]}


@pytest.mark.parametrize("method", ["auto", "dual", "conic"])
@pytest.mark.parametrize("unit", [1, 0.1, 1e-30, 7e20])
def test_a_bank_that_lends_all_that_the_others_borrow(method, unit):
    margins = [mx.row_sum() == unit * np.array([6, 2, 2]), mx.col_sum() == unit * np.array([4, 3, 3])]
    solution = mx.solve([margins, mx.diagonal() == 0], axes=BANKS, method=method)
    assert_allclose(solution.values / unit, [[0, 3, 3], [2, 0, 0], [2, 0, 0]], rtol=1e-8)
    assert "(L, M)" in str(solution.summary()) and "(M, L)" in str(solution.summary())


@pytest.mark.parametrize(
    ("constraints", "options", "expected"),
    [
        pytest.param(
            [mx.row_sum() == [0.1, 0.2], mx.col_sum() == [0.3]],
            {"prior": [[1], [2]]},
            [[0.1], [0.2]],
            id="rounding",
        ),
        pytest.param(
            [mx.row_sum() == [0, 0], mx.col_sum() == [0, 0]],
            {"prior": np.ones((2, 2))},
            np.zeros((2, 2)),
            id="all zero",
        ),
        pytest.param(
            [mx.row_sum() == [0, 3], mx.col_sum() == [1, 2]],
            {"prior": [[0, 0], [5, 1]]},
            [[0, 0], [1, 2]],
            id="empty row",
        ),
        pytest.param([mx.row_sum() == [3], mx.col_sum() == [3]], {"prior": [[8]]}, [[3]], id="one cell"),
        pytest.param(
            [mx.row_sum() == [3], mx.col_sum() == [3, 0]], {"prior": [[1, 1]]}, [[3, 0]], id="one row"
        ),
        pytest.param(
            [mx.row_sum() == [1, 1e9], mx.col_sum() == [1, 1e9]],
            {"prior": np.eye(2)},
            np.diag([1, 1e9]),
            id="blocks",
        ),
        pytest.param(
            [mx.row_sum() == [4, 6], mx.cell(0, 0) == 4],
            {"prior": np.ones((2, 2))},
            [[4, 0], [3, 3]],
            id="full row",
        ),
        pytest.param(
            [mx.total() == 8, mx.cells() <= 2], {"prior": [[1, 9], [3, 4]]}, np.full((2, 2), 2), id="at caps"
        ),
        pytest.param(
            [mx.total() == 1, mx.dot([-10, 0, 10]) == 10], {"axes": (3,)}, [0, 0, 1], id="largest mean"
        ),
        pytest.param(
            [mx.row_sum() == [50, 50], mx.col_sum() == [50, 50], mx.dot([[2, 6], [6, 2]]) == 200],
            {},
            50 * np.eye(2),
            id="least cost",
        ),
        pytest.param(
            [mx.row_sum() == [2, 3, 5], mx.symmetric()],
            {"prior": 1 - np.eye(3)},
            [[0, 0, 2], [0, 0, 3], [2, 3, 0]],
            id="star",
        ),
        pytest.param(
            [mx.row_sum() == mx.col_sum()],
            {"prior": [[0, 9, 5], [4, 0, 5], [0, 0, 0]]},
            [[0, 6, 0], [6, 0, 0], [0, 0, 0]],
            id="sink",
        ),
        pytest.param(
            [mx.row_sum() == [-2, 5], mx.col_sum() == [5, -2]],
            {"prior": [[1, -1], [1, 0]], "signed": True},
            [[0, -2], [5, 0]],
            id="signed",
        ),
    ],
)
def test_the_zeros_are_exact(constraints, options, expected):
    assert_allclose(mx.solve(constraints, **options).values, expected, rtol=1e-8)


def test_three_way_margins_that_leave_two_corners_empty():
    table = 1.0 * np.ones((2, 2, 2))
    table[0, 0, 0] = table[1, 1, 1] = 0
    margins = [mx.margin(*kept) == table.sum(axis=3 - sum(kept)) for kept in ((0, 1), (0, 2), (1, 2))]
    assert_allclose(mx.solve(margins, axes=(2, 2, 2)).values, table, rtol=1e-8)


def test_a_cell_with_little_room_is_not_taken_for_zero():
    solution = mx.solve(
        [mx.row_sum() == [1, 1], mx.col_sum() == [1 - 1e-7, 1 + 1e-7]], prior=[[1, 1], [0, 1]], tol=1e-12
    )
    assert solution.values[0, 1] == pytest.approx(1e-7, rel=1e-4)
