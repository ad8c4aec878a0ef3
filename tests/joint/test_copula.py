"""Normal-score correlations, against the lognormal distribution and Vasicek's law of defaults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import maxent_cvx as mx

MATRIX = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
SIGMAS = np.array([0.5, 1, 0.25])


@pytest.fixture(scope="module")
def lognormal():
    return mx.joint_distribution([stats.lognorm(s) for s in SIGMAS], normal_score_correlation=MATRIX)


def vasicek(defaults, size, p, rho):
    """The probability that a given set of loans default and the rest do not."""

    def given_factor(z):
        own = stats.norm.cdf((stats.norm.ppf(p) - np.sqrt(rho) * z) / np.sqrt(1 - rho))
        return stats.norm.pdf(z) * own**defaults * (1 - own) ** (size - defaults)

    return integrate.quad(given_factor, -9, 9)[0]


def test_lognormal_marginals_give_the_multivariate_lognormal(lognormal):
    logs, means = stats.multivariate_normal(cov=MATRIX * np.outer(SIGMAS, SIGMAS)), np.exp(SIGMAS**2 / 2)
    points = lognormal.rvs(4, 0)
    assert lognormal.method == "analytic"
    assert_allclose(lognormal.pdf(points), logs.pdf(np.log(points)) / points.prod(axis=1))
    assert_allclose(lognormal.cdf(points), logs.cdf(np.log(points)), atol=1e-4)
    assert_allclose(lognormal.cov(), np.outer(means, means) * np.expm1(logs.cov), rtol=1e-5)
    assert_allclose(lognormal.rank_corr(), 6 / np.pi * np.arcsin(MATRIX / 2), atol=1e-5)
    assert_allclose(np.corrcoef(np.log(lognormal.rvs(50_000, 0)).T), MATRIX, atol=0.015)
    assert lognormal.expect(np.multiply, 0, 1) == pytest.approx(means[0] * means[1] * np.exp(0.3))
    assert lognormal.multipliers[0, 1] == pytest.approx(np.linalg.inv(MATRIX)[0, 1])
    assert lognormal.pdf([-1, 1, 1]) == 0 == pytest.approx(lognormal.cdf([-1, 1, 1]))


def test_a_conditional_is_lognormal_too(lognormal):
    given, exact = lognormal.conditional({0: np.e}).marginal(0), stats.lognorm(0.8, scale=np.exp(1.2))
    found = given.mean(), given.var(), given.ppf(0.9), given.pdf(2)
    assert found == pytest.approx((exact.mean(), exact.var(), exact.ppf(0.9), exact.pdf(2)), rel=1e-5)


def test_defaults_follow_vasicek():
    p, rho = 0.05, 0.3
    loans = mx.joint_distribution([stats.bernoulli(p)] * 400, normal_score_correlation=rho)
    both, three = vasicek(2, 2, p, rho), vasicek(3, 3, p, rho)
    assert loans.marginal(0, 1, 2).pdf([1, 0, 1]) == pytest.approx(vasicek(2, 3, p, rho), abs=3e-6)
    assert loans.corr()[3, 399] == pytest.approx((both - p**2) / (p - p**2))
    assert np.mean(loans.rvs(5000, 0).sum(axis=1) == 0) == pytest.approx(vasicek(0, 400, p, rho), abs=0.015)
    given = loans.marginal(0, 1, 2).conditional({0: 1})
    assert given.mean() == pytest.approx([both / p] * 2, rel=0.02)
    assert given.conditional({0: 1}).rvs(50_000, 0).mean() == pytest.approx(three / both, rel=0.03)


def test_a_discrete_and_a_continuous_variable():
    joint = mx.joint_distribution([stats.poisson(3), stats.cauchy()], normal_score_correlation=0.7)
    assert joint.pdf([[k, 2] for k in range(30)]).sum() == pytest.approx(stats.cauchy.pdf(2))
    assert joint.pdf([0.5, 2]) == 0 and np.isnan(joint.corr()[0, 1])
    assert joint.rank_corr()[0, 1] == pytest.approx(
        stats.spearmanr(joint.rvs(100_000, 0)).statistic, abs=0.01
    )
    x, y, density = joint.pair_density(0, 1, 30)
    assert density[2, 5] == pytest.approx(joint.pdf([x[2], y[5]]))


def test_a_variable_with_no_variance_has_no_covariance_given_a_discrete_value():
    marginals = [stats.bernoulli(0.3), stats.cauchy(), stats.uniform()]
    matrix = mx.joint_distribution(marginals, normal_score_correlation=0.3).conditional({0: 1}).cov()
    assert matrix[0, 0] == np.inf and np.isnan(matrix[0, 1]) and 0 < matrix[1, 1] < 1 / 12


def test_an_unknown_pair_is_independent_given_the_rest():
    joint = mx.joint_distribution([stats.lognorm(1)] * 3, normal_score_correlation={(0, 1): 0.6, (1, 2): 0.5})
    assert joint.expect(lambda x, z: np.log(x) * np.log(z), 0, 2) == pytest.approx(0.3)


def test_with_a_moment_it_is_sampled():
    logs = mx.expectation(lambda y, z: np.log(y) * np.log(z), 1, 2) == 0.5
    joint = mx.joint_distribution(
        [stats.lognorm(1)] * 3, normal_score_correlation={(0, 1): 0.6}, moments=logs
    )
    assert joint.method == "sampled"
    assert (joint.multipliers[0, 1], *joint.moment_multipliers) == pytest.approx(
        (-0.6 / 0.64, -0.5 / 0.75), rel=0.01
    )
    assert joint.conditional({0: np.e}).expect(np.log, 1) == pytest.approx(0.3, abs=0.03)
