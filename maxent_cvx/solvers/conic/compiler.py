"""The compiler from a program to CVXPY, in a unit that brings the mean cell near 1."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from maxent_cvx.arrays import Floats, Sparse
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.operators import selection
from maxent_cvx.core.program import Multipliers
from maxent_cvx.solvers.conic import custom
from maxent_cvx.solvers.conic.flat import Flat, row_maxima, row_sds

LARGE_COST = 15.0  # a linear cost above this is reduced by the equalities, as it would cost the solver digits


class Model:
    """The constraints on z = v / unit, and the objective. Measurements that may move are left out."""

    def __init__(self, flat: Flat, log_guess: Floats) -> None:
        import cvxpy as cp

        self.flat, self.count = flat, len(flat.free)
        log_unit = float(np.logaddexp.reduce(log_guess)) - math.log(self.count) if self.count else 0.0
        self.log_unit = min(max(log_unit, -690.0), 690.0)
        self.unit, self.log_guess = math.exp(self.log_unit), log_guess
        self.z = cp.Variable(self.count, name="cells")

        rows = sparse.vstack([flat.matrix, sparse.eye_array(self.count, format="csr")], format="csr")
        low = np.concatenate([flat.low, np.where(flat.lower > 0, flat.lower, -np.inf)]) / self.unit
        with np.errstate(over="ignore"):
            high = np.concatenate([flat.high, flat.upper]) / self.unit
        used = np.diff(rows.indptr) > 0
        used[: len(flat.low)] &= row_sds(flat.program) == 0
        sides = np.concatenate([high, -low])
        exact = np.flatnonzero(used & (low == high))
        bounded = np.flatnonzero(np.tile(used & (low != high), 2) & np.isfinite(sides))
        self.equal, self.at_most = _Rows(rows, sides, exact), _Rows(rows, sides, bounded)

    @cached_property
    def table(self) -> Any:
        """The table as an expression in the user's units and shape."""
        import cvxpy as cp

        flat, program = self.flat, self.flat.program
        spread, fixed = flat.spread * self.unit, flat.fixed
        if program.signs is not None:
            spread, fixed = sparse.diags_array(program.signs) @ spread, fixed * program.signs
        if isinstance(program.layout, ListLayout):
            placing = custom.placing(program.layout)
            spread, fixed = placing @ spread, placing @ fixed
        cells = spread @ self.z + fixed if self.count else cp.Constant(fixed)
        return cp.reshape(cells, program.layout.shape, order="C")

    @cached_property
    def constraints(self) -> list[Any]:
        """All but z ≥ 0, which an entropy implies."""
        self.equal.constraint = self.equal.matrix @ self.z == self.equal.bound if self.equal.count else None
        self.at_most.constraint = (
            self.at_most.matrix @ self.z <= self.at_most.bound if self.at_most.count else None
        )
        linear = [rows.constraint for rows in (self.equal, self.at_most) if rows.count]
        if not self.flat.program.custom:
            return linear
        self.z.value = np.ones(self.count)  # the table at which custom constraints are sized
        return linear + [custom.rescaled(c) for c in custom.build(self.flat.program, self.table)]

    def problem(self) -> Any:
        """Minimise Σ x ln(x/q) − x, or Σ x ln(x/(S q)) for a free S, less a constant and over the unit."""
        import cvxpy as cp

        flat, z = self.flat, self.z
        cost = flat.copies * self._cost + self.equal.matrix.T @ self._level
        if not flat.own_scale:
            return cp.Problem(cp.Minimize(cost @ z - flat.copies @ cp.entr(z)), self.constraints)
        # The mean cell is its own variable: a sum inside each cone would make the program quadratic in size.
        mean, fixed = cp.Variable(name="mean"), flat.fixed.sum() / self.unit
        divergence = cost @ z + flat.copies @ cp.rel_entr(z, mean)
        if fixed:
            divergence += cp.rel_entr(fixed, mean * fixed)
        definition = mean * self.count == flat.copies @ z + fixed
        return cp.Problem(cp.Minimize(divergence), [*self.constraints, definition])

    def gradient(self, z: Floats, total: float) -> Floats:
        """Of the problem's objective, at a z whose table has this total."""
        slopes = np.log(z * self.count / total) if self.flat.own_scale else np.log(z) + 1
        return np.asarray(self.flat.copies * (self._cost + slopes) + self.equal.matrix.T @ self._level)

    def cells(self) -> Floats:
        """The stored cells after a solve."""
        return self.flat.cells(self.z.value * self.unit)

    def multipliers(self) -> Multipliers:
        """λ after a solve. The objective and the rows share the unit, so it cancels."""
        pressed = self.equal.multipliers(self._level) + self.at_most.multipliers(0.0)
        return self.flat.program.split(pressed[: len(self.flat.low)] + self.flat.emptying)

    @cached_property
    def _cost(self) -> Floats:
        """The objective's linear part, for each cell."""
        flat = self.flat
        return (-math.log(self.count) if flat.own_scale else self.log_unit - 1) - flat.log_prior[flat.free]

    @cached_property
    def _level(self) -> Floats:
        """Multipliers of the equalities that take the bulk of the cost, and add only a constant."""
        if not self.equal.count or np.abs(self._cost).max() < LARGE_COST:
            return np.zeros(self.equal.count)
        gradient = self.flat.copies * (self._cost + self.log_guess - self.log_unit)
        size = np.abs(gradient).max() or 1.0
        found = lsqr(self.equal.matrix.T, -gradient / size, atol=1e-14, btol=1e-14, iter_lim=200)[0]
        return np.asarray(found * size)


class _Rows:
    """Some sides of the rows, each scaled and turned to read matrix @ z (= or ≤) bound.

    Side k is the upper one of row k, and side k + the number of rows is its lower one.
    """

    def __init__(self, rows: Sparse, sides: Floats, chosen: Any) -> None:
        self.count, self.constraint = len(chosen), None
        self.all_rows = rows.shape[0]
        turned, self.places = np.divmod(chosen, self.all_rows)
        self.matrix = selection(self.places, self.all_rows) @ rows
        lengths = np.diff(self.matrix.indptr)
        # A bound far above anything that its row can reach must not set the solver's idea of the scale.
        size = np.maximum(row_maxima(self.matrix), np.abs(sides[chosen]) / (100 * lengths))
        self.factors, self.bound = (1 - 2 * turned) / size, sides[chosen] / size
        self.matrix.data *= np.repeat(self.factors, lengths)

    def multipliers(self, level: Floats | float) -> Floats:
        if self.constraint is None:
            return np.zeros(self.all_rows)
        return np.bincount(self.places, (self.constraint.dual_value + level) * self.factors, self.all_rows)


def first_model(flat: Flat) -> Model:
    """The model in the unit that the data suggests."""
    size = flat.stated_size
    if flat.program.custom and flat.own_scale and not size:
        size = custom.largest_constant(flat.program)
    return Model(flat, flat.log_guess(size))


def starting_models(flat: Flat) -> Iterator[Model]:
    """The first model, and then one in the unit of the custom constraints if that is far from it."""
    model = first_model(flat)
    yield model
    size = custom.largest_constant(flat.program) if flat.program.custom else 0.0
    if size and abs(math.log(size) - model.log_unit) > LARGE_COST / 2:
        yield Model(flat, model.log_guess + math.log(size) - model.log_unit)


def model_near(flat: Flat, cells: Floats) -> Model:
    """The model in the unit of a table that is already close."""
    values = cells[flat.free]
    return Model(flat, np.log(np.maximum(values, 1e-12 * values.max(initial=0) or 1.0)))
