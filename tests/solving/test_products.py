"""The engine's fast products against the plain formulas. A slip in one would only slow a solve, unseen."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.priors import LinearPrior
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.kernels import kernel_for
from maxent_cvx.solvers.dual.stack import Stack

LAYOUT = FullLayout((2, 3, 4, 5))
MARGINS = [axes for count in range(4) for axes in combinations(range(4), count)]


@pytest.mark.parametrize("first", MARGINS)
def test_the_sums_of_any_two_margins(first):
    rng = np.random.default_rng(0)
    prior = rng.random(LAYOUT.shape)
    for second in MARGINS:
        pair = (first, second)
        factors = [rng.random(LAYOUT.margin_size(axes)) for axes in pair]
        table = prior * LAYOUT.spread(factors[0], first) * LAYOUT.spread(factors[1], second)
        kernel = kernel_for(LAYOUT, LinearPrior(prior), [Margin(LAYOUT, axes) for axes in pair])
        for station, axes in enumerate(pair):
            assert_allclose(kernel.sums(station, factors), np.einsum(table, range(4), axes).ravel())


@pytest.mark.parametrize(("rows", "cells"), [(3, 100_001), (20, 30_000), (40, 9_000)])
def test_the_hessian_of_dense_rows(rows, cells):
    rng = np.random.default_rng(0)
    matrix, curvature = rng.normal(size=(rows, cells)), rng.random(cells)
    program = mx.Problem(mx.linear(matrix) == 0, prior=curvature)._statement.program
    assert_allclose(Hessian(Stack(program), curvature).dense, (matrix * curvature) @ matrix.T, atol=1e-8)


def test_slabs_come_back_in_order_and_an_error_in_one_is_raised(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    numbers = np.arange(5_000_000)
    assert (np.concatenate(in_slabs(lambda slab: 2 * numbers[slab], numbers.shape)) == 2 * numbers).all()
    with pytest.raises(ZeroDivisionError):
        in_slabs(lambda slab: 1 / int(slab.stop < len(numbers)), numbers.shape)
