"""Larralde's Π, and his expansion about independence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import maxent_cvx as mx

MASSES = [(0.5, 0.3, 0.2), (0.2, 0.3, 0.5), (0.6, 0.3, 0.1)]
THREE = [stats.rv_discrete(values=([0, 1, 2], masses)) for masses in MASSES]
KNOWN = {(0, 1): 0.1, (0, 2): 0.25, (1, 2): 0.2}


def test_a_pair_from_three_variables_is_not_the_answer_for_two():
    three = mx.joint_distribution(THREE, covariance=KNOWN)
    two = mx.joint_distribution(THREE[:2], covariance=0.1)
    assert three.marginal(0, 1).pdf([0, 0]) == pytest.approx(0.11970732, abs=1e-8)
    assert two.pdf([0, 0]) == pytest.approx(0.12462806, abs=1e-8)


def test_matching_pairs_makes_it_so_at_a_cost_in_entropy():
    joint = mx.joint_distribution(THREE, covariance=KNOWN, match="pairs")
    assert joint.marginal(0, 1).pdf([0, 0]) == pytest.approx(0.12462806, abs=1e-8)
    assert_allclose([joint.cov()[pair] for pair in KNOWN], list(KNOWN.values()), atol=1e-8)
    assert joint.mutual_information > mx.joint_distribution(THREE, covariance=KNOWN).mutual_information
    logs = joint.logpdf(list(np.ndindex(3, 3, 3))).reshape(3, 3, 3)
    assert_allclose(np.diff(np.diff(np.diff(logs, axis=0), axis=1)), 0, atol=1e-8)  # no three-way term


def test_matching_pairs_of_continuous_variables():
    marginals = [stats.uniform(), stats.beta(2, 5), stats.gamma(3)]
    known = {(0, 1): 0.3, (0, 2): 0.5, (1, 2): 0.4}
    joint = mx.joint_distribution(marginals, correlation=known, match="pairs")
    for (i, j), rho in known.items():
        alone = mx.joint_distribution([marginals[i], marginals[j]], correlation=rho)
        points = alone.rvs(20, 0)
        assert_allclose(joint.marginal(i, j).pdf(points), alone.pdf(points), rtol=1e-4)
    assert np.corrcoef(joint.rvs(20_000, 0).T)[0, 2] == pytest.approx(0.5, abs=0.02)


def test_for_normals_matching_pairs_changes_nothing():
    known, points = {(0, 1): 0.3, (0, 2): 0.5, (1, 2): -0.2}, [[0, 0, 0], [1, -1, 2]]
    joint = mx.joint_distribution([stats.norm()] * 3, correlation=known, match="pairs", method="numeric")
    exact = stats.multivariate_normal(cov=[[1, 0.3, 0.5], [0.3, 1, -0.2], [0.5, -0.2, 1]])
    assert_allclose(joint.pdf(points), exact.pdf(points), rtol=1e-4)


def both_ways(marginals, correlation):
    return [
        mx.joint_distribution(marginals, correlation=correlation, method=m) for m in ("perturbation", "auto")
    ]


@pytest.mark.parametrize(
    "marginals",
    [[stats.beta(2, 5), stats.beta(1, 3)], [stats.expon(), stats.gamma(2)]],
    ids=["beta", "gamma"],
)
def test_the_error_of_the_expansion_is_of_third_order(marginals):
    points = np.array([marginal.ppf([0.1, 0.5, 0.9]) for marginal in marginals]).T
    errors = []
    for rho in (0.01, 0.005):
        rough, exact = both_ways(marginals, rho)
        assert (rough.method, exact.method) == ("perturbation", "numeric")
        density = np.abs(rough.pdf(points) / exact.pdf(points) - 1).max()
        multiplier = (
            abs(rough.multipliers - exact.multipliers)[0, 1] * marginals[0].std() * marginals[1].std()
        )
        information = abs(rough.mutual_information - exact.mutual_information)
        errors.append(np.array([density, multiplier, information, rough.error_estimate]))
        assert max(density, multiplier, information) <= rough.error_estimate
    assert_allclose(np.log2(errors[0] / errors[1]), 3, atol=0.3)


def test_the_expansion_for_three_variables_is_of_third_order():
    shape = np.array([[np.nan, 1, -2], [1, np.nan, 1.5], [-2, 1.5, np.nan]])
    results = [both_ways(THREE, size * shape) for size in (0.01, 0.005)]
    errors = [np.abs(rough.multipliers - exact.multipliers).max() for rough, exact in results]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(3, abs=0.2)


def test_the_signs_of_the_expansion():
    a, b, covariance = stats.uniform(0, 6), stats.norm(1, 2), 0.03
    joint = mx.joint_distribution([a, b], covariance=covariance, method="perturbation")
    assert joint.multipliers[0, 1] == pytest.approx(-covariance / 12)
    assert joint.conditional({1: 3}).mean() == pytest.approx(3 + covariance * (3 - 1) / 4, abs=1e-5)
    assert joint.mutual_information == pytest.approx(covariance**2 / 24)


def test_a_poor_expansion_says_so():
    rough, exact = both_ways([stats.expon()] * 2, 0.5)
    assert rough.error_estimate > abs(rough.multipliers - exact.multipliers).max() > 0.05
    with pytest.raises(mx.ConvergenceError, match="estimated error"):
        mx.joint_distribution([stats.expon()] * 2, correlation=0.5, method="perturbation", tol=1e-3)


def test_a_rare_event_has_a_third_moment():
    marginals = [stats.bernoulli(1e-12), stats.norm()]
    joint = mx.joint_distribution(marginals, correlation=1e-7, method="perturbation")
    assert_allclose(joint.multipliers[0, 1], -1e-7 / marginals[0].std(), rtol=1e-6)  # λ = −ρ / σσ′
