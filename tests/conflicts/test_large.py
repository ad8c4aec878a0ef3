"""Tables too large for a linear program on every cell: flows, sweeps along the engine's drift, merged columns."""

import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

import maxent_cvx as mx
from maxent_cvx.analysis import diagnosis
from maxent_cvx.solvers.control import Clock
from tests.generators import firms


def margins(table):
    return [mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)]


def refusal(constraints, **options):
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(constraints, **options)
    assert len(str(caught.value)) < 1_500
    return caught.value.conflict


def blocks(size, count, density, seed=0):
    """A prior in which each block also reaches the later ones, and a table that fills only the blocks themselves."""
    rng, block = np.random.default_rng(seed), np.arange(size) * count // size
    pattern = (rng.random((size, size)) < density) | np.eye(size, dtype=bool)
    prior = rng.uniform(0.5, 2, (size, size)) * pattern * (block[:, None] <= block)
    return prior, prior * np.outer(*rng.lognormal(0, 1, (2, size))) * (block[:, None] == block)


def overfilled(table, first, share=0.02):
    """The margins, with more asked of the rows from `first` on and as much less of the others."""
    rows = table.sum(axis=1)
    rows[:first] *= 1 - share * rows[first:].sum() / rows[:first].sum()
    rows[first:] *= 1 + share
    return [mx.row_sum() == rows, mx.col_sum() == table.sum(axis=0)]


def can_place(needs, room, allowed):
    """Whether whole-number needs fit, by one maximum flow."""
    arcs = [[None, needs[None], None, None], [None, None, allowed * needs.sum(), None]]
    arcs += [[None, None, None, room[:, None]], [np.zeros((1, 1), int), None, None, None]]
    graph = sparse.block_array([[b if b is None else sparse.coo_array(b) for b in row] for row in arcs])
    return (
        maximum_flow(sparse.csr_array(graph, dtype=np.int32), 0, graph.shape[0] - 1).flow_value == needs.sum()
    )


@pytest.mark.parametrize(("count", "density"), [(2, 0.6), (20, 0.6), (400, 1), (400, 0.7), (4, 0.08)])
@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
def test_a_chain_of_full_blocks(count, density, stored):
    prior, table = blocks(400, count, density)
    values = mx.solve(margins(table), prior=stored(prior)).values
    assert_allclose(sparse.csr_array(values).toarray(), table, rtol=1e-5)


@pytest.mark.parametrize(("seed", "density"), [(0, 0.7), (1, 0.5), (2, 0.1), (3, 0.04)])
def test_no_origin_can_be_spared_from_a_long_conflict(seed, density):
    prior, table = blocks(160, 2, density, seed)
    table = np.ceil(table * 10).astype(int)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    moved = rows[:80] // 10
    rows += np.append(-moved, moved)
    conflict = refusal([mx.row_sum() == rows, mx.col_sum() == columns], prior=prior)
    sides = [[m for m in conflict.members if m.side == side] for side in ("needs", "limits")]
    (needing, needs), (taking, room) = (np.array([(*m.labels, m.value) for m in s], int).T for s in sides)
    allowed = (prior if sides[0][0].constraint == "row_sum()" else prior.T)[needing] > 0
    assert conflict.minimal and set(taking) == set(np.flatnonzero(allowed.any(axis=0)))
    assert needs.sum() - room.sum() == conflict.shortfall > 0
    for spared in np.eye(len(needs), dtype=bool):
        assert can_place(needs * ~spared, room, allowed[:, taking])


def test_caps_on_every_cell_of_a_large_table():
    prior, table = blocks(900, 2, 0.8)
    caps = mx.cells() <= 2 * table + table.max() * (table == 0)
    assert_allclose(mx.solve([margins(table), caps], prior=prior).values, table, rtol=1e-5)
    conflict = refusal([overfilled(table, 450), caps], prior=prior)
    assert conflict.kind == "reach" and 0 < conflict.shortfall <= 0.02001 * table[450:].sum()


def test_a_row_against_its_own_column_in_a_large_symmetric_table():
    rows, columns = np.full((2, 300), 10.0)
    columns[[7, 8]] = 9, 11
    prior = np.random.default_rng(0).uniform(1, 2, (300, 300))
    conflict = refusal([mx.row_sum() == rows, mx.col_sum() == columns, mx.symmetric()], prior=prior)
    assert (conflict.needed, conflict.available, conflict.member_count) == (10, 9, 3)


def test_caps_that_are_stated_against_the_total():
    records, totals = firms()
    classes = mx.cells().grouped(by=records.country + records["size"].astype(str))
    totals.index = [f"{country}{size}" for country, size in totals.index]
    cap, known = 1.5 * totals.sum() / 6000, (classes == totals).named("register")
    conflict = refusal([known, (mx.cells() <= 1.5 * mx.total() / 6000).named("cap")], prior=records.weight)
    (need,) = (member for member in conflict.members if member.side == "needs")
    count = np.sum(records.country + records["size"].astype(str) == need.labels[0])
    assert (conflict.kind, conflict.needed) == ("caps", totals[need.labels[0]])
    assert conflict.available == pytest.approx(count * cap) and conflict.member_count == count + 2
    assert (conflict.members[-1].relation, conflict.members[-1].value) == (
        "total",
        pytest.approx(totals.sum()),
    )


def test_thousands_of_constraints_on_one_margin():
    rows = [(mx.row_sum() == {k: 2.0}).named(f"r{k}") for k in range(1_500)]
    conflict = refusal([rows, (mx.row_sum() <= {1_234: 1.0}).named("cap")], prior=np.ones((1_500, 4)))
    assert conflict.constraints == ("r1234", "cap")


def test_a_mean_cost_below_the_cheapest_trips():
    places = np.arange(400.0)
    cost = np.abs(np.subtract.outer(places, places + 200))  # no plan beats shifting every trip by 200
    conflict = refusal(
        [mx.row_sum() == np.ones(400), mx.col_sum() == np.ones(400), mx.dot(cost) == 150 * mx.total()]
    )
    assert conflict.kind == "range" and conflict.available == 150 and 150 < conflict.needed <= 200 + 1e-6


def test_raking_with_one_class_inside_another():
    rng, size = np.random.default_rng(0), 60_000
    groups = [rng.integers(0, count, size) for count in (20, 12, 9, 8, 5, 4)]
    groups[5][groups[4] == 0] = 0
    weights = 1.0 * ((groups[5] != 0) | (groups[4] == 0))
    totals = [np.bincount(group, weights) for group in groups]

    def constraints():
        return [(mx.cells().grouped(by=groups[k]) == totals[k]).named(f"v{k}") for k in range(6)]

    assert_allclose(mx.solve(constraints(), prior=np.ones(size)).values, weights, rtol=1e-6)
    totals[4][:2] += 50, -50
    conflict = refusal(constraints(), prior=np.ones(size))
    assert [(m.constraint, m.labels) for m in conflict.members] == [("v4", (0,)), ("v5", (0,))]
    assert conflict.shortfall == 50


def test_unequal_totals_of_a_table_too_large_to_store():
    conflict = refusal([mx.row_sum() == np.full(200_000, 2.0), mx.col_sum() == np.full(399_999, 1.0)])
    assert (conflict.kind, conflict.shortfall, conflict.member_count) == ("totals", 1, 599_999)


def test_a_total_alone_is_settled_without_a_linear_program(monkeypatch):
    monkeypatch.setattr(diagnosis, "merge", None)
    known = [mx.total() == 10, mx.row_sum().near([3, 9], sd=1)]
    statement = mx.Problem(known, prior=np.ones((2, 3)), prior_sd=1)._statement
    assert not diagnosis.diagnose(statement, statement.program, (), (), diagnosis.Effort.FULL, 1e-9, Clock())


def test_exact_margins_on_free_cells_are_settled_without_reading_the_cells(monkeypatch):
    monkeypatch.setattr(diagnosis, "single_rows", None)
    statement = mx.Problem(margins(np.eye(3)), prior=1 + np.eye(3))._statement
    assert not diagnosis.diagnose(statement, statement.program, (), (), diagnosis.Effort.CELLS, 1e-9, Clock())


def test_three_margins_of_a_large_table_that_agree_only_in_pairs():
    same = np.kron(np.eye(2), np.ones((12, 12)))  # a is in b's half and b in c's, but a is not in c's
    known = [mx.margin(0, 1) == same, mx.margin(1, 2) == same, mx.margin(0, 2) == 1 - same]
    conflict = refusal(known, axes=(24, 24, 24))
    assert conflict.shortfall > 0 and len(conflict.constraints) == 3


def test_a_slow_machine_reports_the_same_conflict(monkeypatch):
    places = np.arange(60.0)
    known = [mx.row_sum() == 1, mx.col_sum() == 1, mx.dot(abs(places[:, None] - places - 30)) == 1_500]
    usual = refusal(known, axes=(60, 60))
    assert usual.attainable[0] == pytest.approx(60 * 30)
    monkeypatch.setattr(time, "monotonic", itertools.count(time.monotonic(), 100.0).__next__)
    assert refusal(known, axes=(60, 60)).to_dict() == usual.to_dict()
