"""Sums that keep axes, shares within axes, and data that is repeated along the axes that it lacks."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx

AXES = {"hour": [7, 8], "origin": list("abc"), "destination": list("wxyz")}
X = np.arange(1.0, 25).reshape(2, 3, 4)
X[:, 0, 0] = 0
COST = np.cos(np.arange(12.0)).reshape(3, 4)
SKIM = pd.DataFrame(COST, *(pd.Index(AXES[name], name=name) for name in ("origin", "destination")))
CUT = SKIM.mask(X[0] == 0, np.inf)
TRAITS = pd.DataFrame({"size": [1, 2, 4], "car": [True, False, True]}, list("abc"))
ROUTING = np.sin(np.arange(24.0)).reshape(2, 12)
ROUTES = pd.DataFrame({"destination": ["x", "z"], "origin": ["a", "c"], "link": "L", "share": [1, 0.5]})
PAIRS = ["origin", "destination"]
SIDE = {"a": "east", "b": "west", "c": "east"}
BY_TRAIT = np.einsum("hod,ok->hdk", X, TRAITS.to_numpy(float))

EXPRESSIONS = [
    (mx.dot(COST, over=PAIRS), (X * COST).sum((1, 2))),
    (mx.dot(COST.T, over=PAIRS[::-1]), (X * COST).sum((1, 2))),
    (mx.dot(CUT.T[::-1], over=PAIRS), (X * COST).sum((1, 2))),
    (mx.dot(CUT), (X * COST).sum()),
    (mx.dot(SKIM, over="origin"), (X * COST).sum(1)),
    (mx.dot(X, over=PAIRS), (X * X).sum((1, 2))),
    (mx.dot(X.T, over=[2, 1, 0]), (X * X).sum()),
    (mx.dot(2, over="hour"), 2 * X.sum(0)),
    (mx.dot({"c": 3}, over="origin"), 3 * X[:, 2]),
    (mx.dot(TRAITS[::-1], over="origin"), BY_TRAIT),
    (mx.dot(TRAITS.rename_axis("origin").T, over=1), BY_TRAIT),
    (
        mx.dot(TRAITS.rename_axis(columns="trait"), over=1).sel(trait="car").sum("hour"),
        BY_TRAIT[..., 1].sum(0),
    ),
    (mx.linear(ROUTING, over=PAIRS), X.reshape(2, 12) @ ROUTING.T),
    (mx.linear(sparse.csr_array(ROUTING), over=PAIRS[::-1]), X.swapaxes(1, 2).reshape(2, 12) @ ROUTING.T),
    (mx.linear(ROUTES, over=PAIRS), (X[:, 0, 1] + X[:, 2, 3] / 2)[:, None]),
    (mx.cells().sum("origin"), X.sum(1)),
    (mx.margin("destination", "hour").sum("hour"), X.sum((0, 1))),
    ((mx.cells() * CUT).sum("destination", "hour"), (X * COST).sum((0, 2))),
    ((mx.margin("origin") + 1).sum(), X.sum() + 3),
    (mx.cells().sel(hour=8, destination=["z", "w"]), X[1][:, [3, 0]]),
    (mx.cells().sel(hour=[7], origin="a"), X[:1, 0]),
    (mx.cells().grouped(origin=SIDE), np.stack([X[:, 0] + X[:, 2], X[:, 1]], axis=1)),
    (mx.cells().grouped(destination=[0, 0, 1, 1]), X.reshape(2, 3, 2, 2).sum(3)),
    (mx.cells().grouped(by=(CUT > 0).mask(np.isinf(CUT))), [X[:, COST <= 0].sum(), X[:, COST > 0].sum()]),
]


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS, ids=[e.text for e, _ in EXPRESSIONS])
def test_value(expression, expected, form):
    solution = mx.solve([], axes=AXES, prior=form(X), cross_check=False)
    assert_allclose(
        solution.value(expression), expected, rtol=1e-12, atol=1e-12, strict=np.ndim(expected) > 0
    )


@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS, ids=[e.text for e, _ in EXPRESSIONS])
def test_a_planted_table_is_found(expression, expected):
    """x = q·exp(−Aᵀλ) for any λ, and the columns of A are the expression's values at unit tables."""
    possible = np.flatnonzero(X)
    at = mx.Problem([], axes=AXES, prior=X)._statement.bind(expression)
    columns = np.array([at(unit) - at(0 * unit) for unit in np.eye(24)[possible]])
    prior = X.copy()
    prior.flat[possible] *= np.exp(columns @ np.cos(np.arange(columns.shape[1])) / (1 + abs(columns).max()))
    assert_allclose(mx.solve(expression == expected, axes=AXES, prior=prior).values, X, rtol=1e-6)


def test_named_data_is_repeated_along_the_axes_that_it_lacks():
    totals = xr.DataArray(np.full((4, 3), 6.0), {name: AXES[name] for name in PAIRS[::-1]})
    assert_allclose(mx.solve(mx.cells() <= totals, axes=AXES).values, 6)
    by_origin = pd.Series({"c": 8.0, "a": 4}).rename_axis("origin")
    solution = mx.solve(mx.margin("hour", "origin") == by_origin, axes=AXES, prior=3)
    assert_allclose(solution.values, np.broadcast_to([[1], [3], [2]], X.shape))


def test_shares_within_axes():
    sums, before = mx.margin("hour", "origin"), X.sum(2)
    kept = mx.margin("hour") == [60, 120]
    same = pd.Series([1, 2, 3], SKIM.index)
    solution = mx.solve([sums.proportional_to(same, within="hour"), kept], axes=AXES, prior=X)
    assert_allclose(solution.value(sums), [[10, 20, 30], [20, 40, 60]])
    # With a free total, entries held in the ratio 1 : 1 meet at their geometric mean.
    solution = mx.solve(sums.proportional_to([[1, None, 1], [None] * 3], within=0), axes=AXES, prior=X)
    mean = (before[0, 0] * before[0, 2]) ** 0.5
    assert_allclose(solution.value(sums), [[mean, before[0, 1], mean], before[1]])


def test_shares_within_large_sets():
    shares = np.random.default_rng(0).uniform(1, 2, (2, 300))
    known = [mx.cells().proportional_to(shares, within="row"), mx.row_sum() == shares.sum(1) * [1, 3]]
    assert_allclose(mx.solve(known, prior=np.ones((2, 300))).values, shares * [[1], [3]], rtol=1e-7)


@pytest.mark.parametrize("first", [1.0, np.nan])
def test_shares_of_a_margin_are_stated_in_memory_that_is_linear_in_the_table(first):
    shares = np.random.default_rng(0).uniform(1, 2, (100, 150))
    shares[:, 0] = first
    known = [mx.margin(0, 1).proportional_to(shares, within=0), mx.row_sum() == 1]
    tracemalloc.start()
    problem = mx.Problem(known, prior=np.ones((100, 150, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * 150 * 150 / 2
    ratios = problem.solve(cross_check=False).values.sum(2)[:, 1:] / shares[:, 1:]
    assert_allclose(ratios / ratios[:, :1], 1, rtol=1e-7)


def test_an_empty_band_needs_no_share():
    cost = np.array([[np.inf, 1], [7, 2]])
    bands = mx.cells().grouped(by=np.digitize(cost, [5, 10]))
    solution = mx.solve([bands.proportional_to({0: 1, 1: 3}), mx.total() == 8], prior=np.isfinite(cost))
    assert_allclose(solution.values, [[0, 1], [6, 1]])


def test_a_sum_for_each_zone_is_not_written_out():
    traits = np.ones((2000, 50))
    tracemalloc.start()
    mx.Problem(mx.dot(traits, over="record") == 1, axes={"zone": 2000, "record": 2000})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 2000


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (lambda: mx.dot(COST, over="orign") == 1, "Did you mean 'origin'"),
        (lambda: mx.dot(COST, over=[]) == 1, "names or positions"),
        (lambda: mx.dot(CUT, over=PAIRS) == 1, r"\(7, a, w\) is missing or infinite"),
        (lambda: mx.cells() * CUT == 1, r"infinite at \(7, a, w\)"),
        (lambda: mx.linear(ROUTING, over="origin") == 1, "12 columns"),
        (lambda: mx.margin("hour").sum("origin") == 1, "no axis 'origin'"),
        (lambda: mx.cells().sel(origin="aa") == 1, "Did you mean 'a'"),
        (lambda: mx.cells().sum("hour") == -1, "negative"),
        (lambda: mx.margin("hour").proportional_to([1, 2], within="origin"), "no axis 'origin'"),
        (lambda: mx.cells().grouped(by=CUT.replace(np.inf, np.nan)) == 1, r"no group at \(7, a, w\)"),
    ],
)
def test_mistakes(stated, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.Problem(stated(), axes=AXES)


@pytest.fixture(params=["arrow", "polars"])
def frame(request):
    return pa.table if request.param == "arrow" else pytest.importorskip("polars").DataFrame


def test_polars_and_arrow_go_where_pandas_does(frame):
    rows = mx.row_sum() == frame({"zone": ["b", "a"], "trips": [6, 8]})
    long = frame({"from": list("aabb"), "to": list("abab"), "trips": [1.0, 3, 1, 1]})
    wide = frame({"zone": ["a", "b"], "a": [1, 1], "b": [3, 1]})
    for prior in (long, wide):
        assert_allclose(mx.solve(rows, prior=prior).values, [[2, 6], [3, 3]])
    people = frame({"id": ["p", "q", "r"], "sex": ["f", "m", "f"], "weight": [1.0, 2, 3]})
    for sums in (mx.cells().grouped(by=people["sex"]), mx.cells().grouped(id=people.select(["sex"]))):
        solution = mx.solve(sums == {"f": 8, "m": 1}, prior=people["weight"], axes={"id": people["id"]})
        assert solution.to_pandas().to_dict() == pytest.approx({"p": 2, "q": 1, "r": 6})


@pytest.mark.parametrize("over", [0, 1])
@pytest.mark.parametrize("name", [None, "origin"])
def test_weights_with_the_shape_and_labels_of_a_square_table_are_its_own(over, name):
    trips, cost = X[0, :, 1:], COST[:, 1:]
    skim = pd.DataFrame(cost, pd.Index(list("abc"), name=name), list("abc"))
    solution = mx.solve([], axes={"origin": list("abc"), "destination": list("abc")}, prior=trips)
    for weights in (cost, skim, skim.iloc[::-1, ::-1]):
        assert_allclose(solution.value(mx.dot(weights, over=over)), (trips * cost).sum(over))
    traits = skim.set_axis(["cars", "homes", "persons"], axis=1)
    assert_allclose(solution.value(mx.dot(traits, over=0)), trips.T @ cost)


def test_a_heading_tells_traits_from_an_axis_of_the_same_length():
    traits = pd.DataFrame([[1, 1], [1, 4]]).rename_axis(index="record", columns="trait")
    solution = mx.solve(mx.total() == 4, axes={"zone": 2, "record": 2})
    assert_allclose(solution.value(mx.dot(traits, over="record")), [[2, 5], [2, 5]])
