"""Each expression, read at a table that is fixed cell by cell, against the same sum in NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx

X = np.arange(1.0, 19).reshape(3, 3, 2)
AXES = {"origin": ["a", "b", "c"], "destination": ["a", "b", "c"], "mode": ["car", "bus"]}
WEIGHTS = np.cos(X)
MATRIX = np.sin(np.arange(36.0)).reshape(2, 18)
BANDS = (X % 3).astype(int)
LONG = pd.DataFrame(
    [("north", "a", "b", "car", 1), ("north", "c", "a", "bus", 0.5), ("south", "b", "b", "bus", 2)],
    columns=["link", *AXES, "share"],
)

EXPRESSIONS = [
    (mx.total(), X.sum()),
    (mx.row_sum(), X.sum((1, 2))),
    (mx.col_sum(), X.sum((0, 2))),
    (mx.margin("mode", "origin"), X.sum(1).T),
    (mx.margin(2, 0, 1), X.transpose(2, 0, 1)),
    (mx.cells(), X),
    (mx.cells(X > 15), X[X > 15]),
    (mx.cell("b", "c", "bus"), X[1, 2, 1]),
    (mx.diagonal(), X[[0, 1, 2], [0, 1, 2]]),
    (mx.block_sum(["c", "a"], None, ["bus"]), X[[0, 2], :, 1].sum()),
    (mx.row_sum().grouped(origin={"a": "west", "b": "east", "c": "west"}), [X[1].sum(), X[[0, 2]].sum()]),
    (mx.cells().grouped(by=BANDS), np.bincount(BANDS.ravel(), X.ravel())),
    (mx.dot(WEIGHTS), (WEIGHTS * X).sum()),
    (mx.linear(MATRIX), MATRIX @ X.ravel()),
    (mx.linear(sparse.coo_array(MATRIX)), MATRIX @ X.ravel()),
    (mx.linear(LONG), [X[0, 1, 0] + X[2, 0, 1] / 2, 2 * X[1, 1, 1]]),
    (2 * mx.row_sum() - mx.col_sum() / 4 + 1, 2 * X.sum((1, 2)) - X.sum((0, 2)) / 4 + 1),
    (np.array([1, 2, 3]) * mx.row_sum(), [1, 2, 3] * X.sum((1, 2))),
    (
        mx.row_sum() - mx.total() * {"c": 0.5, "a": 0.25, "b": 0},
        X.sum((1, 2)) - X.sum() * np.array([0.25, 0, 0.5]),
    ),
    ((mx.cells() * WEIGHTS).grouped(by=BANDS), np.bincount(BANDS.ravel(), (WEIGHTS * X).ravel())),
    (sum([mx.cell("a", "a", "car"), -mx.cell("c", "c", "bus")]), -17),
]


@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS, ids=[e.text for e, _ in EXPRESSIONS])
def test_value(expression, expected):
    solution = mx.solve([mx.cells() == X], axes=AXES, cross_check=False)
    assert_allclose(solution.value(expression), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS, ids=[e.text for e, _ in EXPRESSIONS])
def test_as_a_constraint(expression, expected):
    solution = mx.solve([expression == expected, mx.total() == X.sum()], axes=AXES, cross_check=False)
    assert_allclose(solution.value(expression), expected, rtol=1e-8, atol=1e-7)


def test_several_columns_cross_classify():
    records = pd.DataFrame({"sex": list("fmfmf"), "age": ["old", "old", "young", "young", "young"]})
    targets = pd.Series({("f", "old"): 3, ("f", "young"): 8, ("m", "old"): 5, ("m", "young"): 7})
    solution = mx.solve([mx.cells().grouped(record=records) == targets], axes={"record": records.index})
    assert_allclose(solution.values, [3, 5, 4, 7, 4])


def test_constraints_compose_and_take_names():
    known = (mx.row_sum() == [3, 1]) & (mx.col_sum() == [2, 2]).named("arrivals")
    solution = mx.solve([[known], [[mx.total() <= 9]]], prior=[[1, 2], [3, 4]])
    assert solution.multiplier("arrivals").shape == (2,)
    assert "arrivals" in solution.summary()


def test_given_makes_a_new_problem():
    problem = mx.Problem([mx.row_sum() == [6, 6]], axes=(2, 2))
    assert_allclose(problem.given(mx.cell(0, 0) == 1).solve().values, [[1, 5], [3, 3]])
    assert_allclose(problem.solve().values, 3)


def test_the_default_sd_does_not_depend_on_the_unit_of_the_weights():
    def solved(unit):
        cost = mx.dot(unit * np.array([[1, 4], [5, 2]])).near(500 * unit)
        return mx.solve([mx.row_sum().near([50, 50]), mx.col_sum().near([50, 50]), cost]).values

    stated = [mx.row_sum().near([50, 50], sd=50**0.5), mx.col_sum().near([50, 50], sd=50**0.5)]
    expected = mx.solve([*stated, mx.dot([[1, 4], [5, 2]]).near(500, sd=(500 * 5) ** 0.5)]).values
    for unit in (0.001, 1, 1000):
        assert_allclose(solved(unit), expected, rtol=1e-6, atol=1e-6)


def test_a_named_series_names_its_expression():
    people = pd.DataFrame({"bmi": [20.0, 30], "sex": ["f", "m"]})
    known = [mx.dot(people.bmi) == 70, mx.cells().grouped(by=people.sex) == {"f": 2}]
    summary = mx.solve(known, prior=np.ones(2)).summary()
    assert "dot(bmi)" in summary and "grouped(sex)" in summary


def test_a_bound_between_two_kinds_of_weighted_sum_keeps_its_direction():
    known = mx.dot([1, 0]) <= mx.linear([[0, 1]])
    solution = mx.solve(known, prior=[4.0, 1.0])
    assert_allclose(solution.values, [2, 2])
    assert_allclose(solution.multiplier(known), [np.log(2)])
