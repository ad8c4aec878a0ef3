"""A long or sparse prior stores only its own cells, and answers as the full table with zeros does."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.cli import main
from maxent_cvx.model import priors
from maxent_cvx.model.rows import PaddedLayout

ZONES = list("abcde")
RING = np.eye(5) + np.roll(np.eye(5), 1, 1) + np.roll(np.eye(5), -1, 1)
WIDE = pd.DataFrame(RING * np.arange(1, 26).reshape(5, 5), ZONES, ZONES)
WIDE = WIDE.rename_axis(index="origin", columns="destination")
LONG = WIDE.stack().loc[lambda trips: trips > 0].rename("trips")
TRUTH = WIDE * (1 + np.cos(np.arange(25)).reshape(5, 5) / 4)
ROWS = mx.row_sum() == TRUTH.sum(axis=1)
TURNED = mx.margin("destination", "origin")


@pytest.fixture(autouse=True)
def _pad_small_tables(monkeypatch):
    monkeypatch.setattr(priors, "PADDED_FROM", 0)
    monkeypatch.setattr(priors, "PADDED_BELOW", 1)


def both(*known):
    problems = [mx.Problem([ROWS, *known], prior=prior) for prior in (LONG, WIDE)]
    assert isinstance(problems[0]._statement.program.layout, PaddedLayout)
    return problems


@pytest.mark.parametrize(
    "known",
    [
        mx.cells() <= TRUTH * 1.05 + 0.1,
        mx.cell("a", "b") == 2.5,
        mx.cells().sel(origin=["b", "a"], destination="c") <= 7,
        mx.cells().near(TRUTH + 1, sd=2),
        (mx.cells() - 1).sum("origin") == TRUTH.sum() - 5,
        mx.cells().proportional_to(TRUTH),
        mx.dot(TRUTH).with_multiplier(0.1),
        TURNED <= TRUTH.T * 1.05 + 0.1,
    ],
    ids=repr,
)
def test_constraints_give_what_they_give_on_the_full_table(known):
    long, wide = both(known)
    found, expected = long.solve(), wide.solve()
    assert_allclose(found.values, expected.values, rtol=1e-6, strict=True)
    assert [move.labels for move in found.moved] == [move.labels for move in expected.moved]
    table = WIDE + 3 * np.eye(5, k=2)
    pd.testing.assert_frame_equal(long.violations(table), wide.violations(table))


@pytest.mark.parametrize("asked", [mx.cells(), mx.cells() * 2, 1 - mx.cells(), TURNED], ids=repr)
def test_questions_are_answered_for_every_cell(asked):
    problems = both(mx.col_sum() == TRUTH.sum())
    long, wide = (problem.solve() for problem in problems)
    for method in ("value", "std"):
        assert_allclose(getattr(long, method)(asked), getattr(wide, method)(asked), 1e-6, 1e-6, strict=True)
    assert_allclose(*(problem.range(asked) for problem in problems), atol=1e-6)
    pd.testing.assert_frame_equal(long.to_pandas(asked), wide.to_pandas(asked))
    for other in (None, TRUTH + np.eye(5, k=2)):
        pd.testing.assert_frame_equal(long.compare(asked, other), wide.compare(asked, other), atol=1e-6)


def test_the_table_is_delivered_in_full(tmp_path, capsys):
    solution, expected = both()[0].solve(), WIDE.mul(TRUTH.sum(axis=1) / WIDE.sum(axis=1), axis=0)
    assert not solution.values.flags.writeable
    pd.testing.assert_frame_equal(solution.to_pandas(), expected)
    assert np.abs(solution.rounded(0) - expected.to_numpy()).max() < 1
    prior, rows, cols, output = (
        str(tmp_path / f"{name}.csv") for name in ("prior", "rows", "cols", "output")
    )
    expected.sum().rename("trips").to_csv(cols)
    LONG.to_csv(prior)
    TRUTH.sum(axis=1).rename("trips").to_csv(rows)
    assert main(["fit", "--prior", prior, "--rows", rows, "--cols", cols, "-o", output, "--json"]) == 0
    assert_allclose(json.loads(capsys.readouterr().out)["values"], expected)
    assert_allclose(pd.read_csv(output, index_col=0), expected)


@pytest.mark.parametrize(
    "demand",
    [mx.cells() == {(0, 1): -2}, mx.cells() <= {(0, 1): -2}, mx.cells().between(None, {(0, 1): -2})],
)
def test_a_negative_demand_on_an_absent_cell_is_a_conflict(demand):
    with pytest.raises(mx.InfeasibleError, match=r"\(0, 1\)"):
        mx.solve(demand, prior=sparse.csr_array([[1.0, 0], [-1, 2]]), signed=True)


def test_weights_that_are_mostly_zero_give_the_same_sum():
    weights = np.zeros((200, 200))
    weights[3, :10] = 2
    known = mx.dot(weights) == 60
    solution = mx.solve(known, prior=np.ones((200, 200)))
    assert_allclose(solution.values, 1 + weights)
    assert solution.multiplier(known) == pytest.approx(-np.log(3) / 2)


def test_a_number_that_is_added_to_an_absent_cell_counts():
    prior = sparse.csr_array([[1.0, 0], [3, 2]])
    solution = mx.solve([], prior=prior)
    assert solution.value((mx.cells() + 1).sum()) == pytest.approx(10)
    assert sparse.issparse(solution.value(mx.cells() - prior))
    with pytest.raises(mx.InfeasibleError, match=r"\(0, 1\)"):
        mx.solve(mx.cells() - [[0, 1], [0, 0]] >= 0, prior=prior)


ONE_WAY = np.array([[1.0, 0, 3], [4, 5, 0], [0, 8, 9]])
CELLS, TOTAL, MIRRORED = mx.cells(), mx.total(), mx.margin(1, 0)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (CELLS - MIRRORED, ONE_WAY - ONE_WAY.T),
        (CELLS - sparse.csr_array(ONE_WAY) + MIRRORED, ONE_WAY.T),
        (CELLS + (MIRRORED + 1), ONE_WAY + ONE_WAY.T + 1),
        (CELLS - TOTAL / 30, ONE_WAY - 1),
        (CELLS + TOTAL * np.eye(3)[::-1], ONE_WAY + 30 * np.eye(3)[::-1]),
        (CELLS + CELLS.sel(row=[0, 1, 2]), 2 * ONE_WAY),
    ],
    ids=lambda each: getattr(each, "text", ""),
)
def test_a_term_that_is_added_to_an_absent_cell_counts(asked, expected):
    value = mx.solve([], prior=sparse.csr_array(ONE_WAY)).value(asked)
    assert_allclose(sparse.csr_array(value).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (CELLS >= MIRRORED / 2, np.diag([2, 10, 18])),  # no trip off the diagonal can be made in return
        (mx.cell(0, 0) <= CELLS, (ONE_WAY - np.diag([1, 0, 0])) * 30 / 29),
        (CELLS <= 0.2 * TOTAL, [[1.5, 0, 4.5], [6, 6, 0], [0, 6, 6]]),
    ],
    ids=lambda each: getattr(each, "text", ""),
)
def test_a_comparison_holds_on_absent_cells_too(known, expected):
    solution = mx.solve([known, TOTAL == 30], prior=sparse.csr_array(ONE_WAY))
    assert_allclose(solution.values.toarray(), expected, atol=1e-7)
    assert known.text in solution.summary()


@pytest.mark.parametrize("floor", [0.01, np.full((3, 3), 0.01)])
def test_a_share_of_the_total_for_an_absent_cell_is_a_conflict(floor):
    with pytest.raises(mx.InfeasibleError, match="prior is zero"):
        mx.solve([TOTAL * floor <= CELLS, TOTAL == 30], prior=sparse.csr_array(ONE_WAY))


def test_a_comparison_does_not_write_out_a_huge_table():
    prior = sparse.csr_array(([1.0, 1, 8], ([0, 1, 2], [1, 0, 2])), shape=(100_000, 100_000))
    solution = mx.solve([CELLS <= TOTAL / 2, CELLS - 2 * MIRRORED <= 0, TOTAL == 12], prior=prior)
    assert_allclose(solution.values.data, [3, 3, 6])


def test_the_account_of_a_comparison_gives_the_cells_own_values():
    solution = mx.solve([CELLS <= 0.2 * TOTAL, TOTAL == 30], prior=sparse.csr_array(ONE_WAY))
    entries = {entry["label"]: entry for entry in solution._account.to_dict()["constraints"][0]["entries"]}
    assert (entries["(0, 2)"]["achieved"], entries["(0, 2)"]["high"]) == pytest.approx((4.5, 6))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_share_for_an_absent_cell_is_a_conflict(form):
    shares = CELLS.proportional_to(form([[1, 2], [3, 4]]))
    problem = mx.Problem([shares, TOTAL == 100], prior=sparse.csr_array([[1.0, 0], [1, 1]]))
    with pytest.raises(mx.InfeasibleError, match=r"\(0, 1\) must be 20%"):
        problem.solve()
    assert problem.violations([[12.5, 0], [37.5, 50]]).target.tolist() == pytest.approx([10, 20, 30, 40])


def test_a_measurement_of_an_absent_cell_is_missed_without_writing_out_a_huge_table():
    shape = (100_000, 100_000)
    prior = sparse.csr_array(([1.0, 2], ([0, 1], [0, 1])), shape=shape)
    counts = sparse.csr_array(([1.0, 50, 2], ([0, 0, 1], [0, 7, 1])), shape=shape)
    moved = mx.solve(CELLS.near(counts, sd=2), prior=prior, prior_sd=1).moved
    assert {move.labels: move.in_sd for move in moved} == pytest.approx({(0, 0): 0, (0, 7): -25, (1, 1): 0})


def test_a_floor_on_dask_is_read_for_a_sparse_prior():
    floors = pytest.importorskip("dask.array").from_array(np.array([[3.0, 0], [0, 1]]))
    solution = mx.solve([CELLS.between(floors, 9), TOTAL == 6], prior=sparse.csr_array([[1.0, 0], [1, 1]]))
    assert_allclose(solution.values.toarray(), [[3, 0], [1.5, 1.5]], rtol=1e-7)


def test_data_along_one_axis_holds_on_absent_cells_too():
    zones = {"axes": {"o": list("abc"), "d": list("abc")}, "prior": sparse.csr_array(ONE_WAY)}
    by_origin = pd.Series([3.0, 1, 2], pd.Index(list("cab"), name="o"))
    solution = mx.solve(CELLS.near(by_origin), **zones)
    assert_allclose(solution.values.toarray(), (ONE_WAY > 0) * [[1], [2], [3]], rtol=1e-7)
    with pytest.raises(mx.InfeasibleError, match=r"\(a, b\)"):
        mx.solve(CELLS.between(by_origin, 9), **zones)


def test_measurements_on_dask_are_read_for_a_sparse_prior():
    counts = pytest.importorskip("dask.array").from_array(np.array([[3.0, 1], [1, 2]]))
    solution = mx.solve(CELLS.near(counts), prior=sparse.csr_array([[2.0, 0], [1, 3]]))
    assert_allclose(solution.values.toarray(), [[3, 0], [1, 2]], rtol=1e-7)


def test_absent_cells_of_another_row_are_not_blamed():
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve([CELLS <= 3, mx.row_sum() >= [0, 12]], prior=sparse.csr_array([[2.0, 0], [1, 2]]))
    assert "prior" not in str(caught.value) and caught.value.conflict.shortfall == pytest.approx(6)
