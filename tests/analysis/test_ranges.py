"""problem.range, against a plain linear program for each bound."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment, linprog

import maxent_cvx as mx
from maxent_cvx.analysis.ranges import extremes


def reader(shape, read):
    """The matrix of a linear function of a table."""
    size = int(np.prod(shape))
    return np.array([np.ravel(read(unit.reshape(shape))) for unit in np.eye(size)]).T


def plain_range(shape, facts, read):
    """`facts` holds (a function of the table, its low, its high)."""
    rows, limits = [], []
    for function, low, high in facts:
        matrix = reader(shape, function)
        rows += [matrix, -matrix]
        limits += [np.broadcast_to(np.ravel(side), len(matrix)) for side in (high, -np.asarray(low))]
    rows, limits = np.vstack(rows), np.concatenate(limits)
    finite = np.isfinite(limits)

    def least(cost):
        result = linprog(cost, rows[finite], limits[finite], options={"presolve": False})
        assert result.status in (0, 3)
        return result.fun if result.status == 0 else -np.inf

    costs = reader(shape, read)
    return np.array([least(cost) for cost in costs]), np.array([-least(-cost) for cost in costs])


def assert_range(problem, expression, facts, read):
    for ours, theirs in zip(problem.range(expression), plain_range(problem.shape, facts, read), strict=True):
        assert np.ravel(ours) == pytest.approx(theirs, abs=1e-7)


@pytest.fixture
def without_programs(monkeypatch):
    monkeypatch.delattr("maxent_cvx.analysis.ranges.Maximiser")


def test_frechet_bounds(without_programs):
    rows, columns = np.array([90.0, 7, 3]), np.array([60.0, 40])
    problem = mx.Problem([mx.row_sum() == rows, mx.col_sum() == columns])
    low, high = problem.range(mx.cells())
    assert (low == np.maximum(np.add.outer(rows, columns) - 100, 0)).all()
    assert (high == np.minimum.outer(rows, columns)).all()
    assert problem.range(mx.cell(0, 1)) == (30, 40)
    assert problem.range(10 - 2 * mx.cell(0, 1)) == (-70, -50)


def test_one_cell_of_a_table_too_large_to_list(without_programs):
    rows = np.r_[250_000.0, np.ones(99_999)]
    assert mx.Problem([mx.row_sum() == rows, mx.col_sum() == rows]).range(mx.cell(0, 0)) == (150_001, 250_000)


@pytest.mark.parametrize("seed", range(24))
def test_bounded_and_partly_known_margins(seed, without_programs):
    rng = np.random.default_rng(seed)
    shape = [(3, 2), (2, 2, 2), (3,), (1, 3)][seed % 4]
    planted, constraints, facts = rng.lognormal(0, 2, shape), [], []
    for kept in [(), *((axis,) for axis in range(len(shape)) if len(shape) > 1)]:
        summed = tuple(set(range(len(shape))) - set(kept))
        value = planted.sum(axis=summed)
        low = value * rng.choice([1, 1, 0.9, 0], np.shape(value))
        high = value * rng.choice([1, 1, 1.2, np.inf], np.shape(value))
        constraints.append((mx.margin(*kept) if kept else mx.total()).between(low, high))
        facts.append((lambda x, summed=summed: x.sum(axis=summed), low, high))
    problem = mx.Problem(constraints, axes=shape)
    assert_range(problem, mx.cells(), facts, lambda x: x)
    assert_range(problem, mx.total(), facts, np.sum)
    assert_range(problem, mx.row_sum(), facts, lambda x: x.reshape(len(x), -1).sum(axis=1))
    block = [[0, 1][:size] for size in shape]
    assert_range(problem, mx.block_sum(*block), facts, lambda x: x[np.ix_(*block)].sum())


@pytest.mark.parametrize("seed", range(6))
def test_a_fixed_diagonal(seed, without_programs):
    planted = np.random.default_rng(seed).lognormal(0, 2, (3 + seed % 3,) * 2)
    np.fill_diagonal(planted, seed % 2)
    known = [
        (mx.row_sum(), lambda x: x.sum(axis=1)),
        (mx.col_sum(), lambda x: x.sum(axis=0)),
        (mx.diagonal(), np.diag),
    ]
    problem = mx.Problem([expression == read(planted) for expression, read in known])
    assert_range(
        problem, mx.cells(), [(read, read(planted), read(planted)) for _, read in known], lambda x: x
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_constraints(seed):
    rng = np.random.default_rng(seed)
    allowed = rng.random((4, 4)) < 0.85
    planted, weights = rng.lognormal(size=(4, 4)) * allowed, rng.normal(size=(4, 4))
    facts = [(lambda x: x.sum(axis=1), 0, np.inf), (lambda x: x * ~allowed, 0, 0)]
    constraints = []
    if seed % 2:
        planted = np.minimum(planted, planted.T)
        constraints, facts = [mx.symmetric()], [*facts, (lambda x: x - x.T, 0, 0)]
    rows, cost = planted.sum(axis=1)[:3], (weights * planted).sum()
    constraints += [mx.row_sum() == dict(enumerate(rows)), mx.dot(weights) <= cost, mx.cells() >= planted / 3]
    facts += [(lambda x: x.sum(axis=1)[:3], rows, rows), (lambda x: (weights * x).sum(), -np.inf, cost)]
    facts += [(lambda x: x, planted / 3, np.inf)]
    problem = mx.Problem(constraints, prior=allowed)
    assert_range(problem, mx.cells(), facts, lambda x: x)
    assert_range(problem, mx.row_sum() - mx.col_sum(), facts, lambda x: x.sum(axis=1) - x.sum(axis=0))


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-12, 1e12])
def test_a_shared_flow_in_any_unit(unit):
    problem = mx.Problem(
        [mx.linear([[1, 1, 0], [0, 1, 1]]) == [6 * unit, 6 * unit]], axes={"flow": ["AB", "AC", "BC"]}
    )
    assert problem.solve().values / unit == pytest.approx([4.242641, 1.757359, 4.242641], abs=1e-6)
    assert np.divide(problem.range(mx.cell("AC")), unit) == pytest.approx([0, 6])
    assert np.divide(problem.range(mx.total()), unit) == pytest.approx([6, 12])


@pytest.mark.parametrize("huge", [1e6, 1e9, 1e10, 1e11, 1e12, 1e14])
def test_a_small_row_beside_a_huge_one(huge):
    columns = mx.col_sum() == [huge + 1, 3 * huge + 3]
    low, high = mx.Problem([mx.row_sum() == [4 * huge, 4], columns, mx.cell(1, 1) <= 3.5]).range(mx.cells())
    assert low == pytest.approx(np.array([[huge - 3, 3 * huge - 0.5], [0.5, 0]]), rel=1e-9)
    assert high == pytest.approx(np.array([[huge + 0.5, 3 * huge + 3], [4, 3.5]]), rel=1e-9)
    at_least = mx.Problem([mx.row_sum() >= [0, 4], columns, mx.cell(1, 1) <= 3.5, mx.cell(0, 0) <= 2 * huge])
    assert at_least.range(mx.cell(1, 0)) == pytest.approx((0.5, huge + 1), abs=1e-10 * huge)


def test_a_sum_over_many_cells():
    rng = np.random.default_rng(0)
    costs = rng.random((150, 150))
    best, worst = (costs[linear_sum_assignment(costs, most)].sum() for most in (False, True))
    assert mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], axes=costs.shape).range(
        mx.dot(costs)
    ) == pytest.approx((best, worst))
    loose = mx.Problem([mx.row_sum() >= 1], axes=costs.shape)
    assert loose.range(mx.dot(costs)) == pytest.approx((costs.min(axis=1).sum(), np.inf))


def test_total_cost():
    problem = mx.Problem([mx.row_sum() == [50, 50], mx.col_sum() == [50, 50]])
    assert problem.range(mx.dot([[2, 6], [6, 2]])) == pytest.approx((200, 600))


def test_signed_and_sparse_tables():
    constraints = [mx.row_sum() == [7.5, 14], mx.col_sum() == [10, 11.5]]
    low, high = mx.Problem(constraints, prior=[[4, -2], [2, 6]], signed=True).range(mx.cells())
    assert low == pytest.approx(np.array([[7.5, -2.5], [0, 11.5]]))
    assert high == pytest.approx(np.array([[10, 0], [2.5, 14]]))
    for end in mx.Problem(constraints, prior=sparse.csr_array([[4.0, 0], [2, 6]])).range(mx.cells()):
        assert end.toarray() == pytest.approx(np.array([[7.5, 0], [2.5, 11.5]]))


def test_near_targets_move_first():
    problem = mx.Problem([mx.row_sum() == [31, 20], mx.col_sum().near([30, 20], sd=1)])
    assert problem.range(mx.cell(0, 0)) == pytest.approx((10.5, 30.5))
    assert problem.range(mx.dot([[1, 0], [0, 1]])) == pytest.approx((10.5, 50.5))


def test_most_bounds_need_no_program_of_their_own(monkeypatch, capsys):
    calls, minimise = [], extremes.LinearSolver.minimise
    monkeypatch.setattr(extremes.LinearSolver, "minimise", lambda *a: calls.append(1) or minimise(*a))
    allowed = np.random.default_rng(0).random((20, 20)) < 0.8
    np.fill_diagonal(allowed, True)
    problem = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], prior=allowed)
    low, high = problem.range(mx.cells(), progress=True)
    assert low == pytest.approx(0 * allowed) and high == pytest.approx(1 * allowed)
    assert len(calls) < 100
    assert "Ranges" in capsys.readouterr().err


def test_errors():
    with pytest.raises(mx.InfeasibleError):
        mx.Problem([mx.row_sum() == [31, 20], mx.col_sum() == [30, 20]]).range(mx.cells())
    with pytest.raises(mx.ModelError, match="custom"):
        mx.Problem([mx.total() == 4, mx.custom(lambda X: [X[0] <= 1])], axes=(2,)).range(mx.cells())
    with pytest.raises(mx.ModelError, match="fewer at a time"):
        mx.Problem([mx.row_sum() == 1, mx.cells() <= 0.5], axes=(300, 300)).range(mx.cells())


@pytest.mark.parametrize("cap", [np.inf, 1, 0.02])
def test_a_long_sum_with_floors_and_caps(cap):
    """With row sums alone, each row gives the floor to every cell and fills the cheapest with the rest."""
    costs = np.random.default_rng(0).random((60, 200))
    known = [mx.row_sum() == 3, mx.cells().between(0.005, cap)]
    filled = np.diff(np.minimum(np.arange(201) * min(cap - 0.005, 2), 2)) + 0.005
    ordered = np.sort(costs).sum(axis=0)
    found = mx.Problem(known, axes=costs.shape).range(mx.dot(costs))
    assert found == pytest.approx((ordered @ filled, ordered[::-1] @ filled), rel=1e-9)


def test_a_long_sum_goes_to_the_interior_point_method_if_sifting_stalls(monkeypatch):
    monkeypatch.setattr("maxent_cvx.analysis.ranges.sifting.ITERATIONS_PER_ROW", 1)
    costs = np.random.default_rng(0).random((80, 80))
    ends = [costs[linear_sum_assignment(costs, most)].sum() for most in (False, True)]
    problem = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], axes=costs.shape)
    assert problem.range(mx.dot(costs)) == pytest.approx(ends)


def test_a_long_sum_under_bounds_on_cells_alone():
    costs = np.random.default_rng(0).normal(2, 1, (80, 80))
    found = mx.Problem([mx.cells() <= 2], axes=costs.shape).range(mx.dot(costs))
    assert found == pytest.approx((2 * costs.clip(max=0).sum(), 2 * costs.clip(min=0).sum()))


@pytest.mark.parametrize("size", [30, 100])
def test_a_prohibitive_cost_does_not_blur_the_least_total(size):
    rng = np.random.default_rng(0)
    costs = np.where(rng.random((size, size)) < 0.1, 1e10, rng.random((size, size)))
    problem = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], axes=costs.shape)
    assert problem.range(mx.dot(costs))[0] == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def test_groups_of_both_axes_have_frechet_bounds(without_programs):
    problem = mx.Problem([mx.row_sum() == [50, 40, 10], mx.col_sum() == [30, 30, 40]])
    groups = {0: "a", 1: "a", 2: "b"}
    low, high = problem.range(mx.cells().grouped(row=groups, col=groups))
    assert low.tolist() == [[50, 30], [0, 0]] and high.tolist() == [[60, 40], [10, 10]]


def test_a_sparse_network_of_uneven_zones_takes_few_pivots(monkeypatch):
    rng, zones, solvers = np.random.default_rng(0), 700, set()
    origins = np.arange(zones).repeat(10)
    destinations = (origins + np.tile(np.arange(-5, 5), zones) ** 3) % zones
    table = sparse.coo_array((rng.lognormal(2, 1, 10 * zones), (origins, destinations)))
    minimise = extremes.LinearSolver.minimise
    monkeypatch.setattr(extremes.LinearSolver, "minimise", lambda s, *a: solvers.add(s) or minimise(s, *a))
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    ends = mx.Problem([mx.row_sum() == rows, mx.col_sum() == columns], prior=table).range(mx.diagonal().sum())
    sums = np.r_[origins, zones + destinations], np.tile(np.arange(10 * zones), 2)
    given = {"A_eq": sparse.csr_array((np.ones(20 * zones), sums)), "b_eq": np.r_[rows, columns]}
    expected = [sign * linprog(sign * (origins == destinations), **given).fun for sign in (1, -1)]
    assert ends == pytest.approx(expected, rel=1e-9, abs=1e-6)
    assert sum(solver.iterations for solver in solvers) < 12 * zones


def test_endless_cells_beside_a_tiny_share():
    """The first row is 5 millionths of a table that can grow for ever, and holds a cell of 4 millionths."""
    known = [mx.row_sum().proportional_to([4e-6, 0.8]), mx.col_sum() >= [0, 0.09, 0.1, 0]]
    known += [mx.block_sum([0], [2]) == 4e-6, mx.block_sum([1], [0, 1]) == 0.8]
    low, high = mx.Problem(known, prior=np.ones((2, 4))).range(mx.cells())
    assert high == pytest.approx(np.array([[np.inf, np.inf, 4e-6, np.inf], [0.8, 0.8, np.inf, np.inf]]))
    assert low == pytest.approx(np.array([[0, 0, 4e-6, 0], [0, 0, 0.1 - 4e-6, 0]]), abs=1e-12)


def test_a_range_needs_no_most_likely_total():
    problem = mx.Problem(
        [mx.total() <= 10, mx.symmetric()], prior=[[1, 2], [3, 4]], objective="relative_shape"
    )
    assert problem.range(mx.total()) == pytest.approx((0, 10))
