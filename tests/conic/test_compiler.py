"""The conic route on each objective, solver and unit, and the problem that `to_cvxpy` hands over."""

import threading

import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import nnls

import maxent_cvx as mx
from maxent_cvx.solvers import conic
from maxent_cvx.solvers.control import Clock

PRIOR = np.array([[1.0, 2, 0], [4, 1, 3]])
PLANTED = PRIOR * np.outer([2, 0.5], [1, 3, 2])


def entropy(k):
    known = [mx.row_sum() == np.array([12, 18]) * k, mx.col_sum() == np.array([10, 8, 12]) * k]
    return mx.Problem([known, mx.cell(0, 0) <= 2 * k], objective="entropy"), [[2, 4, 6], [8, 4, 6]]


def free_total(k):
    side = 6 / np.sqrt(2)
    return mx.Problem([mx.linear([[1, 1, 0], [0, 1, 1]]) == 6 * k], axes=(3,)), [side, 6 - side, side]


def relative_entropy(k):
    known = [mx.row_sum() == PLANTED.sum(1) * k, mx.col_sum() == PLANTED.sum(0) * k]
    return mx.Problem(known, prior=PRIOR * k), PLANTED


def relative_shape(k):
    # The free cells keep their shares of the total S, so S = 20 + 20 + 0.7 S.
    problem = mx.Problem(
        [mx.cell(0, 0) == 20 * k, mx.cell(0, 1) <= 20 * k, mx.cell(1, 1) >= k],
        prior=[[1, 2], [3, 4]],
        objective="relative_shape",
    )
    return problem, np.array([[20, 20], [40, 160 / 3]])


def symmetric(k):
    return mx.Problem([mx.symmetric(), mx.cell(0, 0) == 2 * k], prior=np.array([[1, 9], [4, 5]]) * k), [
        [2, 6],
        [6, 5],
    ]


def signed(k):
    known = [mx.row_sum() == np.array([7.5, 14]) * k, mx.col_sum() == np.array([10, 11.5]) * k]
    return mx.Problem(known, prior=np.array([[4, -2], [2, 6]]) * k, signed=True), [[8, -0.5], [2, 12]]


def tie(k):
    return mx.Problem([mx.total() <= 20 * k], prior=[[1, 2], [3, 4]], objective="relative_shape"), [
        [2, 4],
        [6, 8],
    ]


def one_open_cell(k):
    return mx.Problem([mx.row_sum() <= np.array([3, 0]) * k, mx.cell(0, 1) == 0], axes=(2, 2)), [
        [3, 0],
        [0, 0],
    ]


CASES = pytest.mark.parametrize(
    "case", [entropy, free_total, relative_entropy, relative_shape, symmetric, signed, tie, one_open_cell]
)


@CASES
def test_the_solvers_own_table_is_close_and_the_polished_one_exact(case, solver, unit):
    problem, expected = case(unit)
    (raw,) = conic.answers(problem._statement.program, solver, Clock())
    assert_allclose(raw.table.cells / unit, np.abs(expected).ravel(), rtol=1e-4)
    solution = problem.solve(method="conic", solver=solver)
    assert solution.method == "conic"
    assert_allclose(solution.values / unit, expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("objective", ["relative_entropy", "relative_shape"])
def test_the_compilers_own_table_follows_the_prior(seed, objective, unit):
    """No Newton step repairs these tables. The answer is planted as q·exp(−Aᵀλ), which needs the prior."""
    rng = np.random.default_rng(seed)
    prior, cost = rng.lognormal(0, 1, (4, 5)), rng.uniform(0, 2, (4, 5))
    free = prior * np.outer(rng.uniform(0.5, 2, 4), rng.uniform(0.5, 2, 5)) * np.exp(-cost) * unit
    cap = np.quantile(free, 0.85)
    table = np.minimum(free, cap)
    known = [mx.row_sum() == table.sum(1), mx.col_sum() == table.sum(0), mx.dot(cost) <= np.sum(cost * table)]
    problem = mx.Problem(
        [known, mx.cells() <= cap], prior=prior * 10.0 ** (20 * seed - 40), objective=objective
    )
    (raw,) = conic.answers(problem._statement.program, "CLARABEL", Clock())
    assert_allclose(raw.table.cells, table.ravel(), rtol=1e-3)
    compiled, cells = problem.to_cvxpy()
    compiled.solve(solver="CLARABEL")
    assert_allclose(cells.value, table, atol=1e-3 * cap)


def test_what_is_too_large_is_never_started(monkeypatch):
    def program(constraints, **options):
        return mx.Problem(constraints, **options)._statement.program

    monkeypatch.setattr("maxent_cvx.solvers.conic.conic_form", None)
    against_total = program([mx.total() == 1, mx.cells() <= mx.total() / 100], axes=(6_000,))
    (declined,) = conic.answers(against_total, None, Clock())
    assert "coefficients" in declined.reason and not conic.can_bear(against_total)
    assert conic.can_bear(program([mx.row_sum() == 1, mx.col_sum() == 1], axes=(400, 400)))
    two_way = [mx.margin(0, 1) == 1, mx.margin(0, 2) == 1, mx.margin(1, 2) == 1]
    assert not conic.can_bear(program(two_way, axes=(60, 60, 60)))  # few entries, but a dense factor


def test_the_time_limit_does_not_wait_for_a_solver(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(SolvingChain, "solve_via_data", lambda *arguments, **options: release.wait())
    with pytest.raises(mx.ConvergenceError, match="time limit"):
        free_total(1)[0].solve(method="conic", time_limit=0.2)
    release.set()


@pytest.mark.parametrize(("name", "info"), [("SCS", {"status": "interrupted"}), ("ECOS", {"exitFlag": -4})])
def test_ctrl_c_that_a_solver_catches_still_stops_the_solve(name, info, monkeypatch):
    if name not in conic.solvers.candidates(None):
        pytest.skip(f"{name} is not installed")
    monkeypatch.setattr(SolvingChain, "solve_via_data", lambda *arguments, **options: {"info": info})
    with pytest.raises(KeyboardInterrupt):
        free_total(1)[0].solve(method="conic", solver=name)


@CASES
def test_to_cvxpy_gives_the_table_in_the_users_units(case, unit):
    problem, expected = case(unit)
    compiled, table = problem.to_cvxpy()
    compiled.solve(solver="CLARABEL")
    assert_allclose(table.value / unit, expected, rtol=1e-3)


def test_to_cvxpy_takes_further_constraints_and_a_sparse_prior():
    import cvxpy as cp

    compiled, table = mx.Problem([mx.row_sum() == [6, 16]], prior=sparse.csr_array(PRIOR)).to_cvxpy()
    cp.Problem(compiled.objective, [*compiled.constraints, table[1, 0] == 4]).solve(solver="CLARABEL")
    assert_allclose(table.value, [[2, 4, 0], [4, 3, 9]], rtol=1e-3)


def test_the_solvers_multipliers_are_in_the_users_units(solver, unit):
    known = [mx.row_sum() == 50 * unit, mx.col_sum() == 50 * unit, mx.dot([[2, 6], [6, 2]]) == 300 * unit]
    (raw,) = conic.answers(mx.Problem(known, axes=(2, 2))._statement.program, solver, Clock())
    assert raw.multipliers[2][0] == pytest.approx(np.log(3) / 4, rel=1e-4)


def test_a_solver_that_fails_gives_way_to_the_next(break_solvers):
    break_solvers("CLARABEL", "ECOS")
    problem, expected = free_total(1)
    assert_allclose(problem.solve(method="conic").values, expected, rtol=1e-8)
    with pytest.raises(mx.ConvergenceError, match="CLARABEL failed"):
        problem.solve(method="conic", solver="clarabel")


@pytest.mark.parametrize(
    ("name", "hint"), [("CLARABLE", "Did you mean 'CLARABEL'"), ("HIGHS", "exponential cones")]
)
def test_an_unusable_solver_is_refused(name, hint):
    with pytest.raises(mx.ModelError, match=hint):
        free_total(1)[0].solve(solver=name)


def test_the_time_limit_holds():
    with pytest.raises(mx.ConvergenceError, match="time limit"):
        free_total(1)[0].solve(method="conic", time_limit=0)


@pytest.mark.parametrize("seed", range(4))
def test_the_nearest_table_matches_nonnegative_least_squares(seed, solver, unit):
    rng = np.random.default_rng(seed)
    matrix = 1.0 * (rng.random((12, 9)) < 0.4)
    targets, sds = 0.1 + matrix.sum(1) * rng.lognormal(0, 0.5, 12), rng.lognormal(0, 1, 12)
    problem = mx.Problem([mx.linear(matrix).near(targets * unit, sds * unit)], axes=(9,))
    cells = conic.nearest_table(problem._statement.program, solver, Clock())
    assert_allclose(cells / unit, nnls(matrix / sds[:, None], targets / sds)[0], atol=5e-4)


def test_a_table_whose_cells_are_all_fixed_compiles():
    problem, table = mx.Problem(mx.cells() == [[1, 2], [3, 4]]).to_cvxpy()
    problem.solve()
    assert table.value.ravel() == pytest.approx([1, 2, 3, 4])
