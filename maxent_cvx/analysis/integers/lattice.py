"""A program in whole numbers: minimise Σ w (ln x! − x ln q) over the integer points of a polytope."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from maxent_cvx.arrays import Floats, Ints, Sparse, sparse
from maxent_cvx.core.chunks import EVERYTHING
from maxent_cvx.core.program import Program
from maxent_cvx.core.standard_form import Polytope, StandardForm, standard_form
from maxent_cvx.core.tables import Table
from maxent_cvx.core.tolerances import CANCELLED, NEGLIGIBLE_UNITS, WHOLE
from maxent_cvx.errors import InfeasibleError, ModelError, number
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import method_or_flag, setting
from maxent_cvx.solvers.control import Clock

MAX_COUNT = 1e15  # floating point holds every whole number up to here, with room for sums


@dataclass(frozen=True, eq=False)
class Lattice:
    """A column stands for `weights` cells: two where it is a pair of mirror cells. `blocks` cuts up the rows."""

    polytope: Polytope
    weights: Floats
    log_prior: Floats
    blocks: tuple[slice, ...]

    @cached_property
    def columns(self) -> Sparse:
        """Aᵀ in CSR."""
        return sparse.csr_array(self.polytope.matrix.T)

    def log_rates(self, multipliers: Floats) -> Floats:
        """ln(q·exp(−Aᵀλ)). At these prices, a column's k-th unit costs w·(ln k − its log rate)."""
        return np.asarray(self.log_prior - self.columns @ multipliers / self.weights)

    def best_counts(self, log_rates: Floats, columns: Ints | slice = EVERYTHING) -> Floats:
        """Each column's best count on its own, which is the mode of a Poisson law."""
        modes = np.floor(np.exp(np.minimum(log_rates, math.log(MAX_COUNT))))
        return np.minimum(np.maximum(modes, self.polytope.lower[columns]), self.polytope.upper[columns])

    def change(self, start: Floats, end: Floats) -> float:
        """The objective at `end` less that at `start`, where ln x! is joined by straight lines."""
        logs = log_factorial_ratio(end, np.floor(start)) - start % 1 * np.log(np.floor(start) + 1)
        return float(self.weights @ (logs - (end - start) * self.log_prior))

    def with_total(self, low: float, high: float) -> Lattice:
        """The same with a last row that bounds the total."""
        old, count = self.polytope, len(self.polytope.low)
        matrix = sparse.vstack([old.matrix, sparse.csr_array(self.weights[None])], format="csr")
        new = replace(old, matrix=matrix, low=np.append(old.low, low), high=np.append(old.high, high))
        return replace(self, polytope=new, blocks=(*self.blocks, slice(count, count + 1)))


def log_factorial_ratio(top: Any, bottom: Any) -> Any:
    """ln(top! / bottom!). Stirling's series keeps the digits that two large logarithms would cancel."""
    a, b = top + 1, bottom + 1
    series = (b - 0.5) * np.log1p((a - b) / b) + (a - b) * (np.log(a) - 1) + (1 / a - 1 / b) / 12
    return np.where(np.minimum(a, b) > 1e4, series, gammaln(a) - gammaln(b))[()]


def round_inwards(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest whole number of each interval, to the accuracy of an answer."""
    below, above = (np.minimum(WHOLE * np.abs(side), NEGLIGIBLE_UNITS) for side in (low, high))
    return np.ceil(low - below), np.floor(high + above)


def lattice_of(statement: Statement, program: Program, clock: Clock) -> tuple[Lattice, StandardForm, Floats]:
    """The lattice, the form that unfolds its columns into cells, and what each row was divided by.

    A row whose coefficients are multiples of the smallest takes only such multiples as values, so its bounds
    move inwards. That is what makes every vertex whole where the rows are those of a flow.
    """
    real = standard_form(program)
    clock.check()
    matrix = real.matrix.copy()
    row = np.repeat(np.arange(len(real.low)), np.diff(matrix.indptr))
    units = np.full(len(real.low), np.inf)
    np.minimum.at(units, row, np.abs(matrix.data))
    units[np.isinf(units)] = 1
    matrix.data /= units[row]
    stepped = np.bincount(row, np.abs(matrix.data - np.rint(matrix.data)) > CANCELLED, len(units)) == 0
    matrix.data = np.where(stepped[row], np.rint(matrix.data), matrix.data)
    sides = real.low / units, real.high / units
    low, high = (np.where(stepped, new, old) for new, old in zip(round_inwards(*sides), sides, strict=True))
    lower, upper = round_inwards(real.lower, real.upper)

    starts = np.cumsum([0, *(block.rows for block in program.blocks)]).tolist()
    for k in np.flatnonzero(low > high)[:1].tolist():
        block = int(np.searchsorted(starts, k, side="right")) - 1
        origin = statement.origins[block]
        name = " for ".join(filter(None, [origin.name, origin.label(k - starts[block])]))
        moved = " once the near targets have moved" * (statement.program.blocks[block].sd is not None)
        raise _no_whole_value(name, real.low[k], real.high[k], units[k], moved)
    for k in np.flatnonzero(lower > upper)[:1]:
        position = int(np.argmax(real.column == k))
        raise _no_whole_value(f"cell {statement.cell_name(position)}", real.lower[k], real.upper[k], 1.0, "")

    log_prior = real.mean(program.effective_prior.log(program.layout.size))
    blocks = tuple(map(slice, starts[:-1], starts[1:]))
    return Lattice(Polytope(matrix, low, high, lower, upper), real.copies, log_prior, blocks), real, units


def _no_whole_value(name: str, low: float, high: float, unit: float, moved: str) -> InfeasibleError:
    wanted = number(low) if low == high else f"between {number(low)} and {number(high)}"
    possible = "a whole number" if unit == 1 else f"a multiple of {number(unit)}"
    return InfeasibleError(
        f"No table of whole numbers exists: {name} must be {wanted}{moved}, but it can only be {possible}. "
        f"Round the target, widen it with 'between', or {round_instead()}."
    )


def require_countable(table: Table, what: str, most_cells: int, remedy: str) -> None:
    if table.layout.size > most_cells:
        raise ModelError(
            f"{what} takes up to {most_cells:,} cells, and this table has {table.layout.size:,}. {remedy}"
        )
    if table.total > MAX_COUNT:
        raise ModelError(
            f"{what} takes a total of up to {MAX_COUNT:g}, and this table's is {number(table.total)}. Count in "
            "larger units."
        )


def constraint_names(statement: Statement) -> list[str]:
    names = [*(origin.name for origin in (*statement.origins, *statement.cell_origins)), statement.symmetry]
    return list(dict.fromkeys(filter(None, names)))


def round_instead() -> str:
    return f"solve without {setting('integer', True)} and round the answer with {method_or_flag('rounded')}"
