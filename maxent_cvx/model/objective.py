"""The value of the objective at an answer, and its number of realisations."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Answer, ProductTable, Table
from maxent_cvx.model.statement import Statement


def objective_value(statement: Statement, table: Table) -> float:
    """H or G, which are maximised, or the divergence from the prior, which is minimised."""
    prior, total = statement.program.prior, table.total
    if isinstance(table, ProductTable) and prior.values is None:
        # x = S·Π pₖ for the margins' shares pₖ, so Σ x ln x = S·(ln S + Σₖ Σ pₖ ln pₖ).
        shares = [vector / vector.sum() for vector in table.vectors] if total else []
        log_ratio = _sum_x_log_x(np.array([total])) + total * sum(map(_sum_x_log_x, shares))
    else:
        cells = table.cells
        filled = cells > 0
        log_ratio = (
            _sum_x_log_x(cells)
            - float(cells[filled] @ prior.log(len(cells))[filled])
            + total * prior.log_factor
        )
    return _from_log_ratio(statement, log_ratio - total * prior.log_factor, total)


def objective_value_from_multipliers(statement: Statement, program: Program, answer: Answer) -> float:
    """The same without reading the prior, for a program with no cell bounds: Σ x ln(x/q) = −λᵀA x."""
    total = answer.table.total
    achieved = join([answer.table.read(block.operator) for block in program.blocks])
    log_ratio = -float(join(answer.multipliers) @ achieved)
    return _from_log_ratio(statement, log_ratio + program.own_scale * _sum_x_log_x(np.array([total])), total)


def log_realizations(table: Table) -> float:
    """ln(S! / Π x!)."""
    from scipy.special import gammaln

    return float(gammaln(table.total + 1) - gammaln(table.cells + 1).sum())


def _from_log_ratio(statement: Statement, log_ratio: float, total: float) -> float:
    """The objective, from Σ x ln(x/q) for the program's q before any scaling by the total."""
    if statement.objective == "entropy":
        return total - log_ratio
    if statement.objective == "relative_entropy":
        return log_ratio - total + statement.prior.total
    divergence = log_ratio - (total * math.log(total) if total else 0.0)
    return -divergence if statement.objective == "G" else divergence


def _sum_x_log_x(values: Floats) -> float:
    positive = values[values > 0]
    return float(positive @ np.log(positive))
