"""A table of zeros has any shares, so it is no way to meet them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from tests.conflicts.test_wording import members, refusal

AGES = {"age": ["child", "young", "middle", "old"]}


@pytest.mark.parametrize("total", [[], [mx.total() == 100]])
@pytest.mark.parametrize("emptied", [{"prior": [0, 1, 2, 3]}, {"prior": [1, 1, 2, 3], "cap": 0}])
def test_a_share_of_an_empty_class(total, emptied):
    known = [*total, *[mx.cell("child") <= 0] * ("cap" in emptied)]
    shares = mx.cells().proportional_to([5, 35, 35, 25]).named("census")
    message, conflict = refusal([known, shares], axes=AGES, prior=emptied["prior"])
    assert "census for child must be 5% of its whole, but that class is empty" in message
    assert conflict.kind == "empty" and {m for m in members(conflict) if "census" in m} == {
        ("census", "child")
    }
    assert "set its share to 0" in message
    solution = mx.solve(
        [known, mx.cells().proportional_to([0, 35, 35, 25])], axes=AGES, prior=emptied["prior"]
    )
    assert_allclose(solution.values / solution.values.sum(), np.array([0, 35, 35, 25]) / 95)


def test_shares_that_contradict_each_other_do_not_give_a_table_of_zeros():
    census, poll = (
        mx.row_sum().proportional_to(s).named(n) for n, s in [("census", [1, 1]), ("poll", [2, 3])]
    )
    message, conflict = refusal([census, poll], prior=np.ones((2, 2)))
    assert "Only a table of zeros" in message and {"census", "poll"} <= set(conflict.constraints)
    assert_allclose(mx.solve([census], prior=np.ones((2, 2))).values, 1)
    assert not mx.solve([census, mx.total() == 0], prior=np.ones((2, 2))).values.any()


def test_a_class_whose_weight_cancels_against_its_share_is_not_empty():
    shares = mx.linear(sparse.csr_array([[1.0, 0, 1], [1, 1, 0]])).proportional_to([1, 1])
    solution = mx.solve([shares, mx.total() == 6, mx.cell(2) <= 0], prior=np.ones(3))
    assert_allclose(solution.values, [6, 0, 0], atol=1e-8)


@pytest.mark.parametrize("factor", [1, -1, -2])
def test_caps_against_the_total_conflict_whichever_way_round_they_are_written(factor):
    spare = factor * mx.cells() - factor * 0.1 * mx.total()
    message, conflict = refusal([spare <= 0 if factor > 0 else spare >= 0, mx.total() == 20], axes=(2, 2))
    assert (conflict.needed, conflict.available) == pytest.approx((20, 8))
    assert f"for (0, 0) {'≤' if factor > 0 else '≥'} 0" in message


def test_round_off_in_a_share_of_the_total_makes_no_demand_on_an_impossible_cell():
    """0.1 × 3 is not 0.3 in floating point."""
    known = [mx.cells() - 0.1 * mx.total() == [[0.7, -0.3], [0.7, 0.7]], mx.total() == 3]
    assert_allclose(mx.solve(known, prior=sparse.csr_array([[1.0, 0], [2, 3]])).values.data, 1)
