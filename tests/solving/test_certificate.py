"""The certificate passes right answers and rejects wrong ones, whatever multipliers come with them."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.core.certificate import certify
from maxent_cvx.core.tables import Answer, CellTable, ProductTable, ScaledTable
from maxent_cvx.solvers import analytic, dual

MARGINS = [mx.row_sum() == [10, 30], mx.col_sum() == [24, 16]]
RIGHT = [[6, 4], [18, 12]]
ONES = np.ones((2, 2))
MULTIPLIERS = (-np.log([10, 30]), -np.log([0.6, 0.4]))


def program_of(constraints, **options):
    return mx.Problem(constraints, **options)._statement.program


def check(constraints, cells, multipliers, forcing=(), **options):
    program = program_of(constraints, **options)
    table = CellTable(program.layout, np.array(cells, dtype=float).ravel())
    return certify(program, Answer(table, tuple(map(np.asarray, multipliers)), forcing=forcing), 1e-9)


def test_a_right_answer_passes():
    assert check(MARGINS, RIGHT, MULTIPLIERS, prior=ONES).passed


def test_an_infeasible_answer_fails():
    certificate = check(MARGINS, [[6, 4], [18, 12.001]], MULTIPLIERS, prior=ONES)
    assert certificate.residual == pytest.approx(0.001 / 16.001)
    assert not certificate.passed


@pytest.mark.parametrize("error", [1, 1e-7])
def test_a_feasible_answer_that_is_not_optimal_fails(error):
    certificate = check(MARGINS, RIGHT + error * np.array([[1, -1], [-1, 1]]), MULTIPLIERS, prior=ONES)
    assert certificate.residual < 1e-15
    assert certificate.stationarity == pytest.approx(error / 4, rel=1e-6)


def test_a_wrong_small_row_beside_a_huge_one_fails():
    known = [mx.row_sum() == [4e12, 4], mx.col_sum() == [1e12 + 1, 3e12 + 3]]
    multipliers = (-np.log([4e12, 4]), -np.log([0.25, 0.75]))
    assert check(known, [[1e12, 3e12], [1, 3]], multipliers, prior=ONES).passed
    certificate = check(known, [[1e12 - 3, 3e12 + 3], [4, 0]], multipliers, prior=ONES)
    assert certificate.gap < 1e-9 < certificate.stationarity


@pytest.mark.parametrize(
    ("known", "cells"), [(mx.total() <= 9, 0.5), (mx.total() <= 8, 2), (mx.total() >= 2, 0.5)]
)
def test_a_multiplier_on_a_slack_bound_or_of_the_wrong_sign_fails(known, cells):
    assert not check([known], cells * ONES, [[-np.log(cells)]], prior=ONES).passed


@pytest.mark.parametrize(
    ("known", "cells", "prior"),
    [
        (mx.cell(0, 0) <= 0.5, ONES, ONES),
        (mx.symmetric(), [[1, 2], [8, 1]], [[1, 2], [8, 1]]),
        ([], ONES, [[1, 0], [1, 1]]),
        ([], [[1, np.nan], [1, 1]], ONES),
    ],
)
def test_wrong_cells_fail(known, cells, prior):
    assert not check([known], cells, [], prior=prior).passed


def test_under_g_the_total_must_be_the_largest():
    known = [mx.row_sum() <= [4, 4]]
    assert check(known, 2 * ONES, [np.log([4, 4])], axes=(2, 2)).passed
    assert not check(known, ONES, [np.log([4, 4])], axes=(2, 2)).passed


def test_factors_must_match_the_multipliers():
    program = program_of(MARGINS, prior=ONES)
    table = ScaledTable(
        program.layout, program.prior, {(0,): np.array([10.0, 30]), (1,): np.array([0.6, 0.4])}
    )
    assert certify(program, Answer(table, MULTIPLIERS), 1e-9).passed
    assert not certify(program, Answer(table, (MULTIPLIERS[0], MULTIPLIERS[1] + [0, 1e-6])), 1e-9).passed


def test_a_product_that_leaves_room_unused_fails():
    program = program_of([mx.row_sum() <= [10, 30]], axes=(2, 2))
    table = ProductTable(program.layout, [np.array([10.0, 20]), np.array([0.5, 0.5])])
    assert not certify(program, Answer(table, (np.log([6, 3]),)), 1e-9).passed


def test_a_cell_may_be_held_at_zero_only_with_a_proof():
    false_ray = (np.array([1.0, 0]), np.array([-1.0, 0]))
    multipliers = (-np.log([10, 14]), -np.log([1, 16 / 14]))
    assert not check(MARGINS, [[10, 0], [14, 16]], multipliers, (false_ray,), prior=ONES).passed


def wrong_answer(program):
    return Answer(CellTable(program.layout, np.array([7.0, 3, 17, 13])), MULTIPLIERS)


def test_a_wrong_closed_form_gives_way_to_the_next_engine(monkeypatch):
    monkeypatch.setattr(analytic, "solve", wrong_answer)
    solution = mx.solve(MARGINS)
    assert solution.method == "dual"
    np.testing.assert_allclose(solution.values, RIGHT)


def test_a_wrong_answer_is_never_returned(monkeypatch):
    monkeypatch.setattr(dual, "attempts", lambda program, *_, **__: iter([wrong_answer(program)]))
    with pytest.raises(mx.ConvergenceError, match="No answer could be certified"):
        mx.solve(MARGINS, prior=[[1, 2], [3, 4]])
