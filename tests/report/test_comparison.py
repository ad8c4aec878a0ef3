"""Before and after: `compare`, `to_pandas(expression)`, and what the page shows of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import maxent_cvx as mx

PRIOR = pd.DataFrame(
    [[1.0, 3, 2], [4, 0, 4]],
    pd.Index(["a", "b"], name="origin"),
    pd.Index(["x", "y", "z"], name="destination"),
)
ANSWER = PRIOR.mul([2, 0.5], axis=0)
COASTAL = mx.col_sum().grouped(destination={"x": "coast", "y": "coast", "z": "inland"})


@pytest.fixture(scope="module")
def solution():
    return mx.solve([mx.row_sum() == {"a": 12, "b": 4}], prior=PRIOR)


def test_cells_are_compared_with_the_prior(solution):
    frame = solution.compare()
    assert list(frame.columns) == ["before", "after", "change"] and frame.index.names == [
        "origin",
        "destination",
    ]
    assert frame.loc[("b", "z")].tolist() == pytest.approx([4, 2, -2])
    assert frame["change"].tolist() == pytest.approx((ANSWER - PRIOR).stack().tolist())


def test_any_expression_is_compared(solution):
    assert solution.compare(COASTAL).loc["coast"].tolist() == pytest.approx([8, 10, 2])
    assert solution.compare(2 * mx.total() + 1).values == pytest.approx(np.array([[29, 33, 4]]))


@pytest.mark.parametrize(
    ("given", "before"),
    [
        ({"log_prior": np.log([1, 3])}, [1, 3]),
        ({"prior": [10, 30], "objective": "relative_shape"}, [10, 30]),
        ({"prior": [-1, 3], "signed": True}, [-1, 3]),
    ],
)
def test_before_is_the_prior_as_it_was_given(given, before):
    assert mx.solve([mx.total() == 8], **given).compare()["before"].tolist() == pytest.approx(before)


def test_another_solution_or_table_is_matched_by_label(solution):
    turned = PRIOR.iloc[::-1, ::-1]
    for other in (mx.solve([mx.total() == 42], prior=turned), 3 * turned):
        frame = solution.compare(mx.row_sum(), other)
        assert frame.loc["a"].tolist() == pytest.approx([18, 12, -6])
    with pytest.raises(mx.ModelError, match="'c'"):
        solution.compare(other=PRIOR.rename(index={"b": "c"}))


def test_sparse_tables_are_compared_on_the_cells_of_either():
    solution = mx.solve([mx.total() == 6], prior=sparse.csr_array([[1.0, 0], [0, 2]]))
    frame = solution.compare(other=sparse.csr_array([[5.0, 7], [0, 0]]))
    assert frame["change"].to_dict() == pytest.approx({(0, 0): -3, (0, 1): -7, (1, 1): 4})
    assert solution.to_pandas(2 * mx.cells()).values == pytest.approx(np.array([[4, 0], [0, 8]]))


def test_the_cells_of_a_small_table_on_dask_are_gathered():
    import dask.array

    solution = mx.solve([mx.row_sum() == [12, 4]], prior=dask.array.from_array(PRIOR.values, chunks=2))
    assert solution.compare()["before"].tolist() == pytest.approx(PRIOR.values.ravel())
    assert solution.to_pandas(mx.cells()).values == pytest.approx(ANSWER.values)


def test_with_no_prior_it_asks_for_another_table():
    solution = mx.solve([mx.total() == 4], axes=(2,))
    with pytest.raises(mx.ModelError, match="no prior") as caught:
        solution.compare()
    assert caught.value.option == "other"
    assert solution.compare(other=[1, 5])["change"].tolist() == pytest.approx([1, -3])


def test_an_expression_keeps_its_labels(solution):
    assert solution.to_pandas(COASTAL).to_dict() == pytest.approx({"coast": 10, "inland": 6})
    pd.testing.assert_frame_equal(solution.to_pandas(mx.margin("destination", "origin")), ANSWER.T)
    assert solution.to_pandas(mx.total()) == pytest.approx(16)
    assert solution.to_pandas(mx.cells(where=PRIOR == 4)).to_dict() == pytest.approx(
        {("b", "x"): 2, ("b", "z"): 2}
    )


def test_the_page_gives_the_slope_and_r_squared(solution, page_of):
    rows = {row[0]: row[1:] for row in page_of(solution).rows}
    possible = PRIOR.values > 0
    for name, pair in {
        "Cells": (PRIOR.values[possible], ANSWER.values[possible]),
        "Sums by destination": (PRIOR.sum(), ANSWER.sum()),
    }.items():
        line = stats.linregress(*pair)
        expected = [len(pair[0]), line.slope, line.intercept, line.rvalue**2]
        assert list(map(float, rows[name])) == pytest.approx(expected, rel=1e-3)


def test_the_page_gives_each_grouped_sum_before_and_after(page_of):
    page = page_of(
        mx.solve([COASTAL.proportional_to({"coast": 3, "inland": 1}), mx.total() == 20], prior=PRIOR)
    )
    assert ["coast", "8", "15", "15"] in [row[:4] for row in page.rows]
    assert {"before", "after"} <= set(page.texts)
