"""A calibrated model is reused, and a stopped solve is resumed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx

RANDOM = np.random.default_rng(0)
COST, NEW_COST, FACTORS = RANDOM.uniform(1, 30, (3, 6, 6))
A, B, NEW_A, NEW_B = RANDOM.uniform(1, 9, (4, 6))


def ends(table):
    return [mx.row_sum() == table.sum(1), mx.col_sum() == table.sum(0)]


@pytest.mark.parametrize("prior", [None, FACTORS, sparse.csr_array(FACTORS * (FACTORS > 5))])
def test_beta_is_applied_to_new_costs_and_trip_ends(prior, tmp_path):
    k = 1 if prior is None else sparse.csr_array(prior).toarray()
    observed, future = (
        np.outer(A, B) * k * np.exp(-0.12 * COST),
        np.outer(NEW_A, NEW_B) * k * np.exp(-0.12 * NEW_COST),
    )
    mean = (mx.dot(COST) == (COST * observed).sum() / observed.sum() * mx.total()).named("cost")
    mx.solve([ends(observed), mean], prior=prior).multipliers.save(tmp_path / "base.json")
    beta = mx.read_multipliers(tmp_path / "base.json")["cost"]
    assert beta == pytest.approx(0.12)
    fixed = mx.dot(NEW_COST).with_multiplier(beta)
    for problem in (
        mx.Problem([ends(future), fixed], prior=prior),
        mx.Problem(ends(future), prior=prior).given(fixed),
    ):
        assert_allclose(sparse.csr_array(problem.solve().values).toarray(), future, rtol=1e-6)
    assert "Notes      The prior includes the fixed multiplier" in problem.solve().summary()


def test_friction_factors_go_by_label_and_an_emptied_band_stays_empty():
    names, friction = np.array(["short", "medium", "long"]), np.array([1, 0.3, 0])
    old, new = np.digitize(COST, [12, 26]), np.digitize(NEW_COST, [12, 26])
    observed, future = np.outer(A, B) * friction[old], np.outer(NEW_A, NEW_B) * friction[new]
    shares = dict(zip(names, np.bincount(old.ravel(), observed.ravel()), strict=True))
    base = mx.solve(
        [ends(observed), mx.cells().grouped(by=names[old]).proportional_to(shares).named("bands")]
    )
    bands = pd.Categorical(names[new].ravel(), names)  # in another order than the calibration's
    lengths = mx.cells(np.ones((6, 6), bool)).grouped(by=bands)
    forecast = mx.solve([ends(future), lengths.with_multiplier(base.multipliers["bands"])])
    assert_allclose(forecast.values, future, rtol=1e-6)


def test_a_band_that_the_calibration_never_saw_is_refused(write):
    text = "axes: [3]\nconstraints:\n- total: {equals: 4}\n- cells:\n    name: bands\n"
    text += "    grouped: {by: {values: COSTS, bins: [0, 5, 10]}}\n    "
    base = mx.load_scenario(
        write("base.yaml", text.replace("COSTS", "[1, 2, 11]") + "proportional_to: {0: 3, 10: 1}")
    )
    base.solve().multipliers.save(base.path.with_suffix(".json"))
    text += "multiplier: {file: base.json}"
    assert_allclose(
        mx.load_scenario(write("a.yaml", text.replace("COSTS", "[1, 12, 11]"))).solve().values,
        np.array([3, 2, 2]) * 4 / 7,
    )
    with pytest.raises(mx.ModelError, match=r"line 4: .*no value for 5, which has cells here"):
        mx.load_scenario(write("a.yaml", text.replace("COSTS", "[1, 7, 11]")))


def test_a_multiplier_of_single_cells_and_shared_names(tmp_path):
    both = ((mx.row_sum() == [4, 4]) & (mx.col_sum() == [4, 4])).named("ends")
    base = mx.solve([both, (mx.cell(0, 0) == 3).named("inside")], axes=(2, 2), prior=1.0)
    assert list(base.multipliers) == ["ends [constraint 1]", "ends [constraint 2]", "inside"]
    assert base.multipliers["inside"] == pytest.approx(-np.log(9))  # the odds ratio
    base.multipliers.save(tmp_path / "base.json")
    again = mx.solve([both, (mx.cell(0, 0) == 3).named("inside")], axes=(2, 2), start=tmp_path / "base.json")
    assert_allclose(again.values, [[3, 1], [1, 3]])


@pytest.mark.parametrize("content", ["[", '{"version": 2}', '{"version": 1, "figures": {}}'])
def test_a_damaged_file(content, write):
    with pytest.raises(mx.ModelError, match="cannot be read as saved multipliers"):
        mx.read_multipliers(write("a.json", content))


def test_a_row_of_fixed_cells_is_not_emptied_by_its_multiplier():
    rows, known = (mx.row_sum() == [3, 4]).named("rows"), [mx.cell(0, 0) == 3, mx.col_sum() == [4, 3]]
    base = mx.solve([rows, known, mx.cell(0, 1) == 0], prior=np.ones((2, 2)))
    held = mx.row_sum().with_multiplier(base.multipliers["rows"])
    again = mx.solve([held, known, mx.cell(0, 1) == 0], prior=np.ones((2, 2)))
    assert_allclose(again.values, [[3, 0], [1, 3]], rtol=1e-7)
    assert mx.solve([rows, known], prior=np.ones((2, 2))).multiplier("rows")[0] == np.inf  # it empties a cell


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2026-01-01 07:00", periods=2, freq="h"),
        pd.period_range("2026-01", periods=2, freq="M"),
        pd.interval_range(0, 2),
    ],
)
def test_times_and_intervals_are_matched_after_saving(labels, tmp_path):
    prior = pd.DataFrame(1.0, labels, ["a", "b"])
    base = mx.solve([(mx.margin(0) == prior.a * [1, 3]).named("ends")], prior=prior)
    base.multipliers.save(tmp_path / "base.json")
    held = mx.margin(0).with_multiplier(mx.read_multipliers(tmp_path / "base.json")["ends"])
    assert_allclose(mx.solve([held, mx.total() == 8], prior=prior[::-1]).values, [[3, 3], [1, 1]], rtol=1e-7)
