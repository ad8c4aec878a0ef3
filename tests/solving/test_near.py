import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import nnls

import maxent_cvx as mx
from maxent_cvx import col_sum, row_sum
from maxent_cvx.core.least_moves import certify_moves
from maxent_cvx.core.tables import CellTable
from tests.generators import city, road_counts
from tests.planted_noisy import plant_noisy

METHODS = pytest.mark.parametrize("method", ["auto", "dual", "conic"])


@METHODS
def test_equal_sds_move_targets_equally(method):
    solution = mx.solve([row_sum() == [31, 20], col_sum().near({"own": 30, "rent": 20}, sd=1)], method=method)
    assert_allclose(solution.values, np.outer([31, 20], [30.5, 20.5]) / 51)
    assert [(move.labels, move.target) for move in solution.moved] == [(("own",), 30), (("rent",), 20)]
    assert_allclose([(move.change, move.in_sd) for move in solution.moved], 0.5)


@METHODS
def test_the_default_sd_moves_a_margin_in_proportion(method):
    solution = mx.solve([row_sum() == [31, 20], col_sum().near([30, 20])], method=method)
    assert_allclose(solution.values, [[18.6, 12.4], [12, 8]])


@METHODS
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_two_counts_of_one_link(method, unit):
    first, second = (
        mx.dot([1, 1, 0]).near(100 * unit, sd=5 * unit),
        mx.dot([1, 1, 0]).near(120 * unit, sd=10 * unit),
    )
    known = [first, second, mx.dot([0, 1, 1]) == 104 * unit]
    solution = mx.solve(known, prior=np.array([26, 13, 26]) * unit, method=method)
    assert_allclose(solution.values, 52 * unit)
    assert_allclose([move.in_sd for move in solution.moved], [0.8, -1.6])


@METHODS
def test_consistent_measurements_do_not_move(method):
    solution = mx.solve(
        [row_sum().near([3, 1]), col_sum().near([2, 2])], prior=[[1, 1], [1, 0]], method=method
    )
    assert solution.moved == ()
    assert_allclose(solution.values, [[1, 2], [1, 0]])


@METHODS
def test_a_target_that_cannot_be_reached_moves_to_the_edge(method):
    known = [row_sum() == [6, 5, 9], col_sum().near([8, 7, 5], sd=1)]
    solution = mx.solve(known, prior=[[1, 0, 0], [1, 0, 0], [1, 1, 1]], method=method)
    assert_allclose(solution.values, [[6, 0, 0], [5, 0, 0], [0, 5.5, 3.5]])
    assert solution.forced == ((2, 0),)


@METHODS
def test_a_target_never_moves_below_zero(method):
    solution = mx.solve([mx.total() == 6, row_sum().near([10, 1], sd=1)], axes=(2, 2), method=method)
    assert_allclose(solution.values, [[3, 3], [0, 0]])


def test_an_sd_of_zero_is_exact():
    solution = mx.solve([row_sum() == [31, 20], col_sum().near([30, 20], sd=[0, 2])])
    assert_allclose(solution.value(col_sum()), [30, 21])


def test_symmetry_counts_each_measurement_once():
    known = [
        mx.symmetric(),
        mx.cell(0, 1).near(2, sd=1),
        mx.cell(1, 0).near(5, sd=1),
        mx.total().near(4, sd=2),
    ]
    # (x − 2)² + (x − 5)² + (2x − 4)² / 4 is least at x = 3.
    assert_allclose(mx.solve(known, prior=[[0, 1], [1, 0]]).values, [[0, 3], [3, 0]])


@METHODS
def test_hard_constraints_that_conflict_are_named(method):
    known = [row_sum() == [31, 20], col_sum() == [30, 20], mx.cell(0, 0).near(5).named("survey")]
    with pytest.raises(mx.InfeasibleError, match="51") as raised:
        mx.solve(known, method=method)
    assert "survey" not in str(raised.value)


def random_measurements(seed):
    rng = np.random.default_rng(seed)
    matrix = 1.0 * (rng.random((rng.integers(3, 15), rng.integers(3, 15))) < 0.4)
    targets = matrix @ rng.lognormal(0, 1.5, matrix.shape[1]) * rng.lognormal(0, 0.3, len(matrix)) + 0.01
    unit = 10 ** rng.uniform(-9, 12)
    return matrix, targets * unit, rng.lognormal(0, 1, len(matrix)) * unit, np.full(matrix.shape[1], unit)


@pytest.mark.parametrize(("method", "count"), [("dual", 100), ("conic", 15)])
def test_the_moves_are_those_of_non_negative_least_squares(method, count):
    for matrix, targets, sd, prior in map(random_measurements, range(count)):
        solution = mx.solve([mx.linear(matrix).near(targets, sd=sd)], prior=prior, method=method)
        least = nnls(matrix * prior / sd[:, None], targets / sd)[0] * prior
        assert_allclose(matrix @ solution.values, matrix @ least, rtol=1e-7, atol=1e-8 * targets.max())


def bounded_city(seed):
    _, prior, truth = city(100, seed)
    measured = [row_sum().near(truth.sum(1)), col_sum().near(1.03 * truth.sum(0))]
    return mx.Problem([*measured, mx.cells().between(0.8 * prior, 1.25 * prior)], prior=prior)


def bounded_roads(seed):
    _, prior, routing, counts = road_counts(20, 40, 150, seed)
    known = [mx.linear(routing).near(counts, sd=0.08 * counts), mx.cells().between(prior / 2, 2 * prior)]
    known += [mx.margin(k).between(0.9 * prior.sum(1 - k), 1.1 * prior.sum(1 - k)) for k in (0, 1)]
    return mx.Problem(known, prior=prior)


@pytest.mark.parametrize("seed", [14, 15, 16, 19])
def test_margins_under_cell_bounds_move_as_bounded_least_squares_does(seed):
    _, prior, truth = city(100, seed)
    targets, values = [truth.sum(1), 1.03 * truth.sum(0)], bounded_city(seed).solve(method="dual").values
    slope = np.add.outer(values.sum(1) / targets[0] - 1, values.sum(0) / targets[1] - 1)
    assert_allclose(values[slope > 1e-7], 0.8 * prior[slope > 1e-7])
    assert_allclose(values[slope < -1e-7], 1.25 * prior[slope < -1e-7])


@pytest.mark.parametrize("seed", range(3))
def test_counts_under_bounds_move_as_a_quadratic_program_does(seed):
    _, prior, routing, counts = road_counts(20, 40, 150, seed)
    x = cp.Variable(prior.shape)
    known = [x >= prior / 2, x <= 2 * prior]
    known += [cp.abs(cp.sum(x, k) - prior.sum(k)) <= 0.1 * prior.sum(k) for k in (0, 1)]
    misses = cp.multiply(routing @ cp.vec(x, "C") - counts, 1 / (0.08 * counts))
    least = cp.Problem(cp.Minimize(cp.sum_squares(misses)), known).solve("CLARABEL")
    moved = bounded_roads(seed).solve(method="dual").moved
    assert sum(move.in_sd**2 for move in moved) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_each_independent_block_has_its_own_total(as_matrix):
    prior = np.random.default_rng(0).lognormal(size=(3, 5, 5))
    rows, columns = prior.sum(2), prior.sum(1) * [[1], [2], [0.5]]
    if as_matrix:
        solution = mx.solve(
            [row_sum() == rows.ravel(), col_sum().near(columns.ravel())], prior=block_diag(*prior)
        )
    else:
        solution = mx.solve([mx.margin(0, 1) == rows, mx.margin(0, 2).near(columns)], prior=prior)
    assert_allclose(solution.values, block_diag(*prior) if as_matrix else prior)
    assert solution._outcome.answer.steps < 5


def test_moves_that_are_not_the_least_fail_the_certificate():
    program = mx.Problem([mx.total() == 10, mx.cells().near([4, 4], sd=1)])._statement.program

    def figure(cells, prices):
        return certify_moves(
            program, CellTable(program.layout, np.array(cells)), tuple(map(np.array, prices))
        )

    assert figure([5.0, 5], ([-1.0], [1.0, 1])) == 0
    assert figure([6.0, 4], ([-1.0], [2.0, 0])) > 0.1
    assert figure([6.0, 4], ([-1.0], [1.0, 1])) > 0.1


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(3200105, id="round-off in precise measurements could drown the loose ones"),
        pytest.param(3202665, id="a ray is too faint to empty any cell"),
        pytest.param(3201783, id="the proximal term holds back a nearly free direction"),
        pytest.param(3204539, id="settled measurements leave no room inside"),
        pytest.param(5206243, id="a ray has round-off on a bound that does not bind"),
        pytest.param(5209797, id="a bound that does not bind is left with a trace of a price"),
        pytest.param(9200787, id="prices would run off between exact rows"),
        pytest.param(9200127, id="a stage would leave its exact rows 1e-8 off"),
        pytest.param(16001905, id="exact rows that are nearly alike magnify the residual"),
        pytest.param(16001183, id="a target is round-off beside the terms of its sum"),
        pytest.param(16019129, id="steps that the proximal term holds back look like round-off"),
        pytest.param(19012049, id="bold steps cycle"),
        pytest.param(22010855, id="the first window only just passes"),
    ],
)
def test_sds_that_span_eight_orders(seed):
    planted = plant_noisy(seed)
    assert not planted.faults(mx.solve(planted.constraints, **planted.options, time_limit=60))


def test_a_measurement_that_can_be_met_is_not_listed_as_moved():
    rng = np.random.default_rng(120)
    truth, weights = rng.lognormal(size=(6, 3)), rng.normal(1, 1, (2, 3))
    measured = truth.sum(1) * rng.lognormal(0, 0.05, 6) * [10, 1, 1, 1, 1, 1]
    exact = mx.Problem(mx.linear(weights, over=1) == truth @ weights.T, prior=np.ones((6, 3)))
    low, high = exact.range(row_sum())  # the rows are independent, so each moves only into its own range
    moved = exact.given(row_sum().near(measured, sd=1)).solve().moved
    assert [move.labels[0] for move in moved] == list(np.flatnonzero((measured < low) | (measured > high)))


@pytest.mark.filterwarnings("error")
def test_a_measurement_of_a_fixed_cell_moves_without_a_warning():
    known = [col_sum().near([0, 1, 1.2], sd=1), mx.cells() == [[None, None, 1.1]]]
    assert_allclose(mx.solve(known, prior=[[0, 2, 1.1]]).values, [[0, 1, 1.1]], atol=1e-8)


@pytest.mark.parametrize("matrix", [[[1, 1]], [[1, 0.5], [0.3, 1]], [[-1, 0.5], [0.3, 1], [1, 1]]])
def test_counts_that_are_all_zero_empty_the_table(matrix):
    solution = mx.solve(mx.linear(np.array(matrix, float)).near(0, sd=1), prior=[1.0, 2])
    assert not solution.values.any()
    assert not solution.moved


def test_weighted_sums_over_different_axes_move_as_bounded_least_squares_does():
    """No one set of zones holds all these rows."""
    rng = np.random.default_rng(0)
    truth, weights = rng.lognormal(size=(8, 6, 7)), rng.normal(1, 1, 8)
    sums = [mx.dot(weights[:length], over=axis) for axis, length in enumerate(truth.shape)]
    unit = np.eye(truth.size).reshape(*truth.shape, -1)
    matrices = [np.tensordot(weights[:length], unit, (0, axis)) for axis, length in enumerate(truth.shape)]
    targets = [matrix @ truth.ravel() * rng.lognormal(0, 0.3, matrix.shape[:2]) for matrix in matrices]
    known = [own.near(target, sd=1) for own, target in zip(sums, targets, strict=True)]
    least = nnls(
        np.vstack([matrix.reshape(-1, truth.size) for matrix in matrices]), np.concatenate(targets, axis=None)
    )[1]
    moved = mx.solve(known, prior=truth).moved
    assert sum(move.change**2 for move in moved) == pytest.approx(least**2, rel=1e-6)
