import itertools
import multiprocessing

import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.analysis.integers import branching
from maxent_cvx.analysis.rounding import network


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


@pytest.mark.parametrize("few_arcs", [0, network.FEW_ARCS])
@pytest.mark.parametrize("whole", [True, False])
def test_two_axes_are_unbiased(monkeypatch, few_arcs, whole):
    monkeypatch.setattr(network, "FEW_ARCS", few_arcs)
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


def test_the_advice_of_a_search_that_reaches_its_limit(monkeypatch):
    monkeypatch.setattr(branching, "WORK", 0)
    allowed, known = np.indices((2, 2, 2)).sum(axis=0) % 2 == 0, [mx.margin(0) == 1, mx.margin(1) == 1]
    with pytest.raises(mx.ConvergenceError, match="near"):
        mx.solve([known, mx.margin(2) == 1], prior=allowed).rounded(0)
    table = mx.solve([known, mx.margin(2).near(1)], prior=allowed).rounded(0)
    assert table.sum(axis=(1, 2)).tolist() == table.sum(axis=(0, 2)).tolist() == [1, 1]


def test_a_symmetric_table_stays_symmetric():
    rows = [7, 9, 11, 13, 4]
    solution = mx.solve([mx.row_sum() == rows, mx.diagonal() == 0, mx.symmetric()], axes=(5, 5))
    for seed in range(10):
        table = solution.rounded(seed)
        assert_rounds(table, solution.values)
        assert (table == table.T).all() and table.sum(axis=1).tolist() == rows


def test_a_symmetric_table_with_an_odd_total_and_no_diagonal_has_no_rounding():
    solution = mx.solve([mx.row_sum() == 301, mx.diagonal() == 0, mx.symmetric()], axes=(41, 41))
    with pytest.raises(mx.InfeasibleError, match="symmetric"):
        solution.rounded(0)


def test_sums_that_cut_across_each_other_on_two_axes():
    age, sex = {0: "young", 1: "young", 2: "old", 3: "old"}, {0: "f", 1: "m", 2: "f", 3: "m"}
    solution = mx.solve([mx.cells().grouped(row=age) == 1, mx.cells().grouped(row=sex) == 1], axes=(4, 3))
    for seed in range(10):
        assert all(zone in ([1, 0, 0, 1], [0, 1, 1, 0]) for zone in solution.rounded(seed).T.tolist())


def test_caps_with_fractions_that_leave_too_much_for_the_other_cells():
    problem = mx.Problem([mx.total() == 20, mx.cells() <= [1.9, 1.9, 1.9, 99]])
    with pytest.raises(mx.InfeasibleError, match=r"bounds on cells inwards.*integer=True"):
        problem.solve().rounded(0)
    assert mx.solve([mx.total() == 20, mx.cells() <= [1, 1, 1, 99]]).rounded(0).tolist() == [1, 1, 1, 17]
    assert problem.solve(integer=True).values.tolist() == [1, 1, 1, 17]


def test_margins_that_were_not_stated_give_way_to_bounds_on_cells():
    assert mx.solve([mx.cells() <= 1.9], prior=[5.0, 5, 5]).rounded(0).tolist() == [1, 1, 1]


def test_a_bound_that_is_not_whole():
    solution = mx.solve([mx.total() == 10, mx.cell(0) <= 1.5], axes=(3,))
    assert {tuple(solution.rounded(seed)) for seed in range(20)} == {(1, 4, 5), (1, 5, 4)}
    with pytest.raises(mx.InfeasibleError, match=r"cell 0.*between 1\.2 and 1\.8"):
        mx.solve([mx.total() == 10, mx.cell(0).between(1.2, 1.8)], axes=(3,)).rounded(0)
    assert mx.solve([mx.total() == 10, mx.cell(0).between(1.2, 2)], axes=(3,)).rounded(0)[0] == 2


@pytest.mark.parametrize("seed", range(120))
def test_a_rounding_is_found_exactly_when_one_exists(seed):
    """Random plain sums, bounds and symmetry, against a list of all the roundings."""
    rng = np.random.default_rng(seed)
    shape = [(9,), (3, 3), (2, 5), (2, 2, 3)][seed % 4]
    truth, symmetric = rng.integers(1, 7, shape) / 2, seed % 8 in (1, 3)
    truth = (truth + truth.swapaxes(0, 1)) / 2 if symmetric else truth
    caps = truth + rng.choice([0.2, 0.6, 9], shape, p=[0.1, 0.1, 0.8])
    plain, weights = 1.0 * (rng.random((6, truth.size)) < 0.4), rng.normal(size=truth.size)
    sums, budget = plain @ truth.ravel(), weights @ truth.ravel() + 0.3
    constraints = [
        mx.linear(plain[:4]) == sums[:4],
        mx.linear(plain[4:]) >= sums[4:] - 0.1,
        mx.cells() <= caps,
    ]
    constraints += [mx.dot(weights.reshape(shape)) <= budget, mx.total() == truth.sum()]
    solution = mx.solve([constraints, [mx.symmetric()] * symmetric], prior=rng.lognormal(0.5, 1, shape))

    def keeps(tables):
        flat = tables.reshape(len(tables), -1)
        kept = (np.abs(flat @ plain[:4].T - sums[:4]) < 1).all(axis=1) & (flat <= caps.ravel()).all(axis=1)
        kept &= (flat @ plain[4:].T >= sums[4:] - 0.1).all(axis=1) & (flat @ weights <= budget)
        kept &= np.abs(flat.sum(axis=1) - truth.sum()) < 1
        return kept & (flat == tables.swapaxes(1, 2).reshape(flat.shape)).all(axis=1) if symmetric else kept

    ups = np.array(list(itertools.product([False, True], repeat=truth.size))).reshape(-1, *shape)
    if keeps(np.where(ups, np.ceil(solution.values), np.floor(solution.values))).any():
        rounded = solution.rounded(seed)
        assert_rounds(rounded, solution.values)
        assert keeps(rounded[None]).all()
    else:
        with pytest.raises(mx.InfeasibleError):
            solution.rounded(seed)


def test_margins_that_were_not_stated_are_kept_beside_a_weighted_sum():
    rng = np.random.default_rng(6)
    costs = rng.uniform(1, 9, (12, 10))
    solution = mx.solve([mx.row_sum() == 30, mx.dot(costs) == 1500], prior=rng.lognormal(size=costs.shape))
    rounded = solution.rounded(0)
    assert (rounded.sum(axis=1) == 30).all()
    assert (np.abs(rounded.sum(axis=0) - solution.values.sum(axis=0)) < 1).all()


def test_the_same_table_whatever_the_clock_says(monkeypatch):
    solution = fitted(
        np.random.default_rng(4).poisson(5, (6, 6, 6)), list(itertools.combinations(range(3), 2))
    )
    first, pauses = solution.rounded(0), itertools.count(step=1000)
    monkeypatch.setattr("time.monotonic", lambda: next(pauses))
    assert solution.rounded(0).tobytes() == first.tobytes()


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="processes cannot fork here"
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_search_after_its_parent_has():
    test_margins_that_no_rounding_keeps()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(test_margins_that_no_rounding_keeps).get(timeout=60) is None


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


@pytest.mark.parametrize(
    ("known", "axes"),
    [
        ([mx.cell(0) == 2.5, mx.cells() <= 2.8, mx.total() == 6], (3,)),
        ([mx.row_sum() == [2.5, 3.5], mx.row_sum() <= [2.8, 9]], (2, 2)),
        ([2 * mx.row_sum() == [5, 7], mx.row_sum() >= [0, 3.2], mx.total() == 6], (2, 2)),
    ],
)
def test_a_bound_holds_on_what_is_fixed_at_a_fraction(known, axes):
    solution = mx.solve(known, axes=axes)
    assert {solution.rounded(seed)[0].sum() for seed in range(20)} == {2}


def test_a_sum_that_is_plain_once_its_terms_cancel_is_exact():
    solution = mx.solve(mx.col_sum().sel(col=0) == mx.total() / 2, prior=[[1.3, 2.1], [3.2, 1.7], [2.4, 4.4]])
    assert [np.ptp(solution.rounded(seed).sum(axis=0)) for seed in range(6)] == [0] * 6
