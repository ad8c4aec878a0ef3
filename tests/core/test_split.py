"""Independent slices are solved one by one, and give the answer of the whole."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.core.presolve import split
from maxent_cvx.solvers.dual import Monitor

RNG = np.random.default_rng(0)
PRIOR = RNG.lognormal(size=(3, 6, 5))
TRUTH = PRIOR * RNG.lognormal(size=(3, 6, 1)) * RNG.lognormal(size=(3, 1, 5))
WEIGHTS = RNG.random((2, 5))


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(split, "APART_FROM", 20)


def margins(table):
    return [mx.margin(0, 1) == table.sum(2), mx.margin(0, 2) == table.sum(1)]


def count_of_slices(problem):
    return len(list(split.split(problem._statement.program) or ()))


def plain():
    return margins(TRUTH), {"prior": PRIOR}, TRUTH


def along_the_last_axis():
    truth = TRUTH.transpose(1, 2, 0)
    known = [mx.margin(0, 2) == truth.sum(1), mx.margin(1, 2) == truth.sum(0)]
    return known, {"prior": PRIOR.transpose(1, 2, 0)}, truth


def capped():
    truth = np.minimum(TRUTH, 2 * PRIOR)
    return [*margins(truth), mx.cells() <= 2 * PRIOR], {"prior": PRIOR}, truth


def with_a_slice_that_has_no_constraint():
    truth, unknown = np.append(TRUTH[:2], PRIOR[2:], axis=0), np.array([[0], [0], [np.nan]])
    known = [mx.margin(0, 1) == truth.sum(2) + unknown, mx.margin(0, 2) == truth.sum(1) + unknown]
    return known, {"prior": PRIOR}, truth


def weighted_sums():
    truth = TRUTH.sum(2, keepdims=True) * PRIOR * np.exp(RNG.normal(size=(3, 6, 2)) @ WEIGHTS)
    known = [mx.margin(0, 1) == truth.sum(2), mx.linear(WEIGHTS, over=2) == truth @ WEIGHTS.T]
    return known, {"prior": PRIOR}, truth


def with_a_prior_sd():
    truth = PRIOR * (TRUTH / PRIOR) ** (0.25 * PRIOR)
    return margins(truth), {"prior": PRIOR, "prior_sd": 0.5 * PRIOR}, truth


def logarithmic():
    return margins(TRUTH), {"log_prior": np.log(PRIOR) + 900}, TRUTH


@pytest.mark.parametrize(
    "planted",
    [
        plain,
        along_the_last_axis,
        capped,
        with_a_slice_that_has_no_constraint,
        weighted_sums,
        with_a_prior_sd,
        logarithmic,
    ],
)
def test_slices_give_the_planted_answer(planted):
    known, options, truth = planted()
    problem = mx.Problem(known, **options)
    assert count_of_slices(problem) == 3
    assert_allclose(problem.solve(method="dual").values, truth, rtol=1e-6)


def test_a_row_across_slices_keeps_them_together():
    across = mx.margin(0, 1).sum(0) <= 2 * TRUTH.sum((0, 2))
    assert count_of_slices(mx.Problem([*margins(TRUTH), across], prior=PRIOR)) == 0


def test_forced_zeros_and_conflicts_are_named_in_their_slice():
    prior, sums = np.ones((3, 5, 5)), np.ones((3, 5))
    prior[1, 0, 1:] = 0  # so the first row fills the first column
    known = [mx.margin(0, 1) == sums, mx.margin(0, 2) == sums]
    assert mx.solve(known, prior=prior, method="dual").forced == tuple((1, row, 0) for row in range(1, 5))
    prior[1, 1, 1:] = 0
    with pytest.raises(mx.InfeasibleError, match=r"\(1, 0\)"):
        mx.solve(known, prior=prior, method="dual")


def test_forced_zeros_in_every_slice_do_not_each_start_the_solve_afresh():
    prior, sums = np.ones((8, 5, 5)), np.ones((8, 5))
    prior[:, 0, 1:] = 0
    solution = mx.solve([mx.margin(0, 1) == sums, mx.margin(0, 2) == sums], prior=prior, method="dual")
    assert len(solution.forced) == 8 * 4 and len(solution._outcome.answer.forcing) <= 2


def test_a_solve_that_is_always_stopped_within_a_slice_still_gains(monkeypatch):
    step = Monitor.step

    def interrupted(monitor, *given):
        step(monitor, *given)
        if monitor.steps == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "step", interrupted)
    problem, start, solution = mx.Problem(margins(TRUTH), prior=PRIOR), None, None
    for _ in range(50):
        try:
            solution = problem.solve(start=start)
        except KeyboardInterrupt as stopped:
            start = stopped.start
    assert solution is not None
    assert_allclose(solution.values, TRUTH, rtol=1e-6)
