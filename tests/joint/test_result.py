"""The result as a SciPy distribution. A numeric answer for normal marginals has exact figures to meet."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import maxent_cvx as mx

KNOWN = {("a", "b"): 0.6, ("b", "c"): -0.4, ("a", "c"): 0.1, ("c", "d"): 0.7, ("d", "e"): 0.5}


@pytest.fixture(scope="module")
def normals():
    """A triangle with a tail, by the numeric and the analytic route."""
    marginals = {name: stats.norm(k, 1 + k / 2) for k, name in enumerate("abcde")}
    return [mx.joint_distribution(marginals, correlation=KNOWN, method=m) for m in ("numeric", "analytic")]


@pytest.fixture(scope="module")
def skewed():
    return mx.joint_distribution({"loss": stats.gamma(2), "share": stats.beta(2, 5)}, correlation=0.6)


@pytest.mark.parametrize(
    "view",
    [
        lambda joint: joint,
        lambda joint: joint.marginal("e", "a"),
        lambda joint: joint.conditional({"c": 0.5}),
        lambda joint: joint.conditional({"a": 1, "e": 9}),
        lambda joint: joint.conditional({"e": 0}).marginal("a", "b", "d").conditional({"b": 2}),
    ],
    ids=["whole", "marginal", "given the middle", "given the ends", "nested"],
)
def test_marginals_and_conditionals(normals, view):
    numeric, exact = map(view, normals)
    points = exact.rvs(5, 0)
    assert numeric.names == exact.names
    assert_allclose(numeric.pdf(points), exact.pdf(points), rtol=1e-5)
    assert_allclose(numeric.cdf(points[:2]), exact.cdf(points[:2]), atol=5e-5)
    assert_allclose(numeric.mean(), exact.mean(), atol=1e-5)
    assert_allclose(numeric.cov(), exact.cov(), atol=1e-5)
    white = np.linalg.solve(np.linalg.cholesky(exact.cov()), (numeric.rvs(20_000, 2) - exact.mean()).T)
    assert stats.kstest((white**2).sum(axis=0), stats.chi2(exact.dim).cdf).pvalue > 1e-3
    assert min(stats.kstest(row, "norm").pvalue for row in white) > 1e-3


def test_one_variable(normals):
    numeric, exact = (joint.conditional({"d": 6}).marginal("b") for joint in normals)
    assert_allclose(numeric.ppf([0.01, 0.5]), exact.ppf([0.01, 0.5]), atol=1e-5)
    assert numeric.pdf([0, 1, 2]).shape == (3,) and numeric.rvs(4, 0).shape == (4,)
    assert numeric.std() == pytest.approx(exact.std())


def test_rank_correlations_and_expectations(normals):
    numeric, exact = normals
    assert_allclose(numeric.rank_corr(), 6 / np.pi * np.arcsin(exact.corr() / 2), atol=1e-5)
    for joint in normals:
        assert joint.expect(lambda a, e: a * e) == pytest.approx(exact.cov()[0, 4], abs=1e-6)
        orthant = joint.expect(lambda x, y: (x > 2) & (y > 3), "c", "d")
        assert orthant == pytest.approx(0.25 + np.arcsin(0.7) / (2 * np.pi), abs=1e-6)
        assert joint.expect(lambda x: x.sum(axis=1)) == pytest.approx(10, abs=0.03)


def test_samples_are_continuous_and_fit_the_density(skewed):
    samples = skewed.rvs(200_000, 4)
    marginals = stats.gamma(2), stats.beta(2, 5)
    assert len(np.unique(samples)) == samples.size
    assert min(stats.kstest(x, m.cdf).pvalue for x, m in zip(samples.T, marginals, strict=True)) > 1e-3
    edges = [marginal.ppf(np.linspace(0, 1, 13)) for marginal in marginals]
    chances = np.diff(np.diff(skewed.cdf(np.stack(np.meshgrid(*edges, indexing="ij"), axis=-1)), axis=0))
    counts = np.histogram2d(*samples.T, edges)[0]
    assert stats.chisquare(counts.ravel(), len(samples) * chances.ravel()).pvalue > 1e-3


def test_cdf_and_conditional_agree_with_integrals_of_the_density(skewed):
    area = integrate.cubature(skewed.pdf, [0, 0], [2.5, 0.3], atol=1e-10).estimate
    assert skewed.cdf([2.5, 0.3]) == pytest.approx(area, abs=1e-7)
    mean = integrate.quad(lambda y: y * skewed.pdf([4, y]), 0, 1)[0] / stats.gamma(2).pdf(4)
    assert skewed.conditional({"loss": 4}).mean() == pytest.approx(mean, abs=1e-7)


def test_shapes_seeds_and_odd_points(skewed):
    assert [skewed.rvs(size, 0).shape for size in (None, 0, 1, (3, 4))] == [(2,), (0, 2), (1, 2), (3, 4, 2)]
    assert skewed.pdf(np.ones((3, 4, 2))).shape == (3, 4)
    assert_array_equal(skewed.rvs(5, 7), skewed.rvs(5, np.random.default_rng(7)))
    assert_array_equal(skewed.pdf([[-1, 0.5], [np.inf, 0.5], [np.nan, 0.5]]), [0, 0, np.nan])
    assert_allclose(
        skewed.cdf([[-1, 0.5], [np.inf, np.inf], [np.inf, 0.3]]), [0, 1, stats.beta(2, 5).cdf(0.3)]
    )


def test_pickling(skewed):
    assert pickle.loads(pickle.dumps(skewed)).pdf([1, 0.2]) == skewed.pdf([1, 0.2])


def test_pair_density_is_the_marginal_density(normals):
    for joint in normals:
        x, y, density = joint.pair_density("d", "a", 7)
        grid = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)
        assert_allclose(density, normals[1].marginal("d", "a").pdf(grid), rtol=1e-4)


def test_pair_density_of_counts_and_observations():
    observed = np.random.default_rng(0).normal(size=3000)
    x, y, density = mx.joint_distribution([stats.binom(4, 0.3), observed], correlation=0.5).pair_density(
        0, 1, 40
    )
    assert_array_equal(x, range(5))
    assert_allclose(density.sum(axis=1) * (y[1] - y[0]), stats.binom(4, 0.3).pmf(x), atol=0.01)


def test_summary_and_plot(skewed):
    for words in ("loss: gamma(2)", "loss and share: 0.6", "Method: numeric"):
        assert words in skewed.summary()
    shown = [panel for panel in skewed.plot().axes if panel.get_visible()]
    assert [(panel.get_xlabel(), panel.get_ylabel()) for panel in shown] == [
        ("", ""),
        ("loss", "share"),
        ("", ""),
    ]


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_a_point_goes_by_its_labels(form):
    joint = mx.joint_distribution({"a": stats.norm(2), "b": stats.norm()}, correlation=0.6)
    assert joint.pdf(form({"b": 0, "a": 2})) == pytest.approx(1 / (2 * np.pi * 0.8))


def test_a_normal_far_from_zero_is_still_normal():
    joint = mx.joint_distribution([stats.norm(1e9, 1.7)] * 2, correlation=0.6, method="analytic")
    assert joint.pdf([1e9, 1e9]) == pytest.approx(1 / (2 * np.pi * 0.8 * 1.7**2))


def test_a_copula_has_no_density_at_infinity():
    joint = mx.joint_distribution([stats.gamma(2), stats.norm()], normal_score_correlation=0.5)
    assert joint.pdf([np.inf, 1]) == 0
