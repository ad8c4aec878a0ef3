"""Controlled rounding: every cell to its floor or its ceiling, with the stated sums kept.

The sums that nest are kept by an unbiased draw on a network (network.py). What cuts across them is then mended,
by changing the direction in which some cells go (mending.py).
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.analysis.integers.lattice import constraint_names, require_countable
from maxent_cvx.analysis.rounding.mending import Draw, exchange, repair
from maxent_cvx.analysis.rounding.network import Network
from maxent_cvx.analysis.rounding.sums import margin_sums, stated_sums, whole_interval
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import CellBlock, Program
from maxent_cvx.errors import ConvergenceError, InfeasibleError, MaxEntError, ModelError, listing, number
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import setting

MAX_CELLS = 25_000_000


def round_table(statement: Statement, outcome: Outcome, random_state: Any) -> Ints:
    """The stored cells in whole numbers, with their signs."""
    rng = _generator(random_state)
    program = outcome.program
    table = outcome.answer.table
    require_countable(table, "Rounding", MAX_CELLS, "Use a sparse prior, or fewer labels.")
    signs = program.signs
    cells = table.signed(signs).cells
    stated = stated_sums(statement, program, cells)
    start = _within_bounds(statement, table.cells)
    start = start if signs is None else start * signs
    floors = np.floor(start)
    positions, *mirrors = _with_mirrors(program, np.flatnonzero(start != floors))
    fractions = (start - floors)[positions]

    network = Network(len(positions))
    nest = network.hold([sums.operator for sums in stated if len(sums.low) > 1], positions)
    # Margins that nobody stated are kept too, where that leaves the stated sums room.
    margins = margin_sums(program.layout, cells) if nest else []
    network.hold([sums.operator for sums in (*margins, *stated) if nest or len(sums.low) == 1], positions)
    up = network.round(fractions, rng)
    for families in ([*stated, *margins], stated) if margins else (stated,):
        draw = Draw(families, floors, [positions, *mirrors], fractions, up)
        exchange(draw, rng)
        status = "optimal" if draw.keeps_hard_sums else repair(draw, rng)
        if status == "optimal":
            return draw.table().astype(np.int64)
    raise _failure(statement, outcome, proved=status == "infeasible")


def _generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ModelError(
            f"random_state must be None, a whole number from 0 up or a NumPy generator, not {random_state!r:.60}.",
            option="random_state",
        ) from None


def _within_bounds(statement: Statement, cells: Floats) -> Floats:
    """The cells, with each that its bounds let go only one way already there. A cell that is fixed goes either way."""
    program = statement.program
    if not program.cell_blocks:
        return cells
    whole = (
        CellBlock(block.positions, *whole_interval(block.low, block.high)) for block in program.cell_blocks
    )
    least, most = replace(program, cell_blocks=tuple(whole)).cell_limits()
    for k in np.flatnonzero(least > most)[:1].tolist():
        lower, upper = program.cell_limits()
        raise InfeasibleError(
            f"No rounding keeps the bounds on cell {statement.cell_name(k)}: no whole number lies between "
            f"{number(lower[k])} and {number(upper[k])}. Widen them to take one in."
        )
    return np.clip(cells, least, most)


def _with_mirrors(program: Program, positions: Ints) -> list[Ints]:
    """One cell of each pair that symmetry rounds as one, and the other. On the diagonal they are the same."""
    if not program.symmetric:
        return [positions]
    mirrors = program.layout.mirror_positions()[positions]
    return [positions[positions <= mirrors], mirrors[positions <= mirrors]]


def _failure(statement: Statement, outcome: Outcome, *, proved: bool) -> MaxEntError:
    names = listing(constraint_names(statement))
    if outcome.certificate.residual * outcome.answer.table.total > 1:
        return ConvergenceError(
            "At this size the answer is too coarse to round: it may miss its sums by whole units. Solve again "
            f"with a smaller {setting('tol')}.",
            option="tol",
        )
    if proved:
        cells = outcome.answer.table.cells
        first = "Round the bounds on cells inwards to whole numbers, and solve again. " * bool(
            (_within_bounds(statement, cells) != cells).any()
        )
        return InfeasibleError(
            f"No rounding of each cell to its floor or ceiling keeps {names}. {first}A solve with "
            f"{setting('integer', True)} may move cells further, and says whether any table of whole numbers exists."
        )
    return ConvergenceError(
        f"The search reached its limit with no rounding that keeps {names}, and no proof that none exists. State "
        "the sums that matter least as 'near', which rounding keeps only as closely as it can."
    )
