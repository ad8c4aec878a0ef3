"""Independence and normal marginals, against SciPy and against the other routes."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import maxent_cvx as mx

nan = np.nan
CYCLE = np.array([[1, 0.5, nan, 0.2], [0.5, 1, 0.4, nan], [nan, 0.4, 1, -0.3], [0.2, nan, -0.3, 1]])


@pytest.mark.parametrize("dependence", [{}, {"correlation": 0}, {"covariance": 0}, {"rank_correlation": 0}])
def test_uncorrelated_variables_are_independent(dependence):
    a, b = stats.gamma(2), stats.poisson(3)
    joint = mx.joint_distribution([a, b], **dependence)
    assert (joint.method, joint.mutual_information) == ("analytic", 0)
    assert joint.pdf([1.5, 2]) == pytest.approx(a.pdf(1.5) * b.pmf(2), rel=1e-12)
    assert joint.cdf([1.5, 2]) == pytest.approx(a.cdf(1.5) * b.cdf(2), rel=1e-10)
    assert_allclose(joint.cov(), np.diag([2, 3]))


def test_the_numeric_route_finds_independence_under_a_slack_bound():
    a, b = stats.gamma(2), stats.beta(2, 5)
    joint = mx.joint_distribution([a, b], moments=[mx.expectation(lambda x, y: x * y) <= 5])
    assert (joint.method, joint.moment_multipliers[0]) == ("numeric", 0)
    assert joint.pdf([1.5, 0.2]) == pytest.approx(a.pdf(1.5) * b.pdf(0.2), rel=1e-8)


def test_two_normals_give_the_bivariate_normal():
    joint = mx.joint_distribution([stats.norm(1, 2), stats.Normal(mu=-1, sigma=3)], covariance=3)
    exact, points = stats.multivariate_normal([1, -1], [[4, 3], [3, 9]]), [[0, 0], [5, -7]]
    assert joint.method == "analytic"
    assert joint.multipliers[0, 1] == pytest.approx(-0.5 / (0.75 * 6))
    assert joint.mutual_information == pytest.approx(-np.log(0.75) / 2)
    assert_allclose(joint.pdf(points), exact.pdf(points))
    assert joint.cdf([1, -1]) == pytest.approx(1 / 3, abs=1e-6)
    assert joint.expect(lambda x, y: (x > 1) & (y > -1)) == pytest.approx(1 / 3, abs=1e-8)
    given = joint.conditional({0: 3})
    assert (given.mean(), given.var()) == pytest.approx((0.5, 6.75))


def test_unknown_entries_agree_with_the_greatest_determinant_in_cvxpy():
    joint = mx.joint_distribution([stats.norm()] * 4, correlation=CYCLE)
    matrix, known = cp.Variable((4, 4), PSD=True), np.nonzero(~np.isnan(CYCLE))
    cp.Problem(cp.Maximize(cp.log_det(matrix)), [matrix[known] == CYCLE[known]]).solve("CLARABEL")
    assert_allclose(joint.corr(), matrix.value, atol=1e-4)
    assert joint.multipliers[0, 2] == joint.multipliers[1, 3] == 0


def test_a_cycle_of_four_normals_agrees_with_the_numeric_route():
    exact, numeric = (
        mx.joint_distribution([stats.norm()] * 4, correlation=CYCLE, method=method)
        for method in ("analytic", "numeric")
    )
    assert np.abs(numeric.multipliers - exact.multipliers).max() <= numeric.error_estimate <= 1e-4
    assert_allclose(numeric.corr(), exact.corr(), atol=1e-5)


def test_a_long_ring_of_normals_has_a_sparse_precision():
    size = 200
    matrix, index = np.full((size, size), nan), np.arange(size)
    matrix[index, (index + 1) % size] = 0.6
    inverse = np.linalg.inv(mx.joint_distribution([stats.norm()] * size, correlation=matrix).corr())
    assert np.abs(inverse[np.isnan(np.fmax(matrix, matrix.T)) & ~np.eye(size, dtype=bool)]).max() < 1e-9


@pytest.mark.parametrize("rho", [-0.95, -0.4, 0.05, 0.7, 0.95])
def test_normals_forced_through_the_numeric_route(rho):
    joint = mx.joint_distribution([stats.norm(1, 2), stats.norm(0, 0.5)], correlation=rho, method="numeric")
    z = np.stack(np.meshgrid(*[np.linspace(-4, 4, 23)] * 2), axis=-1)
    exact, points = stats.multivariate_normal([1, 0], [[4, rho], [rho, 0.25]]), z * [2, 0.5] + [1, 0]
    assert joint.method == "numeric" and joint.error_estimate <= 1e-6
    assert joint.multipliers[0, 1] == pytest.approx(-rho / (1 - rho**2), rel=1e-7)
    assert_allclose(joint.pdf(points), exact.pdf(points), rtol=1e-6)
    assert joint.mutual_information == pytest.approx(-np.log(1 - rho**2) / 2, abs=1e-7)


def test_normals_on_a_grid_in_cvxpy_give_the_same_multiplier():
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    weights = weights / weights.sum()
    table = cp.Variable((12, 12))
    moment = cp.sum(cp.multiply(table, np.outer(nodes, nodes))) == 0.3
    constraints = [cp.sum(table, axis=0) == weights, cp.sum(table, axis=1) == weights, moment]
    cp.Problem(cp.Maximize(cp.sum(cp.entr(table))), constraints).solve("CLARABEL")
    joint = mx.joint_distribution([stats.norm()] * 2, correlation=0.3)
    assert joint.multipliers[0, 1] == pytest.approx(moment.dual_value, abs=1e-3)
