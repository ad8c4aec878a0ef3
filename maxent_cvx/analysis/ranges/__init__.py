"""The least and the greatest value that the information allows, for each entry of an expression."""

from __future__ import annotations

import numpy as np

from maxent_cvx.analysis.ranges.extremes import Maximiser
from maxent_cvx.analysis.ranges.frechet import closed_form
from maxent_cvx.arrays import Floats, sparse
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.core.standard_form import standard_form
from maxent_cvx.errors import ModelError
from maxent_cvx.progress import Progress
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.interrupt import interruptibly

MAX_CELLS = 1_000_000
MAX_WORK = 2_000_000_000  # entries × cells


def value_range(program: Program, operator: Operator, progress: bool | None) -> tuple[Floats, Floats]:
    """(low, high) for each row of the operator. The program must be feasible, and hard."""
    if program.custom:
        raise ModelError(
            "range() takes no custom constraints. State them with linear() or dot(), or optimise the "
            "expression yourself under the constraints of to_cvxpy()."
        )
    with np.errstate(over="ignore"):  # bounds that add up to more than a float holds limit nothing
        low, high = closed_form(program, operator) or _by_linear_programs(program, operator, progress)
    return low + 0.0, high + 0.0


def _by_linear_programs(program: Program, operator: Operator, progress: bool | None) -> tuple[Floats, Floats]:
    size, count = program.layout.size, operator.rows
    if size > MAX_CELLS:
        raise ModelError(
            f"This range needs linear programs, whose limit is {MAX_CELLS:,} cells, and the table has {size:,}. "
            "Use a sparse prior or fewer labels, or ask for the spread with 'std'."
        )
    if size * count > MAX_WORK:
        raise ModelError(
            f"This range needs linear programs for {count:,} entries, and on {size:,} cells the limit is "
            f"{MAX_WORK // size:,} entries. Ask for fewer at a time, as with 'cells' and its 'where'."
        )
    form = standard_form(program)
    queries = sparse.csr_array(operator.matrix() @ form.unfold)
    queries.eliminate_zeros()
    both_ways = sparse.vstack([queries, -queries], format="csr")
    with Progress("Ranges", progress) as bar:
        greatest = interruptibly(lambda clock: Maximiser(form, both_ways, clock).run(bar), Clock())
    return np.minimum(-greatest[count:], greatest[:count]), greatest[:count]
