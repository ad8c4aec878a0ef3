"""The HiGHS wrapper: answers known by hand, limits counted in work, and runs that can be stopped."""

import os
import threading

import numpy as np
import pytest
from scipy import sparse

from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.solvers.control import Clock, OutOfTime
from maxent_cvx.solvers.highs import LinearSolver
from maxent_cvx.solvers.interrupt import interruptibly


def knapsack(unit=1.0):
    """6x + 4y ≤ 24 and x + 2y ≤ 6. The most of 5x + 4y is 21 at (3, 1.5), and 20 at (4, 0) in whole numbers."""
    matrix = sparse.csr_array([[6.0, 4.0], [1.0, 2.0]])
    return Polytope(
        matrix, np.full(2, -np.inf), np.array([24.0, 6.0]) * unit, np.zeros(2), np.full(2, np.inf)
    )


def market_split(rows=5):
    """Cornuéjols and Dawande, A class of hard small 0-1 programs. Branch and bound needs millions of nodes."""
    weights = np.random.default_rng(0).integers(0, 100, (rows, 10 * (rows - 1))).astype(float)
    half, width = weights.sum(axis=1) // 2, weights.shape[1]
    return Polytope(sparse.csr_array(weights), half, half, np.zeros(width), np.ones(width))


@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
def test_a_linear_program_has_its_optimum_and_duals_in_any_unit(unit):
    found = LinearSolver(knapsack(unit), Clock()).minimise(np.array([-5.0, -4.0]))
    assert found.status == "optimal"
    np.testing.assert_allclose(found.point, np.array([3, 1.5]) * unit)
    np.testing.assert_allclose(found.duals, [0.75, 0.5])


def test_whole_numbers():
    found = LinearSolver(knapsack(), Clock(), rescale=False).minimise_whole(np.array([-5.0, -4.0]), 2)
    assert (found.status, found.point.tolist(), found.bound) == ("optimal", [4, 0], pytest.approx(-20))


def test_work_is_limited_by_iterations_and_by_nodes():
    hard = market_split()
    solver = LinearSolver(hard, Clock(), rescale=False)
    assert solver.minimise(np.arange(40.0), iterations=2).status == "limit"
    assert solver.iterations == 2
    found = solver.minimise_whole(np.zeros(40), 40, nodes=10)
    assert (found.status, found.point, found.nodes) == ("limit", None, 10)


def test_a_search_ends_at_the_time_limit():
    found = LinearSolver(market_split(), Clock(0.1), rescale=False).minimise_whole(np.zeros(40), 40)
    assert (found.status, found.point) == ("limit", None)


def test_ctrl_c_stops_the_search_itself():
    class Pressed(Clock):
        def check(self):
            if threading.active_count() > before:
                raise KeyboardInterrupt

    before = threading.active_count()
    solver = LinearSolver(market_split(), Pressed(), rescale=False)
    solver._highs.changeColsIntegrality(40, np.arange(40), np.ones(40, np.uint8))
    with pytest.raises(KeyboardInterrupt):
        solver.minimise(np.zeros(40))
    for thread in threading.enumerate()[before:]:
        thread.join(30)
    assert threading.active_count() == before


def test_a_solver_that_does_not_stop_is_left_behind():
    release = threading.Event()
    with pytest.raises(OutOfTime):
        interruptibly(lambda clock: release.wait(), Clock(0.05))
    release.set()


def test_a_batch_of_runs_shares_one_thread_and_ends_when_its_caller_leaves():
    threads, ended = set(), threading.Event()

    class Pressed(Clock):
        def check(self):
            if threads:
                raise KeyboardInterrupt

    def batch(clock):
        with pytest.raises(OutOfTime):
            while True:
                threads.add(interruptibly(lambda _: threading.current_thread(), clock))
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(batch, Pressed())
    assert ended.wait(30) and len(threads) == 1 and threading.current_thread() not in threads


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_search_after_its_parent_has():
    import multiprocessing

    def search():
        found = LinearSolver(market_split(3), Clock(), rescale=False).minimise_whole(np.zeros(20), 20, 20)
        assert found.nodes

    search()
    child = multiprocessing.get_context("fork").Process(target=search, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
