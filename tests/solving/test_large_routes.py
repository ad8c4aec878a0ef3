"""Methods that only large problems reach, each on a problem whose answer was planted."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.core.operators import SparseMatrix
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.solvers.dual import factorising
from tests.generators import local_flows


@pytest.mark.parametrize("districts", [0, 3])
def test_multigrid_fits_a_mesh(districts, monkeypatch):
    """Zones trade with their neighbours alone, and the answer is the prior times a factor for each sum."""
    monkeypatch.setattr(factorising, "MULTIGRID_FROM", 0)
    monkeypatch.setattr(factorising, "_multigrid", multigrid := mock.Mock(wraps=factorising._multigrid))
    rng, zones = np.random.default_rng(0), 8000
    prior = local_flows(zones)[0].tocoo()
    marked = rng.integers(50, size=prior.nnz) == np.arange(districts)[:, None]
    factors = rng.lognormal(0, 0.3, (2, zones))
    cells = prior.data * factors[0, prior.row] * factors[1, prior.col] * 1.5 ** marked.sum(axis=0)
    answer = sparse.csr_array((cells, prior.coords))
    known = [mx.row_sum() == answer.sum(axis=1), mx.col_sum() == answer.sum(axis=0)]
    known += [mx.dot(sparse.csr_array((1.0 * own, prior.coords))) == own @ cells for own in marked]

    values = mx.solve(known, prior=prior.tocsr()).values

    assert multigrid.called
    assert_allclose(values[prior.coords], cells, rtol=1e-5)


def test_a_large_gram_matrix_is_put_together_from_bands():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(37, CHUNK // 10)) * (rng.random((37, CHUNK // 10)) < 0.3)
    operator, cells = SparseMatrix(sparse.csr_array(matrix)), rng.random(matrix.shape[1])
    assert operator.entries >= CHUNK
    assert_allclose(operator.gram(operator, cells), matrix * cells @ matrix.T, atol=1e-9)


@pytest.mark.parametrize("zones", [3, 8])
def test_many_controls_for_each_of_a_few_zones(zones):
    rng = np.random.default_rng(zones)
    features, prior = rng.poisson(0.3, (400, 60)), rng.lognormal(size=(zones, 400))
    answer = prior * np.exp(rng.normal(0, 0.3, (zones, 60)) @ features.T)
    controls = mx.linear(features.T, over=1) == answer @ features
    assert_allclose(mx.solve([controls], prior=prior).values, answer, rtol=1e-6)
