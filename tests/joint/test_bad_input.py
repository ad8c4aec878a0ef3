"""What cannot be had, and what is wrongly stated."""

import numpy as np
import pytest
from scipy import stats

import maxent_cvx as mx

normal, uniform, coin = stats.norm(), stats.uniform(), stats.bernoulli(0.5)


def equal(size, value):
    return np.full((size, size), value) + (1 - value) * np.eye(size)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (stats.expon(), stats.expon(), (1 - np.pi**2 / 6, 1)),
        (stats.lognorm(1), stats.lognorm(1), (-1 / np.e, 1)),
        (normal, uniform, (-np.sqrt(3 / np.pi), np.sqrt(3 / np.pi))),
        (normal, coin, (-np.sqrt(2 / np.pi), np.sqrt(2 / np.pi))),
    ],
)
def test_attainable_ranges(a, b, expected):
    assert mx.correlation_range(a, b) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("marginals", "known", "words"),
    [
        ([stats.expon()] * 2, {"correlation": -0.7}, r"range is -0\.6449341 to 1"),
        ([stats.expon(scale=2)] * 2, {"covariance": 5}, r"range is -2\.579736 to 4"),
        ([normal] * 2, {"correlation": 1.2}, "range is -1 to 1"),
        ([normal] * 3, {"correlation": equal(3, -0.6)}, r"0 to 0\.8333 times"),
        ([uniform] * 3, {"rank_correlation": equal(3, -0.6)}, "not positive semi-definite"),
        (
            [normal] * 4,
            {"correlation": {(0, 1): 0.9, (1, 2): 0.9, (2, 3): 0.9, (0, 3): -0.9}},
            "semi-definite",
        ),
        ([uniform] * 100, {"correlation": -0.02}, r"0 to 0\.5051 times"),
        ([uniform] * 100, {"normal_score_correlation": -0.02}, "not positive semi-definite"),
        ([uniform] * 2, {"normal_score_correlation": 1.1}, "range is -1 to 1"),
        ([normal] * 40 + [stats.bernoulli(0.01)], {"correlation": 0.3}, r"-0\.267864"),
        ([coin] * 3, {"correlation": -0.34, "method": "sampled"}, r"0 to 0\.9804 times"),
        ([coin] * 3, {"correlation": equal(3, -0.4)}, r"0 to 0\.8333 times"),
        ([stats.beta(0.1, 0.1)] * 3, {"correlation": equal(3, -0.49)}, "each pair alone is attainable"),
        ([stats.expon()] * 3, {"correlation": equal(3, -0.49)}, "each pair alone is attainable"),
        ([uniform] * 2, {"moments": [mx.expectation(lambda x, y: x * y) >= 0.4]}, r"0\.1667 to 0\.3333"),
        ([uniform] * 2, {"moments": [mx.expectation(np.square, 0) == 0.4]}, r"makes it 0\.3333333"),
        ([stats.cauchy()] * 2, {"moments": [mx.expectation(lambda x: x, 0) == 0]}, "makes it undefined"),
    ],
)
def test_what_no_distribution_has(marginals, known, words):
    with pytest.raises(mx.InfeasibleError, match=words):
        mx.joint_distribution(marginals, **known)


@pytest.mark.parametrize(
    ("marginals", "options", "words"),
    [
        ([stats.cauchy(), normal], {"covariance": 0.5}, "rank_correlation"),
        ([stats.t(2), normal], {"correlation": 0.5}, "rank_correlation"),
        ([normal], {}, "takes 2 to"),
        (normal, {}, "list or a dict"),
        ([stats.gamma, normal], {}, "Give its parameters"),
        ([stats.norm(0, -1), normal], {}, "SciPy rejects"),
        ([stats.norm([0, 1]), normal], {}, "arrays for parameters"),
        ([[1, np.nan], normal], {}, "missing or infinite"),
        (["normal", normal], {}, "must be a SciPy distribution"),
        ([[3, 3], normal], {"correlation": 0.1}, "has one value"),
        ([normal] * 2, {"correlation": 0.1, "covariance": 0.1}, "given together"),
        ([normal] * 3, {"correlation": [0.1, 0.2]}, "3 × 3 matrix"),
        ([normal] * 2, {"correlation": [[1, 0.1], [0.2, 1]]}, "not symmetric"),
        ([normal] * 2, {"covariance": [[2, 0.1], [0.1, 1]]}, "diagonal"),
        ({"rain": normal, "wind": normal}, {"correlation": {("rain", "wnd"): 0.1}}, "Did you mean 'wind'"),
        ([normal] * 2, {"correlation": 1}, "no density"),
        ([uniform] * 2, {"correlation": -1}, "no joint density"),
        ([uniform] * 2, {"correlation": 0.1, "method": "analytic"}, "no closed form"),
        ([uniform] * 2, {"method": "numerical"}, "Did you mean 'numeric'"),
        ([uniform] * 2, {"tol": 0}, "tol must be"),
        ([uniform] * 6, {"correlation": 0.2, "match": "pairs"}, "allows 5 such variables"),
        ([uniform] * 251, {"correlation": 0.2}, "at most 250. State the dependence with normal_score"),
        ([uniform] * 3, {"correlation": 0.2, "method": "sampled", "match": "pairs"}, "A grid is needed"),
        ([uniform] * 2, {"normal_score_correlation": 0.2, "method": "numeric"}, "A grid is needed"),
        ([coin] * 2, {"normal_score_correlation": 1}, "no density"),
        ([uniform] * 8, {"correlation": 1}, "no joint density"),
        ([uniform] * 2, {"random_state": "seed"}, "random_state"),
        ([uniform] * 2, {"time_limit": -1}, "time_limit"),
        ([coin] * 40, {"correlation": 0.2, "method": "numeric"}, "allows 22 such variables"),
        ([uniform] * 2, {"moments": [lambda x, y: x]}, "State it as"),
        ([uniform] * 2, {"moments": [mx.expectation(lambda x, y: max(x, y)) == 0.6]}, "np.maximum"),
        ([normal] * 2, {"moments": [mx.expectation(lambda x, y: np.log(x * y)) == 0]}, "must be finite"),
        ([stats.t(3)] * 2, {"correlation": 0.1, "method": "perturbation"}, "third moments"),
    ],
)
def test_wrong_statements(marginals, options, words):
    with pytest.raises(mx.ModelError, match=words):
        mx.joint_distribution(marginals, **options)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (lambda joint: joint.pdf([1, 2, 3]), "last axis"),
        (lambda joint: joint.rvs(-1), "whole number"),
        (lambda joint: joint.rvs(10**12), "in batches"),
        (lambda joint: joint.rvs(1, "seed"), "random_state"),
        (lambda joint: joint.marginal(2), "no variable 2"),
        (lambda joint: joint.conditional({1: 0.5}), "density is 0"),
        (lambda joint: joint.conditional({0: 0, 1: 0}), "not all"),
        (lambda joint: joint.ppf(0.5), "marginal"),
    ],
)
def test_wrong_questions(question, words):
    with pytest.raises(mx.ModelError, match=words):
        question(mx.joint_distribution([stats.cauchy(), coin]))


@pytest.mark.parametrize(
    ("marginal", "moment"),
    [
        (stats.pareto(1.5), mx.expectation(lambda x, y: x * y) == 12),
        (stats.t(4), mx.expectation(lambda x, y: x**2 * y**2) == 8),
        (stats.t(4), mx.expectation(lambda x, y: -(x**2) * y**2) <= -8),
        (stats.cauchy(), mx.expectation(lambda x, y: x * y) == 1),
    ],
)
def test_a_mean_that_the_far_tails_raise_for_nothing_has_no_density(marginal, moment):
    with pytest.raises(mx.ModelError, match="No maximum-entropy density exists") as caught:
        mx.joint_distribution([marginal] * 2, moments=[moment.named("mine")])
    assert caught.value.constraint == "mine"


def test_the_advice_for_such_a_mean_leads_to_an_answer():
    heavy = [stats.pareto(1.5)] * 2
    bounded = mx.joint_distribution(heavy, moments=[mx.expectation(lambda x, y: (x > 4) & (y > 4)) == 0.05])
    assert bounded.cdf([4, 4]) == pytest.approx(1 - 2 / 8 + 0.05)
    assert mx.joint_distribution(heavy, rank_correlation=0.5).multipliers[0, 1] == pytest.approx(-7.54233682)


def test_a_second_moment_does_not_let_such_a_mean_through():
    moments = [
        mx.expectation(lambda x, y: x * y) == 12,
        mx.expectation(lambda x, y: (x > 2) & (y > 2)) == 0.2,
    ]
    with pytest.raises(mx.ConvergenceError):
        mx.joint_distribution([stats.pareto(1.5)] * 2, moments=moments, method="numeric")


def test_the_advice_for_a_matrix_out_of_reach_leads_to_an_answer():
    shrunk = mx.joint_distribution([coin] * 3, correlation=0.8333 * equal(3, -0.4) + 0.1667 * np.eye(3))
    assert shrunk.pdf([1, 1, 1]) == pytest.approx((1 - 3 * 0.8333 * 0.4) / 8, abs=1e-9)
    unknown = mx.joint_distribution([coin] * 3, correlation={(0, 1): -0.4, (1, 2): -0.4})
    assert unknown.corr()[0, 2] == pytest.approx(0.16)


def test_a_conflict_among_three_of_many_is_found():
    matrix = equal(10, 0.02)
    matrix[np.ix_([2, 5, 7], [2, 5, 7])] = equal(3, -0.48)
    with pytest.raises(mx.InfeasibleError, match="among variable 2, variable 5 and variable 7"):
        mx.joint_distribution([stats.expon()] * 10, correlation=matrix)


@pytest.mark.parametrize("size", [3, 30])
def test_the_time_limit(size):
    with pytest.raises(mx.ConvergenceError, match="time limit of 1e-06 s"):
        mx.joint_distribution([stats.gamma(2)] * size, correlation=0.3, time_limit=1e-6)


def test_the_edge_is_named_only_where_it_is_shown():
    with pytest.raises(mx.ConvergenceError, match=r"at the edge.*0\.1667 to 0\.3333"):
        mx.joint_distribution([uniform] * 2, moments=[mx.expectation(lambda x, y: x * y) == 1 / 3], tol=1e-4)
    with pytest.raises(mx.ConvergenceError, match="numerical failure") as caught:
        mx.joint_distribution(
            [stats.t(5)] * 2, moments=[mx.expectation(lambda x, y: (x * y) ** 2) == 8], tol=1e-4
        )
    assert "edge" not in str(caught.value)
