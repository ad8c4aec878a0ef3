"""The compiler from a program to CVXPY, in a unit that brings the mean cell near 1."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints, Sparse, sparse
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.operators import selection
from maxent_cvx.core.program import Program
from maxent_cvx.core.standard_form import Polytope, StandardForm, standard_form
from maxent_cvx.core.tables import Answer, CellTable
from maxent_cvx.core.tolerances import LARGEST_LOG
from maxent_cvx.solvers.conic import custom


def conic_form(program: Program) -> StandardForm:
    """Without the cells that are fixed or that a zero row empties, as the solvers need room inside each cone."""
    lower, upper = program.cell_limits()
    return standard_form(program, (lower == upper) | (program.magnitudes().adjoint(_zero_rows(program)) > 0))


def _zero_rows(program: Program) -> tuple[Floats, ...]:
    return tuple(1.0 * ((b.high == 0) & b.operator.nonnegative_rows) for b in program.hard.blocks)


def has_free_total(program: Program) -> bool:
    return program.homogeneous and program.total_block is None


class ConicModel:
    """The constraints on z = columns / unit, and the objective.

    A measurement reads a·z − σ r = b, where σ is its sd in the model's units and the miss r adds ½ r² to the
    objective. So a tiny sd only brings it close to an equality, and its multiplier is read as any other.
    """

    def __init__(self, form: StandardForm, unit: float | None = None) -> None:
        """`unit` is roughly the mean column. By default the data suggests it."""
        import cvxpy as cp

        self.form = form
        self.count = len(form.lower)
        self.free_total = has_free_total(form.program)
        rows = sparse.vstack([form.matrix, sparse.eye_array(self.count, format="csr")], format="csr")
        low = np.append(form.low, np.where(form.lower > 0, form.lower, -np.inf))
        high = np.append(form.high, form.upper)
        self.unit = unit or (self._likely_mean() if self.count else 1.0)
        self.z = cp.Variable(self.count, name="cells")

        used = np.diff(rows.indptr) > 0
        with np.errstate(over="ignore"):
            sides = np.append(high, -low) / self.unit
        bounded = np.flatnonzero(np.tile(used & (low != high), 2) & np.isfinite(sides))
        self.equal = _Halfspaces(rows, sides, np.flatnonzero(used & (low == high)))
        self.at_most = _Halfspaces(rows, sides, bounded)

        # The objective is over the unit and over the mean weight 1/φ.
        dispersion = form.program.divergence.dispersion
        sds = np.append(form.program.sds, np.zeros(self.count))
        weights = form.mean(np.broadcast_to(1.0 if dispersion is None else 1 / dispersion, len(form.fixed)))
        self._mean_weight = float(np.exp(np.log(weights).mean())) if self.count else 1.0
        self.weights = form.copies * weights / self._mean_weight
        self.sigma = sds[self.equal.places] * self.equal.factors * math.sqrt(self._mean_weight / self.unit)
        if dispersion is None and self.sigma.any():  # with nothing to weigh against, only their ratios count
            self.sigma /= np.median(self.sigma[self.sigma > 0])
        self._misses = cp.Variable(np.count_nonzero(self.sigma) or 1, name="misses")
        self.penalty = cp.sum_squares(self._misses) / 2 if self.sigma.any() else cp.Constant(0)

    @cached_property
    def log_prior(self) -> Floats:
        """ln q for each column. It includes the total if that scales q and is known."""
        program, total = self.form.program, self.form.program.fixed_total
        log_total = math.log(total) if program.homogeneous and total and total > 0 else 0.0
        return self.form.mean(program.effective_prior.log(program.layout.size)) + log_total

    @cached_property
    def table(self) -> Any:
        """The table as an expression in the user's units and shape."""
        import cvxpy as cp

        program = self.form.program
        unfold = self.form.unfold * self.unit
        fixed = self.form.fixed
        if program.signs is not None:
            unfold = sparse.diags_array(program.signs) @ unfold
            fixed = fixed * program.signs
        if isinstance(program.layout, ListLayout):
            placing = custom.placing(program.layout)
            unfold, fixed = placing @ unfold, placing @ fixed
        cells = unfold @ self.z + fixed if self.count else cp.Constant(fixed)
        return cp.reshape(cells, program.layout.shape, order="C")

    @cached_property
    def constraints(self) -> list[Any]:
        """All but z ≥ 0, which an entropy implies."""
        equal, at_most = self.equal, self.at_most
        spread = sparse.diags_array(self.sigma, shape=(equal.count,) * 2).tocsc()[:, self.sigma > 0]
        targets = equal.bound + spread @ self._misses if self.sigma.any() else equal.bound
        equal.constraint = equal.matrix @ self.z == targets if equal.count else None
        at_most.constraint = at_most.matrix @ self.z <= at_most.bound if at_most.count else None
        linear = [rows.constraint for rows in (equal, at_most) if rows.count]
        if not self.form.program.custom:
            return linear
        self.z.value = np.ones(self.count)  # the table at which custom constraints are sized
        return linear + [custom.rescaled(c) for c in custom.build(self.form.program, self.table)]

    def problem(self) -> Any:
        """Minimise Σ (x ln(x/q) − x)/φ and the penalty, or Σ x ln(x/(S q)) for a free S, less a constant."""
        import cvxpy as cp

        z, copies = self.z, self.form.copies
        if not self.free_total:
            divergence = self.form.program.divergence.atom(z, self._log_prior, self.weights)
            return cp.Problem(cp.Minimize(divergence + self.penalty), self.constraints)
        # The mean cell is its own variable: a sum inside each cone would make the program quadratic in size.
        mean, fixed = cp.Variable(name="mean"), self.form.fixed.sum() / self.unit
        divergence = copies @ cp.rel_entr(z, mean) - (copies * self._log_prior) @ z
        if fixed:
            divergence += cp.rel_entr(fixed, mean * fixed)
        definition = mean * self.count == copies @ z + fixed
        return cp.Problem(cp.Minimize(divergence), [*self.constraints, definition])

    def gradient(self, z: Floats) -> Floats:
        """Of the divergence."""
        copies = self.form.copies
        mean = (copies @ z + self.form.fixed.sum() / self.unit) / self.count if self.free_total else 1.0
        return np.asarray(self.weights * (np.log(z / mean) - self._log_prior))

    def answer(self, solver: str | None, steps: int = 0) -> Answer:
        """After a solve. The objective and the rows share the unit, so it cancels in λ."""
        form, program = self.form, self.form.program
        active = (self.equal.multipliers() + self.at_most.multipliers())[: len(form.low)] * self._mean_weight
        stuck = (np.diff(form.matrix.indptr) == 0) & (program.sds > 0)  # measurements of fixed cells alone
        active[stuck] = -form.low[stuck] / program.sds[stuck] ** 2
        table = CellTable(program.layout, form.cells(self.z.value * self.unit) if self.count else form.fixed)
        multipliers = form.multipliers(active)
        return Answer(table, multipliers, solver=solver, steps=steps, zero_rows=_zero_rows(program))

    def _likely_mean(self) -> float:
        """The mean of the prior, once it is moved to where each row would have its cells if they were equal."""
        form, program = self.form, self.form.program
        soft = (program.sds > 0) & (program.dispersion is not None)  # the prior is then in the answer's units
        ends = np.where(soft, -np.inf, form.low), np.where(soft, np.inf, form.high)
        prior = np.exp(np.clip(self.log_prior, -LARGEST_LOG, LARGEST_LOG))
        if self.free_total:
            prior = np.full(self.count, form.fixed.max() or custom.largest_constant(program))
        even = sparse.csr_array(sparse.diags_array(abs(form.matrix).sum(axis=1)) @ form.matrix.sign())
        return float(Polytope(even, *ends, np.maximum(form.lower, prior), form.upper).scales[1].mean())

    @cached_property
    def _log_prior(self) -> Floats:
        """ln q in the unit. With a free total it is the q that multiplies the mean cell."""
        return self.log_prior + math.log(max(self.count, 1) if self.free_total else 1 / self.unit)


class _Halfspaces:
    """Some sides of the rows, each scaled and turned to read matrix @ z (= or ≤) bound.

    Side k is the upper one of row k, and side k + the number of rows is its lower one.
    """

    def __init__(self, rows: Sparse, sides: Floats, chosen: Ints) -> None:
        self.count, self.all_rows = len(chosen), rows.shape[0]
        self.constraint: Any = None
        turned, self.places = np.divmod(chosen, self.all_rows)
        self.matrix = selection(self.places, self.all_rows) @ rows
        lengths = np.diff(self.matrix.indptr)
        # A bound far above anything that its row can reach must not set the solver's idea of the scale.
        largest = np.maximum.reduceat(np.abs(self.matrix.data), self.matrix.indptr[:-1])
        size = np.maximum(largest, np.abs(sides[chosen]) / (100 * lengths))
        self.factors, self.bound = (1 - 2 * turned) / size, sides[chosen] / size
        self.matrix.data *= np.repeat(self.factors, lengths)

    def multipliers(self) -> Floats:
        duals = self.constraint.dual_value if self.constraint is not None else 0.0
        return np.bincount(self.places, duals * self.factors, self.all_rows).astype(float)
