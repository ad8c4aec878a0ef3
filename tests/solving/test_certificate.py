"""The certificate passes right answers and rejects wrong ones, whatever multipliers come with them."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.core.certificate import certify
from maxent_cvx.core.operators import DenseMatrix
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


def test_a_corrupted_adjoint_is_caught(monkeypatch):
    weights, sound = np.array([[1.0, 2, 4, 3]]), DenseMatrix.adjoint
    monkeypatch.setattr(DenseMatrix, "adjoint", lambda *given: sound(*given) * [1, 1.002, 1, 1])
    with pytest.raises(mx.ConvergenceError, match="stationarity"):
        mx.solve(mx.linear(weights) == [20], prior=np.ones(4), method="dual")


def test_the_residual_is_that_of_single_precision_targets_as_given():
    rng = np.random.default_rng(0)
    prior, table = rng.lognormal(size=(2, 5, 5))
    rows, columns = (table.sum(axis).astype(np.float32) for axis in (1, 0))
    solution = mx.solve([mx.row_sum() == rows, mx.col_sum() == columns], prior=prior)
    missed = max(np.abs(solution.values.sum(axis) / own - 1).max() for axis, own in ((1, rows), (0, columns)))
    assert 1e-9 < missed == pytest.approx(solution.certificate.residual, rel=1e-3)
    assert "single precision" in solution.summary()


def test_a_measurement_must_miss_by_its_variance_times_its_multiplier():
    known, options = [mx.total().near(2 + 4 * np.log(2), sd=2)], {"prior": [1.0], "prior_sd": 1}
    assert check(known, [2], [[-np.log(2)]], **options).residual < 1e-15
    assert check(known, [2.1], [[-np.log(2.1)]], **options).residual > 0.01


def test_only_a_sum_that_is_held_at_zero_may_empty_its_cells():
    program = program_of([mx.row_sum() <= [5, 30]], prior=ONES)
    table = CellTable(program.layout, np.array([0.0, 0, 1, 1]))
    answer = Answer(table, (np.zeros(2),), zero_rows=(np.array([1.0, 0]),))
    assert certify(program, answer, 1e-9).stationarity == np.inf


def test_round_off_in_a_ray_holds_no_row_at_its_bound():
    """The ray empties the last cell. The first cell's bound has a weight too, but too small to prove anything."""
    known = [mx.total() == 10, mx.dot([1, 1, 0]) == 10, mx.dot([1, 0, 0]) <= 8]
    ray = tuple(np.array([weight]) for weight in (0.1, -0.1, 1e-17))
    assert check(known, [5, 5, 0], ([-np.log(5)], [0.0], [0.0]), (ray,), prior=np.ones(3)).passed
    assert not check(known, [8, 2, 0], ([-np.log(2)], [0.0], [-np.log(4)]), (ray,), prior=np.ones(3)).passed
