import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import maxent_cvx as mx

ZONES = {"from": ["z2", "z10"], "to": ["z2", "z10"]}
FORMS = [dict, pd.Series, lambda d: xr.DataArray(list(d.values()), coords=[list(d)])]


@pytest.mark.parametrize("form", FORMS)
def test_data_is_matched_by_label(form):
    known = [mx.row_sum() == form({"z10": 30, "z2": 10}), mx.col_sum() == form({"z2": 24, "z10": 16})]
    assert_allclose(mx.solve(known, axes=ZONES).values, [[6, 4], [18, 12]])


def test_axes_with_the_same_labels_share_the_first_ones_order():
    prior = pd.DataFrame([[1, 0], [3, 2]], index=["a", "b"], columns=["b", "a"])
    solution = mx.solve([mx.total() == 6], prior=prior)
    assert_allclose(solution.to_pandas().loc[["a", "b"], ["a", "b"]], [[0, 1], [2, 3]])
    assert_allclose(solution.value(mx.diagonal()), [0, 3])


def test_axes_come_from_the_margins():
    solution = mx.solve([mx.row_sum() == {"x": 1, "y": 3}, mx.col_sum() == {"p": 2, "q": 2}])
    assert {name: list(labels) for name, labels in solution.axes.items()} == {
        "row": ["x", "y"],
        "col": ["p", "q"],
    }


def test_an_integer_label_matches_only_its_plain_text():
    assert_allclose(mx.solve([mx.cells() == {"4071": 2, 7: 3}], axes={"zone": [4071, "7"]}).values, [2, 3])
    with pytest.raises(mx.ModelError, match="04071"):
        mx.Problem([mx.cells() == {"04071": 2}], axes={"zone": [4071, 7]})


@pytest.mark.parametrize("unknown", [{0: 2}, [2, None], [2, np.nan]])
def test_a_target_that_is_left_out_is_not_known(unknown):
    assert_allclose(
        mx.solve([mx.row_sum() == unknown, mx.total() == 10], axes=(2, 2)).values, [[1, 1], [4, 4]]
    )


def test_a_sparse_prior_gives_a_sparse_answer():
    prior = sparse.coo_array(([4.0, 3, 3], ([0, 1, 1], [0, 0, 1])))
    values = mx.solve([mx.row_sum() == [20, 80], mx.col_sum() == [50, 50]], prior=prior).values
    assert sparse.issparse(values)
    assert_allclose(values.toarray(), [[20, 0], [30, 50]])


@pytest.mark.parametrize("size", [3, 600])
def test_inputs_and_solutions_do_not_change_each_other(size):
    rng = np.random.default_rng(0)
    prior, rows = rng.uniform(1, 2, (size, size)), rng.uniform(1, 2, size)
    before = prior.copy(), rows.copy()
    solution = mx.solve([mx.row_sum() == rows, mx.col_sum() == rows], prior=prior)
    assert_array_equal(prior, before[0])
    assert_array_equal(rows, before[1])
    prior[:], rows[:] = 1, 1
    x = solution.values
    assert_allclose(x.sum(1), before[1], rtol=1e-9)
    assert solution.objective_value == pytest.approx((x * np.log(x / before[0]) - x + before[0]).sum())
    with pytest.raises(ValueError, match="read-only"):
        x[0, 0] = 1
    with pytest.raises(AttributeError):
        solution.method = "other"


def test_problems_and_solutions_pickle():
    rows = (mx.row_sum() <= [3, 5]).named("capacity")
    problem = mx.Problem([rows, mx.col_sum() == [4, 3], mx.cell(0, 1) >= 1], prior=[[9, 1], [2, 2]])
    solution = problem.solve()
    assert_array_equal(pickle.loads(pickle.dumps(problem)).solve().values, solution.values)
    copy = pickle.loads(pickle.dumps(solution))
    assert_array_equal(copy.values, solution.values)
    assert_array_equal(copy.multiplier(rows), solution.multiplier("capacity"))


@pytest.mark.parametrize(
    ("use", "unwanted"),
    [
        pytest.param("summary()", {"cvxpy", "pandas", "matplotlib", "highspy"}, id="heavy libraries"),
        pytest.param("values", {"maxent_cvx.files", "maxent_cvx.report"}, id="file formats and reports"),
    ],
)
def test_an_ordinary_solve_loads_only_what_it_needs(use, unwanted):
    program = (
        "import sys, maxent_cvx as mx\n"
        f"mx.solve([mx.row_sum() == [1, 2], mx.col_sum() == [2, 1]], prior=[[1, 2], [3, 4]]).{use}\n"
        f"print(sorted({unwanted} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
