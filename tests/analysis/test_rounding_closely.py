"""rounded() on measurements and weighted sums, which it can only come close to, and on tables of many zones."""

import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx
from maxent_cvx.core.operators import Contraction


def region(zones, records, seed=0):
    """Controls that whole households can meet: two variables and the persons by zone, and one by tract."""
    rng = np.random.default_rng(seed)
    weights, persons = rng.lognormal(0, 0.7, records), rng.integers(1, 6, records)
    classes = [np.eye(3)[rng.integers(0, 3, records)] for _ in range(3)]
    planted = rng.multinomial(rng.integers(20, 60, zones), weights / weights.sum())
    tracts = np.arange(zones) // 5
    sums = [mx.dot(pd.DataFrame(each), over="record") for each in classes]
    by_tract = np.eye(zones // 5)[tracts].T
    constraints = [
        mx.margin("zone") == planted.sum(axis=1),
        *(sums[k].near(planted @ classes[k]) for k in (0, 1)),
        sums[2].grouped(zone=dict(enumerate(tracts.tolist()))).near(by_tract @ planted @ classes[2]),
        mx.dot(persons, over="record") == planted @ persons,
    ]
    problem = mx.Problem(
        constraints, axes={"zone": zones, "record": records}, prior=np.tile(weights, (zones, 1))
    )

    def misses(table):
        change = table - planted
        parts = [change @ classes[0], change @ classes[1], by_tract @ change @ classes[2], change @ persons]
        return sum(np.abs(part).sum() for part in parts)

    return problem.solve(), planted, misses


def test_controls_at_two_levels_are_met_without_writing_them_out(monkeypatch):
    solution, planted, misses = region(40, 400)
    monkeypatch.setattr(Contraction, "matrix", None)
    table = solution.rounded(0)
    assert (table.sum(axis=1) == planted.sum(axis=1)).all() and np.abs(table - solution.values).max() < 1
    assert misses(table) <= 2
    assert (table != solution.rounded(1)).any()


def test_a_record_is_used_about_as_often_as_its_weight_says():
    (solution, _, _), draws = region(20, 200), 160
    counts = np.array([solution.rounded(seed).sum(axis=0) for seed in range(draws)])
    weights = solution.values.sum(axis=0)
    squared_bias = np.mean((counts.mean(axis=0) - weights) ** 2 - counts.var(axis=0, ddof=1) / draws)
    assert squared_bias < (0.04 * weights.mean()) ** 2


def test_a_total_cost_is_approached_with_both_margins_kept():
    rng = np.random.default_rng(1)
    planted, costs = rng.poisson(4, (40, 40)), rng.uniform(1, 50, (40, 40))
    budget = 0.9 * (planted * costs).sum()
    known = [
        mx.row_sum() == planted.sum(axis=1),
        mx.col_sum() == planted.sum(axis=0),
        mx.dot(costs) == budget,
    ]
    table = mx.solve(known).rounded(0)
    assert all((table.sum(axis=axis) == planted.sum(axis=axis)).all() for axis in (0, 1))
    assert abs((table * costs).sum() - budget) < 1  # an unbiased draw is off by about 200


def test_measurements_that_no_rounding_meets_are_missed_by_the_least():
    allowed = np.indices((2, 2, 2)).sum(axis=0) % 2 == 0
    known = [mx.margin(0) == 1, mx.margin(1) == 1, mx.margin(2).near([1, 1])]
    table = mx.solve(known, prior=allowed).rounded(0)
    assert table.sum(axis=(1, 2)).tolist() == table.sum(axis=(0, 2)).tolist() == [1, 1]
    assert sorted(table.sum(axis=(0, 1))) == [0, 2]


@pytest.mark.parametrize("shape", [(1500, 8, 6), (15, 15, 15)])
def test_all_three_two_way_margins(shape):
    rng = np.random.default_rng(2)
    planted = rng.poisson(3, shape)
    known = [mx.margin(*sorted({0, 1, 2} - {axis})) == planted.sum(axis=axis) for axis in range(3)]
    solution = mx.solve(known, prior=rng.lognormal(size=shape))
    table = solution.rounded(0)
    assert np.abs(table - solution.values).max() < 1
    assert all((table.sum(axis=axis) == planted.sum(axis=axis)).all() for axis in range(3))


def test_many_caps_with_fractions():
    rng = np.random.default_rng(3)
    prior = rng.lognormal(1.5, 0.5, (100, 100))
    planted, caps = rng.poisson(prior), 1.15 * prior + 0.5
    known = [mx.row_sum() == planted.sum(axis=1), mx.col_sum() == planted.sum(axis=0), mx.cells() <= caps]
    table = mx.solve(known, prior=prior).rounded(0)
    assert (table <= caps).all()
    assert all((table.sum(axis=axis) == planted.sum(axis=axis)).all() for axis in (0, 1))
