"""Controlled rounding: every cell to its floor or its ceiling, with the whole-number margins kept."""

from __future__ import annotations

from typing import Any

import numpy as np

from maxent_cvx.analysis.integers.lattice import MAX_COUNT
from maxent_cvx.analysis.rounding.network import Network
from maxent_cvx.analysis.rounding.repair import SEARCH_SECONDS, repair
from maxent_cvx.analysis.rounding.sums import Sums, margin_sums, stated_sums
from maxent_cvx.arrays import Ints
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Table
from maxent_cvx.errors import ConvergenceError, InfeasibleError, MaxEntError, ModelError, listing, number
from maxent_cvx.model.statement import Statement

MAX_CELLS = 25_000_000


def round_table(statement: Statement, program: Program, table: Table, random_state: Any) -> Ints:
    """The stored cells in whole numbers, with their signs."""
    rng = _generator(random_state)
    _require_within_limits(table)
    cells = table.cells if program.signs is None else table.cells * program.signs
    rounded = np.floor(cells)
    positions = np.flatnonzero(cells != rounded)
    margins, stated = list(margin_sums(statement, cells)), list(stated_sums(statement, program, cells))
    two_axes = len(program.layout.shape) == 2
    finest_first = sorted(stated, key=lambda sums: -sums.operator.rows)
    families = margins + stated if two_axes else finest_first + margins
    network = Network(families, positions)
    rounded[positions] += network.round(cells[positions] - rounded[positions], rng)

    # On two axes, mending a sum that crosses the rows and columns would bias the cells.
    required = network.held if two_axes else families
    if not all(sums.are_met(rounded) for sums in required):
        found = repair(required, cells, rounded, positions, rng)
        if found.point is None:
            raise _failure(required, found.finished, len(network.held) == len(required))
        rounded = found.point
    return rounded.astype(np.int64)


def _generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ModelError(
            f"random_state must be None, a whole number from 0 up or a NumPy generator, not {random_state!r:.60}."
        ) from None


def _require_within_limits(table: Table) -> None:
    if table.layout.size > MAX_CELLS:
        raise ModelError(
            f"rounded() takes up to {MAX_CELLS:,} cells, and this table has {table.layout.size:,}. Use a sparse "
            "prior, or fewer labels."
        )
    if table.total > MAX_COUNT:
        raise ModelError(
            f"rounded() takes a total of up to {MAX_COUNT:g}, and this table's is {number(table.total)}. Count "
            "in larger units."
        )


def _failure(required: list[Sums], proved: bool, is_network: bool) -> MaxEntError:
    names = listing(dict.fromkeys(sums.name for sums in required))
    if is_network:  # where a rounding always exists, if the sums are exact
        return ConvergenceError(
            "At this size the answer is too coarse to round: it misses its margins by whole units. Solve again "
            "with a smaller tol."
        )
    if proved:
        return InfeasibleError(
            f"No rounding of each cell to its floor or ceiling keeps {names}. solve(integer=True) may move "
            "cells further, and says whether any table of whole numbers exists."
        )
    return ConvergenceError(
        f"No rounding that keeps {names} was found in {SEARCH_SECONDS:g} s, and neither was a proof that none "
        "exists. Try another random_state, or state fewer margins."
    )
