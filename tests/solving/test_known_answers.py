"""Small problems of the kinds that trouble other tools, with answers worked by hand, on each engine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx import cell, col_sum, row_sum

ROOT = 3 * np.sqrt(2)
CHAIN = [[1, 1, 0], [0, 1, 1]]
TWELVE = [row_sum() == [12, 18], col_sum() == [10, 8, 12]]
PAIRS = [mx.margin(*pair) == [[2, 3], [3, 2]] for pair in [(0, 1), (1, 2), (0, 2)]]
NO_THREE_WAY = np.array([[[0.5, 1.5], [1.5, 1.5]], [[1.5, 1.5], [1.5, 0.5]]])
LOGISTIC = 10 / (1 + np.exp(-1))
DISTRICTS = mx.cells().grouped(row={0: "East", 1: "East", 2: "West"})


def uneven(unit, **options):
    known = [row_sum() == np.array([4e12, 4]) * unit, col_sum() == np.array([1e12 + 1, 3e12 + 3]) * unit]
    return known, options, np.array([[1e12, 3e12], [1, 3]]) * unit


CASES = {
    "shares": ([row_sum() == [31, 20], col_sum().proportional_to([30, 20])], {}, [[18.6, 12.4], [12, 8]]),
    "intervals": (
        [row_sum() == [31, 20], col_sum().between([29.5, 19.5], [30.5, 20.5])],
        {},
        np.outer([31, 20], [30.5, 20.5]) / 51,
    ),
    "rounded totals": ([row_sum() == [0.1, 0.2], col_sum() == [0.15, 0.15]], {}, [[0.05, 0.05], [0.1, 0.1]]),
    "a loop of margins": (PAIRS, {}, NO_THREE_WAY),
    "a prior that fits": (PAIRS, {"prior": NO_THREE_WAY}, NO_THREE_WAY),
    "nested zones": (
        [row_sum() == [10, 30, 20], DISTRICTS == [[24, 16], [5, 15]]],
        {"prior": [[7, 2], [1, 1], [1, 1]]},
        [[8, 2], [16, 14], [5, 15]],
    ),
    "a fixed cell": ([*TWELVE, cell(0, 0) == 2], {}, [[2, 4, 6], [8, 4, 6]]),
    "a cap that binds": ([*TWELVE, cell(0, 0) <= 2], {}, [[2, 4, 6], [8, 4, 6]]),
    "a slack cap": ([*TWELVE, cell(0, 0) <= 5], {}, [[4, 3.2, 4.8], [6, 4.8, 7.2]]),
    "a prior that underflows": (
        [row_sum() == 10, col_sum() == 10],
        {"log_prior": [[-1000, -1001], [-1001, -1000]]},
        [[LOGISTIC, 10 - LOGISTIC], [10 - LOGISTIC, LOGISTIC]],
    ),
    "a total cost": (
        [row_sum() == [50, 50], col_sum() == [50, 50], mx.dot([[2, 6], [6, 2]]) == 300],
        {},
        [[37.5, 12.5], [12.5, 37.5]],
    ),
    "a small row": uneven(1),
    "a small row, with a prior": uneven(1, prior=np.ones((2, 2))),
    "a small row, in a large unit": uneven(1e-12),
    "a free total": ([mx.linear(CHAIN) == 6], {"axes": (3,)}, [ROOT, 6 - ROOT, ROOT]),
    "a free total, in thousandths": (
        [mx.linear(CHAIN) == 6000],
        {"axes": (3,)},
        1000 * np.array([ROOT, 6 - ROOT, ROOT]),
    ),
    "one cell is nearly all": (
        [mx.linear([[1e-3, 0, 0], [0, 1, 1]]) <= [1e9, 2]],
        {"axes": (3,)},
        [1e12, 1, 1],
    ),
    "balance": ([row_sum() == col_sum()], {"prior": [[0, 9], [4, 0]]}, [[0, 6], [6, 0]]),
    "a mean": ([mx.total() == 1, mx.dot([-10, 0, 10]) == 30 / 7], {"axes": (3,)}, [1 / 7, 2 / 7, 4 / 7]),
    "only a prior": ([], {"prior": [[1, 2], [0, 3]]}, [[1, 2], [0, 3]]),
    "only slack bounds": ([row_sum() <= 9], {"prior": [[1, 2], [0, 3]]}, [[1, 2], [0, 3]]),
    "a tie": (
        [row_sum() <= [9, 12]],
        {"prior": [[1, 2], [0, 3]], "objective": "relative_shape"},
        [[3, 6], [0, 9]],
    ),
    "plain entropy": ([row_sum() <= 9], {"axes": (2, 2), "objective": "entropy"}, np.full((2, 2), 1 / np.e)),
    "an unsymmetric prior": ([mx.symmetric()], {"prior": [[1, 2], [8, 3]]}, [[1, 4], [4, 3]]),
    "a zero margin": (
        [row_sum() == [0, 4], col_sum() == [1, 3]],
        {"prior": [[1, 2], [3, 4]]},
        [[0, 0], [1, 3]],
    ),
    "all zero": ([row_sum() == [0, 0], col_sum() == [0, 0]], {"prior": [[1, 2], [3, 4]]}, np.zeros((2, 2))),
    "all zero, under G": ([row_sum() <= [0, 0]], {"axes": (2, 2)}, np.zeros((2, 2))),
    "one cell": ([mx.total() <= 5], {"axes": (1, 1)}, [[5]]),
    "separate blocks": (
        [row_sum() == [1, 2], col_sum() == [1, 2]],
        {"prior": [[5, 0], [0, 7]]},
        [[1, 0], [0, 2]],
    ),
}


@pytest.mark.parametrize("method", ["auto", "dual", "conic"])
@pytest.mark.parametrize("name", CASES)
def test_answer(name, method):
    constraints, options, expected = CASES[name]
    solution = mx.solve(constraints, **options, method=method)
    assert_allclose(solution.values, expected, rtol=2e-8)
    assert solution.certificate.passed


def test_the_multiplier_of_a_total_cost_is_the_gravity_models_beta():
    constraints = CASES["a total cost"][0]
    assert mx.solve(constraints).multiplier(constraints[2]) == pytest.approx(np.log(3) / 4)


def test_multipliers_rebuild_the_answer():
    rows, cols, cap = row_sum() <= [5, 100], col_sum() == [10, 8, 12], mx.cells() <= 9
    prior = np.array([[1.0, 2, 3], [4, 5, 9]])
    solution = mx.solve([rows, cols, cap], prior=prior)
    pressed = solution.multiplier(rows)[:, None] + solution.multiplier(cols) + solution.multiplier(cap)
    assert_allclose(prior * np.exp(-pressed), solution.values, rtol=1e-8)
    assert solution.multiplier(rows)[0] > 0
    assert solution.multiplier(rows)[1] == 0


@pytest.mark.parametrize(
    ("cap", "presses"),
    [(cell(1, 0) <= 0.5, 2), (mx.cells() <= [[9, 0.5], [0.5, 9]], [[0, 1], [1, 0]])],
)
def test_a_cap_on_one_of_two_mirrored_cells_takes_the_multiplier_of_both(cap, presses):
    """Each of the pair is held at half of what the prior would give it."""
    solution = mx.solve([cap, mx.symmetric(), mx.total() == 3], prior=np.ones((2, 2)))
    assert_allclose(solution.multiplier(cap), np.log(2) * np.array(presses))


def test_objective_values():
    solution = mx.solve([row_sum() == [2, 2]], axes=(2, 2))
    assert solution.objective_value == pytest.approx(4 * np.log(4))
    assert solution.log_realizations == pytest.approx(np.log(24))
