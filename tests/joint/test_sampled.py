"""The sampled route, against the grid, the precision matrix and the exact law of the number of defaults."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import maxent_cvx as mx
from maxent_cvx.joint import routes
from maxent_cvx.joint import sampled as sampling
from maxent_cvx.joint.sampled import _Learner

MIXED = {
    "gamma": stats.gamma(2),
    "share": stats.beta(2, 5),
    "count": stats.poisson(2),
    "seen": np.random.default_rng(0).logistic(size=500),
}
KNOWN = {("gamma", "share"): 0.5, ("share", "count"): -0.3, ("count", "seen"): 0.4, ("gamma", "seen"): 0.2}


@pytest.fixture(scope="module")
def ring():
    """By sampling, and on the grid."""
    return [mx.joint_distribution(MIXED, correlation=KNOWN, method=m) for m in ("sampled", "numeric")]


@pytest.fixture(scope="module")
def normals():
    loadings = np.random.default_rng(1).uniform(-0.3, 0.6, (13, 2))
    matrix = loadings @ loadings.T
    np.fill_diagonal(matrix, 1)
    return mx.joint_distribution([stats.norm(1, 2)] * 13, correlation=matrix, method="sampled"), matrix


def test_the_multipliers_and_the_unknown_pairs_are_those_of_the_grid(ring):
    sampled, grid = ring
    units = np.outer(grid.std(), grid.std())
    assert sampled.method == "sampled" and sampled.multipliers[0, 2] == 0
    assert_allclose(sampled.multipliers * units, grid.multipliers * units, atol=0.01)
    assert_allclose(sampled.cov() / units, grid.corr(), atol=0.005)
    assert_allclose(sampled.rank_corr(), grid.rank_corr(), atol=0.01)
    assert_array_equal(sampled.mean(), [2, 2 / 7, 2, grid.mean()[3]])


def test_probabilities_and_means_are_those_of_the_grid(ring):
    sampled, grid = ring
    points = grid.rvs(2, 0)
    assert_allclose(sampled.cdf(points), grid.cdf(points), atol=0.003)
    means = [joint.expect(lambda gamma, share: gamma * share**2) for joint in ring]
    assert means[0] == pytest.approx(means[1], rel=0.005)
    assert sampled.marginal("gamma").pdf(1) == pytest.approx(1 / np.e)
    found, exact = (joint.pair_density("share", "count", 20)[2] for joint in ring)
    assert np.abs(found - exact).max() < 0.03 * exact.max()


@pytest.mark.parametrize("given", [{"gamma": 7}, {"count": 0, "share": 0.1}])
def test_conditionals_are_those_of_the_grid(ring, given):
    sampled, grid = (joint.conditional(given) for joint in ring)
    assert sampled.names == grid.names
    assert_allclose((sampled.rvs(20_000, 0).mean(axis=0) - grid.mean()) / grid.std(), 0, atol=0.04)
    assert_allclose(sampled.std(), grid.std(), rtol=0.04)
    assert sampled.marginal("seen").ppf(0.5) == pytest.approx(grid.marginal("seen").ppf(0.5), abs=0.1)


def test_draws_are_fresh_and_have_the_marginals(ring):
    frame = ring[0].sample(150_001, 3)
    assert list(frame) == list(MIXED) and frame["gamma"].is_unique and frame["seen"].isin(MIXED["seen"]).all()
    assert min(stats.kstest(frame[name], MIXED[name].cdf).pvalue for name in ("gamma", "share")) > 1e-3
    assert_allclose(frame.corr(), ring[1].corr(), atol=0.012)
    assert [ring[0].rvs(size, 0).shape for size in (None, 0, 4097, (3, 2))] == [
        (4,),
        (0, 4),
        (4097, 4),
        (3, 2, 4),
    ]
    assert_array_equal(pickle.loads(pickle.dumps(ring[0])).rvs(9, 1), ring[0].rvs(9, 1))


def test_what_it_cannot_give_is_an_error(ring):
    for question in (lambda: ring[0].pdf([1, 0.2, 1, 0]), lambda: ring[0].mutual_information):
        with pytest.raises(mx.ModelError, match="normalised density"):
            question()
    with pytest.raises(mx.ModelError, match="density is 0 at count"):
        ring[0].conditional({"count": 0.5})
    assert "Method: sampled" in ring[0].summary() and "Mutual" not in ring[0].summary()


def test_normals_give_the_precision_matrix_within_the_error_estimate(normals):
    joint, matrix = normals
    precision = np.linalg.inv(matrix)

    def covariance(diagonal):
        return np.linalg.inv(4 * joint.multipliers + np.diag(diagonal))

    assert_allclose(4 * joint.multipliers, precision - np.diag(precision.diagonal()), atol=0.015)
    implied = covariance(optimize.fsolve(lambda d: covariance(d).diagonal() - 1, precision.diagonal()))
    assert np.abs(implied - matrix).max() <= 1.5 * joint.error_estimate <= 0.006


def test_a_conditional_of_a_conditional_of_normals(normals):
    joint, matrix = normals
    slopes = np.linalg.solve(matrix[:2, :2], matrix[:2, 2:])
    given = joint.conditional({0: 5}).conditional({0: -1})
    assert_allclose(given.mean(), 1 + np.array([4, -2]) @ slopes, atol=0.08)


def test_a_value_beyond_the_draws_cannot_be_given(ring):
    with pytest.raises(mx.ConvergenceError, match="too rare"):
        ring[0].conditional({"gamma": 60})


def number_of_defaults(size, p, rho):
    """Its exact law, and the correlation that any sum of the multipliers would give."""
    k = np.arange(size + 1)
    features = np.array([k / size, k * (k - 1) / (size * (size - 1))])

    def law(coupling):
        def given(first):
            return special.softmax(np.log(special.comb(size, k)) + [first, coupling] @ features)

        return given(optimize.brentq(lambda first: features[0] @ given(first) - p, -400, 0))

    def correlation(coupling):
        return (features[1] @ law(coupling) - p**2) / (p * (1 - p))

    return law(optimize.brentq(lambda coupling: correlation(coupling) - rho, 0, 200)), correlation


def test_the_number_of_defaults_follows_its_exact_law(monkeypatch):
    monkeypatch.setattr(sampling, "fit_by_counts", lambda _: None)  # so that swaps must find it
    size, p, rho = 24, 0.05, 0.04
    exact, correlation = number_of_defaults(size, p, rho)
    joint = mx.joint_distribution([stats.bernoulli(p)] * size, correlation=rho)
    counts = np.bincount(joint.rvs(100_000, 0).sum(axis=1).astype(int), minlength=size + 1)
    assert joint.method == "sampled" and np.abs(counts / 100_000 - exact).sum() / 2 < 0.008
    coupling = -joint.multipliers[np.triu_indices(size, 1)].sum()
    assert abs(correlation(coupling) - rho) <= joint.error_estimate


def test_alike_rare_events_have_the_second_mode_of_their_exact_law():
    exact, correlation = number_of_defaults(30, 0.01, 0.1)
    joint = mx.joint_distribution([stats.bernoulli(0.01)] * 30, correlation=0.1)
    assert correlation(-435 * joint.multipliers[0, 1]) == pytest.approx(0.1, abs=1e-6)
    assert joint.expect(lambda x: x.sum(axis=1) > 20) == pytest.approx(exact[21:].sum(), rel=0.01)
    counts = joint.rvs(100_000, 0).sum(axis=1)
    assert np.mean(counts > 20) == pytest.approx(exact[21:].sum(), rel=0.3)
    assert np.mean(counts == 0) == pytest.approx(exact[0], abs=0.005)


def test_events_in_classes_have_the_law_of_the_grid():
    marginals = [stats.bernoulli(0.01), stats.bernoulli(0.03, loc=2), [1, 5, 5, 5]] * 3 + [
        stats.bernoulli(0.2)
    ]
    kinds = np.array([0, 1, 2] * 3 + [3])
    by_class = np.array(
        [[0.1, 0.05, -0.02, 0.1], [0.05, 0.2, np.nan, 0], [-0.02, np.nan, 0.3, 0.1], [0.1, 0, 0.1, 1]]
    )
    matrix = by_class[np.ix_(kinds, kinds)]
    np.fill_diagonal(matrix, 1)
    both = [mx.joint_distribution(marginals, correlation=matrix, method=m) for m in ("sampled", "numeric")]
    assert_allclose(both[0].multipliers, both[1].multipliers, atol=1e-5)
    assert both[0].marginal(1).pdf(3) == pytest.approx(0.03)
    assert_allclose(*(joint.pair_density(2, 1)[2] for joint in both), atol=1e-3)
    for counted, grid in (
        both,
        [joint.conditional({0: 1, 2: 1, 9: 0}).marginal(4, 0, 1, 3) for joint in both],
    ):
        assert_allclose(counted.mean(), grid.mean(), atol=1e-7)
        assert_allclose(counted.cov(), grid.cov(), atol=1e-7)
        assert_allclose(counted.rank_corr(), grid.rank_corr(), atol=1e-7)
        assert_allclose(np.corrcoef(counted.rvs(200_000, 0).T), grid.corr(), atol=0.025)


def test_many_rare_events_of_unequal_probability():
    chances = np.array([0.005, 0.02] * 120)
    joint = mx.joint_distribution([stats.bernoulli(0.005), stats.bernoulli(0.02)] * 120, correlation=0.05)
    units = np.sqrt(chances * (1 - chances))
    second_moment = chances.sum() ** 2 + 0.05 * units.sum() ** 2 + 0.95 * units @ units
    assert joint.expect(lambda x: x.sum(axis=1) ** 2) == pytest.approx(second_moment, rel=0.02)
    assert_allclose(joint.corr(), 0.05 + 0.95 * np.eye(240), atol=1e-7)


def test_many_rare_events_are_given_up_after_one_round(monkeypatch):
    rounds, error = [], _Learner.error
    monkeypatch.setattr(_Learner, "error", lambda *given: rounds.append(1) or error(*given))
    with pytest.raises(mx.ConvergenceError, match=r"too rare to sample.*normal_score_correlation"):
        mx.joint_distribution([stats.bernoulli(p) for p in np.linspace(0.01, 0.012, 30)], correlation=0.1)
    assert len(rounds) == 1


@pytest.mark.parametrize(
    ("marginals", "route"),
    [
        ([stats.gamma(2)] * 5, "numeric"),
        ([stats.bernoulli(0.1)] * 20, "numeric"),
        ([stats.bernoulli(0.1)] * 21, "sampled"),
    ],
)
def test_only_what_no_grid_can_hold_is_sampled(monkeypatch, marginals, route):
    for name, own in (("fit_numerically", "numeric"), ("fit_by_sampling", "sampled")):
        monkeypatch.setattr(routes, name, Mock(side_effect=NotImplementedError(own)))
    with pytest.raises(NotImplementedError, match=route):
        mx.joint_distribution(marginals, correlation=0.2)


def test_ranks_and_moments_together_are_those_of_the_grid():
    marginals = [stats.cauchy(), stats.uniform(), stats.expon()]
    both = mx.expectation(lambda x, z: (x > 1) & (z > 2), 0, 2) >= 0.07
    known = {
        "rank_correlation": {(0, 1): 0.5, (1, 2): -0.2},
        "moments": [both, mx.expectation(np.add, 1, 2) <= 9],
    }
    sampled, grid = (mx.joint_distribution(marginals, **known, method=m) for m in ("sampled", "numeric"))
    assert_allclose(sampled.multipliers, grid.multipliers, rtol=0.02)
    assert_allclose(sampled.moment_multipliers, grid.moment_multipliers, rtol=0.02)
    assert np.isnan(sampled.corr()[0]).all() and sampled.rank_corr()[0, 1] == pytest.approx(0.5, abs=0.002)


def test_it_stands_in_for_a_grid_that_fails():
    joint = mx.joint_distribution(
        [stats.gamma(2)] * 2, moments=[mx.expectation(lambda x, y: x + y > 13) == 0.005]
    )
    assert np.mean(joint.rvs(200_000, 0).sum(axis=1) > 13) == pytest.approx(0.005, rel=0.1)


def test_independent_blocks_keep_their_own_routes():
    block = [stats.randint(0, 4)] * 5 + [stats.gamma(3), stats.norm(), stats.gamma(6)]
    matrix = np.zeros((10, 10))
    matrix[1:9, 1:9], matrix[0, 9], matrix[9, 0] = 0.2, 0.5, 0.5
    np.fill_diagonal(matrix, 1)
    joint = mx.joint_distribution([stats.uniform(), *block, stats.uniform()], correlation=matrix)
    assert joint.method == "sampled" and joint.multipliers[0, 9] == pytest.approx(-7.54233682)
    assert joint.expect(lambda x, y: x * y, 9, 0) == pytest.approx(0.25 + 0.5 / 12)
    assert joint.marginal(9, 7, 0).pdf([0.5, 0, 0.2]) == pytest.approx(
        joint.marginal(0, 9).pdf([0.2, 0.5]) * stats.norm.pdf(0)
    )
    assert joint.conditional({9: 0.5}).mean()[[0, 8]] == pytest.approx([0.5, 6])
    assert_allclose(joint.corr(), matrix, atol=joint.error_estimate)
    assert_allclose(np.corrcoef(joint.rvs(50_000, 0).T), matrix, atol=0.02)


def test_the_same_seed_gives_the_same_answer():
    product = mx.expectation(lambda x, y: x * y) == 0.25 + 0.5 / 12
    first, again = (
        mx.joint_distribution([stats.uniform()] * 2, moments=product, method="sampled", random_state=7)
        for _ in "ab"
    )
    assert first.moment_multipliers == again.moment_multipliers == pytest.approx([-7.54233682], rel=0.005)


def test_dependence_beyond_the_last_quantile_is_an_error_with_a_way_out():
    heavy = [stats.lognorm(1.5)] * 3
    with pytest.raises(mx.ConvergenceError, match=r"a rank_correlation does not.*normal_score_correlation"):
        mx.joint_distribution(heavy, correlation=0.25, method="sampled")
    ranked = mx.joint_distribution(heavy, rank_correlation=0.25, method="sampled")
    assert stats.spearmanr(ranked.rvs(50_000, 0)).statistic[0, 2] == pytest.approx(0.25, abs=0.015)


def test_two_events_too_rare_for_any_sample_have_their_exact_chance():
    p, rho = 1e-6, 0.02
    both = p * p + rho * p * (1 - p)
    joint = mx.joint_distribution([stats.bernoulli(p)] * 30, correlation=rho)
    assert joint.expect(np.multiply, 0, 1) == pytest.approx(both, rel=1e-6)
    assert_allclose(joint.pair_density(0, 1)[2], [[1 - 2 * p + both, p - both], [p - both, both]], rtol=1e-6)
    after = joint.conditional({0: 1}).marginal(0)
    assert after.cdf(0) == pytest.approx(1 - both / p)
    assert after.ppf([0.97, 0.99]).tolist() == [0, 1]
