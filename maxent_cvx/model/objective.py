"""The value of the objective at an answer, and its number of realisations."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.tables import Answer, ProductTable, Table
from maxent_cvx.model.statement import Statement


def objective_value(statement: Statement, table: Table) -> float:
    """H or G, which are maximised, or the divergence from the prior, which is minimised."""
    program, total = statement.program, table.total
    prior, layout = program.prior, program.layout
    if program.dispersion is not None:
        misses = join([table.read(b.operator) - b.low for b in program.blocks])[program.sds > 0]
        divergence = sum(
            prior.map(layout, _divergence, table.cells, Divergence(dispersion=program.dispersion))
        )
        return divergence + float(np.square(misses / program.sds[program.sds > 0]).sum()) / 2
    if isinstance(table, ProductTable) and prior.is_uniform:
        # x = S·Π pₖ for the margins' shares pₖ, so Σ x ln x = S·(ln S + Σₖ Σ pₖ ln pₖ).
        shares = [vector / vector.sum() for vector in table.vectors] if total else []
        log_ratio = (
            _sum_x_log_x(np.array([total]))
            + total * sum(map(_sum_x_log_x, shares))
            - total * prior.log_factor
        )
    else:
        log_ratio = sum(prior.map(layout, _log_ratio, table.cells))
    return _from_log_ratio(statement, log_ratio, total)


def objective_value_from_multipliers(statement: Statement, program: Program, answer: Answer) -> float:
    """The same without reading the prior, for a program with no cell bounds: Σ x ln(x/q) = −λᵀA x."""
    total = answer.table.total
    achieved = join([answer.table.read(block.operator) for block in program.blocks])
    log_ratio = -float(join(answer.multipliers) @ achieved)
    return _from_log_ratio(
        statement, log_ratio + program.homogeneous * _sum_x_log_x(np.array([total])), total
    )


def log_realizations(statement: Statement, table: Table) -> float:
    """ln(S! / Π x!)."""
    return math.lgamma(table.total + 1) - sum(
        statement.program.prior.map(table.layout, _log_factorials, table.cells)
    )


def _from_log_ratio(statement: Statement, log_ratio: float, total: float) -> float:
    """The objective, from Σ x ln(x/q) for the program's q before any scaling by the total."""
    if statement.objective == "entropy":
        return total - log_ratio
    if statement.objective == "relative_entropy":
        return log_ratio - total + statement.prior.total
    divergence = log_ratio - (total * math.log(total) if total else 0.0)
    return -divergence if statement.objective == "G" else divergence


def _divergence(layout: Layout, prior: Prior, cells: Floats, divergence: Divergence) -> float:
    return divergence.value(cells, prior.log(layout.size))


def _log_ratio(layout: Layout, prior: Prior, cells: Floats) -> float:
    filled = cells > 0
    return _sum_x_log_x(cells) - float(cells[filled] @ prior.log(layout.size)[filled])


def _log_factorials(layout: Layout, prior: Prior, cells: Floats) -> float:
    from scipy.special import gammaln

    return float(gammaln(cells + 1).sum())


def _sum_x_log_x(values: Floats) -> float:
    positive = values[values > 0]
    return float(positive @ np.log(positive))
