import itertools

import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.analysis.rounding import circulation


def fitted(planted, kept, seed=0):
    """The answer for some margins of a table, under a random prior."""
    others = [tuple(set(range(planted.ndim)) - set(axes)) for axes in kept]
    constraints = [mx.margin(*a) == planted.sum(axis=b) for a, b in zip(kept, others, strict=True)]
    return mx.solve(constraints, prior=np.random.default_rng(seed).lognormal(size=planted.shape))


def assert_rounds(rounded, values):
    assert rounded.dtype.kind == "i" and rounded.shape == values.shape
    assert ((rounded == np.floor(values)) | (rounded == np.ceil(values))).all()


def test_equal_margins_are_kept_where_plain_rounding_loses_them():
    solution = mx.solve([mx.row_sum() == 4, mx.col_sum() == 4], axes=(3, 3))
    tables = {solution.rounded(seed).tobytes(): solution.rounded(seed) for seed in range(30)}
    assert len(tables) > 1
    for table in tables.values():
        assert_rounds(table, solution.values)
        assert (table.sum(axis=0) == 4).all() and (table.sum(axis=1) == 4).all()


@pytest.mark.parametrize("few_arcs", [0, circulation.FEW_ARCS])
@pytest.mark.parametrize("whole", [True, False])
def test_two_axes_are_unbiased(monkeypatch, few_arcs, whole):
    monkeypatch.setattr(circulation, "FEW_ARCS", few_arcs)
    rng = np.random.default_rng(0)
    planted = rng.integers(1, 5, (6, 4)) + (0 if whole else rng.random((6, 4)))
    solution, draws = fitted(planted, [(0,), (1,)]), 250
    tables = np.array([solution.rounded(seed) for seed in range(draws)])
    for axes in (-1, -2, (-1, -2)):
        assert (np.abs(tables.sum(axis=axes) - planted.sum(axis=axes)) < 1).all()
    fractions = solution.values % 1
    errors = (tables.mean(axis=0) - solution.values) / np.sqrt(fractions * (1 - fractions) / draws)
    assert np.abs(errors).max() < 4 and np.square(errors).mean() < 2


@pytest.mark.parametrize("mean", [0.1, 20, 1e5])
def test_a_larger_table(mean):
    planted = np.random.default_rng(1).poisson(mean, (300, 200))
    solution = fitted(planted, [(0,), (1,)])
    rounded = solution.rounded(1)
    assert_rounds(rounded, solution.values)
    assert (rounded.sum(axis=0) == planted.sum(axis=0)).all() and (
        rounded.sum(axis=1) == planted.sum(axis=1)
    ).all()
    fractions, went_up = solution.values % 1, rounded > solution.values
    for tenth in range(10):  # each cell goes up with the chance of its fraction
        inside = (fractions * 10).astype(int) == tenth
        assert abs((went_up - fractions)[inside].sum()) <= 2 * np.sqrt(inside.sum()) + 1


def test_margins_that_were_met_only_to_a_loose_tol_are_still_exact():
    rng = np.random.default_rng(2)
    planted = rng.poisson(50, (40, 40))
    constraints = [mx.row_sum() == planted.sum(axis=1), mx.col_sum() == planted.sum(axis=0)]
    solution = mx.solve(constraints, prior=rng.lognormal(0, 3, planted.shape), tol=5e-4)
    for seed in range(10):
        rounded = solution.rounded(seed)
        assert_rounds(rounded, solution.values)
        assert (rounded.sum(axis=0) == planted.sum(axis=0)).all()
        assert (rounded.sum(axis=1) == planted.sum(axis=1)).all()


def test_an_answer_that_misses_by_whole_units_asks_for_a_smaller_tol():
    rows, columns = np.array([3, 5, 9]) * 10**11, np.array([7, 6, 4]) * 10**11
    prior = np.random.default_rng(0).lognormal(0, 2, (3, 3))
    problem = mx.Problem([mx.row_sum() == rows, mx.col_sum() == columns], prior=prior)
    with pytest.raises(mx.ConvergenceError, match="smaller tol"):
        problem.solve(tol=1e-3).rounded(0)
    assert (problem.solve(tol=1e-13).rounded(0).sum(axis=1) == rows).all()


def test_a_seed_or_a_generator_repeats():
    solution = fitted(np.full((8, 8), 3), [(0,), (1,)])
    assert (solution.rounded(5) == solution.rounded(np.random.default_rng(5))).all()
    assert (solution.rounded(5) != solution.rounded(6)).any()
    assert_rounds(solution.rounded(np.random.RandomState(5)), solution.values)
    with pytest.raises(mx.ModelError, match="random_state"):
        solution.rounded("five")


def test_nested_sums_are_kept_on_two_axes():
    rng = np.random.default_rng(3)
    planted, district = rng.integers(1, 9, (6, 3)), np.array([0, 0, 0, 1, 1, 1])
    by_district = planted.reshape(2, 3, 3).sum(axis=1)
    solution = mx.solve(
        [mx.row_sum() == planted.sum(axis=1), mx.cells().grouped(row=district) == by_district],
        prior=rng.lognormal(size=planted.shape),
    )
    for seed in range(10):
        rounded = solution.rounded(seed)
        assert (rounded.reshape(2, 3, 3).sum(axis=1) == by_district).all()
        assert (rounded.sum(axis=1) == planted.sum(axis=1)).all()


@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        ((7,), [()]),
        ((4, 3, 5), [(0,), (1,), (2,)]),
        ((20, 15, 10), [(0,), (1,), (2,)]),
        ((3, 4, 2, 3), [(0,), (1,), (2,), (3,)]),
        ((20, 15, 10), [(0, 1), (1, 2)]),
        ((4, 5, 4), list(itertools.combinations(range(3), 2))),
    ],
)
def test_any_number_of_axes(shape, kept):
    planted = np.random.default_rng(4).poisson(5, shape)
    solution = fitted(planted, kept)
    rounded = solution.rounded(0)
    assert_rounds(rounded, solution.values)
    for axes in kept:
        others = tuple(set(range(len(shape))) - set(axes))
        assert (rounded.sum(axis=others) == planted.sum(axis=others)).all()


def test_raked_weights_keep_each_class_total():
    rng = np.random.default_rng(5)
    classes, planted = rng.integers(0, 4, (3, 200)), rng.integers(1, 30, 200)
    constraints = [
        mx.cells().grouped(by=own) == dict(enumerate(np.bincount(own, planted))) for own in classes
    ]
    rounded = mx.solve(constraints, prior=rng.uniform(5, 25, 200)).rounded(0)
    assert all((np.bincount(own, rounded) == np.bincount(own, planted)).all() for own in classes)


def test_margins_that_no_rounding_keeps():
    allowed = np.indices((2, 2, 2)).sum(axis=0) % 2 == 0
    solution = mx.solve([mx.margin(axis) == 1 for axis in range(3)], prior=allowed)
    with pytest.raises(mx.InfeasibleError, match="floor or ceiling"):
        solution.rounded(0)


def test_sparse_signed_and_already_whole_tables():
    constraints = [mx.row_sum() == [3, 14, 5], mx.col_sum() == [10, 7, 5]]
    prior = np.array([[4.0, -2, 1], [2, 6, 0], [0, 1, 3]])
    solution = mx.solve(constraints, prior=sparse.csr_array(prior), signed=True)
    rounded = solution.rounded(0).toarray()
    assert_rounds(rounded, solution.values.toarray())
    assert rounded.sum(axis=1).tolist() == [3, 14, 5] and rounded.sum(axis=0).tolist() == [10, 7, 5]
    whole = mx.solve(constraints, integer=True)
    assert (whole.rounded() == whole.values).all()


def test_limits():
    with pytest.raises(mx.ModelError, match="25,000,000 cells"):
        mx.solve([mx.total() == 5], axes=(10_000, 10_000)).rounded()
    with pytest.raises(mx.ModelError, match="larger units"):
        mx.solve([mx.total() == 1e20], axes=(3,)).rounded()
