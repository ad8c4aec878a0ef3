"""Data as people hold it gives the answer that plain arrays give."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx

DAYS = pd.date_range("2020-01-01", periods=2, unit="ns")
SPELLINGS = [DAYS, DAYS.to_numpy(), DAYS.to_numpy().astype("M8[D]"), DAYS.date, ["2020-01-01", "2020-01-02"]]
SECTORS = pd.MultiIndex.from_tuples([("NO", 1), ("SE", 2)])
FLOWS = pd.DataFrame({"o": [1, 1, 2, 2], "d": [1, 2, 1, 2], "trips": [1.0, 3, 1, 1]})


@pytest.mark.parametrize("axis", SPELLINGS)
@pytest.mark.parametrize("keys", SPELLINGS)
def test_a_day_is_one_label_in_every_spelling(axis, keys):
    known = [mx.cells() == {keys[1]: 3}, mx.block_sum(keys[:1]) == 1]
    assert_allclose(mx.Problem(known, axes={"day": axis}).solve(cross_check=False).values, [1, 3])


def test_tuples_label_an_axis():
    prior = pd.DataFrame([[1.0, 3], [1, 1]], SECTORS, SECTORS)
    for rows in (pd.Series([8, 6], SECTORS)[::-1], {("SE", "2"): 6, ("NO", 1): 8}):
        solution = mx.solve(mx.row_sum() == rows, prior=prior, axes={"from": SECTORS, "to": SECTORS})
        assert_allclose(solution.values, [[2, 6], [3, 3]])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.dok_array])
def test_a_sparse_matrix_and_its_own_sums(form):
    prior = form(np.array([[1.0, 0], [3, 4]]))
    solution = mx.solve(
        [mx.row_sum() == 2 * prior.sum(axis=1), mx.col_sum() == 2 * prior.sum(axis=0)], prior=prior
    )
    assert_allclose(solution.values.toarray(), [[2, 0], [6, 8]])


@pytest.mark.parametrize("flows", [FLOWS, FLOWS.assign(o=list("aabb")), FLOWS[["trips", "o", "d"]]])
def test_a_long_frame_with_numbers_as_labels(flows):
    known = [mx.margin(axis) == 2 * flows.groupby(axis).trips.sum() for axis in "od"]
    assert_allclose(mx.solve(known, prior=flows).values, [[2, 6], [2, 2]])


def test_a_wide_frame_with_a_column_of_labels_is_not_taken_as_long():
    with pytest.raises(mx.ModelError, match="make it the index"):
        mx.Problem([], prior=pd.DataFrame({"zone": ["a", "b"], "x": [1, 2], "y": [0.5, 1]}))


def test_axes_from_xarray_coordinates():
    array = xr.DataArray(np.ones((2, 1)), coords={"o": ["a", "b"], "d": ["x"]})
    assert mx.Problem([], axes=array.coords).axes == {"o": ("a", "b"), "d": ("x",)}


def test_groups_that_are_numpy_numbers():
    district = dict(zip("abc", np.array([7, 7, 9]), strict=True))
    solution = mx.solve(mx.cells().grouped(zone=district) == {7: 4, 9: 5}, axes={"zone": list("abc")})
    assert_allclose(solution.values, [2, 2, 5])


@pytest.mark.parametrize("form", [pd.Series, lambda column: column])
def test_a_categorical_gives_the_groups_and_their_order(form):
    ages = pd.Categorical(["old", "young", "old"], categories=["young", "middle", "old"])
    sums = mx.cells().grouped(by=form(ages))
    assert_allclose(mx.solve(sums == [5, 0, 4], axes=(3,)).values, [2, 5, 2])
    assert_allclose(mx.solve(sums == ages.value_counts() * 3, axes=(3,)).values, 3)
    with pytest.raises(mx.InfeasibleError, match="middle"):
        mx.solve(sums == [5, 1, 4], axes=(3,))


@pytest.mark.parametrize("mask", [dict.fromkeys(range(3), np.True_), np.ma.array([True] * 3)])
def test_booleans_of_any_kind_are_a_mask(mask):
    solution = mx.solve([mx.dot([1, 1, 0]) == 6, mx.dot([0, 1, 1]) == 6], prior=mask)
    assert_allclose(solution.values, [18**0.5, 6 - 18**0.5, 18**0.5])


def test_totals_may_differ_by_the_rounding_of_single_precision():
    table = np.random.default_rng(0).lognormal(size=(60, 60)).astype(np.float32)
    solution = mx.solve(
        [mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)], prior=table / 3
    )
    assert_allclose(solution.values, table, rtol=1e-6)
    assert "single precision" in solution.summary()


@pytest.mark.parametrize(("rows", "columns"), [([0.1, 0.7], [0.3, 0.50001]), ([4e6, 4e6], [4e6, 4e6 + 1])])
def test_single_precision_hides_no_real_difference(rows, columns):
    with pytest.raises(mx.InfeasibleError, match="totals disagree"):
        mx.solve([mx.row_sum() == np.float32(rows), mx.col_sum() == np.float32(columns)])


def test_the_objective_counts_a_custom_constraint_on_a_prior_that_is_not_copied(monkeypatch):
    monkeypatch.setattr("maxent_cvx.model.priors.BORROWED_FROM", 2)
    solution = mx.solve([mx.total() == 4, mx.custom(lambda x: [x[0] <= 1])], prior=np.array([2.0, 2.0]))
    assert solution.objective_value == pytest.approx(np.log(1 / 2) + 3 * np.log(3 / 2), abs=1e-5)


def test_a_masked_target_is_not_known():
    known = [mx.cells() == np.ma.array([2, 99], mask=[False, True]), mx.total() == 10]
    assert_allclose(mx.solve(known).values, [2, 8])


def test_repeated_entries_of_a_sparse_array_add_up_and_are_left_as_they_were():
    prior = sparse.csr_array(([1.0, 1, 2, 4], [0, 0, 1, 1], [0, 3, 4]), shape=(2, 2))
    assert_allclose(mx.solve([mx.total() == 8], prior=prior).values.toarray(), [[2, 2], [0, 4]])
    assert prior.nnz == 4


def test_terms_are_added_by_label_in_any_order():
    solution = mx.solve([], prior=FLOWS.set_index(["o", "d"]))
    surplus = solution.to_pandas(mx.row_sum().sel(o=[2, 1]) - mx.col_sum())
    assert surplus.to_dict() == pytest.approx({1: 4 - 2, 2: 2 - 4})
