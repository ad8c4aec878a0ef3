import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import maxent_cvx as mx

AXES = {"origin": ["a", "b"], "destination": ["a", "b"]}
TABLE = [[1, 2], [3, 4]]


def missed(constraints, table=TABLE, **options):
    frame = mx.Problem(constraints, axes=AXES, **options).violations(table)
    assert list(frame.columns) == ["constraint", "labels", "target", "value"]
    return list(frame.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (mx.row_sum() == [3, 8], [("row_sum()", ("b",), 8, 7)]),
        (mx.row_sum() == {"a": 3}, []),
        (mx.col_sum().between(5, 5.5), [("col_sum()", ("a",), 5, 4), ("col_sum()", ("b",), 5.5, 6)]),
        ((mx.cells() <= 3).named("cap"), [("cap", ("b", "b"), 3, 4)]),
        ((mx.total() + 1).near(12), [("total() + 1", (), 12, 11)]),
        (mx.row_sum().proportional_to([1, 1]), [("row_sum()", ("a",), 5, 3), ("row_sum()", ("b",), 5, 7)]),
        (mx.symmetric(), [("symmetric()", ("a", "b"), 3, 2), ("symmetric()", ("b", "a"), 2, 3)]),
        (mx.custom(lambda x: [cp.sum(x) <= 8]), [("custom()", (0,), 0, 2)]),
    ],
)
def test_each_kind_of_constraint(constraint, expected):
    assert missed(constraint) == expected


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_cell_that_the_prior_rules_out_is_missed_and_counted(form):
    found = missed(mx.total() == 8, prior=form([[1.0, 0], [1, 1]]))
    assert found == [("total()", (), 8, 10), ("impossible cells", ("a", "b"), 0, 2)]


def test_the_table_is_matched_by_label():
    table = pd.DataFrame([[4, 3], [2, -1]], ["b", "a"], ["b", "a"])
    assert missed(mx.row_sum() == [1, 7], table) == [("the sign of each cell", ("a", "a"), 0, -1)]
    with pytest.raises(mx.ModelError, match="missing"):
        missed([], [[1, np.nan], [1, 1]])


@pytest.mark.parametrize("form", [sparse.csr_array, lambda _: {("a", "a"): 1, ("b", "b"): 1}])
def test_a_demand_on_a_cell_that_the_prior_leaves_out(form, monkeypatch):
    monkeypatch.setattr("maxent_cvx.model.priors.PADDED_FROM", 0)
    monkeypatch.setattr("maxent_cvx.model.priors.PADDED_BELOW", 1)
    found = missed(mx.cells() >= [[1, 2], [0, 1]], np.eye(2), prior=form(np.eye(2)))
    assert found == [("cells()", ("a", "b"), 2, 0)]


def test_a_single_precision_bound_may_be_infinite():
    assert len(missed(mx.cells() <= np.array([[5, np.inf], [2, 5]], "f4"))) == 1
