"""At the ends of a float's range there is an answer or a refusal, and never a warning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = np.array([1.0, 3.0])


@pytest.mark.parametrize("unit", [5e307, 1e-320])
@pytest.mark.parametrize(
    "stated",
    [
        lambda unit: mx.row_sum() == ROWS * unit,
        lambda unit: mx.row_sum() <= ROWS * unit,
        lambda unit: mx.dot(np.full((2, 2), unit)) == 1,
        lambda unit: mx.row_sum() / unit == 1,
    ],
)
def test_numbers_past_the_limits_are_refused(stated, unit):
    with pytest.raises(mx.ModelError, match=r"another unit|infinite"):
        mx.solve(stated(unit), axes=(2, 2))


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_numbers_within_them_are_solved(unit):
    solution = mx.solve(mx.row_sum() <= ROWS * unit, axes=(2, 2))
    assert_allclose(solution.values / unit, [[0.5, 0.5], [1.5, 1.5]])
    assert_allclose(solution.std(mx.cell(0, 0)), 0.5 * unit**0.5)


@pytest.mark.parametrize("huge", [1e100, np.finfo(float).max])
def test_a_huge_bound_is_no_bound(huge):
    known = [
        mx.row_sum() == ROWS,
        mx.col_sum() <= huge,
        mx.cells() <= huge,
        mx.cell(0, 0) - mx.cell(1, 1) == 0,
    ]
    problem = mx.Problem(known, axes=(2, 2))
    assert_allclose(problem.range(mx.cell(1, 0)), (2, 3))


def test_a_denormal_prior_and_a_denormal_target():
    assert_allclose(mx.solve(mx.total() == 8, prior=ROWS * 2.0**-1060).values, [2, 6])
    same = np.array([[0.5, 1e-320], [1e-320, 0.5]])
    problem = mx.Problem([mx.margin(*pair) == same for pair in [(0, 1), (0, 2), (1, 2)]])
    assert_allclose(problem.range(mx.cell(0, 0, 0)), 0.5)


def test_a_negative_sum_of_a_prior_with_no_negative_cell():
    with pytest.raises(mx.InfeasibleError):
        mx.solve([mx.row_sum() == [-1, np.nan], mx.col_sum() <= [9]], prior=[[0], [2]], signed=True)
