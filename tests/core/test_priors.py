"""The contract of a prior, in every form that a user can give one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from benchmarks.harness import peak_bytes
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.passes import Sources

RNG = np.random.default_rng(0)
VALUES = RNG.integers(0, 9, (700, 600)).astype(float)


def on_dask(values):
    return pytest.importorskip("dask.array").from_array(values, chunks=((300, 1, 399), (250, 350)))


FORMS = {
    "float64": lambda: {"prior": VALUES},
    "float32": lambda: {"prior": VALUES.astype(np.float32)},
    "integers": lambda: {"prior": VALUES.astype(np.int16)},
    "fortran": lambda: {"prior": np.asfortranarray(VALUES)},
    "strided": lambda: {"prior": VALUES.repeat(2, axis=1)[:, ::2]},
    "logarithms": lambda: {"log_prior": np.log(VALUES, where=VALUES > 0, out=np.full(VALUES.shape, -np.inf))},
    "sparse": lambda: {"prior": sparse.csr_array(VALUES)},
    "dask": lambda: {"prior": on_dask(VALUES)},
}
EACH = pytest.mark.parametrize("form", FORMS)


def summed(layout, prior, margins):
    forms = prior.linear(layout.size) * np.exp(prior.log_factor), np.exp(prior.log(layout.size))
    assert_allclose(*forms)
    assert (prior.possible(layout.size) == (forms[0] > 0)).all()
    return margins.placed(margin.apply(forms[0]) for margin in margins.operators)


def doubled(layout, prior, out):
    out[:] = 2 * prior.linear(layout.size)


@EACH
def test_a_map_sees_each_cell_once_and_a_fill_writes_it_in_its_place(form):
    program = mx.Problem([], **FORMS[form]())._statement.program
    layout, margins = program.layout, Sources(tuple(Margin(program.layout, (axis,)) for axis in (0, 1)))
    derived = program.prior.derived(program.prior.fill(layout, doubled)[0])
    for factor, prior in ((1, program.prior), (3, program.prior.scaled(np.log(3))), (2, derived)):
        rows, columns = margins.gathered(prior.map(layout, summed, margins))
        assert_allclose(rows, factor * VALUES.sum(1))
        assert_allclose(columns, factor * VALUES.sum(0))


@EACH
@pytest.mark.parametrize("has_cost", [False, True])
def test_each_gives_the_planted_answer(form, has_cost):
    cost = np.random.default_rng(1).random(VALUES.shape)
    truth = VALUES * np.outer(np.linspace(1, 2, 700), np.linspace(3, 1, 600)) * np.exp(-has_cost * cost)
    known = [mx.row_sum() == truth.sum(1), mx.col_sum() == truth.sum(0)]
    values = mx.solve(known + [mx.dot(cost) == (cost * truth).sum()] * has_cost, **FORMS[form]()).values
    assert_allclose(values.toarray() if sparse.issparse(values) else np.asarray(values), truth, rtol=1e-7)


@pytest.mark.parametrize("form", [lambda q: q.astype(np.float32), np.asfortranarray, lambda q: q.astype(int)])
def test_a_large_prior_is_not_copied(form):
    prior = form(RNG.uniform(1, 9, (2000, 2000)))
    known = [mx.row_sum() == 1, mx.col_sum() == 1]
    assert peak_bytes(lambda: mx.solve(known, prior=prior).values) < 1.5 * 8 * prior.size
