"""Each piece of advice that a conflict gives is followed, and leads to the answer that mathematics gives."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from tests.conflicts.test_wording import refusal


def test_unequal_totals():
    rows = mx.row_sum() == [31, 20]
    message, _ = refusal([rows, mx.col_sum() == [30, 20]])
    assert all(word in message for word in ("'proportional_to'", "'between'", "'near'"))
    for columns, sums in [
        (mx.col_sum().proportional_to([30, 20]), [30.6, 20.4]),
        (mx.col_sum().between([29.5, 19.5], [30.5, 20.5]), [30.5, 20.5]),
        (mx.col_sum().near([30, 20]), [30.6, 20.4]),  # each moves in proportion to its variance
    ]:
        assert_allclose(mx.solve([rows, columns]).values, np.outer([31, 20], sums) / 51, rtol=1e-7)


def test_a_zero_in_the_prior_that_is_only_unlikely():
    known, prior = [mx.row_sum() == [6, 4], mx.col_sum() == [5, 5]], np.array([[1.0, 0], [1, 1]])
    assert "small positive prior" in refusal(known, prior=prior)[0]
    assert_allclose(mx.solve(known, prior=prior + 1e-9).values, [[5, 1], [0, 4]], atol=1e-6)


@pytest.mark.parametrize("total", [100, 10, 1e-7, 2e12])
def test_the_cap_that_is_asked_for_is_enough_as_it_is_shown(total):
    message, _ = refusal([mx.total() == total, mx.cells() <= total / 4], prior=[1, 2, 3])
    cap = float(re.search(r"a cap of at least (\S+)\.(?: |$)", message)[1].replace(",", ""))
    assert 3 * cap >= total
    assert_allclose(mx.solve([mx.total() == total, mx.cells() <= cap], prior=[1, 2, 3]).values, total / 3)


def test_a_target_within_the_attainable_range():
    cost, margins = mx.dot([[2, 6], [6, 2]]), [mx.row_sum() == [50, 50], mx.col_sum() == [50, 50]]
    low, high = refusal([margins, cost == 150])[1].attainable
    assert_allclose(mx.solve([margins, cost == (3 * low + high) / 4]).values, [[37.5, 12.5], [12.5, 37.5]])


def test_a_measurement_of_zero_needs_an_sd():
    known = [mx.row_sum() == [4, 6], mx.cell(0, 0) >= 1]
    message, _ = refusal([known, mx.col_sum() == [0, 10]])
    assert "'near'" in message and "A target of 0 then needs an sd" in message
    message, _ = refusal([known, mx.col_sum().near([0, 10]).named("counts")])
    assert (
        "targets of counts cannot move, as their sd is 0" in message and "State measurements" not in message
    )
    assert_allclose(mx.solve([known, mx.col_sum().near([0, 10], sd=1)]).values, [[1, 3], [0, 6]], atol=1e-7)


def test_a_limit_for_the_cells_that_can_grow():
    known = mx.row_sum() == {0: 6}
    with pytest.raises(mx.UnboundedError, match=r"Give the total, an upper bound on a sum .* or a prior"):
        mx.solve([known], axes=(2, 2))
    for limit, prior in [(mx.total() == 10, None), (mx.row_sum() <= {1: 4}, None), ([], np.full((2, 2), 2))]:
        assert_allclose(mx.solve([known, limit], axes=(2, 2), prior=prior).values, [[3, 3], [2, 2]])


def test_cells_that_their_prior_sd_fixes_are_told_how_to_move():
    with pytest.raises(mx.InfeasibleError, match="give them a prior_sd above 0"):
        mx.solve(mx.symmetric(), prior=[[1, 2], [3, 4]], prior_sd=[[1, 0], [0, 1]])
