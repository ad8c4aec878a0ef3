"""The value of the objective at an answer, and its number of realisations."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import join
from maxent_cvx.core.tables import ProductTable, Table
from maxent_cvx.model.statement import Statement


def objective_value(statement: Statement, outcome: Outcome) -> float:
    """H or G, which are maximised, or the divergence from the prior, which is minimised."""
    program, table, total = statement.program, outcome.answer.table, outcome.answer.table.total
    prior, layout, sds = program.prior, program.layout, program.sds
    if program.dispersion is not None:
        misses = join([table.read(b.operator) - b.low for b in program.blocks])[sds > 0] / sds[sds > 0]
        parts = prior.map(layout, _divergence, table.cells, Divergence(dispersion=program.dispersion))
        return sum(parts) + float(misses @ misses) / 2
    # Σ x ln(x/q), for the program's q before any scaling by the total, is −λᵀA x where no cell is at a bound.
    total_log_total = total * math.log(total) if total else 0.0
    if outcome.method != "integer" and (statement.prior.borrowed or isinstance(table, ProductTable)):
        achieved = join([table.read(block.operator) for block in program.blocks])
        log_ratio = program.homogeneous * total_log_total - float(join(outcome.answer.multipliers) @ achieved)
    else:
        log_ratio = sum(prior.map(layout, _log_ratio, table.cells))
    if statement.objective == "entropy":
        return total - log_ratio
    if statement.objective == "relative_entropy":
        return log_ratio - total + statement.prior.total
    return total_log_total - log_ratio if statement.objective == "G" else log_ratio - total_log_total


def log_realizations(statement: Statement, table: Table) -> float:
    """ln(S! / Π x!)."""
    parts = statement.program.prior.map(table.layout, _log_factorials, table.cells)
    return math.lgamma(table.total + 1) - sum(parts)


def _divergence(layout: Layout, prior: Prior, cells: Floats, divergence: Divergence) -> float:
    return divergence.value(cells, prior.log(layout.size))


def _log_ratio(layout: Layout, prior: Prior, cells: Floats) -> float:
    filled = cells > 0
    return float(cells[filled] @ (np.log(cells[filled]) - prior.log(layout.size)[filled]))


def _log_factorials(layout: Layout, prior: Prior, cells: Floats) -> float:
    from scipy.special import gammaln

    return float(gammaln(cells + 1).sum())
