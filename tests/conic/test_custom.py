"""The user's own CVXPY constraints."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.solvers import conic
from maxent_cvx.solvers.control import Clock


def with_margins(function, k=1):
    known = [mx.row_sum() == np.array([12, 18]) * k, mx.col_sum() == np.array([10, 8, 12]) * k]
    return mx.Problem([known, mx.custom(function)])


def table_with_corner(corner):
    """The answer once the first cell is known: the other two columns are independent of the rows."""
    return np.array(
        [[corner, *(12 - corner) * np.array([0.4, 0.6])], [10 - corner, *(8 + corner) * np.array([0.4, 0.6])]]
    )


def through_a_variable(X, k):
    between = cp.Variable()
    return [X[0, 0] <= between, between <= 2 * k]


CORNERS = {
    "slack": (lambda X, k: [X[0, 0] <= 2 * X[0, 1]], 4),
    "linear": (lambda X, k: X[0, 0] <= 2 * k, 2),
    "zero": (lambda X, k: [X[0, 0] == 0], 0),
    "norm": (lambda X, k: [cp.norm(X[:, 0] - np.array([1, 9]) * k) <= k], 1 + 0.5**0.5),
    "squares": (lambda X, k: [cp.sum_squares(X[:, 0] - np.array([1, 9]) * k) <= k * k], 1 + 0.5**0.5),
    "root": (lambda X, k: [cp.sqrt(X[0, 0]) >= np.sqrt(6 * k)], 6),
    "logarithm": (lambda X, k: [cp.log(X[0, 0]) >= np.log(6 * k)], 6),
    "product": (lambda X, k: [3 * cp.abs(X[0, 0] - 7 * k) <= 3 * k], 6),
    "variable": (through_a_variable, 2),
}


@pytest.mark.parametrize("name", CORNERS)
def test_convex_constraints_in_any_unit(name, unit):
    function, corner = CORNERS[name]
    solution = with_margins(lambda X: function(X, unit), unit).solve()
    assert solution.method == "conic"
    assert "solver's own accuracy" in solution.certificate.note
    assert_allclose(solution.values / unit, table_with_corner(corner), atol=1e-6)


def test_each_solver(solver):
    solution = with_margins(lambda X: [X[0, 0] <= 2]).solve(solver=solver)
    assert_allclose(solution.values, table_with_corner(2), atol=1e-5)


def test_a_total_that_only_a_custom_constraint_limits(unit):
    solution = mx.solve([mx.custom(lambda X: [cp.norm(X, "fro") <= 4 * unit])], axes=(2, 2))
    assert_allclose(solution.values / unit, 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("objective", "relation"), [("relative_entropy", "__eq__"), ("relative_shape", "__le__")]
)
def test_a_prior_in_another_unit(objective, relation, unit):
    total = mx.custom(lambda X: [getattr(cp.sum(X), relation)(20 * unit)])
    solution = mx.solve([total], prior=[[1, 2], [3, 4]], objective=objective)
    assert_allclose(solution.values / unit, [[2, 4], [6, 8]], rtol=1e-6)


def test_the_function_sees_the_whole_table_with_its_signs():
    known = [mx.custom(lambda X: [X[1, 0] == 6]), mx.total() == 16]
    solution = mx.solve(known, prior=sparse.csr_array(np.array([[1.0, 0], [3, 4]])))
    assert_allclose(solution.values.toarray(), [[2, 0], [6, 8]], rtol=1e-6)
    solution = mx.solve([mx.custom(lambda X: [X[0, 1] <= -5])], prior=[[1, -2], [3, 4]], signed=True)
    assert_allclose(solution.values, [[1, -5], [3, 4]], rtol=1e-6)


def test_measurements_move_to_meet_a_custom_constraint(unit):
    known = [
        mx.row_sum().near(np.array([6, 8]) * unit, unit),
        mx.custom(lambda X: cp.norm(cp.sum(X, axis=1)) <= 5 * unit),
    ]
    solution = mx.solve(known, axes=(2, 2))
    assert_allclose(solution.values / unit, [[1.5, 1.5], [2, 2]], rtol=1e-5)
    assert [move.in_sd for move in solution.moved] == pytest.approx([-3, -4], rel=1e-5)


def test_measurements_that_fit_a_custom_constraint_stay():
    known = [mx.row_sum().near([12, 18]), mx.col_sum().near([10, 8, 12]), mx.custom(lambda X: X[0, 0] <= 2)]
    solution = mx.solve(known)
    assert_allclose(solution.values, table_with_corner(2), atol=1e-6)
    assert not solution.moved


@pytest.mark.parametrize(
    "function",
    [
        lambda X, k: X[0, 0] >= 11 * k,
        lambda X, k: cp.norm(X, "fro") <= k,
        lambda X, k: X[:, :2] >> 50 * k * np.eye(2),
    ],
)
def test_infeasible(function, unit):
    with pytest.raises(mx.InfeasibleError, match="custom"):
        with_margins(lambda X: function(X, unit), unit).solve()


def test_infeasible_with_every_cell_fixed():
    with pytest.raises(mx.InfeasibleError, match="fixes every cell"):
        mx.solve([mx.cells() == 2, mx.custom(lambda X: X[0] <= 1)], axes=(2,))


def test_unbounded(unit):
    with pytest.raises(mx.UnboundedError):
        mx.solve([mx.custom(lambda X: X[0, 0] <= unit)], axes=(2, 2))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda X: cp.square(X[0, 0]) >= 1, "convex"),
        (lambda X: X[0, 0] == cp.Variable(integer=True), "integer"),
        (lambda X: X[0, 0], "must return CVXPY constraints"),
        (lambda X: None, "NoneType"),
        (lambda X: X[5, 5] <= 1, "IndexError"),
        (lambda X: X[0, 0] <= cp.Parameter(), "no value"),
    ],
)
def test_a_wrong_function_is_explained(function, cause):
    with pytest.raises(mx.ModelError, match=cause):
        with_margins(function).solve()


@pytest.mark.parametrize(("corner", "figure"), [(2.01, "residual"), (1.99, "stationarity")])
def test_the_certificate_rejects_a_table_that_is_infeasible_or_not_optimal(corner, figure):
    program = with_margins(lambda X: X[0, 0] <= 2)._statement.program

    def certified(value):
        return conic.certify_custom(
            program, Answer(CellTable(program.layout, table_with_corner(value).ravel()), ()), 1e-9
        )

    assert certified(2).passed
    assert getattr(certified(corner), figure) > 1e-4


def test_newton_steps_recover_from_a_solver_that_stalled_far_away():
    program = with_margins(lambda X: X[0, 0] <= 2)._statement.program
    stalled = Answer(CellTable(program.layout, np.array([0.1, 7, 1, 9, 0.5, 20])), (), solver="CLARABEL")
    found = conic.newton.refined(conic.compiler.conic_form(program), stalled, Clock())
    assert_allclose(found.table.cells, table_with_corner(2).ravel(), rtol=1e-6)


def test_a_fixed_cell_sets_the_total_of_a_relative_shape():
    known = [mx.cell(0, 0) == 2, mx.custom(lambda x: [cp.sum(x) <= 100])]
    solution = mx.solve(known, prior=[[1, 2], [3, 4]], objective="relative_shape")
    assert solution.values.ravel() == pytest.approx([2, 4, 6, 8])
