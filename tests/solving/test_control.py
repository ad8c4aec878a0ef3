"""Warm starts, the time limit, interruption and the progress bar."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from benchmarks import problems
from maxent_cvx.solvers.dual import Monitor

PRIOR, ROWS, COLS = problems.gravity(80, 0.3)


def problem(rows=ROWS, cols=COLS, *more):
    return mx.Problem([mx.row_sum() == rows, mx.col_sum() == cols, *more], prior=PRIOR)


def steps(solution):
    return solution._outcome.answer.steps


@pytest.mark.parametrize("more", [[], [mx.dot(np.eye(80)) == ROWS.sum() / 20]])
def test_a_start_saves_steps(more):
    cold = problem(ROWS, COLS, *more).solve()
    warm = problem(ROWS, COLS, *more).solve(start=cold)
    assert steps(warm) <= 2 < steps(cold)
    assert_allclose(warm.values, cold.values, rtol=1e-6)


def test_a_bad_start_changes_nothing():
    rows = mx.row_sum() == ROWS
    stated = mx.Problem([rows, mx.col_sum() <= 1.1 * COLS], prior=PRIOR)
    assert_allclose(stated.solve(start={rows: 1e7 * np.cos(ROWS)}).values, stated.solve().values, rtol=1e-5)


def test_a_start_of_another_shape_is_refused():
    with pytest.raises(mx.ModelError, match="same shape"):
        problem().solve(start=mx.solve([mx.total() == 1], prior=[1, 2]))


@pytest.mark.parametrize("method", ["auto", "conic"])
def test_the_time_limit_is_an_error(method):
    with pytest.raises(mx.ConvergenceError, match="time limit"):
        problem().solve(time_limit=0, method=method)


def test_an_interrupt_passes_through_and_leaves_the_problem_usable(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    stated = problem()
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Monitor, "step", interrupt)
        stated.solve()
    assert_allclose(stated.solve().values.sum(1), ROWS, rtol=1e-9)


def test_progress_shows_only_when_asked_for_or_in_a_terminal(capsys):
    problem().solve()
    assert capsys.readouterr().err == ""
    problem().solve(progress=True)
    assert "Solving" in capsys.readouterr().err


@pytest.mark.parametrize("tol", [1e-4, 1e-13])
def test_the_tolerance_is_met(tol):
    values = problem().solve(tol=tol).values
    assert np.abs(values.sum(1) / ROWS - 1).max() <= tol
    assert np.abs(values.sum(0) / COLS - 1).max() <= tol


@pytest.mark.parametrize("unit", [1, 1e-30])
def test_totals_that_agree_within_the_tolerance_are_solved(unit):
    known = [mx.row_sum() == ROWS, mx.col_sum() == COLS * (1 + 9e-10)]
    assert mx.solve(known, prior=PRIOR * unit, method="dual").certificate.residual <= 1e-9


def test_totals_just_past_the_tolerance_are_a_conflict():
    with pytest.raises(mx.InfeasibleError, match="totals"):
        problem(ROWS, COLS * (1 + 1.5e-9)).solve()


def three_noisy_margins(noise):
    rng = np.random.default_rng(0)
    prior, table = rng.lognormal(0, 1, (2, 30, 30, 30))
    known = [
        mx.margin(*({0, 1, 2} - {axis})) == table.sum(axis) * (1 + rng.uniform(-noise, noise, (30, 30)))
        for axis in range(3)
    ]
    return mx.Problem(known, prior=prior)


def test_margins_that_disagree_at_the_tolerance_are_solved_or_explained():
    assert three_noisy_margins(1.5e-9).solve().certificate.residual <= 1e-9
    with pytest.raises(mx.InfeasibleError, match="margins disagree"):
        three_noisy_margins(3e-9).solve()
