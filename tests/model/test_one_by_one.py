"""A margin that is stated label by label, which is merged into one block."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

ZONES = [f"z{k}" for k in range(30)]
ROWS, SHARES = np.arange(1.0, 31), np.array([0.25, 0.75])
TABLE = {"axes": {"zone": ZONES, "mode": 2}, "prior": np.ones((30, 2)) * SHARES}


def each_zone():
    return [mx.row_sum() == {zone: total} for zone, total in zip(ZONES, ROWS.tolist(), strict=True)]


def test_each_constraint_keeps_its_own_multiplier():
    stated = each_zone()
    solution = mx.solve(stated, **TABLE)
    assert_allclose(solution.values, np.outer(ROWS, SHARES))
    assert "row_sum() [30 constraints]" in solution.summary()
    expected = np.eye(30)[4] * -np.log(5)
    assert_allclose(solution.multiplier(stated[4]), expected, atol=1e-9)
    assert_allclose(solution.multiplier("row_sum() [constraint 5]"), expected, atol=1e-9)
    assert_allclose(solution.multipliers["row_sum() [constraint 5]"], expected, atol=1e-9)
    assert_allclose(mx.solve(stated, **TABLE, start=solution.multipliers).values, solution.values)


def test_bounds_and_equalities_stay_apart():
    caps = [mx.row_sum() <= {zone: 0.5 + k % 2} for k, zone in enumerate(ZONES[:25])]
    solution = mx.solve([caps, each_zone()[25:]], **TABLE)
    assert_allclose(solution.values.sum(axis=1), [*[0.5, 1] * 12, 0.5, *ROWS[25:]])


def test_entries_of_a_two_way_margin():
    truth = np.arange(1.0, 61).reshape(30, 2)
    stated = [mx.margin("zone", "mode") == {(ZONES[j], k): x} for (j, k), x in np.ndenumerate(truth)]
    assert_allclose(mx.solve(stated, axes=TABLE["axes"] | {"hour": 4}).values.sum(axis=2), truth)


def test_a_label_may_be_given_again_if_the_two_agree():
    assert_allclose(mx.solve([each_zone(), mx.row_sum() == {"z2": 3}], **TABLE).value(mx.row_sum()), ROWS)
    with pytest.raises(mx.InfeasibleError, match="z2"):
        mx.solve([each_zone(), mx.row_sum() == {"z2": 4}], **TABLE)


@pytest.mark.parametrize("target", [{"nowhere": 1.0}, {"z29": -1.0}])
def test_a_fault_is_laid_at_its_own_constraint(target):
    with pytest.raises(mx.ModelError) as caught:
        mx.Problem([each_zone()[:29], mx.row_sum() == target], **TABLE)
    assert caught.value.constraint == "row_sum() [constraint 30]"
