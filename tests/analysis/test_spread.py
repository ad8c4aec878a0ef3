import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import gammaln

import maxent_cvx as mx
from maxent_cvx.analysis import row_space

ROWS, COLUMNS = np.array([300, 500, 200]), np.array([100, 250, 400, 250])


def covariance(cells, binding):
    """D − D Aᵀ (A D Aᵀ)⁺ A D, written out."""
    d = np.diag(np.ravel(cells))
    return d - d @ binding.T @ np.linalg.pinv(binding @ d @ binding.T, 1e-11, hermitian=True) @ binding @ d


def margin_rows(rows, columns):
    return np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))])


def hypergeometric_std(rows, columns):
    """The exact law, without its factor S / (S − 1)."""
    total = rows.sum()
    return stats.hypergeom(total, rows[:, None], columns).std() * np.sqrt((total - 1) / total)


@pytest.fixture(scope="module")
def solution():
    return mx.solve([mx.row_sum() == ROWS, mx.col_sum() == COLUMNS])


def test_the_hypergeometric_law(solution):
    assert solution.std(mx.cells()) == pytest.approx(hypergeometric_std(ROWS, COLUMNS))
    assert solution.std(mx.block_sum([0, 2], [1, 2])) == pytest.approx(
        stats.hypergeom(1000, 500, 650).std(), 1e-3
    )


def test_random_tables(solution):
    rng = np.random.default_rng(0)
    tables, weights = stats.random_table(ROWS, COLUMNS).rvs(40_000, random_state=rng), rng.normal(size=(3, 4))
    assert solution.std(mx.cells()) == pytest.approx(tables.std(axis=0), rel=0.015)
    assert solution.std(mx.dot(weights)) == pytest.approx(
        (tables * weights).sum(axis=(1, 2)).std(), rel=0.015
    )


def test_what_is_known_has_no_spread(solution):
    assert solution.std(mx.total()) == 0 and not solution.std(mx.col_sum()).any()


def test_a_table_too_large_for_its_covariance():
    rng = np.random.default_rng(0)
    planted = rng.poisson(20 * rng.lognormal(size=(600, 1)), (600, 500))
    rows, columns = planted.sum(axis=1), planted.sum(axis=0)
    large = mx.solve([mx.row_sum() == rows, mx.col_sum() == columns])
    expected = np.sqrt(large.values * np.outer(1 - rows / rows.sum(), 1 - columns / rows.sum()))
    np.testing.assert_allclose(large.std(mx.cells()), expected, rtol=1e-9)
    assert not large.std(mx.col_sum()).any()


def test_one_cell_under_many_sums():
    """In an even table with all its two-way margins, a cell keeps only its three-way interaction."""
    solution = mx.solve([mx.margin(*pair) == 120 for pair in [(0, 1), (1, 2), (0, 2)]], axes=(30, 30, 30))
    assert solution.std(mx.cell(1, 2, 3)) == pytest.approx((4 * (29 / 30) ** 3) ** 0.5)


def test_an_iteration_that_runs_out_of_steps_gives_way_to_the_factorisation(monkeypatch):
    monkeypatch.setattr(row_space, "PLAIN_STEPS", 1)
    monkeypatch.setattr(row_space, "FLOPS_PER_NONZERO", 3)  # which leaves two steps
    rng = np.random.default_rng(0)
    matrix, cells = rng.uniform(size=(50, 80)), rng.uniform(1, 9, 80)
    solution = mx.solve(mx.linear(matrix) == matrix @ cells, prior=cells)
    assert solution.std(mx.cell(0)) == pytest.approx(covariance(cells, matrix)[0, 0] ** 0.5)


def test_binomial_and_poisson_cells():
    prior = np.array([1.0, 3, 6])
    shares = prior / 10
    assert mx.solve([mx.total() == 50], prior=prior).std(mx.cells()) == pytest.approx(
        stats.binom(50, shares).std()
    )
    assert mx.solve([mx.total() <= 50], prior=prior).std(mx.cells()) == pytest.approx(np.sqrt(prior))


@pytest.mark.parametrize("shape", [(4, 5), (30, 28)])
@pytest.mark.parametrize("iterate", [False, True])
def test_only_binding_constraints_count(shape, iterate, monkeypatch):
    if iterate:
        monkeypatch.setattr(row_space, "MAX_GRAM", 0)
    rng = np.random.default_rng(1)
    prior, weights = rng.uniform(5, 15, shape), rng.normal(size=shape)
    planted = rng.uniform(9, 11, shape)
    constraints = [mx.row_sum() == planted.sum(axis=1), mx.col_sum() == planted.sum(axis=0), mx.cells() <= 12]
    constraints += [mx.dot(weights) == (weights * planted).sum(), mx.dot(weights**2) <= 1e9]
    fitted = mx.solve(constraints, prior=prior)
    capped = fitted.values > 12 - 1e-7
    assert capped.any()
    variances = covariance(
        fitted.values * ~capped, np.vstack([margin_rows(*shape), weights.ravel()])
    ).diagonal()
    asked = np.arange(planted.size) < (20 if iterate else planted.size)
    assert fitted.std(mx.cells(asked.reshape(shape))) == pytest.approx(np.sqrt(variances[asked]), abs=1e-7)


def test_many_sparse_sums_that_all_overlap():
    rng = np.random.default_rng(4)
    prior, routes = rng.uniform(50, 150, 400), np.zeros((60, 400))
    routes[rng.integers(0, 60, (3, 400)), np.arange(400)] = 1
    fitted = mx.solve([mx.linear(sparse.csr_array(routes)) == 1.1 * routes @ prior], prior=prior)
    assert fitted.std(mx.cells()) == pytest.approx(np.sqrt(covariance(fitted.values, routes).diagonal()))


def test_a_free_total_against_the_exact_count_of_realisations():
    load = 6000
    shared = np.arange(load + 1)
    log_counts = gammaln(2 * load - shared + 1) - gammaln(shared + 1) - 2 * gammaln(load - shared + 1)
    exact = np.sqrt(np.cov(shared, aweights=np.exp(log_counts - log_counts.max()), ddof=0))
    free = mx.solve([mx.linear([[1, 1, 0], [0, 1, 1]]) == [load, load]], axes=(3,))
    assert free.std(mx.cells()) == pytest.approx(exact, rel=1e-3)


def test_mirror_cells_vary_as_one():
    size = 4000
    off = np.arange(size + 1)
    log_counts = -2 * gammaln(off + 1) - 2 * gammaln(size - off + 1)
    exact = np.sqrt(np.cov(off, aweights=np.exp(log_counts - log_counts.max()), ddof=0))
    symmetric = mx.solve([mx.row_sum() == size, mx.symmetric()], axes=(2, 2))
    assert symmetric.std(mx.cell(0, 1)) == pytest.approx(exact, rel=1e-3)
    assert symmetric.std(mx.cell(0, 1) - mx.cell(1, 0)) == 0


def test_a_small_row_beside_a_huge_one():
    uneven = mx.solve([mx.row_sum() == [4e12, 4], mx.col_sum() == [1e12 + 1, 3e12 + 3]])
    assert uneven.std(mx.cells()) == pytest.approx(np.full((2, 2), np.sqrt(0.75)), rel=1e-6)


def test_signed_sparse_and_forced_tables():
    constraints = [mx.row_sum() == [7.5, 14], mx.col_sum() == [10, 11.5]]
    signed = mx.solve(constraints, prior=sparse.csr_array([[4.0, -2], [2, 6]]), signed=True)
    one_cycle = (1 / 8 + 1 / 0.5 + 1 / 2 + 1 / 12) ** -0.5
    assert signed.std(mx.cells()).toarray() == pytest.approx(np.full((2, 2), one_cycle))
    forced = mx.solve([mx.row_sum() == [6, 2, 2], mx.col_sum() == [4, 3, 3], mx.diagonal() == 0])
    assert not forced.std(mx.cells()).any()


def test_a_whole_number_table_varies_as_the_real_one_does():
    whole = mx.solve([mx.row_sum() == [4, 9], mx.col_sum() == [8, 1, 1, 1, 1, 1]], integer=True)
    assert whole.std(mx.cells()) == pytest.approx(
        hypergeometric_std(np.array([4, 9]), np.array([8, 1, 1, 1, 1, 1]))
    )


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_a_prior_that_may_be_off_and_a_measurement_both_count(unit):
    measured = mx.total().near(120 * unit, sd=10 * unit)
    solution = mx.solve([measured], prior=[100.0 * unit], prior_sd=10 * unit)
    assert solution.std(mx.total()) == pytest.approx(7.241314 * unit, rel=1e-6)


@pytest.mark.parametrize("iterate", [False, True])
def test_measurements_beside_hard_sums_and_fixed_cells(iterate, monkeypatch):
    if iterate:
        monkeypatch.setattr(row_space, "MAX_GRAM", 0)
    rng = np.random.default_rng(2)
    prior, sds = rng.uniform(50, 150, (4, 5)), rng.uniform(1, 30, 5)
    prior_sd = prior * rng.uniform(0.05, 0.5, prior.shape) * (np.arange(20) != 7).reshape(4, 5)
    constraints = [mx.row_sum() == 1.1 * prior.sum(axis=1), mx.col_sum().near(prior.sum(axis=0), sd=sds)]
    solution = mx.solve(constraints, prior=prior, prior_sd=prior_sd)
    a, d = margin_rows(4, 5), np.diag((prior_sd**2 * solution.values / prior).ravel())
    expected = d - d @ a.T @ np.linalg.solve(a @ d @ a.T + np.diag([0, 0, 0, 0, *sds**2]), a @ d)
    assert solution.std(mx.cells()).ravel() == pytest.approx(np.sqrt(expected.diagonal()))
    assert solution.std(mx.col_sum()) == pytest.approx(np.sqrt((a @ expected @ a.T).diagonal()[4:]))
    assert not solution.std(mx.row_sum()).any()


def test_two_standard_deviations_cover_the_truth_95_times_in_100():
    rng, errors = np.random.default_rng(3), []
    prior, routes = rng.lognormal(5, 1, 30), 1.0 * (rng.random((20, 30)) < 0.2)
    sds = 0.03 * routes @ prior + 1
    for _ in range(150):
        truth = rng.normal(prior, 0.15 * prior)
        counts = mx.linear(routes).near(rng.normal(routes @ truth, sds), sd=sds)
        solution = mx.solve([counts, mx.total() == truth.sum()], prior=prior, prior_sd=0.15 * prior)
        cells = (solution.values - truth) / solution.std(mx.cells())
        errors.append([*cells, *routes @ (solution.values - truth) / solution.std(mx.linear(routes))])
    for some in np.split(np.array(errors), [30], axis=1):
        assert (np.abs(some) < 1.96).mean() == pytest.approx(0.95, abs=0.015)


def test_refusals(monkeypatch):
    with pytest.raises(mx.ModelError, match="10,000,000 cells"):
        mx.solve([mx.total() == 5], axes=(10_000, 10_000)).std(mx.total())
    with pytest.raises(mx.ModelError, match="custom"):
        mx.solve([mx.total() == 4, mx.custom(lambda X: [X[0] <= 1])], axes=(2,)).std(mx.cells())
    monkeypatch.setattr(row_space, "MAX_GRAM", 0)
    with pytest.raises(mx.ModelError, match="100 entries"):
        mx.solve([mx.row_sum() == 5, mx.col_sum() == 5], axes=(20, 20)).std(mx.cells())


@pytest.mark.parametrize("zones", [3_000, 15_000])
def test_a_long_ring_of_zones_takes_few_steps(zones, monkeypatch):
    """Each zone sends to itself and to the next, so the cells form one cycle, and all vary as one."""
    origins = np.arange(zones).repeat(2)
    destinations = (origins + np.tile([0, 1], zones)) % zones
    table = sparse.csr_array((np.random.default_rng(0).uniform(5, 50, 2 * zones), (origins, destinations)))
    solution = mx.solve([mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)], prior=table)
    monkeypatch.setattr(row_space, "MAX_GRAM", 0)
    monkeypatch.setattr(row_space, "MAX_STEPS", row_space.PLAIN_STEPS + 20)
    assert solution.std(mx.cell(7, 8)) == pytest.approx((1 / table.data).sum() ** -0.5, rel=1e-8)
    assert solution.std(mx.cell(7, 7) + mx.cell(7, 8)) == 0


@pytest.mark.parametrize("unit", [1e-80, 1, 1e80])
def test_a_cell_that_the_sums_fix_has_no_spread_in_any_unit(unit):
    rows, columns = unit * np.array([5.0, 9, 4]), unit * np.array([2.0, 7, 9])
    chain = [[1, 1, 0], [0, 1, 1], [0, 0, 1]]  # five cells and five independent sums
    assert not mx.solve([mx.row_sum() == rows, mx.col_sum() == columns], prior=chain).std(mx.cells()).any()
