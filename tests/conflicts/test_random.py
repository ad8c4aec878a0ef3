"""Verdicts on random problems at the edge of feasibility, judged by linear programs of their own."""

import numpy as np
import pytest
from scipy.optimize import linprog

import maxent_cvx as mx
from tests.conflicts.edge_problems import edge_problem
from tests.conflicts.exact import is_feasible
from tests.conflicts.verdicts import verdict


@pytest.mark.parametrize("first", range(0, 600, 150))
def test_every_verdict_is_true_and_every_conflict_is_minimal(first):
    said = [verdict(seed) for seed in range(first, first + 150)]
    assert "not solved" not in said
    assert {"table", "table with forced zeros", "conflict: totals"} <= set(said)


@pytest.mark.parametrize(
    "seed",
    [573, 1535, 2929, 3787, 3919, 8944, 12245, 15208, 17090, 18732, 7000563, 7000253, 7001696, 8002807],
)
def test_shares_that_cancel_absent_cells_wrong_signs_and_rescaled_totals(seed):
    assert verdict(seed) != "not solved"


@pytest.mark.parametrize("seed", [9300512, 9303396])
def test_a_proof_that_needs_a_weight_too_small_for_the_solver_to_see(seed):
    problem = edge_problem(seed)
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(problem.constraints, **problem.options)
    assert caught.value.conflict.minimal and verdict(seed) == "conflict: combination"


def test_a_weight_of_a_trillionth_of_the_others_is_not_taken_for_noise():
    assert verdict(9301486) != "not solved"


def test_the_exact_judge_agrees_with_scipy():
    rng, answers = np.random.default_rng(0), []
    for _ in range(100):
        matrix, bounds = rng.integers(-3, 4, (6, 4)), rng.integers(-4, 6, 6)
        answers.append(is_feasible(zip(matrix.tolist(), bounds.tolist(), strict=True)))
        assert answers[-1] == linprog(np.zeros(4), matrix, bounds).success
    assert 20 < sum(answers) < 80
