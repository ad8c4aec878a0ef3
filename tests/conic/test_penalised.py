"""A prior that may be off, on the compiler's own output: no Newton step repairs these tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import maxent_cvx as mx
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.cross_check import cross_check
from maxent_cvx.solvers import conic
from maxent_cvx.solvers.control import Clock


def penalised(constraints, prior, prior_sd):
    return mx.Problem(constraints, prior=prior, prior_sd=prior_sd)._statement.program


def one_cell(k):
    expected = brentq(lambda x: np.log(x / 100) + (x - 120) / 100, 100, 120)
    return penalised([mx.total().near(120 * k, 10 * k)], np.array([100.0]) * k, 10 * k), [expected]


def two_counts_of_a_link(k):
    ab, ac, bc = map(mx.cell, range(3))
    known = [(ab + ac).near(100 * k, 5 * k), (ab + ac).near(120 * k, 10 * k), ac + bc == 104 * k]
    prior = np.array([40.0, 30, 60]) * k
    return penalised(known, prior, 0.3 * prior), [60.166708, 41.565294, 62.434706]


def one_reliable_cell(k):
    prior, sd = np.array([[50.0, 50], [1, 10]]) * k
    return penalised([mx.total() == 120 * k], prior, sd), [50.167319, 69.832681]


CASES = pytest.mark.parametrize("case", [one_cell, two_counts_of_a_link, one_reliable_cell])


@CASES
def test_the_solvers_own_table_and_the_problem_that_is_handed_over(case, solver, unit):
    program, expected = case(unit)
    (raw,) = conic.answers(program, solver, Clock())
    assert_allclose(raw.table.cells / unit, expected, rtol=1e-4)
    problem, table = conic.to_cvxpy(program)
    problem.solve(solver="CLARABEL")
    assert_allclose(table.value / unit, expected, rtol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_planted_tables_and_multipliers(seed, unit):
    """x = q·exp(−φ Aᵀλ) within its caps, and each measurement misses by sd²·λ."""
    rng = np.random.default_rng(seed)
    prior = rng.lognormal(3, 1, (4, 5)) * unit
    prior_sd = prior * rng.uniform(0.05, 0.5, (4, 5))
    rows, columns = rng.normal(0, 0.03, (4, 1)) / unit, rng.normal(0, 0.03, 5) / unit
    sds = 10 ** rng.uniform(-6, 1, 5) * unit
    table = np.minimum(prior * np.exp(-(prior_sd**2) / prior * (rows + columns)), 1.1 * prior)
    known = [mx.row_sum() == table.sum(1), mx.col_sum().near(table.sum(0) - sds**2 * columns, sds)]
    (raw,) = conic.answers(
        penalised([known, mx.cells() <= 1.1 * prior], prior, prior_sd), "CLARABEL", Clock()
    )
    assert_allclose(raw.table.cells, table.ravel(), rtol=1e-3)
    assert_allclose(np.add.outer(*raw.multipliers) * unit, (rows + columns) * unit, atol=1e-3)


def test_the_public_routes():
    ab, ac, bc = map(mx.cell, range(3))
    known = [(ab + ac).near(100, 5), (ab + ac).near(120, 10), ac + bc == 104]
    expected, options = [60.166708, 41.565294, 62.434706], {"prior": [40, 30, 60], "prior_sd": [12, 9, 18]}
    problem = mx.Problem(known, **options)
    assert_allclose(problem.solve(method="conic").values, expected, atol=1e-6)
    assert problem.solve(cross_check=True).cross_check.status == "agreed"
    compiled, table = problem.to_cvxpy()
    compiled.solve(solver="CLARABEL")
    assert_allclose(table.value, expected, rtol=1e-3)
    slack = mx.solve([known, mx.custom(lambda X: X[0] <= 2 * X[1])], **options)
    assert_allclose(slack.values, expected, atol=1e-4)


def test_ranges_conflicts_and_zeros_leave_out_the_rows_that_may_miss():
    known = [mx.row_sum() == [6, 4], mx.col_sum().near([0, 90], sd=1)]
    options = {"prior": np.full((2, 2), 2.0), "prior_sd": 1}
    assert mx.Problem(known, **options).range(mx.cell(0, 0)) == (0, 6)
    assert mx.solve(known, **options).values.min() > 0
    for method in ("dual", "conic"):
        with pytest.raises(mx.InfeasibleError) as caught:
            mx.solve([known, mx.cell(0, 0) >= 7], **options, method=method)
        assert caught.value.conflict.constraints == ("row_sum()", "cell(0, 0)")


def test_a_symmetric_table_weighs_each_cell_and_its_mirror():
    prior, sd = np.array([[1.0, 9], [4, 5]]), np.array([[1.0, 1], [4, 1]])
    (raw,) = conic.answers(penalised([mx.symmetric()], prior, sd), "CLARABEL", Clock())
    mean = np.exp(np.average(np.log([9, 4]), weights=[9, 4 / 16]))
    assert_allclose(raw.table.cells, [1, mean, mean, 5], rtol=1e-4)


def test_custom_constraints(unit):
    """With the first cell held at 52, the second is where its own slope meets that of the measurement."""
    known = [mx.total().near(120 * unit, 5 * unit), mx.custom(lambda X: X[0] <= 52 * unit)]
    program = penalised(known, np.array([50.0, 50]) * unit, 10 * unit)
    second = brentq(lambda x: np.log(x / 50) / 2 + (52 + x - 120) / 25, 50, 70)
    (found,) = conic.answers(program, "CLARABEL", Clock())
    assert_allclose(found.table.cells / unit, [52, second], rtol=1e-6)
    right, wrong = (Answer(CellTable(program.layout, np.array([52, x]) * unit), ()) for x in (second, 68.0))
    assert conic.certify_custom(program, right, 1e-9).stationarity < 1e-6
    assert conic.certify_custom(program, right, 1e-9).gap < 1e-6
    assert conic.certify_custom(program, wrong, 1e-9).stationarity == pytest.approx(1 - second / 68, rel=0.05)


def test_the_cross_check_catches_a_table_that_fits_the_noise(unit):
    program, expected = two_counts_of_a_link(unit)

    def checked(cells):
        return cross_check(
            program, Answer(CellTable(program.layout, np.array(cells) * unit), ()), None, Clock()
        )

    assert checked(expected).status == "agreed"
    with pytest.raises(mx.CrossCheckError):
        checked([62, 42, 62])  # its link has 104, the weighted mean of the two counts
