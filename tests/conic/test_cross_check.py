"""The cross-check agrees with right answers, admits when it cannot tell, and catches wrong ones."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.cross_check import cross_check
from maxent_cvx.solvers import analytic
from maxent_cvx.solvers.control import Clock

U, V = np.array([10.0, 20, 30]), np.array([24.0, 36])
RIGHT = np.outer(U, V) / 60
KEEPS_MARGINS = np.array([[1, -1], [-1, 1], [0, 0]])


def checked(problem, table, solver=None):
    program = problem._statement.program
    return cross_check(program, Answer(CellTable(program.layout, np.ravel(table)), ()), solver, Clock())


def margins(k=1, **options):
    return mx.Problem([mx.row_sum() == U * k, mx.col_sum() == V * k], **options)


def test_each_solver_agrees_with_a_closed_form(solver, unit):
    check = margins(unit).solve(solver=solver).cross_check
    assert (check.solver, check.status) == (solver, "agreed")
    assert check.difference < 1e-4


def test_when_it_runs():
    large = mx.Problem([mx.row_sum() == 1], axes=(7, 143))
    assert large.solve().cross_check is None
    assert large.solve(cross_check=True).cross_check.status == "agreed"
    assert margins().solve(cross_check=False).cross_check is None
    assert margins().solve(method="dual").cross_check is None
    assert margins().solve(method="dual", cross_check=True).cross_check.status == "agreed"


@pytest.mark.parametrize("size", [1, 0.01])
def test_a_feasible_table_that_is_not_optimal_is_caught(size, solver, unit):
    with pytest.raises(mx.CrossCheckError, match=solver):
        checked(margins(unit), (RIGHT + size * KEEPS_MARGINS) * unit, solver)


def test_a_total_that_could_be_larger_is_caught():
    with pytest.raises(mx.CrossCheckError):
        checked(mx.Problem([mx.row_sum() <= U, mx.col_sum() <= V]), 0.99 * RIGHT)


def test_ignoring_the_prior_is_caught():
    with pytest.raises(mx.CrossCheckError):
        checked(margins(prior=[[1, 2], [2, 1], [1, 1]]), RIGHT)


def test_a_wrong_closed_form_is_never_returned(monkeypatch):
    right = analytic.solve(margins()._statement.program)
    wrong = CellTable(right.table.layout, (RIGHT + KEEPS_MARGINS).ravel())
    monkeypatch.setattr(analytic, "solve", lambda program: Answer(wrong, right.multipliers, "product"))
    solution = margins().solve()
    assert solution.method != "analytic"
    np.testing.assert_allclose(solution.values, RIGHT, rtol=1e-8)


def test_a_table_that_gains_by_breaking_the_constraints_does_not_agree():
    check = checked(margins(), np.full((3, 2), 10.0))
    assert check.status == "inconclusive"
    assert check.difference == pytest.approx(0.8, rel=1e-4)


def test_it_moves_on_from_a_failed_solver_and_is_inconclusive_if_all_fail(break_solvers):
    break_solvers("CLARABEL", "ECOS")
    assert margins().solve().cross_check.solver == "SCS"
    break_solvers("CLARABEL", "ECOS", "SCS")
    solution = margins().solve()
    assert (solution.rule, solution.cross_check.status) == ("product", "inconclusive")
