"""The contract of a presolve step: the answer of the simpler program maps back to that of the original."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.core import presolve
from maxent_cvx.core.certificate import certify
from maxent_cvx.core.presolve import equal_columns
from maxent_cvx.core.presolve.independent import independent_blocks
from maxent_cvx.core.tables import Answer
from maxent_cvx.progress import Progress
from maxent_cvx.solvers import dual
from maxent_cvx.solvers.control import Clock
from tests.planted import Planted, plant


def records(seed):
    """Three zones of records that fall into four classes, with bounds that are multiples of the prior."""
    rng = np.random.default_rng(seed)
    prior, weights = rng.lognormal(size=(3, 30)), rng.random((2, 4))[:, rng.integers(4, size=30)]
    answer = prior * np.minimum(np.exp(rng.normal(size=(3, 2)) @ weights), 1.5)
    known = [mx.linear(weights, over=1) == answer @ weights.T, mx.cells() <= 1.5 * prior]
    return Planted(known, {"prior": prior}, answer)


def fixed_cells(seed):
    planted = plant(seed)
    is_fixed = np.random.default_rng(seed).random(planted.answer.shape) < 0.2
    planted.constraints.append(mx.cells() == np.where(is_fixed, planted.answer, np.nan))
    return planted


def measured_cells(seed):
    """Two of nine cells are measured, and each misses by sd² times its multiplier."""
    prior, multipliers = np.random.default_rng(seed).uniform(1, 2, (2, 9))
    is_measured = np.arange(9) % 5 == 1
    answer = prior * np.exp(-multipliers * is_measured)
    known = [mx.cells().near(np.where(is_measured, answer - multipliers / 100, np.nan), sd=0.1)]
    return Planted(known, {"prior": prior, "prior_sd": np.sqrt(prior)}, answer)


@pytest.mark.parametrize(
    ("step", "make"),
    [
        (presolve.merge_margins, plant),
        (presolve.use_known_total, plant),
        (presolve.fold_symmetry, plant),
        (presolve.tightest_first, plant),
        (presolve.drop_free_rows, measured_cells),
        (presolve.fix_cells, fixed_cells),
        (presolve.merge_equal_columns, records),
    ],
)
def test_each_step_keeps_the_answer(step, make, monkeypatch):
    monkeypatch.setattr(equal_columns, "MERGED_FROM", 0)
    problems = ((p, mx.Problem(p.constraints, **p.options)._statement.program) for p in map(make, range(200)))
    applying = list(islice(((p, program, done) for p, program in problems if (done := step(program))), 6))
    assert len(applying) == 6
    for planted, program, rewrite in applying:
        events = dual.attempts(rewrite.program, None, dual.Monitor(Clock(), Progress("", False), 1e-10))
        answer = rewrite.restore(next(event for event in events if isinstance(event, Answer)))
        cells = program.layout.export(answer.table.cells)
        assert abs(cells - planted.answer).max() <= 1e-6 * planted.answer.max()
        assert certify(program, answer, 1e-8).stationarity <= 1e-8


def test_a_single_cell_links_two_large_blocks():
    prior = np.kron(np.eye(3), np.ones((100, 100)))
    prior[7, 150] = 1
    program = mx.Problem([mx.row_sum() == 1, mx.col_sum() == 1], prior=prior)._statement.program
    for blocks in independent_blocks(program, [block.operator for block in program.blocks]):
        assert_allclose(blocks, np.repeat([0, 1], [200, 100]))
