"""What a report says of a set of weights."""

import pytest

import maxent_cvx as mx


@pytest.mark.parametrize("unit", [1e-90, 1, 1e90])
def test_effective_size(unit):
    solution = mx.solve([mx.dot([1, 1, 0, 0]) == 6 * unit, mx.total() == 8 * unit], prior=[unit] * 4)
    assert solution.effective_size == pytest.approx(64 / 20)
    assert "The effective size is 3.2 of 4 cells, from 4 in the prior." in solution.summary()


def test_only_one_axis_with_a_prior_shows_it():
    assert "effective" not in mx.solve([mx.total() == 8], axes=(4,)).summary()
    assert "effective" not in mx.solve([mx.total() == 8], prior=[[1, 2], [3, 4]]).summary()
    assert mx.solve([mx.total() == 0], prior=[1, 2]).effective_size == 0
