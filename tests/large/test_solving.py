"""Planted answers are found on Dask, and no step gathers the table."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.core import tasks
from tests.large.cases import BOXES, COST, FACTORS, PRIOR, ROWS, TRUTH, Computed, ends, lazy, planted_on_dask

pytestmark = pytest.mark.usefixtures("one_thread", "nothing_gathered")


@pytest.fixture(autouse=True)
def several_chunks_in_a_block(monkeypatch):
    monkeypatch.setattr(tasks, "CHUNK", 250)


def recovers(truth, constraints, **options):
    solution = mx.solve(constraints, **options)
    assert isinstance(solution.values, da.Array)
    assert_allclose(solution.values.compute(), truth, rtol=1e-6)
    return solution


@pytest.mark.parametrize("seed", [s for s in range(15) if planted_on_dask(s)])
def test_conformance(seed):
    planted = planted_on_dask(seed)
    assert not planted.faults(Computed(mx.solve(planted.constraints, **planted.options)))


@pytest.mark.parametrize("chunks", [ROWS, BOXES, ((30,), (12, 18)), -1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_margins(chunks, dtype):
    recovers(TRUTH, ends(TRUTH), prior=lazy(PRIOR.astype(dtype), chunks))


def test_a_sweep_over_whole_rows_reads_each_block_once():
    reads = []
    prior = lazy(PRIOR, ROWS).map_blocks(lambda block: reads.append(1) or block, meta=PRIOR[:0, :0])
    solution = mx.solve(ends(TRUTH), prior=prior)
    assert len(reads) == 3 * (solution._outcome.answer.steps + 2)  # and once before, and once to certify


def test_a_table_past_the_limit_of_memory_is_never_built(monkeypatch):
    monkeypatch.setattr("maxent_cvx.limits.MAX_STORED_CELLS", 850)
    regions = np.arange(30) // 10
    between = mx.cells().grouped(row=regions, col=regions)
    truth = TRUTH * np.array([[1, 2, 3], [1, 1, 2], [3, 1, 1]])[np.ix_(regions, regions)] * (1 - np.eye(30))
    sums = truth.reshape(3, 10, 3, 10).sum((1, 3))
    recovers(truth, [*ends(truth), between == sums, mx.diagonal() == 0], prior=lazy(PRIOR))


def test_labels_of_xarray_in_any_order():
    zones = [f"z{k}" for k in range(30)]
    prior = xr.DataArray(lazy(PRIOR), {"origin": zones, "destination": zones}).isel(
        destination=slice(None, None, -1)
    )
    out, into = (pd.Series(TRUTH.sum(k), zones)[::-1] for k in (1, 0))
    solution = recovers(TRUTH, [mx.row_sum() == out, mx.col_sum() == into], prior=prior)
    table = solution.to_xarray()
    assert table.chunks and float(table.loc["z3", "z7"]) == pytest.approx(TRUTH[3, 7])


def test_three_axes_from_logarithms():
    prior = PRIOR.reshape(6, 5, 30)
    truth = prior * FACTORS[:6, None, :] * FACTORS[6:12, :5, None]
    margins = [mx.margin(0, 2) == truth.sum(1), mx.margin(0, 1) == truth.sum(2)]
    recovers(truth, margins, log_prior=lazy(np.log(prior) + 2000, (4, 3, 20)))


@pytest.mark.parametrize("prior", [None, np.ones((30, 30))])
def test_a_gravity_model_is_calibrated_and_applied(prior):
    truth, cost = np.exp(-0.2 * COST) * FACTORS, lazy(COST)
    spent = (mx.dot(cost) == (COST * truth).sum()).named("cost")
    solution = recovers(truth, [*ends(truth), spent], prior=prior, tol=1e-8)
    assert solution.multiplier("cost") == pytest.approx(0.2)
    assert_allclose(solution.value(mx.dot(cost, over=1)), (COST * truth).sum(1), rtol=1e-6)
    recovers(truth, [*ends(truth), mx.dot(cost).with_multiplier(0.2)], prior=prior)


def test_a_total_cost_among_many_rows():
    rng = np.random.default_rng(0)
    cost = rng.uniform(1, 9, (600, 3))
    truth = np.exp(-0.2 * cost) * np.outer(rng.lognormal(size=600), [1, 2, 3])
    recovers(truth, [*ends(truth), mx.dot(lazy(cost, 400)) == (cost * truth).sum()])


def test_a_fixed_diagonal_and_its_multipliers():
    truth = TRUTH * (1 + np.eye(30))
    solution = recovers(
        truth, [*ends(truth), (mx.diagonal() == np.diag(truth)).named("own")], prior=lazy(PRIOR)
    )
    assert_allclose(solution.multiplier("own"), -np.log(2), rtol=1e-6)


@pytest.mark.parametrize("bound", ["number", "multiple"])
def test_bounds_on_cells(bound):
    prior = lazy(PRIOR * (COST < 18))
    low, high = (0, 1.5) if bound == "number" else (0.4 * prior, 2.5 * prior)
    truth = np.clip(TRUTH * (COST < 18), *da.compute(low, high))
    solution = recovers(truth, [*ends(truth), mx.cells().between(low, high).named("box")], prior=prior)
    assert "bind" in solution.summary()
    assert_allclose(np.exp(solution.multiplier("box").compute()) * truth, TRUTH * (COST < 18), rtol=1e-5)


def test_near_moves_the_totals_that_disagree():
    constraints = [mx.row_sum() == TRUTH.sum(1), mx.col_sum().near(1.1 * TRUTH.sum(0))]
    assert len(recovers(TRUTH, constraints, prior=lazy(PRIOR)).moved) == 30


def test_near_against_a_prior_that_may_be_off():
    prior, prices = lazy(PRIOR), np.linspace(-1, 1, 30)
    truth = PRIOR * np.exp(-0.09 * PRIOR * prices[:, None])  # φ = (0.3 q)² / q
    recovers(truth, [mx.row_sum().near(truth.sum(1) - 4 * prices, sd=2)], prior=prior, prior_sd=0.3 * prior)


def test_shares_and_bounds_on_margins():
    sums = [mx.row_sum().between(TRUTH.sum(1), TRUTH.sum(1)), mx.col_sum().proportional_to(TRUTH.sum(0))]
    recovers(TRUTH, [*sums, mx.total() <= 2 * TRUTH.sum()], prior=lazy(PRIOR))


def test_questions_and_reports(tmp_path):
    solution = pickle.loads(pickle.dumps(mx.solve(ends(TRUTH), prior=lazy(PRIOR))))
    assert_allclose(solution.value(mx.diagonal()), np.diag(TRUTH), rtol=1e-7)
    assert solution.value(mx.block_sum([1, 20], [2, 5])) == pytest.approx(
        TRUTH[np.ix_([1, 20], [2, 5])].sum()
    )
    assert solution.value(mx.dot(COST)) == pytest.approx((COST * TRUTH).sum())
    assert_allclose(solution.value(mx.cells()).compute(), TRUTH, rtol=1e-7)
    assert_allclose(np.exp(-np.add.outer(*map(solution.multiplier, ("out", "in")))), FACTORS, rtol=1e-7)
    assert solution.objective_value == pytest.approx((TRUTH * np.log(FACTORS) - TRUTH + PRIOR).sum())
    assert_allclose(solution.compare(mx.row_sum())["before"], PRIOR.sum(1))
    table = solution._outcome.answer.table
    assert_allclose(table.block_sums((0, 1), (10, 15)), TRUTH.reshape(3, 10, 2, 15).sum((1, 3)))
    solution.report(tmp_path / "page.html")
    assert "Change from the prior" in (tmp_path / "page.html").read_text("utf-8")


def conflicts():
    empty, local = PRIOR.copy(), PRIOR.copy()
    empty[12] = 0
    local[np.ix_([3, 20], np.arange(2, 30))] = 0
    even, heavy = np.ones(30), np.where(np.isin(np.arange(30), [3, 20]), 1.5, 27 / 28)
    yield "totals", PRIOR, [mx.row_sum() == even, mx.col_sum() == 2 * even]
    yield "empty", empty, [mx.row_sum() == even, mx.col_sum() == even]
    yield "reach", local, [mx.row_sum() == heavy, mx.col_sum() == even]
    yield "reach", local.T, [mx.row_sum() == even, mx.col_sum() == heavy]
    yield "caps", PRIOR, [mx.row_sum() == heavy, mx.col_sum() == even, mx.cells() <= 0.04]
    yield "caps", PRIOR, [mx.row_sum() == heavy, mx.cells() <= np.full((30, 30), 0.04)]
    yield "empty", empty, [mx.total() == 50, mx.diagonal() == 1]


@pytest.mark.parametrize(("kind", "prior", "constraints"), list(conflicts()))
def test_conflicts_are_explained_as_in_memory(kind, prior, constraints):
    errors = []
    for given in (lazy(prior), prior):
        with pytest.raises(mx.InfeasibleError) as error:
            mx.solve(constraints, prior=given)
        errors.append(error.value)
    assert errors[0].conflict.kind == kind
    assert str(errors[0]) == str(errors[1])


@pytest.mark.parametrize(
    ("name", "more", "options"),
    [
        ("symmetric", [mx.symmetric()], {}),
        ("custom", [mx.custom(lambda x: [])], {}),
        ("cells.*near", [mx.cells().near(1.0)], {}),
        ("cells", [mx.cells() <= mx.total() / 100], {}),
        ("signed", [], {"signed": True}),
        ("integer", [], {"integer": True}),
        ("conic", [], {"method": "conic"}),
        ("cross_check", [], {"cross_check": True}),
        ("near.*prior_sd", [mx.dot(COST).near(1.0)], {}),
    ],
)
def test_what_needs_the_whole_table_is_refused_by_name(name, more, options):
    with pytest.raises(mx.ModelError, match=name) as error:
        mx.solve([*ends(TRUTH), *more], prior=lazy(PRIOR), **options)
    assert "on Dask" in str(error.value)


def test_analyses_are_refused_by_name(tmp_path):
    problem = mx.Problem(ends(TRUTH), prior=lazy(PRIOR))
    solution = problem.solve()
    for name, call in {
        "range": lambda: problem.range(mx.total()),
        "to_cvxpy": problem.to_cvxpy,
        "std": lambda: solution.std(mx.total()),
        "Rounding": solution.rounded,
        "pandas": solution.to_pandas,
        r"\.zarr or \.omx": lambda: solution.save(tmp_path / "table.csv"),
        "grouping": lambda: mx.cells().grouped(by=lazy(COST > 3)),
    }.items():
        with pytest.raises(mx.ModelError, match=name):
            call()


@pytest.mark.parametrize(("value", "words"), [(np.nan, "missing or infinite"), (-1, "negative")])
def test_a_bad_cell_is_named(value, words):
    spoilt = PRIOR.copy()
    spoilt[27, 13] = value
    with pytest.raises(mx.ModelError, match=words) as error:
        mx.Problem(ends(TRUTH), prior=lazy(spoilt))
    assert "(27, 13)" in str(error.value)


def test_a_weight_may_be_missing_only_in_an_impossible_cell():
    cost, truth = np.where(np.eye(30), np.nan, COST), TRUTH * (1 - np.eye(30))
    constraints = [*ends(truth), mx.dot(lazy(cost)) <= 1e9]
    with pytest.raises(mx.ModelError, match=r"weight of cell \(0, 0\)"):
        mx.Problem(constraints, prior=lazy(PRIOR))
    solution = mx.solve([*ends(truth), mx.diagonal() == 0], prior=lazy(PRIOR))
    assert solution.value(mx.dot(lazy(cost))) == pytest.approx((COST * truth).sum())


def test_the_effective_size():
    solution = mx.solve(ends(TRUTH), prior=lazy(PRIOR))
    assert solution.effective_size == pytest.approx(TRUTH.sum() ** 2 / np.square(TRUTH).sum())
