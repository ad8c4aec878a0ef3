"""The numeric route, against published figures and against integration that shares no code with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import maxent_cvx as mx

nan = np.nan


def rule(marginal, count=700):
    """Nodes and weights for ∫ dx: the trapezoid rule in a stretched normal score."""
    u = np.linspace(-1, 1, count)
    z = 7.2 * np.tanh(1.6 * u) / np.tanh(1.6)
    x = np.where(z < 0, marginal.ppf(stats.norm.cdf(z)), marginal.isf(stats.norm.sf(z)))
    return x, stats.norm.pdf(z) * np.gradient(z, edge_order=2) / marginal.pdf(x)


def equal(size, value):
    return np.full((size, size), value) + (1 - value) * np.eye(size)


@pytest.mark.parametrize(
    ("rho", "multiplier", "information"),
    [
        (0.3, -3.87148702, 0.04664146),
        (0.5, -7.54233682, 0.13944110),
        (0.8, -23.89781305, 0.47312883),
        (0.95, -108.54390502, 1.06784003),
    ],
)
def test_two_uniforms(rho, multiplier, information):
    joint = mx.joint_distribution([stats.uniform(), stats.Uniform(a=0, b=1)], correlation=rho)
    assert joint.multipliers[0, 1] == pytest.approx(multiplier, abs=1e-6)
    assert joint.mutual_information == pytest.approx(information, abs=1e-7)


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (stats.expon(), stats.expon(scale=3)),
        (stats.gamma(2), stats.beta(2, 5)),
        (stats.lognorm(1), stats.gamma(0.7)),
        (stats.t(5), stats.lognorm(0.5)),
    ],
    ids=["exponential", "gamma-beta", "lognormal-gamma", "t-lognormal"],
)
def test_integrating_the_density_recovers_what_was_given(a, b, end):
    rho = 0.9 * mx.correlation_range(a, b)[end]
    joint = mx.joint_distribution([a, b], correlation=rho)
    (x, dx), (y, dy) = rule(a), rule(b)
    dx, dy = dx / (dx @ a.pdf(x)), dy / (dy @ b.pdf(y))
    density = joint.pdf(np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1))
    for own, marginal, found in ((x, a, density @ dy), (y, b, dx @ density)):
        bulk = np.minimum(marginal.cdf(own), marginal.sf(own)) > 1e-4
        assert_allclose(found[bulk], marginal.pdf(own[bulk]), rtol=1e-5)
    covariance = (dx * (x - a.mean())) @ density @ (dy * (y - b.mean()))
    assert covariance / (a.std() * b.std()) == pytest.approx(rho, abs=1e-5)
    assert joint.error_estimate <= 1e-5


def test_the_density_has_the_maximum_entropy_form():
    joint = mx.joint_distribution([stats.gamma(2), stats.beta(2, 5)], correlation=0.6)
    a, b, c, d = joint.logpdf([[0.7, 0.1], [3.1, 0.6], [0.7, 0.6], [3.1, 0.1]])
    assert a + b - c - d == pytest.approx(-joint.multipliers[0, 1] * 2.4 * 0.5)


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
def test_the_error_estimate_covers_the_error(tol):
    joint = mx.joint_distribution([stats.norm()] * 3, correlation=equal(3, 0.8), method="numeric", tol=tol)
    exact, points = stats.multivariate_normal(cov=equal(3, 0.8)), [[0, 0, 0], [1, 2, 1.5], [-2, -1, -2]]
    multiplier = np.linalg.inv(equal(3, 0.8))[0, 1]
    errors = [joint.multipliers[0, 1] / multiplier - 1, *(joint.pdf(points) / exact.pdf(points) - 1)]
    assert np.abs(errors).max() <= joint.error_estimate <= tol


def test_an_accuracy_that_is_missed_is_an_error():
    with pytest.raises(mx.ConvergenceError, match="larger tol"):
        mx.joint_distribution([stats.t(3)] * 2, correlation=0.3, tol=1e-8)


def test_a_discrete_and_a_continuous_variable():
    a, b = stats.poisson(3), stats.expon()
    joint = mx.joint_distribution([a, b], correlation=0.7)
    counts = np.arange(30)
    for y in (0.1, 1, 5):
        assert joint.pdf(np.column_stack([counts, np.full(30, y)])).sum() == pytest.approx(b.pdf(y), rel=1e-6)
    assert integrate.quad(lambda y: joint.pdf([4, y]), 0, 40)[0] == pytest.approx(a.pmf(4), rel=1e-6)
    assert joint.pdf([2.5, 1]) == joint.pdf([2, -1]) == 0


def test_two_rare_events():
    events = [stats.bernoulli(0.02), stats.bernoulli(0.2)]
    assert mx.joint_distribution(events, correlation=0.25).pdf([1, 1]) == pytest.approx(0.018)
    assert mx.correlation_range(*events) == pytest.approx((-1 / 14, 2 / 7))
    with pytest.raises(mx.InfeasibleError, match=r"-0\.07142857 to 0\.2857143"):
        mx.joint_distribution(events, correlation=0.5)
    extreme = mx.joint_distribution(events, correlation=2 / 7)
    assert extreme.pdf([1, 0]) == 0 and extreme.pdf([1, 1]) == pytest.approx(0.02)
    first, second = extreme.rvs(2000, 0).T
    assert (second >= first).all() and extreme.multipliers[0, 1] == -np.inf


def test_three_coins_at_the_edge_never_all_agree():
    joint = mx.joint_distribution([stats.bernoulli(0.5)] * 3, correlation=equal(3, -1 / 3))
    assert_allclose(joint.pdf([[0, 0, 0], [1, 1, 1], [0, 1, 1]]), [0, 0, 1 / 6], atol=1e-9)


def test_twelve_defaults_with_every_pair_known():
    joint = mx.joint_distribution([stats.bernoulli(0.1)] * 12, correlation=equal(12, 0.2))
    states = np.array(list(np.ndindex((2,) * 12)))
    assert_allclose(np.cov(states.T, aweights=joint.pdf(states), ddof=0), 0.09 * equal(12, 0.2), atol=1e-9)


def test_four_different_continuous_variables():
    marginals = [stats.gamma(3), stats.beta(2, 5), stats.uniform(), stats.norm(2, 3)]
    matrix = np.array([[1, 0.4, 0.3, -0.2], [0.4, 1, 0.5, 0.1], [0.3, 0.5, 1, 0.2], [-0.2, 0.1, 0.2, 1]])
    joint = mx.joint_distribution(marginals, correlation=matrix)
    samples = joint.rvs(40_000, 1)
    assert joint.error_estimate <= 1e-4
    assert_allclose(np.corrcoef(samples.T), matrix, atol=0.02)
    assert min(stats.kstest(x, m.cdf).pvalue for x, m in zip(samples.T, marginals, strict=True)) > 1e-3


def test_a_tree_of_fifty_is_the_product_of_its_pairs():
    rng = np.random.default_rng(0)
    marginals = [[stats.gamma(2), stats.beta(2, 5), stats.poisson(4), stats.norm()][k % 4] for k in range(50)]
    known = {(int(rng.integers(k)), k): rng.uniform(-0.6, 0.7) for k in range(1, 50)}
    joint = mx.joint_distribution(marginals, correlation=known)
    computed, sampled = joint.corr(), np.corrcoef(joint.rvs(10_000, 2).T)
    assert_allclose([computed[pair] for pair in known], list(known.values()), atol=1e-6)
    assert_allclose(sampled, computed, atol=0.05)
    i, j = pair = list(known)[-1]
    alone = mx.joint_distribution([marginals[i], marginals[j]], correlation=known[pair])
    points = alone.rvs(3, 0)
    assert_allclose(joint.marginal(i, j).pdf(points), alone.pdf(points), rtol=1e-6)


def test_rank_correlation_is_the_uniform_problem_on_ranks():
    cauchy = stats.cauchy()
    joint = mx.joint_distribution([cauchy, cauchy], rank_correlation=0.5)
    assert joint.multipliers[0, 1] == pytest.approx(-7.54233682, abs=1e-6)
    assert integrate.quad(lambda y: joint.pdf([2, y]), -np.inf, np.inf)[0] == pytest.approx(cauchy.pdf(2))
    assert np.isnan(joint.corr()).all() and joint.rank_corr()[0, 1] == pytest.approx(0.5)
    assert stats.spearmanr(joint.rvs(50_000, 3)).statistic == pytest.approx(0.5, abs=0.015)


def test_rank_correlation_with_ties_uses_mid_ranks():
    a, b = np.array([0, 0, 0, 1, 5]), np.array([1, 2, 2, 7])
    joint = mx.joint_distribution([a, b], rank_correlation=0.4)
    points = [[x, y] for x in (0, 1, 5) for y in (1, 2, 7)]
    ranks = np.array([[u, v] for u in (0.3, 0.7, 0.9) for v in (0.125, 0.5, 0.875)])
    covariance = np.cov(ranks.T, aweights=joint.pdf(points))
    assert covariance[0, 1] / np.sqrt(covariance.diagonal().prod()) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("a", "b"),
    [(stats.gamma(2), stats.uniform()), (stats.lognorm(1),) * 2, (stats.norm(1e5), stats.gamma(2, loc=5e4))],
)
def test_a_product_moment_is_a_covariance(a, b):
    direct, mean = mx.joint_distribution([a, b], correlation=0.25), mx.expectation(lambda x, y: 1 - 2 * x * y)
    value = 1 - 2 * (a.mean() * b.mean() + 0.25 * a.std() * b.std())
    for moment in (mean == value, mean <= value):
        joint = mx.joint_distribution([a, b], moments=[moment])
        assert joint.corr()[0, 1] == pytest.approx(0.25, abs=1e-4) and not joint.multipliers.any()
        assert -2 * joint.moment_multipliers[0] == pytest.approx(direct.multipliers[0, 1], rel=1e-4)


def test_a_lower_mean_of_heavy_tails_has_a_density():
    joint = mx.joint_distribution([stats.t(4)] * 2, moments=[mx.expectation(lambda x, y: x**2 * y**2) == 2])
    assert (joint.rvs(200_000, 0).prod(axis=1) ** 2).mean() == pytest.approx(2, abs=0.05)


def test_a_joint_exceedance_scales_four_quadrants():
    a, b = stats.norm(), stats.expon()
    both = mx.expectation(lambda x, y: (x > a.isf(0.1)) & (y > b.isf(0.2))) == 0.07
    joint = mx.joint_distribution([a, b], moments=[both])
    points = np.array([[2, 3], [2, 1], [0, 3], [0, 1]])
    ratios = joint.pdf(points) / (a.pdf(points[:, 0]) * b.pdf(points[:, 1]))
    assert_allclose(ratios, [0.07 / 0.02, 0.03 / 0.08, 0.13 / 0.18, 0.77 / 0.72], rtol=1e-6)
    x, y = joint.rvs(50_000, 0).T
    assert np.mean((x > a.isf(0.1)) & (y > b.isf(0.2))) == pytest.approx(0.07, abs=0.004)


def test_events_that_never_happen_together():
    never = mx.expectation(lambda x, y: (x > 0.7) & (y > 0.6)) == 0
    joint = mx.joint_distribution([stats.uniform()] * 2, moments=[never])
    quadrants = [[0.8, 0.8], [0.8, 0.1], [0.1, 0.8], [0.1, 0.1]]
    assert_allclose(joint.pdf(quadrants), [0, 0.3 / 0.18, 0.4 / 0.28, 0.3 / 0.42], rtol=1e-7)
    assert not (joint.rvs(5000, 0) > [0.7, 0.6]).all(axis=1).any() and joint.moment_multipliers[0] == np.inf


def test_a_moment_with_a_kink():
    joint = mx.joint_distribution(
        [stats.uniform()] * 2, moments=[mx.expectation(lambda x, y: abs(x - y)) == 0.2]
    )
    x = (np.arange(1000) + 0.5) / 1000
    grid = np.stack(np.meshgrid(x, x), axis=-1)
    mean = (joint.pdf(grid) * np.abs(grid[..., 0] - grid[..., 1])).mean()
    assert abs(mean - 0.2) <= joint.error_estimate <= 1e-3


@pytest.mark.parametrize("kind", ["correlation", "rank_correlation"])
def test_stock_returns(data, kind):
    import pandas as pd

    prices = pd.read_csv(data / "joint_stock_indices" / "prices.csv")[["DAX", "SMI", "CAC", "FTSE"]]
    returns = np.log(prices).diff().dropna()
    method = "pearson" if kind == "correlation" else "spearman"
    joint = mx.joint_distribution(returns, **{kind: returns.corr(method)})
    samples = pd.DataFrame(joint.rvs(30_000, 0), columns=joint.names)
    assert_allclose(samples.corr(method), returns.corr(method), atol=0.025)
    assert samples["DAX"].isin(returns["DAX"]).all() and joint.error_estimate <= 1e-4


def test_blocks_with_zeros_between_them_are_solved_apart():
    pairs = [(stats.gamma(2), stats.beta(2, 5)), (stats.expon(), stats.uniform()), (stats.t(6), stats.norm())]
    matrix = np.kron(np.eye(3), equal(2, 0.5))
    joint = mx.joint_distribution([marginal for pair in pairs for marginal in pair], correlation=matrix)
    points = joint.rvs(4, 0).reshape(4, 3, 2)
    apart = [mx.joint_distribution(pair, correlation=0.5).pdf(points[:, k]) for k, pair in enumerate(pairs)]
    assert_allclose(joint.pdf(points.reshape(4, 6)), np.prod(apart, axis=0), rtol=1e-12)
    assert_allclose(joint.corr(), matrix, atol=1e-6)


@pytest.mark.parametrize(
    ("marginal", "matrix"),
    [
        (stats.lognorm(1), [[1, 0.25, 0.25], [0.25, 1, 0], [0.25, 0, 1]]),
        (stats.t(4), equal(3, -0.3)),
        (stats.t(4), equal(4, 0.25)),
    ],
)
def test_heavy_tails_on_a_cycle(marginal, matrix):
    joint = mx.joint_distribution([marginal] * len(matrix), correlation=matrix, tol=3e-3)
    assert joint.method == "numeric"
    assert_allclose(joint.corr(), matrix, atol=3e-3)


def test_dependence_that_lies_in_the_far_tails_is_pointed_out():
    joint = mx.joint_distribution([stats.lognorm(1.5)] * 2, correlation=0.25)
    summary = " ".join(joint.summary().split())
    assert abs(stats.spearmanr(joint.rvs(50_000, 0)).statistic) < 0.02
    for words in (
        "rank correlation 0.00",
        "mostly in the far tails",
        "rank_correlation or normal_score_correlation",
    ):
        assert words in summary
    assert "mostly in the far tails" in mx.report.joint_page(joint).split("The answer")[0]
    for other in ("rank_correlation", "normal_score_correlation"):
        advised = mx.joint_distribution([stats.lognorm(1.5)] * 2, **{other: 0.25})
        assert stats.spearmanr(advised.rvs(50_000, 0)).statistic > 0.22 and "Caution" not in advised.summary()


@pytest.mark.parametrize(
    ("first", "event", "chance", "dependence"),
    [
        (stats.poisson(2), lambda a, b: (a > 2) & (b > 3), 0.07, {"rank_correlation": 0.3}),
        (stats.binom(10, 0.3), lambda a, b: (a > 1) & (b > 3), 0.1745, {}),
        (stats.bernoulli(0.1), lambda a, b: (a == 1) & (b > 3), 0.03, {}),
    ],
)
def test_a_moment_sees_the_own_values_of_a_discrete_variable(first, event, chance, dependence):
    joint = mx.joint_distribution(
        [first, stats.gamma(2)], moments=mx.expectation(event) == chance, **dependence
    )
    a, b = np.meshgrid(np.arange(25), np.arange(0.005, 30, 0.01))  # the midpoint rule, with an edge at b = 3
    assert 0.01 * (event(a, b) * joint.pdf(np.stack([a, b], -1))).sum() == pytest.approx(chance, rel=1e-3)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_a_moment_of_one_variable_is_judged_in_its_own_unit(unit):
    marginals = [stats.gamma(2, scale=unit), stats.norm()]
    centred = mx.expectation(lambda a: a - 2 * unit, 0) == 0
    assert mx.joint_distribution(marginals, moments=centred).mean()[0] == pytest.approx(2 * unit)
    with pytest.raises(mx.InfeasibleError, match="makes it"):
        mx.joint_distribution(marginals, moments=mx.expectation(np.square, 0) == 7 * unit**2)
