"""solve(integer=True), against every table of whole numbers where they can be listed."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import NegativeCycleError, bellman_ford
from scipy.special import gammaln, xlogy

import maxent_cvx as mx
from maxent_cvx.analysis.integers import branching, totals


def all_tables(shape, most):
    size = math.prod(shape)
    return np.indices((most + 1,) * size).reshape(size, -1).T.reshape(-1, *shape)


def score(tables, prior=None, own_total=True):
    """ln of the realisations of each table, weighed by the prior."""
    flat = np.reshape(tables, (len(tables), -1))
    value = -gammaln(flat + 1).sum(axis=1) + own_total * gammaln(flat.sum(axis=1) + 1)
    return value if prior is None else value + xlogy(flat, np.ravel(prior)).sum(axis=1)


def assert_best(solution, feasible, prior=None, own_total=True):
    values = solution.values
    assert values.dtype.kind == "i"
    assert (feasible == values).reshape(len(feasible), -1).all(axis=1).any()
    best = score(feasible, prior, own_total).max()
    assert score([values], prior, own_total)[0] == pytest.approx(best, abs=1e-9)
    assert solution.certificate.proved_optimal is True


def has_better_cycle(table, prior):
    """Whether moving one unit around some cycle of cells gives more realisations."""
    rows, columns = table.shape
    costs = np.full((rows + columns,) * 2, np.inf)
    with np.errstate(divide="ignore"):
        costs[:rows, rows:] = np.log((table + 1) / prior) + 1e-11
        costs[rows:, :rows] = np.log(np.where(table > 0, prior, 1) / table).T + 1e-11
    try:
        bellman_ford(sparse.csgraph.csgraph_from_dense(costs, null_value=np.inf), indices=0)
    except NegativeCycleError:
        return True
    return False


def margins(table):
    return [mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)]


TWO_BY_THREE = all_tables((2, 3), 6)


def test_equal_margins_give_ones_plus_a_permutation():
    solution = mx.solve([mx.row_sum() == 4, mx.col_sum() == 4], axes=(3, 3), integer=True)
    extra = solution.values - 1
    assert extra.min() == 0 and (extra.sum(axis=0) == 1).all() and (extra.sum(axis=1) == 1).all()
    assert solution.method == "integer" and solution.certificate.residual == 0
    assert "proved optimal" in solution.summary().lower()
    assert (pickle.loads(pickle.dumps(solution)).values == solution.values).all()


def test_the_optimum_need_not_be_a_rounding():
    solution = mx.solve([mx.row_sum() == [4, 9], mx.col_sum() == [8, 1, 1, 1, 1, 1]], integer=True)
    assert solution.values.tolist() == [[4, 0, 0, 0, 0, 0], [4, 1, 1, 1, 1, 1]]
    assert math.exp(solution.log_realizations) == pytest.approx(10_810_800)


@pytest.mark.parametrize("seed", range(40))
def test_bounds_on_rows_columns_total_and_cells(seed):
    rng = np.random.default_rng(seed)
    planted, tables = rng.integers(0, 4, (2, 3)), TWO_BY_THREE
    prior = rng.lognormal(0.5, 1, (2, 3)) if seed % 2 else None
    constraints, feasible = [], np.ones(len(tables), dtype=bool)
    for expression, axes in [
        (mx.row_sum(), -1),
        (mx.col_sum(), -2),
        (mx.total(), (-1, -2)),
        (mx.cells(), ()),
    ]:
        value = planted.sum(axis=axes)
        low, high = (value + sign * rng.choice([0, 0.5, 1, 2.5, 3], np.shape(value)) for sign in (-1, 1))
        if axes == () or rng.random() < 0.7:
            constraints.append(expression.between(np.maximum(low, 0), high))
            sums = tables.sum(axis=axes)
            feasible &= ((low <= sums) & (sums <= high)).reshape(len(tables), -1).all(axis=1)
    solution = mx.solve(constraints, axes=(2, 3), prior=prior, integer=True, cross_check=False)
    assert_best(solution, tables[feasible], prior, own_total=prior is None)


@pytest.mark.parametrize("seed", range(24))
def test_any_linear_constraints(seed):
    rng = np.random.default_rng(seed)
    matrix, planted = rng.integers(0, 4, (3, 6)).astype(float), rng.integers(1, 4, 6)
    matrix[2] = rng.normal(size=6)
    target, values = matrix @ planted, TWO_BY_THREE.reshape(-1, 6) @ matrix.T
    prior = rng.lognormal(0.5, 1, (2, 3)) if seed % 3 else None
    shape_only = seed % 3 == 2
    solution = mx.solve(
        [mx.linear(matrix[:2]) == target[:2], mx.linear(matrix[2:]) <= target[2] + 0.1, mx.cells() <= 6],
        axes=(2, 3),
        prior=prior,
        objective="relative_shape" if shape_only else "auto",
        integer=True,
    )
    feasible = (values[:, :2] == target[:2]).all(axis=1) & (values[:, 2] <= target[2] + 0.1)
    weights = prior / prior.sum() if shape_only else prior
    assert_best(solution, TWO_BY_THREE[feasible], weights, own_total=prior is None or shape_only)


@pytest.mark.parametrize("seed", range(8))
def test_three_axes(seed):
    rng = np.random.default_rng(seed)
    planted, prior, tables = (
        rng.integers(0, 3, (2, 2, 2)),
        rng.lognormal(size=(2, 2, 2)),
        all_tables((2, 2, 2), 3),
    )
    constraints, feasible = [mx.cells() <= 3], np.ones(len(tables), dtype=bool)
    for kept in itertools.combinations(range(3), 1 + seed % 2):
        summed = tuple(axis - 3 for axis in range(3) if axis not in kept)
        constraints.append(mx.margin(*kept) == planted.sum(axis=summed))
        feasible &= (tables.sum(axis=summed) == planted.sum(axis=summed)).reshape(len(tables), -1).all(axis=1)
    assert_best(mx.solve(constraints, prior=prior, integer=True), tables[feasible], prior)


@pytest.mark.parametrize("rows", [(3, 4, 5), (6, 1, 2), (5, 5, 5)])
@pytest.mark.parametrize("exact", [True, False])
def test_symmetric_tables(rows, exact):
    tables = all_tables((6,), 6)[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].reshape(-1, 3, 3)
    sums = tables.sum(axis=2)
    constraint = mx.row_sum() == rows if exact else mx.row_sum() <= rows
    solution = mx.solve([constraint, mx.symmetric()], axes=(3, 3), integer=True)
    assert_best(solution, tables[(sums == rows if exact else sums <= rows).all(axis=1)])


@pytest.mark.parametrize("load", [6, 1000, 1_000_000])
def test_a_free_total_is_searched_over(load):
    solution = mx.solve([mx.linear([[1, 1, 0], [0, 1, 1]]) == [load, load]], axes=(3,), integer=True)
    # One more shared unit multiplies the realisations by (load − t)² / ((2·load − t)(t + 1)).
    shared = next(t for t in range(load) if (load - t) ** 2 < (2 * load - t) * (t + 1))
    assert solution.values.tolist() == [load - shared, shared, load - shared]
    assert solution.certificate.proved_optimal


def test_tied_totals_take_the_largest():
    assert mx.solve([mx.total() <= 7.5], axes=(1,), integer=True).values.tolist() == [7]


def test_a_prior_alone_gives_its_poisson_modes():
    solution = mx.solve([], prior=[[2.5, 0.4], [0, 1e6 + 0.5]], integer=True)
    assert solution.values.tolist() == [[2, 0], [0, 1_000_000]]


@pytest.mark.parametrize("mean", [0.05, 3, 1e6])
@pytest.mark.parametrize("with_prior", [True, False])
def test_larger_tables_have_no_better_cycle(mean, with_prior):
    rng = np.random.default_rng(1)
    planted = rng.poisson(mean * rng.lognormal(size=(60, 50)))
    planted[0] += 1
    planted[:, 0] += 1
    prior = rng.lognormal(size=planted.shape) if with_prior else np.ones(planted.shape)
    values = mx.solve(margins(planted), prior=prior if with_prior else None, integer=True).values
    assert (values.sum(axis=0) == planted.sum(axis=0)).all() and (
        values.sum(axis=1) == planted.sum(axis=1)
    ).all()
    assert not has_better_cycle(values, prior)
    assert has_better_cycle(planted, prior)


def test_a_small_row_beside_a_huge_one():
    solution = mx.solve([mx.row_sum() == [4e12, 4], mx.col_sum() == [1e12 + 1, 3e12 + 3]], integer=True)
    assert solution.values.tolist() == [[10**12, 3 * 10**12], [1, 3]]


def test_forced_zeros_and_empty_rows():
    constraints = [mx.row_sum() == [6, 2, 2, 0], mx.col_sum() == [4, 3, 3, 0], mx.diagonal() == 0]
    expected = [[0, 3, 3, 0], [2, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]
    assert mx.solve(constraints, integer=True).values.tolist() == expected


def test_a_sparse_prior_and_shares():
    prior = sparse.csr_array([[4.0, 0], [3, 3]])
    solution = mx.solve(
        [mx.row_sum() == [20, 80], mx.col_sum().proportional_to([1, 1])], prior=prior, integer=True
    )
    assert solution.values.toarray().tolist() == [[20, 0], [30, 50]]


def test_a_signed_table():
    prior, tables = np.array([[4.0, -2], [2, 6]]), all_tables((2, 2), 15) * np.array([[1, -1], [1, 1]])
    solution = mx.solve(
        [mx.row_sum() == [3, 14], mx.col_sum() == [10, 7]], prior=prior, signed=True, integer=True
    )
    feasible = tables[
        (tables.sum(axis=2) == [3, 14]).all(axis=1) & (tables.sum(axis=1) == [10, 7]).all(axis=1)
    ]
    assert solution.values.tolist() == feasible[score(abs(feasible), abs(prior), False).argmax()].tolist()


def test_no_whole_table_though_halves_fit():
    allowed = np.indices((2, 2, 2)).sum(axis=0) % 2 == 0
    problem = mx.Problem([mx.margin(axis) == 1 for axis in range(3)], prior=allowed)
    assert problem.solve().values == pytest.approx(allowed / 2)
    with pytest.raises(mx.InfeasibleError, match="No table of whole numbers"):
        problem.solve(integer=True)


@pytest.mark.parametrize(
    ("constraints", "words"),
    [
        ([(mx.row_sum() == {"a": 2.5, "b": 3}).named("census")], r"census for a must be 2\.5"),
        (
            [mx.total() == 5, mx.cell("a", "b").between(1.2, 1.8)],
            r"cell \(a, b\) must be between 1\.2 and 1\.8",
        ),
        ([mx.total() == 5, mx.diagonal() == 0, mx.symmetric()], "multiple of 2"),
        ([mx.row_sum() <= 2.5, mx.total() == 5], "though one with fractions does"),
        ([mx.row_sum() <= 2.5, mx.total() >= 4.5], "though one with fractions does"),
    ],
)
def test_targets_that_whole_numbers_cannot_meet(constraints, words):
    with pytest.raises(mx.InfeasibleError, match=words):
        mx.solve(constraints, axes={"from": ["a", "b"], "to": ["a", "b"]}, integer=True)


def assert_gap_covers(cut_short, best_score, prior=None):
    certificate, values = cut_short.certificate, cut_short.values
    assert certificate.proved_optimal is False and math.isnan(certificate.stationarity)
    behind = best_score - score([values], prior, own_total=prior is None)[0]
    assert max(behind, 0) < certificate.gap * values.sum() < math.inf
    assert "not proved" in cut_short.summary().lower()


def test_a_search_over_totals_that_is_cut_short_gives_its_gap(monkeypatch):
    monkeypatch.setattr(totals, "MAX_INTERVALS", 1)
    solution = mx.solve([mx.linear([[1, 1, 0], [0, 1, 1]]) == [1000, 1000]], axes=(3,), integer=True)
    assert_gap_covers(solution, score([[1000 - t, t, 1000 - t] for t in range(1001)]).max())


def knapsacks(size):
    """A table, and three sums with unstructured weights that it meets to within a few units."""
    rng = np.random.default_rng(size)
    prior, weights = rng.uniform(1, 4, size), rng.integers(0, 100, (3, size))
    planted = rng.poisson(prior)
    return mx.Problem(
        [mx.linear(weights).between(weights @ planted - 3, weights @ planted + 3)], prior=prior
    ), prior


def test_branching_that_is_cut_short_gives_its_gap_and_the_same_table_each_time(monkeypatch):
    problem, prior = knapsacks(11)
    best = problem.solve(integer=True)
    assert best.certificate.proved_optimal and best.certificate.gap == 0
    monkeypatch.setattr(branching, "WORK", 30_000)
    solution = problem.solve(integer=True)
    assert_gap_covers(solution, score([best.values], prior, own_total=False)[0], prior)
    pauses = itertools.count(step=1000)
    monkeypatch.setattr("time.monotonic", lambda: next(pauses))
    assert problem.solve(integer=True).values.tobytes() == solution.values.tobytes()


def test_no_table_within_the_limit_is_not_called_infeasible(monkeypatch):
    monkeypatch.setattr(branching, "WORK", 0)
    problem = mx.Problem([mx.total() == 7, mx.dot([0, 2, 5, 9]) == 24], axes=(4,))
    with pytest.raises(mx.ConvergenceError, match="longer time_limit"):
        problem.solve(integer=True)
    tables = all_tables((4,), 7)
    feasible = tables[(tables.sum(axis=1) == 7) & (tables @ [0, 2, 5, 9] == 24)]
    assert_best(problem.solve(integer=True, time_limit=600), feasible)


@pytest.mark.parametrize(
    ("constraints", "options", "words"),
    [
        ([mx.total() == 9], {"axes": (3000, 3000)}, "4,000,000 cells"),
        ([mx.total() == 1e17], {"axes": (2,)}, "larger units"),
        ([mx.total() <= 9], {"prior": [1.0, 2], "objective": "relative_shape"}, "empty table"),
        ([mx.total() == 4, mx.custom(lambda X: [X[0] <= 1])], {"axes": (2,)}, "custom"),
    ],
)
def test_refusals(constraints, options, words):
    with pytest.raises(mx.ModelError, match=words):
        mx.solve(constraints, integer=True, **options)


def test_a_prior_that_may_be_off_is_refused_and_can_be_rounded():
    problem = mx.Problem([mx.total() == 120], prior=[50.0, 50], prior_sd=[1, 10])
    with pytest.raises(mx.ModelError, match=r"takes no prior_sd.*rounded\(\)"):
        problem.solve(integer=True)
    assert problem.solve().rounded(0).tolist() in ([50, 70], [51, 69])


def test_branching_has_a_size_limit():
    weights = np.random.default_rng(0).random(100_001)
    with pytest.raises(mx.ModelError, match="100,000 free cells"):
        mx.solve([mx.total() == 500_000, mx.dot(weights) == 200_000], axes=weights.shape, integer=True)
