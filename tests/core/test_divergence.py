"""The contract of the divergence, with and without bounds and a dispersion."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from maxent_cvx.core.divergence import Divergence

PRIOR, POTENTIAL = np.array([0.5, 2, 3, 7]), np.array([-1, 0.2, 0.9, -0.1])
LOWER, UPPER, DISPERSION = np.full(4, 1.5), np.array([9.0, 9, 9, 5]), np.array([0.1, 1, 3, 2])
EACH = pytest.mark.parametrize(
    "divergence",
    [
        Divergence(*box, dispersion)
        for box in [(None, None), (LOWER, None), (LOWER, UPPER), (None, np.array(4.0))]
        for dispersion in (None, np.array(0.5), DISPERSION)
    ],
)


def parts(divergence):
    stated = divergence.lower, divergence.upper, divergence.dispersion
    return (
        np.broadcast_to(none if own is None else own, 4) for own, none in zip(stated, (0, 99, 1), strict=True)
    )


def response(divergence, potential):
    curvature = np.empty(4)
    return (*divergence.response(divergence.logs(np.log(PRIOR), potential), curvature), curvature)


@EACH
def test_a_cell_minimises_its_term_plus_its_potential(divergence):
    least = [
        minimize_scalar(
            lambda x, q=q, p=p, phi=phi: (x * np.log(x / q) - x) / phi + p * x,
            bounds=(low + 1e-12, high),
            options={"xatol": 1e-10},
        )
        for q, p, low, high, phi in zip(PRIOR, POTENTIAL, *parts(divergence), strict=True)
    ]
    cells, conjugate, *_ = response(divergence, POTENTIAL)
    assert_allclose(cells, [found.x for found in least], rtol=1e-6)
    assert_allclose(divergence.cells(divergence.logs(np.log(PRIOR), POTENTIAL)), cells)
    assert conjugate == pytest.approx(-sum(found.fun for found in least), rel=1e-6)


@EACH
def test_the_curvature_is_the_cells_derivative(divergence):
    before, after = (response(divergence, POTENTIAL + shift)[0] for shift in (-1e-6, 1e-6))
    assert_allclose(response(divergence, POTENTIAL)[-1], (before - after) / 2e-6, atol=1e-7)


@EACH
def test_the_value_and_the_atom(divergence):
    cells, weights = np.array([2.0, 2, 4, 3]), 1 / [*parts(divergence)][2]
    expected = weights @ (cells * np.log(cells / PRIOR) - cells + PRIOR)
    assert divergence.value(cells, np.log(PRIOR)) == pytest.approx(expected)
    atom = divergence.atom(cp.Constant(cells), np.log(PRIOR), weights)
    assert atom.value + weights @ PRIOR == pytest.approx(expected)
