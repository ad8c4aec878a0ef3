import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx

MARGINS = [mx.row_sum() == [7.5, 14], mx.col_sum() == [10, 11.5]]


def read(path):
    return pd.read_csv(path, index_col=0)


@pytest.mark.parametrize("method", ["auto", "dual", "conic"])
def test_a_negative_cell_is_divided_where_others_are_multiplied(method):
    solution = mx.solve(MARGINS, prior=[[4, -2], [2, 6]], signed=True, method=method)
    assert solution.values == pytest.approx(np.array([[8, -0.5], [2, 12]]))
    assert solution.certificate.passed and solution.value(mx.total()) == pytest.approx(21.5)


def test_a_negative_cell_needs_the_option():
    with pytest.raises(mx.ModelError, match=r"(?s)\(0, 1\).*signed=True"):
        mx.solve(MARGINS, prior=[[4, -2], [2, 6]])


def test_balancing_rows_against_columns():
    solution = mx.solve([mx.row_sum() == mx.col_sum()], prior=[[0, 9], [4, 0]])
    assert solution.values == pytest.approx(np.array([[0, 6], [6, 0]]))


@pytest.mark.parametrize("seed", range(4))
def test_planted_factors(seed):
    rng = np.random.default_rng(seed)
    prior = rng.normal(0.5, 1, (30, 20))
    prior[0] = -np.abs(prior[0])
    planted = prior * np.outer(rng.lognormal(size=30), rng.lognormal(size=20)) ** np.sign(prior)
    constraints = [mx.row_sum() == planted.sum(axis=1), mx.col_sum() == planted.sum(axis=0)]
    np.testing.assert_allclose(mx.solve(constraints, prior=prior, signed=True).values, planted, rtol=1e-6)


def test_bounds_apply_to_the_signed_values():
    solution = mx.solve([*MARGINS, mx.cell(0, 1) <= -1], prior=[[4, -2], [2, 6]], signed=True)
    assert solution.values == pytest.approx(np.array([[8.5, -1], [1.5, 12.5]]))


def test_no_cell_changes_sign():
    with pytest.raises(mx.InfeasibleError):
        mx.solve([mx.row_sum() == [1, 5]], prior=[[-4, -2], [2, 6]], signed=True)


def test_the_published_gras_answer(data):
    folder = data / "worked_examples" / "gras"
    rows, columns = (read(folder / f"{side}_totals.csv")["total"] for side in ("row", "col"))
    solution = mx.solve(
        [mx.row_sum() == rows, mx.col_sum() == columns], prior=read(folder / "seed_variant.csv"), signed=True
    )
    np.testing.assert_allclose(solution.values, read(folder / "published_variant.csv"), rtol=0, atol=2e-6)


def test_updating_the_us_use_table(data):
    old, new = (read(data / "io_us_use" / f"intermediate_{year}.csv") for year in (2017, 2022))
    solution = mx.solve(
        [mx.row_sum() == new.sum(axis=1), mx.col_sum() == new.sum(axis=0)], prior=old, signed=True
    )
    assert np.abs(solution.values - new.to_numpy()).sum() / np.abs(new.to_numpy()).sum() == pytest.approx(
        0.1363, abs=5e-5
    )
    assert old.loc["624"].any() and not solution.to_pandas().loc["624"].any()
    assert (solution.values * old.to_numpy() >= 0).all()


@pytest.mark.filterwarnings("error")
def test_a_cap_of_the_wrong_sign_on_a_symmetric_table_is_a_conflict():
    with pytest.raises(mx.InfeasibleError, match="at most -1"):
        mx.solve([mx.cell(0, 1) <= -1, mx.symmetric()], prior=[[2, 5], [4, 6]], signed=True)
