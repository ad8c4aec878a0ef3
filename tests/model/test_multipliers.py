"""The multipliers give the table, and have their bounds' signs, also where the bounds leave no choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx


@pytest.mark.parametrize("known", [mx.cell(0).near(1), mx.dot([0.5, 0.5, 0]) == 1])
def test_a_sum_at_its_floors_has_the_least_multiplier_that_brings_it_there(known):
    solution = mx.solve([known, mx.cells() >= 1], prior=[5, 2, 3])
    assert solution.multiplier(known) == pytest.approx(np.log(5) * (1 if known.kind == "near" else 2))


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_tight_problems(is_symmetric):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        planted, prior = rng.integers(1, 6, (2, 3, 3)).astype(float)
        if is_symmetric:
            planted, prior = planted + planted.T, prior + prior.T
        floors, caps = (np.where(rng.random((3, 3)) < 0.5, planted, none) for none in (0.5, np.inf))
        known = [
            mx.row_sum() <= planted.sum(1),
            mx.col_sum() >= planted.sum(0),
            mx.cells() >= floors,
            mx.cells() <= caps,
        ]
        solution = mx.solve(known + [mx.symmetric()] * is_symmetric, prior=prior, cross_check=False)
        rows, columns, below, above = map(solution.multiplier, known)
        assert min(rows.min(), above.min(), -columns.max(), -below.max()) > -1e-7, seed
        potential = rows[:, None] + columns + below + above
        potential = (potential + potential.T) / 2 if is_symmetric else potential
        assert_allclose(prior * np.exp(-potential), solution.values, rtol=1e-6, err_msg=f"seed {seed}")
