"""Measurements weighed against the prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq, nnls

import maxent_cvx as mx
from tests.generators import road_counts
from tests.planted_noisy import plant_noisy

METHODS = pytest.mark.parametrize("method", ["auto", "conic"])
UNITS = pytest.mark.parametrize("unit", [1e-9, 1, 1e12])


@METHODS
@UNITS
def test_one_cell(method, unit):
    expected = brentq(lambda x: np.log(x / 100) + (x - 120) / 100, 100, 120)
    known = mx.total().near(120 * unit, sd=10 * unit)
    solution = mx.solve(known, prior=[100 * unit], prior_sd=10 * unit, method=method)
    assert_allclose(solution.values / unit, expected)
    assert solution.moved[0].in_sd == pytest.approx((expected - 120) / 10)
    assert solution.multiplier(known) * unit == pytest.approx((expected - 120) / 100)
    divergence = expected * np.log(expected / 100) - expected + 100
    assert solution.objective_value == pytest.approx(divergence + (expected - 120) ** 2 / 200)


@METHODS
def test_two_counts_and_an_exact_one(method):
    first, prior = mx.dot([1, 1, 0]), np.array([40.0, 30, 60])
    known = [first.near(100, sd=5), first.near(120, sd=10), mx.dot([0, 1, 1]) == 104]
    solution = mx.solve(known, prior=prior, prior_sd=0.3 * prior, method=method)
    assert_allclose(solution.values, [60.166708, 41.565294, 62.434706], atol=1e-6)


@METHODS
def test_the_less_reliable_cell_takes_the_change(method):
    solution = mx.solve(mx.total() == 120, prior=[50, 50], prior_sd=[1, 10], method=method)
    assert_allclose(solution.values, [50.167319, 69.832681], atol=1e-6)


def test_the_root_of_the_prior_gives_the_plain_answer_and_multipliers():
    prior, factors = np.array([[1.0, 2], [3, 4]]), np.array([2, 0.5])
    rows = mx.row_sum() == factors * prior.sum(axis=1)
    solution = mx.solve(rows, prior=prior, prior_sd=np.sqrt(prior))
    assert_allclose(solution.values, factors[:, None] * prior)
    assert_allclose(solution.multiplier(rows), -np.log(factors))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_sd_of_zero_fixes_a_cell_and_a_prior_of_zero_stays_impossible(form):
    prior, sd = form([[5.0, 0], [2, 2]]), np.array([[0.0, 9], [1, 1]])
    values = mx.solve(mx.total() == 15, prior=prior, prior_sd=sd).values
    assert_allclose(sparse.csr_array(values).toarray(), [[5, 0], [5, 5]])
    with pytest.raises(mx.InfeasibleError, match="prior_sd is 0"):
        mx.solve(mx.row_sum() == [6, 4], prior=prior, prior_sd=sd)


def test_a_signed_prior():
    prior, sd = np.array([10.0, -4]), np.array([2.0, 3])
    planted = prior * np.exp(-np.sign(prior) * sd**2 / np.abs(prior) * 0.5)
    known = mx.total().near(planted.sum() - 0.5 * 2**2, sd=2)
    assert_allclose(mx.solve(known, prior=prior, prior_sd=sd, signed=True).values, planted)


def test_a_count_of_zero_does_not_empty_its_cells():
    expected = brentq(lambda x: 10 / 25 * np.log(x / 10) + x / 0.01**2, 1e-9, 10)
    solution = mx.solve(mx.cell(0).near(0, sd=0.01), prior=[10, 3], prior_sd=5)
    assert_allclose(solution.values, [expected, 3])


def test_hard_constraints_that_conflict_are_named():
    known = [mx.row_sum() == [31, 20], mx.col_sum() == [30, 20], mx.cell(0, 0).near(5, sd=1).named("survey")]
    with pytest.raises(mx.InfeasibleError, match="51") as raised:
        mx.solve(known, prior=np.ones((2, 2)), prior_sd=1)
    assert "survey" not in str(raised.value)


@pytest.mark.parametrize(
    ("known", "options", "words"),
    [
        ([], {"prior": [1, 2], "prior_sd": [1, -1]}, "is -1 at .*0 or more"),
        ([], {"prior": [1, 2], "prior_sd": np.nan}, "Give each cell a number"),
        ([], {"prior": {"a": 1, "b": 2}, "prior_sd": {"a": 1}}, "missing at b"),
        ([mx.total() == 1], {"axes": (2,), "prior_sd": 1}, "needs a prior"),
        ([mx.total().near(3)], {"prior": [1, 2], "prior_sd": 1}, "needs an sd"),
        ([], {"prior": [1, 2], "prior_sd": 1, "objective": "relative_shape"}, "Leave one"),
    ],
)
def test_bad_input(known, options, words):
    with pytest.raises(mx.ModelError, match=words):
        mx.Problem(known, **options)


def test_noisy_counts_improve_on_the_prior():
    for seed in range(20):
        truth, prior, routing, counts = road_counts(20, 40, 150, seed)
        found = mx.solve(mx.linear(routing).near(counts, sd=0.08 * counts), prior=prior, prior_sd=0.4 * prior)
        assert np.square(found.values - truth).mean() < np.square(prior - truth).mean()
        assert found.values.min() > 0


def test_counts_that_claim_to_be_exact_are_still_fitted():
    _, prior, routing, counts = road_counts(20, 40, 150)
    known = mx.linear(routing).near(counts, sd=0.1)
    solution = mx.solve(known, prior=prior, prior_sd=0.4 * prior, method="dual")
    misses = routing @ solution.values.ravel() - counts
    expected = prior.ravel() * np.exp(-0.16 * prior.ravel() * (routing.T @ solution.multiplier(known)))
    assert_allclose(misses, 0.01 * solution.multiplier(known), atol=1e-5)
    assert_allclose(solution.values.ravel(), expected, rtol=1e-6, atol=1e-200)


@pytest.mark.parametrize("seeds", np.arange(300).reshape(3, -1), ids=lambda seeds: str(seeds[0]))
def test_planted_problems(seeds):
    for seed in seeds:
        planted = plant_noisy(seed)
        assert not planted.faults(mx.solve(planted.constraints, **planted.options, method="dual")), seed


@pytest.mark.parametrize("looseness", [1e3, 1e4])
def test_a_very_loose_prior_leaves_the_misses_of_least_squares(looseness):
    _, prior, routing, counts = road_counts(20, 40, 150)
    sd = 0.08 * counts
    least = nnls(routing.toarray() / sd[:, None], counts / sd, maxiter=100_000)[0]
    solution = mx.solve(
        mx.linear(routing).near(counts, sd=sd), prior=prior, prior_sd=looseness * prior, method="dual"
    )
    assert_allclose(routing @ solution.values.ravel(), routing @ least, rtol=1e-3)


def test_a_prior_too_loose_to_certify_is_named():
    _, prior, routing, counts = road_counts(20, 40, 150)
    with pytest.raises(mx.ConvergenceError, match="prior_sd is thousands of times"):
        mx.solve(
            mx.linear(routing).near(counts, sd=0.08 * counts),
            prior=prior,
            prior_sd=1e7 * prior,
            method="dual",
        )
